// The classic mistakes. Each makes a wrong plan of a right one.

const isPass = (step) => step.do === "pass";
const without = (kind) => (plan) => ({ ...plan, steps: plan.steps.filter((step) => step.do !== kind) });
const withPasses = (change) => (plan) => ({ ...plan, steps: plan.steps.map((step) => (isPass(step) ? { ...step, ...change(step) } : step)) });
const accumulates = (plan) => plan.steps.some((step) => step.do === "clear");

const MISTAKES = {
  copy: {
    title: "No copy between passes",
    effect: "The accumulator stays zero, so only the last pass's inputs reach the result.",
    suits: accumulates,
    make: without("copy"),
  },
  clear: {
    title: "No clear",
    effect: "The first channel is right by luck. Each later one starts from what the one before left.",
    suits: accumulates,
    make: without("clear"),
  },
  activation: {
    title: "Activation in every pass",
    effect: "It clips partial sums that later passes would have brought back.",
    suits: accumulates,
    make: withPasses(({ uniforms }) => ({ uniforms: [["bias", "1f", 0], ...uniforms, ["last_pass", "1i", 1]] })),
  },
  feedback: {
    title: "Read the target",
    effect: "The accumulator is the texture being written. WebGL refuses such a draw; desktop GL gives anything.",
    suits: accumulates,
    make: withPasses(({ samplers, target }) =>
      ({ samplers: samplers.map(([name, texture]) => [name, name === "accumulator" ? target : texture]) })),
  },
  offset: {
    title: "Half-texel offset",
    effect: "gl_FragCoord is a texel's centre already. Half a texel more reads the neighbour, in every pass.",
    make: (plan) => {
      const shifted = (shader) => ({ ...shader, text: shader.text.replaceAll("gl_FragCoord.xy", "(gl_FragCoord.xy + 0.5)") });
      return { ...plan, shaders: plan.shaders.map(shifted) };
    },
  },
  bytes: {
    title: "8-bit targets",
    effect: "Sums are clamped to 0..1 and rounded to 256 levels, so negative partial sums are lost.",
    make: (plan) => {
      const written = plan.steps.flatMap((step) => [step.target, step.to]);
      return { ...plan, textures: plan.textures.map((spec, index) => ({ ...spec, bytes: written.includes(index) })) };
    },
  },
};
