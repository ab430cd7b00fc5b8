// What each exercise in `docs/tutorial/exercises` must compute, and the passes that it runs in.
//
// `cpu` gives one pixel's channels in one pass. It gets the pixel, the pass, and the two textures as functions that
// return zeros outside the picture. After each pass, the result is copied into `accumulator`.

const NINE = Array.from({ length: 9 }, (_, tap) => [(tap % 3) - 1, Math.floor(tap / 3) - 1]);
const SOBEL = [-1, 0, 1, -2, 0, 2, -1, 0, 1];
// Arbitrary, but each kernel sums to zero, so that results are edges of both signs.
const scatter = (at) => ((at * at * 7 + at * 3) % 41) / 40;
const WEIGHTS = Array.from({ length: 2 * 144 }, (_, at) => scatter(at) - scatter(at - (at % 144) + ((at + 64) % 144)));
const LANES = [0, 1, 2, 3];
const total = (list, term) => list.reduce((sum, item, index) => sum + term(item, index), 0);
const filtered = ({ x, y, picture }, lane, weight) => total(NINE, ([dx, dy], tap) => weight(tap) * picture(x + dx, y + dy)[lane]);
const term = (at, input, output) => filtered(at, input, (tap) => WEIGHTS[(Math.floor(output / 4) * 9 + tap) * 16 + input * 4 + (output % 4)]);
const layerOf = (outputs) => (at) => Array.from({ length: outputs }, (_, output) => total(LANES, (input) => term(at, input, output)));
const soFar = (at) => at.accumulator(at.x, at.y)[0];

const EXERCISES = {
  "1-saxpy": { cpu: ({ x, y, picture }) => [0.25 * picture(x, y)[0] + picture(x, y)[2]] },
  "1-mirror": { cpu: ({ x, y, width, picture }) => [picture(width - 1 - x, y)[3]] },
  "2-mask": { cpu: (at) => [filtered(at, 3, (tap) => SOBEL[tap])] },
  "2-border": { cpu: (at) => [filtered(at, 3, () => 1 / 9)] },
  "3-spread": {
    passes: 4,
    cpu: ({ x, y, pass, picture, accumulator }) => [Math.max(...NINE.map(([dx, dy]) => (pass ? accumulator(x + dx, y + dy)[0] : picture(x + dx, y + dy)[3])))],
  },
  "3-heat": {
    passes: 12,
    cpu: ({ x, y, pass, picture, accumulator }) => {
      const heat = (dx, dy) => accumulator(x + dx, y + dy)[0];
      return [pass ? heat(0, 0) + 0.2 * (heat(-1, 0) + heat(1, 0) + heat(0, -1) + heat(0, 1) - 4 * heat(0, 0)) : picture(x, y)[3]];
    },
  },
  "4-accumulate": { passes: 4, cpu: (at) => [soFar(at) + term(at, at.pass, 0)] },
  "4-activate": { passes: 4, cpu: (at) => [at.pass < 3 ? soFar(at) + term(at, at.pass, 0) : Math.max(soFar(at) + term(at, 3, 0) + 0.05, 0)] },
  "5-matrix": { channels: 4, cpu: layerOf(4) },
  "5-targets": { channels: 8, cpu: layerOf(8) },
  "6-cell": { channels: 4, cell: 2, cpu: layerOf(4) },
  "6-scan": {
    passes: 8,
    cpu: (at) => [at.pass ? soFar(at) + at.accumulator(at.x - 2 ** (at.pass - 1), at.y)[0] : at.picture(at.x, at.y)[3] / at.width],
  },
};

function exerciseOf({ name, start, input: planes, ...rest }) {
  const { cpu, passes = 1, channels = 1, cell = 1 } = EXERCISES[name];
  const { width, height } = plane(planes[0]), pixels = width * height, input = joined(planes);
  const reader = (values) => (x, y) => LANES.map((lane) => (x >= 0 && y >= 0 && x < width && y < height ? values[lane * pixels + y * width + x] ?? 0 : 0));
  let reference = new Float32Array(channels * pixels);
  for (let pass = 0; pass < passes; pass++) {
    const [picture, accumulator] = [reader(input), reader(reference)];
    reference = new Float32Array(channels * pixels);
    for (let at = 0; at < pixels; at++) {
      const values = cpu({ x: at % width, y: Math.floor(at / width), width, pass, picture, accumulator });
      values.forEach((value, channel) => (reference[channel * pixels + at] = value));
    }
  }

  const layers = [...Array(Math.ceil(channels / 4) * cell).keys()], area = [0, 0, width / cell, height];
  const transfer = (what, texture, channels, cell, planes) =>
    ({ do: what, texture, dims: [1, channels, height, width], strides: [0, pixels, width, 1], cell: [1, cell], cells: [height, width / cell], planes });
  const part = (layer) => ({ layer, area, firstCell: 0, channel: 4 * Math.floor(layer / cell), channels: Math.min(channels, 4), phase: [0, layer % cell] });
  const pass = (_, index) => [
    { do: "pass", layer: 0, shader: 0, target: 2, layers, area, quad: true, samplers: [["picture", 0], ["accumulator", 1]].slice(0, passes > 1 ? 2 : 1),
      uniforms: [["pass", "1i", index], ["weights", "4fv", WEIGHTS]] },
    ...(index + 1 < passes ? [{ do: "copy", from: 2, to: 1, area }] : []),
  ];
  const texture = { lanes: 4, width, height };
  const plan = {
    textures: [texture, texture, { ...texture, layers: layers.length }],
    shaders: [{ text: start, vertex: "#version 300 es\nin vec2 corner;\nvoid main() { gl_Position = vec4(corner, 0.0, 1.0); }" }],
    layers: ["your shader"],
    steps: [
      transfer("upload", 0, 4, 1, [{ ...part(0), area: [0, 0, width, height], channels: 4 }]),
      ...Array.from({ length: passes }, pass).flat(),
      transfer("download", 2, channels, cell, layers.map(part)),
    ],
  };
  return { ...rest, input, reference, plans: { exercise: plan } };
}
