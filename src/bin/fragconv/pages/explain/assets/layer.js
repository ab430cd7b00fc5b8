// The built-in layer: the classic engine pass by pass, then other engines side by side.

const { passes, engines, side, source, limit } = recording.story;
const { width, height } = plane(passes[0].framebuffer);
const weightLimit = Math.max(...passes.flatMap((pass) => pass.inputs.flatMap((input) => input.kernel.map(Math.abs))));
const outputs = [...new Set(passes.map((pass) => pass.output))];
const passesFor = (output) => passes.filter((pass) => pass.output === output);
const coordinate = (name, size) => within(place.number(name, Math.floor(size * 0.38), 0), size);
const pointer = { x: coordinate("x", width), y: coordinate("y", height), slot: place.number("unit", 0, 0), picked: place.get("x") !== null };
let pass;

const texelsOf = (input) => texelsUnder(plane(input.plane), side, pointer.x, pointer.y);
const convolution = (input) => dot(texelsOf(input), input.kernel);

function grid(values, scale, digits) {
  const cells = values.map((value) => {
    const cell = el("span", signed(value, digits));
    const ground = colour(value, scale);
    Object.assign(cell.style, { background: `rgb(${ground})`, color: inkOn(ground) });
    return cell;
  });
  const element = el("div.grid", ...cells);
  element.style.gridTemplateColumns = `repeat(${side}, 1fr)`;
  return element;
}

function pointable(index, slot) {
  const element = picture(plane(index), limit, (x, y, pressed) => {
    if (pressed) pick({ x, y, slot: slot ?? pointer.slot });
    else if (!pointer.picked) point({ x, y, slot: slot ?? pointer.slot });
  });
  element.append(el("i.marker"));
  return element;
}

function pick(change) {
  point({ ...change, picked: true });
  place.set({ x: pointer.x, y: pointer.y, unit: pointer.slot });
}

function point(change) {
  Object.assign(pointer, change);
  pointer.slot = Math.min(pointer.slot, pass.inputs.length - 1);
  for (const marker of document.querySelectorAll(".marker")) {
    marker.style.left = `${(pointer.x + 0.5) / width * 100}%`;
    marker.style.top = `${(pointer.y + 0.5) / height * 100}%`;
  }
  [...byId("units").children].forEach((unit, slot) => unit.classList.toggle("chosen", slot === pointer.slot));
  showSum();
}

// The terms are worked out here from the recorded inputs. The last line is what the GPU wrote.
function showSum() {
  const here = (index) => texel(plane(index), pointer.x, pointer.y);
  const row = (kind, label, value) => el(kind, el("td", label), el("td", signed(value, 4)));
  const terms = pass.inputs.map(convolution);
  const rows = [
    row("tr", "accumulator", here(pass.accumulator.plane)),
    ...pass.inputs.map(({ channel }, slot) =>
      row(slot === pointer.slot ? "tr.chosen" : "tr", `input ${channel} ∗ its kernel`, terms[slot])),
  ];
  if (pass.bias !== null) {
    const sum = terms.reduce((a, b) => a + b, here(pass.accumulator.plane) + pass.bias);
    rows.push(row("tr", "bias", pass.bias), row("tr", sum < 0 ? "ReLU lifts the sum to zero" : "ReLU", Math.max(-sum, 0)));
  }
  rows.push(row("tr.total", "framebuffer", here(pass.framebuffer)));

  const chosen = pass.inputs[pointer.slot];
  const product = el("div.product",
    el("span.soft", `input ${chosen.channel} around it`), el("span"), el("span.soft", "its kernel"),
    grid(texelsOf(chosen), limit, 3), "×", grid(chosen.kernel, weightLimit, 2));
  byId("sum").replaceChildren(el("h3", `The sum at x = ${pointer.x}, y = ${pointer.y}`), el("table", ...rows), product);
}

function unitCard(_, slot) {
  const input = pass.inputs[slot];
  const label = el("button", el("b", `unit ${input?.unit ?? slot}`), el("span", input ? `input ${input.channel}` : "unused"));
  const caption = el("figcaption", Object.assign(label, { disabled: !input, onclick: () => pick({ slot }) }));
  // What is unseen in an unused unit keeps its size, so that nothing below it jumps.
  if (!input) return el("figure.card.unit.idle", caption, Object.assign(el("div"), { style: `aspect-ratio: ${width / height}` }), grid(pass.inputs[0].kernel, 1, 2));
  return el("figure.card.unit", caption, pointable(input.plane, slot), grid(input.kernel, weightLimit, 2));
}

function showPass(index) {
  pass = passes[index];
  const siblings = passesFor(pass.output);
  const number = siblings.indexOf(pass) + 1;
  const last = pass.bias !== null;
  byId("position").textContent = `Output channel ${pass.output}, pass ${number} of ${siblings.length}: ` +
    `inputs ${pass.inputs[0].channel} to ${pass.inputs.at(-1).channel}`;
  byId("units").replaceChildren(...passes[0].inputs.map(unitCard));

  const show = (id, title, remark, shown) =>
    byId(id).replaceChildren(el("figcaption", el("b", title), " ", el("span", remark)), pointable(shown));
  const held = number === 1 ? "cleared to zero" : `the sum of pass ${number - 1}`;
  show("accumulator", "Accumulator before", `unit ${pass.accumulator.unit}, ${held}`, pass.accumulator.plane);
  show("framebuffer", "Framebuffer after", last ? "the finished channel" : "a partial sum", pass.framebuffer);
  byId("operation").textContent = `+ ${count(pass.inputs.length, "convolution")}${last ? "\n+ bias, ReLU" : ""}`;
  byId("link").className = last ? "out" : "";
  byId("link").replaceChildren(...(last
    ? [el("code", "glReadPixels"), "The finished channel is read back."]
    : [el("code", "glCopyTexSubImage2D"), "A draw cannot read its target, so the sum is copied back."]));
  byId("code").replaceChildren(code(pass));
  point({});
}

function engineCard(engine) {
  const card = el("div.card", el("h3", engine.name), el("p.soft", engine.about));
  if (engine.unavailable) {
    card.append(el("p.note", `Not recorded: ${engine.unavailable}`));
    return card;
  }
  const agreement = engine === engines[0] ? "The result of the passes above"
    : engine.difference === 0 ? "Equal to classic" : `Within ${engine.difference.toExponential(1)} of classic`;
  card.append(el("div.maps", ...engine.result.map((index) => picture(plane(index), limit))), el("p.soft", agreement));
  for (const [label, key, format] of [
    ["Passes", "passes", whole], ["Copies", "copies", whole], ["Fetches", "fetches", whole], ["Bytes", "bytes", bytes],
  ]) {
    const most = Math.max(1, ...engines.map((other) => other.work?.cost[key] ?? 0));
    const bar = el("i");
    bar.style.width = `${engine.work.cost[key] / most * 100}%`;
    card.append(el("p.figure", label, el("b.number", format(engine.work.cost[key]))), el("div.bar", bar));
  }
  if (engine !== engines[0]) card.append(...passList(engine.work));
  return card;
}

openPage("layer-page");
const sizes = passesFor(outputs[0]).map((each) => each.inputs.length);
byId("summary").textContent = `Here ${sizes.reduce((a, b) => a + b)} channels made from ${source} become ` +
  `${outputs.length}, in passes of ${sizes.slice(0, -1).join(", ")} and ${sizes.at(-1)}.`;
document.querySelector(".key").prepend(legend("Values", short(limit)), legend("Weights", short(weightLimit)));
byId("engines").append(...engines.map(engineCard));
if (engines.length === 0) byId("others").remove();

const buttons = passes.map((each, index) =>
  Object.assign(el("button", each.inputs.length), { title: `Draw ${index + 1}, for output channel ${each.output}` }));
byId("timeline").append(...outputs.map((output) => el("div", el("span", `output ${output}`), ...buttons.filter((_, i) => passes[i].output === output))));
stepper("pass", buttons, showPass);

addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    pointer.picked = false;
    place.set({ x: null, y: null, unit: null });
  }
  const move = nudge(event);
  if (!move) return;
  event.preventDefault();
  pick({ x: within(pointer.x + move[0], width), y: within(pointer.y + move[1], height) });
});
