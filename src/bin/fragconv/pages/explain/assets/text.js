"use strict";
// Elements, code and storage, for lessons too. Names come from users' files, so text only ever enters the page as a text node.

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

/**
 * el("p.note", "some text", child): an element with classes and children.
 * @param {string} selector @param {...(Node | string)} children
 */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/** Words in backticks become code. @param {string} text */
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", part) : part));

const KEYWORDS = "uniform const in out layout shared struct precision if else for while break continue return discard let mut fn pub use " +
  "impl match as unsafe self true false";
const TYPES = String.raw`void bool u?int float [biu]?vec\d mat\d sampler\w+ image2\w+ [fiu](?:8|16|32|64|size)`;
/** Each class of word, and its pattern. */
const SYNTAX = Object.entries({
  comment: String.raw`//.*`,
  literal: String.raw`"[^"]*"|\b\d+\.?\d*(?:e-?\d+)?`,
  keyword: String.raw`#\w+|\{%.*?%\}|\b(?:${KEYWORDS.replaceAll(" ", "|")}|${TYPES.replaceAll(" ", "|")})\b`,
  word: String.raw`\bgl[A-Z_.]\w+|\b(?:texelFetch\w*|textureSize|image(?:Load|Store))\b`,
});
const TOKEN = new RegExp(SYNTAX.map(([, pattern]) => `(${pattern})`).join("|"), "g");

/**
 * One line of GLSL or Rust, in colour.
 * @param {string} line @param {(text: string) => (Node | string)[]} piece
 */
function coloured(line, piece = (text) => [text]) {
  const parts = [];
  let done = 0;
  for (const { 0: token, index, ...groups } of line.matchAll(TOKEN)) {
    const [kind] = SYNTAX.filter((_, at) => groups[at + 1])[0];
    parts.push(...piece(line.slice(done, index)), el(`span.${kind}`, ...piece(token)));
    done = index + token.length;
  }
  return [...parts, ...piece(line.slice(done))];
}

/** A narrow screen may break a line after punctuation, so that it need not inside a name. @param {string} text */
const breakable = (text) => text.split(/([([{,]|::|(?<=[\w)])\.(?=[a-z_]{2}))/i).flatMap((part, at) => (at % 2 ? [part, el("wbr")] : [part]));

/**
 * Fills a `pre` with coloured lines. What wraps hangs under its own indentation.
 * @param {HTMLElement} pre @param {string} text
 */
function fillCode(pre, text, colour = true) {
  pre.replaceChildren();
  let inComment = false;
  for (const line of text.match(/.*\n|.+/g) ?? []) {
    // A template's comment may go on for lines.
    inComment ||= colour && line.trimStart().startsWith("{#");
    const element = el(inComment ? "span.line.comment" : "span.line");
    for (const part of colour && !inComment ? coloured(line, breakable) : breakable(line)) element.append(part);
    inComment &&= !line.includes("#}");
    element.style.setProperty("--indent", `${Math.min(line.search(/[^ ]|$/), 12) + 2}ch`);
    pre.append(element);
  }
  return pre;
}

/** Code with line numbers. @param {string} text */
const listing = (text) => fillCode(Object.assign(el("pre.numbered"), { tabIndex: 0 }), text);

/** The browser's storage, which all tabs share. Where that is refused, values last as long as the page. */
const kept = {
  /** @type {Map<string, unknown>} */
  unsaved: new Map(),
  /** @param {string} key @returns {any} */
  get(key) {
    try {
      return this.unsaved.get(key) ?? JSON.parse(localStorage[`fragconv ${key}`]);
    } catch {
      return undefined;
    }
  },
  /** @param {string} key @param {unknown} value */
  set(key, value) {
    try {
      localStorage[`fragconv ${key}`] = JSON.stringify(value);
      this.unsaved.delete(key);
    } catch {
      this.unsaved.set(key, value);
    }
  },
};

/** Calls `show` whenever what is kept may have changed elsewhere: in another tab, or on a page that was left by Back. @param {() => void} show */
function followStorage(show) {
  addEventListener("storage", () => show());
  addEventListener("pageshow", (event) => event.persisted && show());
}
