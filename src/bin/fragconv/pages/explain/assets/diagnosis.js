// Says what is wrong with an exercise's result. It goes by the values alone, so it does not matter how the shader is written.

/** @typedef {{got: Plane[], wanted: Plane[], lanes: Plane[], near: (a: number, b: number) => boolean}} Evidence */

/** Whether `test` holds at every pixel that is at least `margin` from the edges. @param {Plane} of @param {(x: number, y: number) => boolean} test */
function everywhere({ width, height }, test, margin = 0) {
  for (let y = margin; y < height - margin; y++) for (let x = margin; x < width - margin; x++) if (!test(x, y)) return false;
  return true;
}

/** Whether each channel is what `expect` makes of the target's. @param {Evidence} evidence @param {(wanted: Plane, x: number, y: number) => number} expect */
const follows = ({ got, wanted, near }, expect, margin = 0) =>
  got.every((own, c) => everywhere(own, (x, y) => near(texel(own, x, y), expect(wanted[c], x, y)), margin));

/**
 * The factors by which `terms` add up to `got` away from the edges, if there are any. They are found by least squares.
 * @param {Plane} got @param {((x: number, y: number) => number)[]} terms @param {Evidence["near"]} near
 */
function factorsOf(got, terms, near) {
  const rows = terms.map(() => Array(terms.length + 1).fill(0));
  everywhere(got, (x, y) => {
    const values = [...terms.map((term) => term(x, y)), texel(got, x, y)];
    rows.forEach((row, i) => values.forEach((value, j) => (row[j] += values[i] * value)));
    return true;
  }, 1);
  rows.forEach((pivot, i) => rows.forEach((row, k) => {
    const share = k === i ? 0 : row[i] / pivot[i];
    pivot.forEach((value, j) => (row[j] -= share * value));
  }));
  const factors = rows.map((row, i) => row[terms.length] / row[i]).map((factor) => (Math.abs(factor) < 1e-4 ? 0 : factor));
  const fits = everywhere(got, (x, y) => near(texel(got, x, y), dot(terms.map((term) => term(x, y)), factors)), 1);
  return fits && factors.every(Number.isFinite) ? factors : null;
}

/** @param {number[]} factors @param {string[]} names */
function formula(factors, names) {
  const terms = factors.map((factor, at) => (factor ? [short(factor), names[at]].filter(Boolean).join(" × ").replace(/^1 × /, "") : ""));
  return terms.filter(Boolean).join(" + ").replaceAll("+ −", "− ");
}

/** @type {((evidence: Evidence) => string | false | null | undefined)[]} Each says what it sees, if it sees it. The first counts. */
const SIGNS = [
  ({ got }) => got.some(({ values }) => !values.every(Number.isFinite)) &&
    "some values are infinite or not a number, as after a division by zero or an overflow. They are magenta.",

  (it) => follows(it, () => it.got[0].values[0]) && `every value is ${short(it.got[0].values[0])}, whatever the picture holds there.`,

  (it) => follows(it, texel, 1) && "only the outermost pixels are wrong. Look at what is read outside the picture.",

  (it) => {
    const shifts = [...NINE, [-2, 0], [2, 0], [0, -2], [0, 2]].filter(([dx, dy]) => dx || dy);
    const [dx, dy] = shifts.find(([dx, dy]) => follows(it, (wanted, x, y) => texel(wanted, x + dx, y + dy), 3)) ?? [];
    return dx !== undefined && `it is the target, but moved: each pixel holds what belongs at here + ivec2(${dx}, ${dy}).`;
  },

  (it) => {
    const factors = factorsOf(it.got[0], [(x, y) => texel(it.wanted[0], x, y), () => 1], it.near);
    return factors && follows(it, (wanted, x, y) => factors[0] * texel(wanted, x, y) + factors[1]) && `your result is ${formula(factors, ["the target", ""])}.`;
  },

  (it) => follows(it, (wanted, x, y) => Math.max(texel(wanted, x, y), 0)) && "it is the target, but its negative values have become zero.",

  (it) => follows(it, (wanted, x, y) => Math.abs(texel(wanted, x, y))) && "it is the target, but its negative values have lost their sign.",

  (it) => follows(it, (wanted, x, y) => texel(wanted, x, wanted.height - 1 - y)) && "it is the target upside down. Row 0 is the top one.",

  ({ got, lanes, near }) => {
    // Grey is itself a mix of the other three, so the fewest lanes that will do are named.
    for (const used of got.length > 1 ? [] : [[0], [1], [2], [3], [0, 2], [0, 1], [1, 2], [0, 3], [1, 3], [2, 3]]) {
      const factors = factorsOf(got[0], [...used.map((lane) => texel.bind(null, lanes[lane])), () => 1], near);
      if (factors) return `your result is ${formula(factors, [...used.map((lane) => LANES[lane]), ""])}, of the pixel's own texel.`;
    }
  },

  ({ got, lanes, near }) => {
    for (const lane of got.length > 1 ? [] : [3, 0, 1, 2]) {
      const factors = factorsOf(got[0], NINE.map(([dx, dy]) => (x, y) => texel(lanes[lane], x + dx, y + dy)), near);
      const rows = factors && [0, 3, 6].map((first) => factors.slice(first, first + 3).map((factor) => short(factor)).join(", "));
      if (rows) return `your result is the ${LANES[lane]} lane under a mask with the rows (${rows.join("), (")}).`;
    }
  },

  ({ got, wanted, near }) => {
    const holds = got.map((own) => wanted.findIndex((other) => own.values.every((value, at) => near(value, other.values[at]))));
    const [right, misplaced] = [upTo(got.length).filter((c) => holds[c] === c), holds.findIndex((held, c) => held >= 0 && held !== c)];
    if (misplaced >= 0) return `channel ${misplaced} holds what belongs in channel ${holds[misplaced]}.`;
    return right.length > 0 && `of the channels, only ${right.join(", ")} ${right.length > 1 ? "are" : "is"} right.`;
  },

  ({ got, wanted, near }) => {
    const side = [0, 1].find((side) => got.every((own, c) => everywhere(own, (x, y) => x % 2 !== side || near(texel(own, x, y), texel(wanted[c], x, y)))));
    return side !== undefined && `the ${["even", "odd"][side]} columns are right, and the others are not.`;
  },
];

/**
 * Gives what explains a result that is wrong. The exercise's usual mistakes are made and run the first time.
 * @param {Subject & {exercise: Exercise}} subject @param {Float32Array[]} passes What each gives on the CPU.
 * @returns {Diagnosis}
 */
function diagnosisFor({ exercise, plans: { exercise: plan }, input, reference }, passes) {
  /** @type {Map<string, Float32Array>} */
  const results = new Map();
  const changed = (/** @type {[string, string][]} */ changes) => changes.reduce((text, [old, fresh]) => text.replaceAll(old, fresh), exercise.solution);
  const usual = [{ says: exercise.start, text: plan.shaders[0].text }, ...exercise.mistakes.map(({ says, changes }) => ({ says, text: changed(changes) }))];

  return ({ output, seen }, allowed, player) => {
    /** @param {string} text */
    const resultOf = (text) => {
      const values = results.get(text) ?? player.run(withShaders(() => ({ text: fromLesson(text) }))(plan), input).output.values;
      results.set(text, values);
      return values;
    };
    /** @type {Evidence["near"]} */
    const near = (a, b) => Object.is(a, b) || (Math.abs(a - b) <= allowed * Math.max(1, Math.abs(b)) && Number.isFinite(b));
    const equal = (/** @type {Float32Array} */ a, /** @type {Float32Array} */ b) => a.every((value, at) => near(value, b[at]));
    const known = usual.find(({ text }) => equal(output.values, resultOf(text)));
    if (known) return known.says;

    const [got, wanted] = [output.values, reference].map((values) => channelsOf({ ...output, values }));
    const lanes = channelsOf({ ...output, dims: [1, 4, ...output.dims.slice(2)], values: input });
    const sign = SIGNS.reduce((/** @type {ReturnType<SIGNS[0]>} */ found, look) => found || look({ got, wanted, lanes, near }), null);
    const astray = passes.length > 1 ? seen.findIndex(({ after }, pass) => !equal(after.values, passes[pass])) : -1;
    const where = astray < 0 ? "" : ` It first differs from the solution when \`pass\` is ${astray}.`;
    const [over, under] = [1, -1].map((sign) => output.values.filter((value, at) => sign * (value - reference[at]) > allowed).length);
    return (sign || `this is none of the usual mistakes. ${whole(over)} values are too large, and ${whole(under)} too small.`) + where;
  };
}
