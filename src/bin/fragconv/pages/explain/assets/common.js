"use strict";
// What all kinds of page share. Names come from users' files, so text only ever enters the page as a text node.

const byId = (id) => document.getElementById(id);
const recording = JSON.parse(byId("recording").textContent);

// el("p.note", "some text", child): an element with classes and children.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

// The reader's place, kept in the address so that it can be reloaded and shared.
const place = {
  all: () => new URLSearchParams(location.hash.slice(1)),
  get: (name) => place.all().get(name),
  number: (name, otherwise, least = 1) => (/^\d+$/.test(place.get(name)) ? Math.max(least, Number(place.get(name))) : otherwise),
  set(values) {
    const entries = Object.entries({ ...Object.fromEntries(place.all()), ...values }).filter(([, value]) => value !== null);
    history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
  },
};
addEventListener("hashchange", () => location.reload());

const whole = (number) => number.toLocaleString("en");
const count = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
const signed = (value, digits) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);
const short = (value) => String(Number(value.toPrecision(3))).replace(/^-/, "−");
const bytes = (number) => (number < 1e6 ? `${short(number / 1e3)} kB` : `${short(number / 1e6)} MB`);

// A recorded channel: little-endian floats in base64, decoded when first shown.
function plane(index) {
  const found = recording.planes[index];
  found.values ??= new Float32Array(Uint8Array.from(atob(found.data), (byte) => byte.charCodeAt(0)).buffer);
  return found;
}

function texel({ width, height, values }, x, y) {
  return x >= 0 && y >= 0 && x < width && y < height ? values[y * width + x] : 0;
}

function colour(value, limit) {
  if (!Number.isFinite(value)) return [255, 0, 255];
  const stops = recording.colours;
  const position = (Math.max(-1, Math.min(1, value / limit)) + 1) / 2 * (stops.length - 1);
  const stop = Math.min(Math.floor(position), stops.length - 2);
  return stops[stop].map((low, c) => Math.round(low + (stops[stop + 1][c] - low) * (position - stop)));
}

function legend(name, limit) {
  const bar = el("i");
  bar.style.background = `linear-gradient(to right, ${recording.colours.map((stop) => `rgb(${stop})`)})`;
  const marks = [`−${limit}`, "0", `+${limit}`].map((mark) => el("span", mark));
  return el("div.legend", name, el("div", bar, ...marks));
}

const within = (value, size) => Math.max(0, Math.min(size - 1, value));
// Which way Shift and an arrow key move a pixel.
const nudge = (event) => event.shiftKey && { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];

// A plane as a picture. `onPoint` hears which texel the mouse or a finger is on, and whether it was pressed there.
function picture({ width, height, values }, limit, onPoint) {
  const canvas = Object.assign(el("canvas"), { width, height, role: "img", ariaLabel: `${width} by ${height} values` });
  const image = new ImageData(width, height);
  values.forEach((value, i) => image.data.set([...colour(value, limit), 255], i * 4));
  canvas.getContext("2d").putImageData(image, 0, 0);
  if (onPoint) {
    canvas.onpointermove = canvas.onpointerdown = (event) => {
      const box = canvas.getBoundingClientRect();
      const along = (offset, extent, size) => within(Math.floor(offset / extent * size), size);
      onPoint(along(event.clientX - box.left, box.width, width), along(event.clientY - box.top, box.height, height), event.type === "pointerdown");
    };
  }
  return el("div.plane", canvas);
}

function coloured(text) {
  const words = /(\/\/.*|\bgl[A-Z]\w+|\b(?:uniform|void|for|if|return|out|layout|shared|texelFetch|image(?:Load|Store))\b)/;
  const piece = (part, i) => (i % 2 ? el(part.startsWith("//") ? "span.comment" : "span.word", part) : part);
  return text.split(words).map(piece);
}

// A pass's GL calls beside its shader.
function code(pass) {
  const panel = (title, text) => {
    const lines = Object.assign(el("pre"), { tabIndex: 0 });
    coloured(text).forEach((part) => lines.append(part));
    return el("div.card", el("h3", title), lines);
  };
  const shader = pass.shader === null ? [] : [panel("Shader", recording.shaders[pass.shader])];
  return el("div.code", panel("GL calls", pass.calls.join("\n")), ...shader);
}

// A line for each pass, which opens to show its code.
function passList({ passes, cost }) {
  const lines = passes.map((pass, index) => {
    const line = el("details", el("summary", el("b", `Pass ${index + 1}`), `: ${pass.summary}`));
    line.addEventListener("toggle", () => line.append(code(pass)), { once: true });
    return line;
  });
  const left = cost.passes - passes.length;
  return left ? [...lines, el("p.note", `${count(left, "pass", "passes")} not listed.`)] : lines;
}

// Ties the arrow buttons, the arrow keys and a button for each step to `show(index)`. The address has the step as `name`.
function stepper(name, buttons, show) {
  let current;
  const go = (index) => {
    if (index === current || !buttons[index]) return;
    current = index;
    place.set({ [name]: index + 1 });
    buttons.forEach((button, i) => {
      button.ariaCurrent = i === index ? "step" : null;
      button.classList.toggle("done", i < index);
    });
    byId("previous").disabled = index === 0;
    byId("next").disabled = index === buttons.length - 1;
    show(index);
  };
  buttons.forEach((button, index) => (button.onclick = () => go(index)));
  byId("previous").onclick = () => go(current - 1);
  byId("next").onclick = () => go(current + 1);
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const taken = event.shiftKey || event.altKey || event.ctrlKey || event.metaKey || event.target.matches?.("pre, input");
    if (!by || taken) return;
    event.preventDefault();
    go(current + by);
  });
  go(within(place.number(name, 1) - 1, buttons.length));
}

function openPage(template) {
  document.querySelector("main").append(byId(template).content);
  document.querySelector("footer").append(`Recorded from a run of fragconv ${recording.version} on ${recording.driver}.`);
}
