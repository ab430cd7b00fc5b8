// What each exercise in `docs/tutorial/exercises` must compute, and the passes that it runs in.

/** @typedef {(x: number, y: number) => number[]} Reader A texture's four lanes, which are zeros outside it. */
/** @typedef {{x: number, y: number, width: number, pass: number, picture: Reader, accumulator: Reader}} At */
/**
 * @typedef {object} Task
 * @property {(at: At) => number[]} cpu One pixel's channels in one pass. After each pass, the result is copied into `accumulator`.
 * @property {number} [passes]
 * @property {number} [channels]
 * @property {number} [cell] How many pixels side by side an invocation computes.
 * @property {"once" | "by channel"} [given] Unless each pass gets all of the picture: only the first does, or each gets one channel.
 * @property {number} [mostFetches]
 * @property {"16F"} [format]
 * @property {number} [tolerance]
 */

const NINE = upTo(9).map((tap) => [(tap % 3) - 1, Math.floor(tap / 3) - 1]);
const SOBEL = [-1, 0, 1, -2, 0, 2, -1, 0, 1];
const LANES = ["red", "green", "blue", "grey"];
const BIAS = 0.05;
// Arbitrary, but each kernel sums to zero, so that results are edges of both signs.
const scatter = (/** @type {number} */ at) => ((at * at * 7 + at * 3) % 41) / 40;
const WEIGHTS = upTo(2 * 144).map((at) => scatter(at) - scatter(at - (at % 144) + ((at + 64) % 144)));
/** @param {number} input @param {number} output */
const kernelOf = (input, output) => upTo(9).map((tap) => WEIGHTS[(Math.floor(output / 4) * 9 + tap) * 16 + input * 4 + (output % 4)]);
const KERNELS = upTo(8).map((output) => upTo(4).map((input) => kernelOf(input, output)));
/** @param {At} at @param {number} lane */
const around = ({ x, y, picture }, lane) => NINE.map(([dx, dy]) => picture(x + dx, y + dy)[lane]);
/** @param {number[]} terms */
const total = (terms) => terms.reduce((sum, term) => sum + term, 0);
/** @type {(outputs: number) => Task["cpu"]} */
const layerOf = (outputs) => (at) => {
  const inputs = upTo(4).map((lane) => around(at, lane));
  return upTo(outputs).map((output) => total(inputs.map((texels, input) => dot(texels, KERNELS[output][input]))));
};
/** @param {At} at */
const soFar = ({ x, y, accumulator }, dx = 0, dy = 0) => accumulator(x + dx, y + dy)[0];
/** @param {At} at */
const accumulated = (at) => soFar(at) + dot(around(at, at.pass), KERNELS[0][at.pass]);

/** @type {Record<string, Task>} */
const TASKS = {
  "1-saxpy": { cpu: ({ x, y, picture }) => [0.25 * picture(x, y)[0] + picture(x, y)[2]] },
  "1-mirror": { cpu: ({ x, y, width, picture }) => [picture(width - 1 - x, y)[3]] },
  "2-mask": { cpu: (at) => [dot(around(at, 3), SOBEL)] },
  "2-border": { cpu: (at) => [total(around(at, 3)) / 9] },
  "3-spread": { passes: 4, given: "once", cpu: (at) => [Math.max(...(at.pass ? NINE.map(([dx, dy]) => soFar(at, dx, dy)) : around(at, 3)))] },
  "3-heat": {
    passes: 12,
    given: "once",
    cpu: (at) => [at.pass ? 0.2 * (soFar(at) + soFar(at, -1) + soFar(at, 1) + soFar(at, 0, -1) + soFar(at, 0, 1)) : at.picture(at.x, at.y)[3]],
  },
  "4-accumulate": { passes: 4, given: "by channel", cpu: (at) => [accumulated(at)] },
  "4-activate": { passes: 4, given: "by channel", cpu: (at) => [at.pass < 3 ? accumulated(at) : Math.max(accumulated(at) + BIAS, 0)] },
  "5-matrix": { channels: 4, cpu: layerOf(4) },
  "5-targets": { channels: 8, mostFetches: 9, cpu: layerOf(8) },
  "6-cell": { channels: 4, cell: 2, cpu: layerOf(4) },
  "6-scan": {
    passes: 8,
    given: "once",
    mostFetches: 2,
    cpu: (at) => [at.pass ? soFar(at) + soFar(at, -(2 ** (at.pass - 1))) : at.picture(at.x, at.y)[3] / at.width],
  },
  "7-reuse": { cell: 2, mostFetches: 12, cpu: (at) => [dot(around(at, 3), [0.1, 0.2, -0.3, 0.4, 0.5, -0.2, 0.3, -0.1, 0.1])] },
  "7-sum": {
    tolerance: 6e-4,
    cpu: ({ x, y, picture }) => [total(upTo(225).map((tap) => picture(x + (tap % 15) - 7, y + Math.floor(tap / 15) - 7)[3])) / 225],
  },
  "7-range": {
    passes: 2,
    given: "once",
    format: "16F",
    tolerance: 2e-3,
    cpu: (at) => [at.pass ? Math.sqrt(soFar(at)) / 255 : total(around(at, 3).map((grey) => (255 * grey) ** 2)) / 9],
  },
};

/** Each pass's result on the CPU. @param {Task} task @param {Float32Array} input @param {number} width @param {number} height */
function onCpu({ cpu, passes = 1, channels = 1 }, input, width, height) {
  const pixels = width * height, outside = [0, 0, 0, 0];
  /** @type {(values: Float32Array) => Reader} */
  const reader = (values) => {
    const texels = upTo(pixels).map((at) => outside.map((_, lane) => values[lane * pixels + at] ?? 0));
    return (x, y) => (x >= 0 && y >= 0 && x < width && y < height ? texels[y * width + x] : outside);
  };
  const picture = reader(input), results = [new Float32Array(0)];
  for (const pass of upTo(passes)) {
    const accumulator = reader(results[pass]), result = new Float32Array(channels * pixels);
    for (const at of upTo(pixels)) {
      cpu({ x: at % width, y: Math.floor(at / width), width, pass, picture, accumulator }).forEach((value, c) => (result[c * pixels + at] = value));
    }
    results.push(result);
  }
  return results.slice(1);
}

/** @param {Task} task @param {string} text @param {number} width @param {number} height @returns {Plan} */
function planOf({ passes = 1, channels = 1, cell = 1, given, mostFetches, format }, text, width, height) {
  const [PICTURE, ZEROS, ACCUMULATOR, TARGET, FIRST_CHANNEL] = upTo(5), layers = upTo(Math.ceil(channels / 4) * cell);
  /** @type {[Area, Area]} */
  const [all, area] = [[0, 0, width, height], [0, 0, width / cell, height]];
  /** @type {(what: Transfer["do"], texture: number, channels: number, cell: number, planes: Transfer["planes"]) => Transfer} */
  const transfer = (what, texture, channels, cell, planes) =>
    ({ do: what, texture, dims: [1, channels, height, width], strides: [0, width * height, width, 1], cell: [1, cell], cells: [height, width / cell], planes });
  /** @type {(texture: number, channel: number, channels: number) => Transfer} */
  const upload = (texture, channel, channels) => transfer("upload", texture, 4, 1, [{ layer: 0, area: all, firstCell: 0, channel, channels, phase: [0, 0] }]);
  /** @type {(index: number) => Pass} */
  const pass = (index) => ({
    do: "pass", layer: 0, shader: 0, target: TARGET, layers, area, quad: true, mostFetches,
    samplers: [
      given === "by channel" ? ["channel", FIRST_CHANNEL + index] : ["picture", given && index ? ZEROS : PICTURE],
      [passes > 1 ? "accumulator" : "unused", ACCUMULATOR],
    ],
    uniforms: [
      ["pass", "1i", index], ["last", "1i", Number(index + 1 === passes)], ["bias", "1f", BIAS], ["weights", "4fv", WEIGHTS],
      ["kernel", "1fv", KERNELS[0][index % 4]],
    ],
  });
  const [four, one] = [4, 1].map((lanes) => ({ lanes, width, height }));
  const parts = layers.map((layer) => ({ layer, area, firstCell: 0, channel: 4 * Math.floor(layer / cell), channels: Math.min(channels, 4), phase: [0, layer % cell] }));
  return {
    textures: [four, four, { ...one, format }, { ...(channels > 1 ? four : one), layers: layers.length, format }, one, one, one, one],
    shaders: [{ text, vertex: "#version 300 es\nin vec2 corner;\nvoid main() { gl_Position = vec4(corner, 0.0, 1.0); }" }],
    layers: ["your shader"],
    constants: [],
    steps: [
      upload(PICTURE, 0, 4),
      ...upTo(4).map((lane) => upload(FIRST_CHANNEL + lane, lane, 1)),
      ...upTo(passes).flatMap((index) => /** @type {Step[]} */ ([pass(index), { do: "copy", from: TARGET, to: ACCUMULATOR, area }])).slice(0, -1),
      transfer("download", TARGET, channels, cell, parts),
    ],
  };
}

/** @param {{title: string, lead: string, shader: string, input: number[], exercise: Exercise}} page */
function startExercise({ shader, input: planes, ...rest }) {
  const task = TASKS[rest.exercise.name], { width, height } = plane(planes[0]), input = joined(planes);
  const passes = onCpu(task, input, width, height), plan = planOf(task, shader, width, height);
  const subject = { ...rest, input, reference: passes[passes.length - 1], tolerance: task.tolerance, plans: { exercise: plan } };
  startLive(subject, diagnosisFor(subject, passes));
}
