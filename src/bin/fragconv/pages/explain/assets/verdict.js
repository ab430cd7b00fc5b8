// Holds a run to what was expected, and says how it went.

const TOLERANCE = 1e-4;

/** @typedef {{x: number, y: number, channel: number}} Spot */
/** @typedef {ReturnType<typeof compare>} Comparison */
/** @typedef {(run: Run, allowed: number, player: Player) => string} Diagnosis Says what is wrong with a result. */

/** @param {Tensor} output @param {Subject} subject */
function compare({ dims: [, channels, height, width], strides, values: got }, { reference, tolerance = TOLERANCE }) {
  const errors = got.map((value, at) => (Object.is(value, reference[at]) ? 0 : value - reference[at]));
  const allowed = tolerance * Math.max(1, limitOf(reference)), wrong = errors.filter((error) => !(Math.abs(error) <= allowed));
  const size = (/** @type {number} */ at) => (Number.isNaN(errors[at]) ? Infinity : Math.abs(errors[at]));
  const worst = errors.reduce((worst, _, at) => (size(at) > size(worst) ? at : worst), 0);
  const [channel, y, x] = [channels, height, width].map((length, axis) => Math.floor(worst / strides[axis + 1]) % length || 0);
  const largest = errors.filter(Number.isFinite).reduce((most, error) => Math.max(most, Math.abs(error)), 0);
  return { got, errors, allowed, wrong, largest, worst: { x, y, channel }, limit: wrong.length > 0 ? limitOf(wrong) : 100 * allowed };
}

/** @param {Comparison} comparison @param {string} against */
function extent({ wrong, errors, largest }, against) {
  if (wrong.length === 0) return largest === 0 ? `equal to ${against} result.` : `within ${largest.toExponential(1)} of ${against} result.`;
  const odd = wrong.filter((error) => !Number.isFinite(error)).length;
  return `${whole(wrong.length)} of ${whole(errors.length)} values differ from ${against}${odd < wrong.length ? `, by up to ${short(largest)}` : ""}.` +
    (odd ? ` ${odd === wrong.length ? "Those" : whole(odd)} are infinite or not a number.` : "");
}

/** @param {Stopped} stopped @param {Plan} plan @param {number} chosen @returns {string[]} */
function whyStopped({ cause, message, shader }, plan, chosen) {
  const passes = passesOf(plan), isShown = shader === passes[chosen].shader;
  const [pass, subject] = [passes.findIndex((pass) => pass.shader === shader) + 1, "No result: "];
  if (cause === "loop") return [`${subject}a loop does not end, or runs far too long.`, `${message}. Does its counter move towards its end?`];
  if (cause === "lost") return [`${subject}the browser has taken the GPU away.`, "Your edit is kept. Press Run to start again."];
  const all = complaints(message), first = all.find(({ line, advice }) => advice && line === all[0].line) ?? all[0];
  if (!isShown) return [`${subject}the shader of pass ${pass} does not compile.`, "Choose that pass to see why."];
  return [`${subject}the shader does not compile${first?.line ? `, at line ${first.line}` : ""}.`, first?.text.length < 60 ? `${first.text}. ${first.advice}` : first?.advice || first?.text || ""];
}

/**
 * Whether it is right, a headline, and more.
 * @param {Run} run @param {Comparison} comparison @param {Plan} plan @param {string} against @param {() => string | undefined} diagnose
 * @returns {[boolean, string, string]}
 */
function judge({ refused, fetches }, comparison, plan, against, diagnose) {
  const figures = extent(comparison, against);
  if (refused) return [false, "Wrong: WebGL refused a draw.", "It does so if a draw reads its own target, or if the shader's outputs or uniforms do not suit it."];
  if (comparison.wrong.length > 0) {
    const cause = diagnose();
    return [false, `Wrong: ${cause ?? figures}`, cause ? figures : ""];
  }
  if (!fetches) return [true, `Right: ${figures}`, ""];
  return [false, `Not yet: the values are right, but an invocation makes ${fetches} fetches.`, `${passesOf(plan)[0].mostFetches} are enough.`];
}

/** @param {Subject} subject @param {Tensor} output @param {Spot} spot @param {Comparison} [comparison] */
function showPixel({ reference, exercise }, { dims, strides }, { x, y, channel }, comparison) {
  const at = channel * strides[1] + y * strides[2] + x * strides[3], value = (/** @type {number} */ it) => el("b.number", short(it, 5));
  const gave = comparison ? [`${exercise ? "you" : "the GPU"} gave `, value(comparison.got[at]), ", "] : [];
  byId("pixel").replaceChildren(`At column ${x}, row ${y}${dims[1] > 1 ? `, channel ${channel}` : ""}: `, ...gave, "expected ", value(reference[at]), ".");
}
