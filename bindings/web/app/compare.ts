// The original and the result in one frame, with a divider between them, and a zoom that they share.

import { byId } from "./dom.js";

/** In the screen's pixels for each of the result's. */
const MOST_ZOOM = 8;
const view = byId("view"), split = byId<HTMLInputElement>("split"), zoom = byId<HTMLInputElement>("zoom");
const pictures = ["before", "after"].map((id) => byId<HTMLImageElement>(id));
/** The result's size, and the share of each side that lies at the frame's centre. */
let size = [1, 1];
const centre = [0.5, 0.5];

const frame = (): number[] => [view.clientWidth, view.clientHeight];
const fitting = (): number => Math.min(...frame().map((side, axis) => side / size[axis]), MOST_ZOOM / 2);
const scale = (): number => fitting() * (MOST_ZOOM / fitting()) ** zoom.valueAsNumber;

function draw(): void {
  if (view.clientWidth === 0) return;
  const shown = size.map((side) => side * scale());
  const [left, top] = frame().map((side, axis) => {
    const margin = Math.min(0.5, side / shown[axis] / 2);
    centre[axis] = Math.max(margin, Math.min(1 - margin, centre[axis]));
    return Math.round(side / 2 - centre[axis] * shown[axis]);
  });
  for (const { style } of pictures) Object.assign(style, { left: `${left}px`, top: `${top}px`, width: `${shown[0]}px`, height: `${shown[1]}px` });
  view.style.setProperty("--split", `${split.value}%`);
  view.classList.toggle("zoomed", zoom.valueAsNumber > 0);
  view.classList.toggle("coarse", scale() >= 3);
  byId("zoomed").textContent = zoom.ariaValueText = `${Math.round(scale() * 100)}%`;
}

function move(...pixels: number[]): void {
  pixels.forEach((by, axis) => (centre[axis] -= by / (size[axis] * scale())));
  draw();
}

function magnify(times: number): void {
  zoom.valueAsNumber += Math.log(times) / Math.log(MOST_ZOOM / fitting());
  draw();
}

/** With no pictures, the frame gives way to a note. */
export function compare(shown?: { before: string; after: string; size: [number, number] }): void {
  [byId("compare").hidden, byId("empty").hidden] = [!shown, Boolean(shown)];
  if (!shown) return pictures.forEach((picture) => picture.removeAttribute("src"));
  // The same picture with other choices is shown at the same place.
  if (pictures[0].src !== shown.before) [centre[0], centre[1], zoom.value] = [0.5, 0.5, "0"];
  [pictures[0].src, pictures[1].src, size] = [shown.before, shown.after, shown.size];
  draw();
}

const fingers = new Map<number, PointerEvent>();

function drag(event: PointerEvent): void {
  const last = fingers.get(event.pointerId);
  if (!last) return;
  const other = [...fingers.values()].find((finger) => finger !== last);
  const apart = (from: PointerEvent, to: PointerEvent): number => Math.hypot(from.x - to.x, from.y - to.y) || 1;
  fingers.set(event.pointerId, event);
  if (event.target === byId("divider")) split.valueAsNumber = ((event.x - view.getBoundingClientRect().x) / view.clientWidth) * 100;
  else if (other) magnify(apart(event, other) / apart(last, other));
  else move(event.x - last.x, event.y - last.y);
  draw();
}

const KEYS: Record<string, () => void> = {
  ArrowLeft: () => move(60, 0), ArrowRight: () => move(-60, 0), ArrowUp: () => move(0, 60), ArrowDown: () => move(0, -60),
  "+": () => magnify(1.5), "=": () => magnify(1.5), "-": () => magnify(1 / 1.5),
};

export function startComparing(): void {
  split.oninput = zoom.oninput = draw;
  new ResizeObserver(draw).observe(view);
  view.onpointerdown = (event) => {
    fingers.set(event.pointerId, event);
    (event.target as Element).setPointerCapture(event.pointerId);
  };
  view.onpointermove = drag;
  view.onpointerup = view.onpointercancel = (event) => fingers.delete(event.pointerId);
  view.addEventListener("wheel", (event) => {
    event.preventDefault();
    magnify(1.002 ** -event.deltaY);
  }, { passive: false });
  view.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  };
}
