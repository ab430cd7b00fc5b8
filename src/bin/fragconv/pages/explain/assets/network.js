// A model: each layer's feature maps and passes.

const { model, source, engine, layers, cap } = recording.story;
const shapeOf = (layer) => layer.shape.join("×");

function featureMap({ plane: index, limit }, channel, layer) {
  const scale = `±${short(limit)}`;
  const value = el("span.number", scale);
  const onPoint = (x, y) => {
    value.textContent = `(${x * layer.stride}, ${y * layer.stride}) ${short(texel(plane(index), x, y))}`;
  };
  const shown = picture(index, limit, onPoint);
  const { width, height } = plane(index);
  // A long thin map would be a line or a tower, so its box is kept near a picture's shape.
  shown.firstChild.style.aspectRatio = Math.max(0.5, Math.min(6, width / height));
  const figure = el("figure", shown, el("figcaption", el("span", layer.channels > 1 ? `channel ${channel}` : "values"), value));
  figure.onpointerleave = (event) => event.pointerType === "mouse" && value.replaceChildren(scale);
  return figure;
}

function featureMaps(layer) {
  if (layer.maps.length === 0) return [el("p.note", "This layer is empty.")];
  const remarks = [
    layer.maps.length < layer.channels ? `The first ${layer.maps.length} of ${whole(layer.channels)} channels.` : "",
    layer.stride > 1 ? `One pixel in ${layer.stride} each way.` : "",
    "Each map has its own limit, shown under it. Point at a map for its value.",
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
const buttons = layers.map((layer) => el("button", el("b", layer.name), el("span.soft", `${layer.operation}, ${shapeOf(layer)}`)));
byId("layers").append(...buttons);
stepper(buttons, showLayer);
