// A shader editor: a see-through textarea over a coloured and numbered copy of its text.

class Editor {
  constructor(onChange) {
    [this.area, this.copy, this.errors] = [byId("source"), byId("coloured"), byId("errors")];
    this.area.oninput = () => {
      this.paint([]);
      onChange(this.area.value);
    };
  }

  show(text) {
    if (this.area.value === text) return;
    this.area.value = text;
    this.paint([]);
    // What matters most comes last.
    const main = [...this.copy.children].find((line) => line.textContent.startsWith("void main"));
    this.area.closest(".editor").scrollTop = (main?.offsetTop ?? 0) - 60;
  }

  paint(wrong) {
    const line = (text, index) => el(wrong.includes(index + 1) ? "div.wrong" : "div", ...coloured(text || " "));
    this.copy.replaceChildren(...this.area.value.split("\n").map(line));
  }

  // Lists a compiler's messages. Each that names a line marks it, and leads there.
  complain(log) {
    const messages = log.split("\n").filter(Boolean).map((text) => text.match(/^\w+: \d+:(\d+): (.*)/) ?? [text]);
    this.paint(messages.map(([, line]) => Number(line)));
    this.errors.replaceChildren(...messages.slice(0, 4).map(([text, line, what]) =>
      (line ? Object.assign(el("button", `Line ${line}: ${what}`), { onclick: () => this.select(line - 1) }) : el("p", text))));
  }

  select(line) {
    const lines = this.area.value.split("\n"), start = lines.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(start, start + (lines[line]?.length ?? 0));
    this.copy.children[line]?.scrollIntoView({ block: "nearest" });
  }
}

// Keeps edits across reloads, where the browser allows that. They are filed under the text that they replace.
const saved = {
  key: `fragconv ${location.pathname}`,
  load() {
    try { return JSON.parse(localStorage[this.key]); } catch { return { edits: {} }; }
  },
  store(state) {
    try { localStorage[this.key] = JSON.stringify(state); } catch { /* The edits still live in the page. */ }
  },
};
