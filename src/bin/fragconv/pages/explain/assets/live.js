// The live page. All of it is drawn from one state: the address, and the edits that the browser keeps.

/**
 * @type {{subject: Subject, diagnosis?: Diagnosis, player: Player, editor: Editor, against: string, costs: Record<string, string>,
 *   last?: {key: string, outcome: Run | Stopped}, output?: Tensor, spot: Spot, timer?: number}}
 */
const live = Object.assign(Object.create(null), { against: "the CPU's", costs: {} });

function currentState() {
  const { plans, exercise } = live.subject, asked = place.get("engine") ?? "";
  const engine = Object.hasOwn(plans, asked) ? asked : Object.keys(plans)[0], plan = plans[engine];
  const pass = within(place.number("pass", 1) - 1, passesOf(plan).length);
  const suits = (/** @type {string} */ name) => !exercise && (!MISTAKES[name].needsAccumulator || accumulates(plan));
  const mistakes = Object.keys(MISTAKES).filter((name) => suits(name) && place.get("mistakes")?.split(" ").includes(name));
  const drafts = plan.shaders.map(({ text }) => new Draft(text, exercise?.name));
  return { engine, plan, pass, suits, mistakes, drafts, draft: drafts[passesOf(plan)[pass].shader] };
}

/** @typedef {ReturnType<typeof currentState>} State */

/** @param {Parameters<typeof place.set>[0]} values */
function change(values) {
  place.set(values);
  draw();
}

/** Runs the plan with the edits and the mistakes, unless that is what ran last. @param {State} state */
function outcomeOf({ engine, plan, pass, mistakes, drafts }) {
  const { exercise, input } = live.subject, first = pass - (pass % SHOWN_PASSES), texts = drafts.map((draft) => draft.text);
  const key = JSON.stringify([engine, first, mistakes, texts]);
  if (live.last?.key === key) return live.last.outcome;
  const shaders = plan.shaders.map((shader, index) => {
    const text = exercise ? fromLesson(texts[index]) : texts[index];
    return text === shader.text ? shader : { ...shader, text, guarded: guarded(text) };
  });
  const faulty = mistakes.reduce((plan, name) => MISTAKES[name].make(plan), { ...plan, shaders });
  try {
    if (live.player.gl.isContextLost()) live.player = new Player();
    live.last = { key, outcome: live.player.run(faulty, input, upTo(SHOWN_PASSES).map((at) => first + at)) };
    if (!exercise) live.costs[engine] ??= costOf(plan, mistakes.length === 0 && shaders.every((shader) => !shader.guarded));
  } catch (error) {
    if (!(error instanceof Stopped) && !live.player.gl.isContextLost()) throw error;
    live.last = { key, outcome: error instanceof Stopped ? error : new Stopped("lost", "") };
  }
  return live.last.outcome;
}

/** Of the engine as it came, in a run that nothing holds up. @param {Plan} plan @param {boolean} isWarm */
function costOf(plan, isWarm) {
  if (!isWarm) live.player.run(plan, live.subject.input);
  const { milliseconds, refused } = live.player.run(plan, live.subject.input);
  const copies = plan.steps.filter((step) => step.do === "copy").length;
  return `${count(passesOf(plan).length, "draw")}, ${count(copies, "copy", "copies")}, ${refused ? "refused" : `${short(milliseconds)}\u00a0ms`}`;
}

/** @param {State} state */
function drawControls({ engine, plan, pass, suits, mistakes, drafts, draft }) {
  for (const name of Object.keys(live.subject.plans)) {
    byId(`engine-${name}`).checked = name === engine;
    byId(`engine-${name}`).parentNode.querySelector(".soft").textContent = live.costs[name] ?? "Not timed yet";
  }
  for (const name of Object.keys(MISTAKES)) Object.assign(byId(`mistake-${name}`), { checked: mistakes.includes(name), disabled: !suits(name) });
  byId("unsuited").textContent = accumulates(plan) ? "" : `The first four need an accumulator, and here the ${engine} engine has none.`;

  const passes = passesOf(plan), told = describePasses(plan), menu = byId("chosen-pass");
  const options = passes.map(({ layer }, index) => `Pass ${index + 1} of ${passes.length}: ` +
    (live.subject.exercise ? `pass == ${index}` : [plan.layers[layer], told[index].words].filter(Boolean).join(", ")));
  if (menu.dataset.engine !== engine) menu.replaceChildren(...options.map((text) => el("option", text)));
  [menu.dataset.engine, menu.selectedIndex, byId("previous").disabled, byId("next").disabled] = [engine, pass, pass === 0, pass + 1 === passes.length];

  const users = passes.filter(({ shader }) => shader === passes[pass].shader).length;
  const others = passes.findIndex(({ shader }) => drafts[shader] !== draft && drafts[shader].text !== drafts[shader].original);
  byId("users").textContent = [
    users > 1 ? `${users} passes share this shader.` : "",
    others < 0 ? "" : `The shader of pass ${others + 1} is edited.`,
    kept.unsaved.size > 0 ? "This browser keeps no edits: copy yours before you leave." : "",
  ].join(" ");
  byId("reset").disabled = draft.text === draft.original && !place.get("mistakes");
  byId("undo").disabled = draft.stored.earlier.length === 0;
  live.editor.show(draft.text, draft.key);
}

/** The hints that have been asked for, and the solution beside the student's code. @param {Exercise} exercise @param {Draft} draft */
function drawHelp({ name, hints, solution }, draft) {
  const [given, isShown] = [Math.min(place.number("hints", 0, 0), hints.length), place.get("solution") !== null];
  byId("hints").replaceChildren(...hints.slice(0, given).map((hint) => el("li", ...prose(hint))));
  Object.assign(byId("hint"), { textContent: given < hints.length ? `Hint ${given + 1} of ${hints.length}` : "No more hints", disabled: given === hints.length });
  Object.assign(byId("solve"), { textContent: isShown ? "Hide the solution" : "Show a solution", ariaExpanded: isShown });
  byId("solution").hidden = !isShown;
  byId("take").disabled = draft.text === solution;
  // It is shown from the paragraph in which it first differs.
  const own = new Set(draft.text.split("\n").map((line) => line.trim())), all = isShown ? solution.split("\n") : [];
  const from = all.lastIndexOf("", Math.max(0, all.findIndex((line) => !own.has(line.trim())))) + 1, lines = listing(all.slice(from).join("\n"));
  lines.style.counterReset = `line ${from}`;
  for (const line of lines.children) line.classList.toggle("differs", !own.has(line.textContent.trim()));
  byId("solution-code").replaceChildren(lines);
  byId("solved").textContent = kept.get(`solved ${name}`) ? "✓ solved" : "";
}

/** @param {string} kind @param {string} headline @param {...(Node | string)} more */
function tell(kind, headline, ...more) {
  const text = el("div", el("b", ...prose(headline)), el("p", ...more));
  // A screen reader would repeat it at every step.
  if (byId("verdict").textContent !== text.textContent) byId("verdict").replaceChildren(text);
  byId("verdict").className = `card ${kind}`;
}

/** @param {State} state @param {Run | Stopped} outcome @param {Comparison} [comparison] */
function drawVerdict({ plan, pass }, outcome, comparison) {
  const { exercise } = live.subject, isBroken = outcome instanceof Stopped && outcome.cause === "compile";
  live.editor.complain(isBroken && outcome.shader === passesOf(plan)[pass].shader ? complaints(outcome.message) : []);
  if (outcome instanceof Stopped || !comparison) {
    const [headline, more] = whyStopped(/** @type {Stopped} */ (outcome), plan, pass);
    return tell("wrong", headline, more);
  }
  const [isRight, headline, more] = judge(outcome, comparison, plan, live.against, () => live.diagnosis?.(outcome, comparison.allowed, live.player));
  if (!isRight || !exercise) return tell(isRight ? "right" : "wrong", headline, more);
  if (!kept.get(`solved ${exercise.name}`)) kept.set(`solved ${exercise.name}`, true);
  tell("right", headline, ...exercise.next.flatMap(({ title, address }, at) => [at ? ", and then " : "Next: ", Object.assign(el("a", title), { href: address })]), ".");
}

function draw() {
  clearTimeout(live.timer);
  const { subject } = live, state = currentState(), { plan, pass } = state, outcome = outcomeOf(state);
  const run = outcome instanceof Stopped ? undefined : outcome, comparison = run && compare(run.output, subject);
  const wanted = tensorOf(plan, "download", subject.reference), [, channels, height, width] = wanted.dims;
  // Until a pixel is picked, it is the worst one.
  const { x, y, channel } = comparison?.wrong.length ? comparison.worst : { x: Math.floor(width * 0.38), y: Math.floor(height * 0.38), channel: 0 };
  const picked = (/** @type {string} */ name, /** @type {number} */ otherwise, /** @type {number} */ size) => within(place.number(name, otherwise, 0), size);
  [live.output, live.spot] = [run?.output, { x: picked("x", x, width), y: picked("y", y, height), channel: picked("channel", channel, channels) }];

  const gallery = new Gallery(wanted, live.spot, change);
  drawControls(state);
  drawVerdict(state, outcome, comparison);
  if (subject.exercise) drawHelp(subject.exercise, state.draft);
  showResult(subject, plan, gallery, comparison);
  showPixel(subject, wanted, live.spot, comparison);
  showPasses(plan, pass, gallery, (index) => change({ pass: index + 1 }), run);
  showSum(subject, plan, pass, gallery, run);
  // A page that got shorter would scroll under the line that is being typed.
  byId("bench").style.minHeight = `${byId("bench").offsetHeight}px`;
}

/** The page holds no CPU result for a new picture, so the engine as it came stands in. @param {File | undefined} file */
async function usePicture(file) {
  const { prepare, plans } = live.subject;
  if (!prepare || !file) return;
  const [, , height, width] = tensorOf(prepare, "upload", new Float32Array(0)).dims, pixels = width * height;
  const image = await createImageBitmap(file).catch(() => null), context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  byId("own-name").textContent = image ? `Showing ${file.name}, until the page is loaded again.` : `This browser cannot read ${file.name} as a picture.`;
  if (!image || !context) return;
  const scale = Math.max(width / image.width, height / image.height), [across, down] = [image.width * scale, image.height * scale];
  context.imageSmoothingQuality = "high";
  context.drawImage(image, (width - across) / 2, (height - down) / 2, across, down);
  const { data } = context.getImageData(0, 0, width, height);
  const colours = Float32Array.from({ length: 3 * pixels }, (_, at) => data[(at % pixels) * 4 + Math.floor(at / pixels)] / 255);
  if (live.player.gl.isContextLost()) live.player = new Player();
  const input = live.player.run(prepare, colours).output.values;
  Object.assign(live.subject, { input, reference: live.player.run(plans.fragment, input).output.values });
  Object.assign(live, { against: "the unedited engine's", last: undefined });
  draw();
}

/** Each control changes the state, and has the page drawn again. */
function connectControls() {
  const { plans, exercise } = live.subject;
  /** @type {(type: string, name: string, value: string, title: string, more: string, onchange: () => void) => HTMLElement} */
  const choice = (type, name, value, title, more, onchange) =>
    el("label", Object.assign(el("input"), { type, name, id: `${name}-${value}`, autocomplete: "off", onchange }), el("span", el("b", title), el("span.soft", more)));
  const flip = (/** @type {string} */ name) => () => {
    const thrown = Object.keys(MISTAKES).filter((known) => (known === name) !== Boolean(place.get("mistakes")?.split(" ").includes(known)));
    change({ mistakes: thrown.join(" ") || null });
  };
  byId("engine").append(...Object.keys(plans).map((name) => choice("radio", "engine", name, name, "", () => change({ engine: name, pass: null }))));
  byId("mistakes").append(...Object.entries(MISTAKES).map(([name, { title, effect }]) => choice("checkbox", "mistake", name, title, effect, flip(name))));

  /** @type {Record<string, (draft: Draft) => Parameters<typeof change>[0] | void>} */
  const buttons = {
    run: () => void (live.last = undefined),
    reset: (draft) => (draft.replace(draft.original, place.get("mistakes")), { mistakes: null }),
    undo: (draft) => (draft.stored.earlier.length > 0 ? { mistakes: draft.undo().mistakes ?? place.get("mistakes") } : undefined),
    hint: () => ({ hints: place.number("hints", 0, 0) + 1 }),
    solve: () => ({ solution: place.get("solution") === null ? 1 : null }),
    take: (draft) => draft.replace(exercise?.solution ?? ""),
  };
  for (const [id, press] of Object.entries(buttons)) byId(id).onclick = () => change(press(currentState().draft) ?? {});
  byId("chosen-pass").onchange = () => change({ pass: byId("chosen-pass").selectedIndex + 1 });
  onStep((by) => change({ pass: within(currentState().pass + by, passesOf(currentState().plan).length) + 1 }));
  addEventListener("keydown", (event) => {
    const move = nudge(event), { x, y, channel } = live.spot;
    if (event.key === "Escape") change({ x: null, y: null, channel: null });
    if (!move) return;
    event.preventDefault();
    change({ x: Math.max(0, x + move[0]), y: Math.max(0, y + move[1]), channel });
  });
  live.editor = new Editor((text, seen) => {
    currentState().draft.type(text, seen);
    clearTimeout(live.timer);
    live.timer = setTimeout(draw, 250);
  });

  byId("own").onchange = () => usePicture(byId("own").files[0]);
  // Dragged text is left to the editor.
  ondragover = ondrop = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") void usePicture(event.dataTransfer.files[0]);
  };
  addEventListener("resize", () => (byId("bench").style.minHeight = ""));
  followStorage(draw);
}

/** @param {Subject} subject @param {Diagnosis} [diagnosis] */
function startLive(subject, diagnosis) {
  const { title, lead, plans, prepare, exercise } = subject, [plan] = Object.values(plans);
  try {
    Object.assign(live, { subject, diagnosis, player: new Player() });
  } catch (error) {
    const instead = recording.story ? "so here is a recording instead" : "so this exercise cannot run here";
    document.querySelector("main")?.append(el("p.card.notice", `${/** @type {Error} */ (error).message}, ${instead}.`));
    return recording.story ? showRecording() : undefined;
  }
  openPage("live-page", `Made by fragconv ${recording.version}, and running on ${live.player.renderer}. WebGL has no rectangle textures, so ` +
    (exercise ? "the page turns the lessons' GLSL into WebGL's." : "2-D textures take their place; the rest is the desktop pipeline."));
  document.title = `${title} · fragconv`;
  byId("title").textContent = title;
  const ends = [tensorOf(plan, "upload", subject.input), tensorOf(plan, "download", subject.reference)], scale = ends[1].dims[3] / ends[0].dims[3];
  const [from, to] = ends.map(({ dims }) => `${dims[3]}×${dims[2]}`), kind = ends[0].dims[1] === 1 ? "a grey picture" : "a picture";
  if (pictureRange(subject, ends)) byId("lead").append(scale > 1 ? `This network enlarges ${kind} from ${from} to ${to}. ` : `This network changes ${kind}. `);
  byId("lead").append(...prose(lead));
  byId("back").href = exercise?.lesson;
  byId("bench").classList.toggle("exercise", Boolean(exercise));
  for (const part of document.querySelectorAll(exercise ? ".for-engines" : ".for-exercises")) part.toggleAttribute("hidden", true);
  [byId("own").parentNode.hidden, byId("passes").hidden] = [!prepare, Boolean(exercise) && passesOf(plan).length === 1];
  if (exercise || pictureRange(subject, ends)) byId("results").after(byId("passes"));
  connectControls();
  draw();
}

/** @param {Omit<Subject, "input" | "reference"> & {input: number[], reference: number[]}} page */
function startEngines(page) {
  startLive({ ...page, input: joined(page.input), reference: joined(page.reference) });
}
