// The live page: runs a plan with the student's edits and mistakes, and compares the result with the CPU's.

const TOLERANCE = 1e-4;
const SHOWN_PASSES = 12;
const SHOWN_CHANNELS = 4;
const joined = (planes) => Float32Array.from(planes.flatMap((index) => Array.from(plane(index).values)));
const live = {};

function startLive({ title, lead, plans, input, reference, prepare, solution, back }) {
  try {
    live.player = new Player();
  } catch ({ message }) {
    const instead = recording.story ? "so here is a recording instead" : "so this exercise cannot run here";
    document.querySelector("main").append(el("p.card.notice", `${message}, ${instead}.`));
    return recording.story && showRecording();
  }
  document.querySelector("main").append(byId("live-page").content);
  document.querySelector("footer").append(`Made by fragconv ${recording.version}, and running on ${live.player.renderer}. ` +
    "WebGL has no rectangle textures, so 2-D textures and texelFetch take their place; the rest is the desktop pipeline.");
  document.title = `${title} · fragconv`;
  byId("title").textContent = title;
  byId("lead").append(lead, " ", back ? Object.assign(el("a", "Back to the lesson"), { href: back }) : "");

  const { edits, running } = saved.load(), engines = Object.keys(plans);
  const engine = engines.includes(place.get("engine")) ? place.get("engine") : engines[0];
  Object.assign(live, { plans, input, reference, against: "the CPU's", edits, engine, pass: place.number("pass", 1) - 1 });
  live.editor = new Editor((text) => {
    live.edits[original()] = text;
    saved.store({ edits: live.edits });
    runSoon();
  });
  const choice = (type, name, value, ...label) =>
    el("label", Object.assign(el("input"), { type, name, value, id: `${name}-${value}`, checked: value === engine }), el("span", ...label));
  byId("engine").append(...engines.map((name) => choice("radio", "engine", name, el("b", name), el("span.soft.cost"))));
  byId("mistakes").append(...Object.entries(MISTAKES).map(([name, it]) => choice("checkbox", "mistake", name, el("b", it.title), el("span.soft", it.effect))));
  byId("engine").onchange = ({ target }) => run({ engine: target.value, pass: 0 });
  byId("mistakes").onchange = byId("run").onclick = () => run();
  byId("reset").onclick = () => run({ edits: {} });
  byId("solve").onclick = () => run({ edits: { [original()]: solution } });
  byId("chosen-pass").onchange = ({ target }) => run({ pass: target.selectedIndex }, true);
  byId("own").onchange = ({ target }) => usePicture(target.files[0], prepare);
  ondragover = (event) => event.preventDefault();
  ondrop = (event) => (event.preventDefault(), prepare && usePicture(event.dataTransfer.files[0], prepare));
  [byId("solve").hidden, byId("choices").hidden, byId("own").parentNode.hidden] = [!solution, !!solution, !prepare];

  if (!running) return run();
  showPlan();
  tell("wrong", "The last run never ended, so this one waits. Your edit is below: mend it, or press Run.");
}

const passIndices = (plan) => plan.steps.flatMap((step, index) => (isPass(step) ? [index] : []));
const chosenPass = () => live.plans[live.engine].steps.filter(isPass)[live.pass];
const original = () => live.plans[live.engine].shaders[chosenPass().shader].text;

function tell(verdict, text) {
  Object.assign(byId("verdict"), { className: `card ${verdict}`, textContent: text });
}

function runSoon() {
  clearTimeout(live.timer);
  live.timer = setTimeout(run, 250);
}

function showPlan() {
  const plan = live.plans[live.engine], passes = plan.steps.filter(isPass);
  live.pass = Math.min(live.pass, passes.length - 1);
  place.set({ engine: live.engine, pass: live.pass + 1 });
  byId("chosen-pass").replaceChildren(...passes.map((pass, index) => el("option", `Pass ${index + 1} of ${passes.length}: ${plan.layers[pass.layer]}`)));
  byId("chosen-pass").selectedIndex = live.pass;
  const users = passes.filter((pass) => pass.shader === chosenPass().shader).length;
  byId("users").textContent = users > 1 ? `${users} passes share it` : "";
  for (const [name, { suits }] of Object.entries(MISTAKES)) byId(`mistake-${name}`).disabled = suits && !suits(plan);
  live.editor.show(live.edits[original()] ?? original());
}

function editedPlan() {
  const plan = live.plans[live.engine];
  const shaders = plan.shaders.map((shader) => ({ ...shader, text: live.edits[shader.text] ?? shader.text }));
  const thrown = [...document.querySelectorAll("#mistakes :checked:enabled")];
  return thrown.reduce((plan, { value }) => MISTAKES[value].make(plan), { ...plan, shaders });
}

// Looking at another pass leaves the result as it is, unless an edit is waiting.
function run(change, onlyLooking = false) {
  onlyLooking &&= !live.timer;
  clearTimeout(live.timer);
  Object.assign(live, change, { timer: null });
  showPlan();
  live.editor.complain("");
  // If a shader hangs the page, the next load finds this and does not start it again.
  saved.store({ edits: live.edits, running: true });
  try {
    if (live.player.gl.isContextLost()) live.player = new Player();
    const plan = editedPlan(), first = live.pass - (live.pass % SHOWN_PASSES);
    showPasses(live.player.run(plan, live.input, passIndices(plan).slice(first, first + SHOWN_PASSES)).seen, first);
    if (!onlyLooking) runWhole(plan);
  } catch (error) {
    showFailure(error);
  }
  saved.store({ edits: live.edits, running: live.player.gl.isContextLost() });
}

// This run is not held up by reading passes back, so its time counts.
function runWhole(plan) {
  const { output, milliseconds, refused } = live.player.run(plan, live.input);
  const [draws, copies] = ["pass", "copy"].map((kind) => plan.steps.filter((step) => step.do === kind).length);
  byId(`engine-${live.engine}`).parentNode.querySelector(".cost").textContent =
    `${count(draws, "draw")}, ${count(copies, "copy", "copies")}, ${short(milliseconds)}\u00a0ms`;
  showResult((live.output = output), refused);
}

function showFailure(error) {
  if (live.player.gl.isContextLost()) {
    return tell("wrong", "The browser stopped the GPU, as it does when a shader never ends. Your edit is kept: mend it, press Run, or reload.");
  }
  if (!(error instanceof CompileError)) throw error;
  if (error.shader === chosenPass().shader) live.editor.complain(error.message);
  const pass = live.plans[live.engine].steps.filter(isPass).findIndex((step) => step.shader === error.shader);
  tell("wrong", `${error.shader === chosenPass().shader ? "The shader" : `The shader of pass ${pass + 1}`} does not compile. The pictures are from the last run that did.`);
}

// As `heat_map::limit`.
function limitOf(values) {
  const sizes = values.map(Math.abs).filter((size) => size > 0 && size < Infinity).sort();
  return sizes[Math.floor(sizes.length * 0.995)] ?? 1;
}

function showPasses(seen, first) {
  const firstLane = ({ width, height, texels }) => ({ width, height, values: texels.filter((_, at) => at % 4 === 0) });
  const scaled = (shown) => picture(firstLane(shown), limitOf(firstLane(shown).values));
  const hadFocus = byId("strip").contains(document.activeElement);
  byId("strip").replaceChildren(...seen.map(({ after }, index) => Object.assign(el("button", scaled(after), first + index + 1), {
    ariaLabel: `Pass ${first + index + 1}`,
    ariaCurrent: first + index === live.pass ? "step" : null,
    onclick: () => run({ pass: first + index }, true),
  })));
  if (hadFocus) byId("strip").children[live.pass - first].focus();
  const { before, after } = seen[live.pass - first];
  const figure = (title, shown) => el("figure", el("figcaption", el("b", title)), shown ? scaled(shown) : el("p.soft", "This pass reads none."));
  byId("pass-view").replaceChildren(figure("Accumulator before", before), figure("Framebuffer after", after));
}

function showResult({ dims: [, channels, height, width], strides, values }, refused) {
  const { reference } = live, limit = limitOf(reference);
  const errors = values.map((value, at) => (Object.is(value, reference[at]) ? 0 : value - reference[at]));
  const worst = errors.reduce((worst, error, at) => (Math.abs(error) <= Math.abs(errors[worst]) || Number.isNaN(errors[worst]) ? worst : at), 0);
  const [size, allowed] = [Math.abs(errors[worst]), TOLERANCE * Math.max(1, limit)];
  const [c, y, x] = [channels, height, width].map((length, axis) => Math.floor(worst / strides[axis + 1]) % length);
  if (size <= allowed && !refused) tell("right", `Right: within ${size.toExponential(1)} of ${live.against} result.`);
  else {
    const wrong = errors.filter((error) => !(Math.abs(error) <= allowed)).length;
    tell("wrong", `${refused ? "WebGL refused a draw. " : ""}Wrong: ${whole(wrong)} of ${whole(errors.length)} values differ from ${live.against}, ` +
      `by up to ${short(size)} in channel ${c} at x = ${x}, y = ${y}.`);
  }
  const row = (id, title, all, limit) => {
    const map = (_, channel) => picture({ width, height, values: Float32Array.from({ length: width * height },
      (_, at) => all[channel * strides[1] + Math.floor(at / width) * strides[2] + (at % width) * strides[3]]) }, limit);
    byId(id).replaceChildren(el("div.key", el("h3", title), legend("", short(limit))), el("div.row", ...Array.from({ length: Math.min(channels, SHOWN_CHANNELS) }, map)));
  };
  const some = channels > SHOWN_CHANNELS ? `, ${SHOWN_CHANNELS} of ${channels} channels` : "";
  row("result", `Result${some}`, values, Math.max(limit, limitOf(values) / 2));
  row("difference", `Minus ${live.against}`, errors, size <= allowed ? 100 * allowed : limitOf(errors.filter((error) => Math.abs(error) > allowed)));
}

// The page holds no CPU result for a new picture, so the engine as it came stands in.
async function usePicture(file, prepare) {
  const [, , height, width] = prepare.steps[0].dims, pixels = width * height;
  const image = await createImageBitmap(file).catch(() => null);
  if (!image) return tell("wrong", `This browser cannot read ${file?.name ?? "that"} as a picture.`);
  const context = Object.assign(el("canvas"), { width, height }).getContext("2d");
  const scale = Math.max(width / image.width, height / image.height), size = [image.width * scale, image.height * scale];
  context.imageSmoothingQuality = "high";
  context.drawImage(image, (width - size[0]) / 2, (height - size[1]) / 2, ...size);
  const { data } = context.getImageData(0, 0, width, height);
  const colours = Float32Array.from({ length: 3 * pixels }, (_, at) => data[(at % pixels) * 4 + Math.floor(at / pixels)] / 255);
  const input = live.player.run(prepare, colours).output.values;
  run({ input, reference: live.player.run(live.plans.fragment, input).output.values, against: "the unedited engine's" });
}
