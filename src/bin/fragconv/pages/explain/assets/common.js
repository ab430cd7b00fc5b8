// What the recorded and the live pages share.

/** @type {Recording} */
const recording = JSON.parse(byId("recording").textContent);

// The reader's place, kept in the address so that it can be reloaded and shared.
const place = {
  all: () => new URLSearchParams(location.hash.slice(1)),
  /** @param {string} name */
  get: (name) => place.all().get(name),
  /** @type {(name: string, otherwise: number, least?: number) => number} */
  number: (name, otherwise, least = 1) => (/^\d+$/.test(place.get(name) ?? "") ? Math.max(least, Number(place.get(name))) : otherwise),
  /** @param {Record<string, string | number | null>} values */
  set(values) {
    const entries = Object.entries({ ...Object.fromEntries(place.all()), ...values }).filter(([, value]) => value !== null);
    history.replaceState(null, "", `#${new URLSearchParams(entries.map(([name, value]) => [name, String(value)]))}`);
  },
};
addEventListener("hashchange", () => location.reload());

/** @param {number} number */
const whole = (number) => number.toLocaleString("en");
/** @param {number} number @param {string} noun */
const count = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
/** @param {number} value */
const unusual = (value) => (Number.isNaN(value) ? "not a number" : `${value < 0 ? "−" : ""}infinity`);
/** @param {number} value @param {number} digits */
const signed = (value, digits) => (Number.isFinite(value) ? (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits) : unusual(value));
/** @param {number} value */
const short = (value, digits = 3) => (Number.isFinite(value) ? String(Number(value.toPrecision(digits))).replace(/^-/, "−") : unusual(value));
/** @param {number} number */
const bytes = (number) => (number < 1e6 ? `${short(number / 1e3)} kB` : `${short(number / 1e6)} MB`);
/** @param {number} length */
const upTo = (length) => [...Array(length).keys()];

/** A recorded channel: little-endian floats in base64, decoded when first shown. @param {number} index @returns {Plane} */
function plane(index) {
  const found = recording.planes[index];
  const values = (found.values ??= new Float32Array(Uint8Array.from(atob(found.data), (byte) => byte.charCodeAt(0)).buffer));
  return { width: found.width, height: found.height, values };
}

/** @param {Plane} plane @param {number} x @param {number} y */
function texel({ width, height, values }, x, y) {
  return x >= 0 && y >= 0 && x < width && y < height ? values[y * width + x] : 0;
}

/** The texels under a square kernel that is centred on a pixel. @param {Plane} input @param {number} side @param {number} x @param {number} y */
function texelsUnder(input, side, x, y) {
  return upTo(side * side).map((tap) => texel(input, x + (tap % side) - (side >> 1), y + Math.floor(tap / side) - (side >> 1)));
}

/** @param {number[]} a @param {ArrayLike<number>} b */
const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);

/** @param {number} value @param {number} limit */
function colour(value, limit) {
  if (!Number.isFinite(value)) return [255, 0, 255];
  const stops = recording.colours;
  const position = (Math.max(-1, Math.min(1, value / limit)) + 1) / 2 * (stops.length - 1);
  const stop = Math.min(Math.floor(position), stops.length - 2);
  return stops[stop].map((low, c) => Math.round(low + (stops[stop + 1][c] - low) * (position - stop)));
}

/** Black or white, whichever has more contrast by WCAG's measure. That is never under 4.5. @param {number[]} ground */
function inkOn(ground) {
  const light = ground.map((level) => (level <= 10 ? level / 3294.6 : ((level / 255 + 0.055) / 1.055) ** 2.4));
  return dot(light, [0.2126, 0.7152, 0.0722]) > 0.179 ? "#000" : "#fff";
}

/** @param {string} name @param {string} limit */
function legend(name, limit) {
  const bar = el("i");
  bar.style.background = `linear-gradient(to right, ${recording.colours.map((stop) => `rgb(${stop})`)})`;
  const marks = [`−${limit}`, "0", `+${limit}`].map((mark) => el("span", mark));
  return el("div.legend", name, el("div", bar, ...marks));
}

/** @param {number} value @param {number} size */
const within = (value, size) => Math.max(0, Math.min(size - 1, value));
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** Which way an arrow key points, unless the control that has the focus has a use for it. @param {KeyboardEvent} event */
function arrow({ key, target, altKey, ctrlKey, metaKey }) {
  const isTaken = target instanceof Element && target.matches("pre, textarea, select, input:not([type=checkbox])");
  return isTaken || altKey || ctrlKey || metaKey ? undefined : ARROWS[key];
}
/** Which way Shift and an arrow key move a pixel. @param {KeyboardEvent} event */
const nudge = (event) => event.shiftKey && arrow(event);

/** @typedef {(x: number, y: number, pressed: boolean) => void} OnPoint Hears which texel the mouse is on, or was clicked or tapped. */

/** A picture that is shown smaller than it is blends its pixels, since picking some would drop whole rows. */
const shrinking = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (target instanceof HTMLCanvasElement) target.classList.toggle("shrunk", contentRect.width * devicePixelRatio < target.width);
  }
});

/** @param {{width: number, height: number}} size @param {(at: number) => number[]} colourAt @param {OnPoint} [onPoint] */
function painting({ width, height }, colourAt, onPoint) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height, role: "img", ariaLabel: `${width} by ${height} values` });
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) image.data.set([...colourAt(at), 255], at * 4);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  shrinking.observe(canvas);
  let [x, y] = [0, 0];
  // A finger that scrolls the page also goes down and moves, but makes no click. A click's own place is rounded.
  canvas.onpointerdown = canvas.onpointermove = ({ clientX, clientY, pointerType }) => {
    const box = canvas.getBoundingClientRect();
    [x, y] = [within(Math.floor((clientX - box.left) / box.width * width), width), within(Math.floor((clientY - box.top) / box.height * height), height)];
    if (pointerType === "mouse") onPoint?.(x, y, false);
  };
  canvas.onclick = () => onPoint?.(x, y, true);
  return el(onPoint ? "div.plane.pointable" : "div.plane", canvas);
}

/** A plane as a heat map. @param {Plane} shown @param {number} limit @param {OnPoint} [onPoint] */
const picture = (shown, limit, onPoint) => painting(shown, (at) => colour(shown.values[at], limit), onPoint);

/** A pass's GL calls beside its shader. @param {Work["passes"][0]} pass */
function code(pass) {
  /** @param {string} title @param {string} text */
  const panel = (title, text) => {
    const lines = listing(text);
    return el("div.card", el("h3", title, " ", el("span.soft", count(lines.childElementCount, "line"))), lines);
  };
  const shader = pass.shader === null ? [] : [panel("Shader", recording.shaders[pass.shader])];
  return el("div.code", panel("GL calls", pass.calls.join("\n")), ...shader);
}

/** A line for each pass, which opens to show its code. @param {Work} work */
function passList({ passes, cost }) {
  const lines = passes.map((pass, index) => {
    const line = el("details", el("summary", el("b", `Pass ${index + 1}`), `: ${pass.summary}`));
    line.addEventListener("toggle", () => line.append(code(pass)), { once: true });
    return line;
  });
  const left = cost.passes - passes.length;
  return left ? [...lines, el("p.note", `${count(left, "pass", "passes")} not listed.`)] : lines;
}

/** Ties the arrow buttons and the arrow keys to `step`. @param {(by: number) => void} step */
function onStep(step) {
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  addEventListener("keydown", (event) => {
    const by = !event.shiftKey && arrow(event)?.[0];
    if (!by) return;
    event.preventDefault();
    step(by);
  });
}

/**
 * Has those and a button for each step call `show(index)`. The address has the step as `name`.
 * @param {string} name @param {HTMLElement[]} buttons @param {(index: number) => void} show
 */
function stepper(name, buttons, show) {
  let current = -1;
  /** @param {number} index */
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
  onStep((by) => go(current + by));
  go(within(place.number(name, 1) - 1, buttons.length));
}

/** @param {string} template */
function openPage(template, origin = `Recorded from a run of fragconv ${recording.version} on ${recording.driver}.`) {
  document.querySelector("main")?.append(byId(template).content);
  document.querySelector("footer")?.append(origin);
}
