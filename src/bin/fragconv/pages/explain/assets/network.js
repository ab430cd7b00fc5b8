// A model: each layer's feature maps and passes.

const { model, source, engine, layers, cap } = recording.story;
let opened = false;
const shapeOf = (layer) => layer.shape.join("×");

function featureMap({ plane: index, limit }, channel, layer) {
  const scale = `±${short(limit)}`;
  const value = el("span.number", scale);
  const { width, height } = plane(index), marker = el("i.marker");
  let picked = null;
  const onPoint = (x, y, pressed) => {
    if (picked && !pressed) return;
    value.textContent = `(${x * layer.stride}, ${y * layer.stride}) ${short(texel(plane(index), x, y))}`;
    if (!pressed) return;
    picked = [x, y];
    Object.assign(marker.style, { left: `${(x + 0.5) / width * 100}%`, top: `${(y + 0.5) / height * 100}%` });
    shown.append(marker);
  };
  const shown = Object.assign(picture(plane(index), limit, onPoint), { tabIndex: 0 });
  shown.onkeydown = (event) => {
    const [move, [x, y]] = [nudge(event), picked ?? [width >> 1, height >> 1]];
    if (!move) return;
    event.preventDefault();
    onPoint(within(x + move[0], width), within(y + move[1], height), true);
  };
  // A long thin map would be a line or a tower, so its box is kept near a picture's shape.
  shown.firstChild.style.aspectRatio = Math.max(0.5, Math.min(6, width / height));
  const figure = el("figure", shown, el("figcaption", el("span", layer.channels > 1 ? `channel ${channel}` : "values"), value));
  figure.onpointerleave = (event) => event.pointerType === "mouse" && !picked && value.replaceChildren(scale);
  return figure;
}

function featureMaps(layer) {
  if (layer.maps.length === 0) return [el("p.note", "This layer is empty.")];
  const remarks = [
    layer.maps.length < layer.channels ? `The first ${layer.maps.length} of ${whole(layer.channels)} channels.` : "",
    layer.stride > 1 ? `One pixel in ${layer.stride} each way.` : "",
    "Each map has its own limit, shown under it. Point at a map for its value, and click to keep it. Shift and the arrow keys move it.",
  ];
  const tiny = plane(layer.maps[0].plane).width < 32 && layer.maps.length > 4;
  const maps = el(tiny ? "div.maps.small" : "div.maps", ...layer.maps.map((map, c) => featureMap(map, c, layer)));
  if (layer.maps.length < 4) maps.style.gridTemplateColumns = `repeat(${layer.maps.length}, minmax(0, 560px))`;
  return [el("h3", "Feature maps"), maps, el("div.key", legend("Values", "limit"), el("p", remarks.join(" ")))];
}

function showLayer(index) {
  const layer = layers[index];
  const { passes, copies } = layer.work.cost;
  const work = passes ? ` in ${count(passes, "pass", "passes")}${copies ? ` and ${count(copies, "copy", "copies")}` : ""}` : "";
  byId("position").textContent = `Layer ${index + 1} of ${layers.length}`;
  byId("layer").replaceChildren(
    el("h2", layer.name),
    el("p.soft", `${layer.operation}: ${shapeOf(layer)}${work}`),
    ...featureMaps(layer),
    ...(passes ? [el("h3", "Passes"), ...passList(layer.work)] : []));
  const lines = [...byId("layer").querySelectorAll("details")];
  if (opened) place.set({ pass: null });
  lines.forEach((line, pass) => {
    line.open = pass + 1 === place.number("pass");
    line.addEventListener("toggle", () => (line.open || place.number("pass") === pass + 1) && place.set({ pass: line.open ? pass + 1 : null }));
  });
  opened = true;
  const [list, button] = [byId("layers"), buttons[index]];
  list.scrollTo(button.offsetLeft - (list.clientWidth - button.offsetWidth) / 2, button.offsetTop - list.clientHeight / 2);
}

openPage("network-page");
document.title = `${model} · fragconv explain`;
byId("model").textContent = model;
byId("cap").textContent = cap;
const allPasses = layers.reduce((sum, layer) => sum + layer.work.cost.passes, 0);
byId("summary").textContent =
  `${count(layers.length, "layer")} in ${count(allPasses, "pass", "passes")} of the ${engine} engine, run on ${source}.`;
const buttons = layers.map((layer, index) =>
  el("button", el("b", `${index + 1}. ${layer.name}`), el("span.soft", ` ${layer.operation}, ${shapeOf(layer)}`)));
byId("layers").prepend(...buttons);
stepper("layer", buttons, showLayer);
// A number is a place in the list, and may also be part of a name or a size.
function search(words) {
  const plain = (text) => text.toLowerCase().replace(/(?<=\d)\s*[x×*]\s*(?=\d|$)/g, "x"), wanted = plain(words.trim());
  buttons.forEach((button, index) => {
    const { name, operation } = layers[index];
    button.hidden = wanted !== String(index + 1) && ![name, operation, shapeOf(layers[index])].some((text) => plain(text).includes(wanted));
  });
  byId("no-match").textContent = buttons.every((button) => button.hidden) ? `No layer's number, name, operation or size has “${words.trim()}”.` : "";
  place.set({ find: wanted ? words : null });
}

search((byId("search").value = place.get("find") ?? ""));
byId("search").oninput = ({ target }) => search(target.value);
byId("search").onkeydown = ({ key, target }) => key === "Enter" && (buttons[target.value - 1] ?? buttons.find((button) => !button.hidden))?.click();
