// The classic mistakes. Each makes a wrong plan of a right one.

/** @param {Plan} plan */
const passesOf = (plan) => plan.steps.filter((step) => step.do === "pass");
/** @type {(kind: Step["do"]) => (plan: Plan) => Plan} */
const without = (kind) => (plan) => ({ ...plan, steps: plan.steps.filter((step) => step.do !== kind) });
/** @type {(change: (pass: Pass) => Partial<Pass>) => (plan: Plan) => Plan} */
const withPasses = (change) => (plan) => ({ ...plan, steps: plan.steps.map((step) => (step.do === "pass" ? { ...step, ...change(step) } : step)) });
/** @type {(change: (shader: Shader) => Partial<Shader>) => (plan: Plan) => Plan} */
const withShaders = (change) => (plan) => ({ ...plan, shaders: plan.shaders.map((shader) => ({ ...shader, ...change(shader) })) });
/** @param {Plan} plan */
const accumulates = (plan) => plan.steps.some((step) => step.do === "clear");

/** @type {Record<string, {title: string, effect: string, needsAccumulator?: boolean, make: (plan: Plan) => Plan}>} */
const MISTAKES = {
  copy: {
    title: "No copy between passes",
    effect: "The accumulator stays zero, so only the last pass's inputs reach the result.",
    needsAccumulator: true,
    make: without("copy"),
  },
  clear: {
    title: "No clear",
    effect: "The first channel is right by luck. Each later one starts from what the one before left.",
    needsAccumulator: true,
    make: without("clear"),
  },
  activation: {
    title: "Activation in every pass",
    effect: "It clips partial sums that later passes would have brought back.",
    needsAccumulator: true,
    make: withPasses(({ uniforms }) => ({ uniforms: [["bias", "1f", 0], ...uniforms, ["last_pass", "1i", 1]] })),
  },
  feedback: {
    title: "Read the target",
    effect: "The accumulator is the texture being written. WebGL refuses such a draw; desktop GL gives anything.",
    needsAccumulator: true,
    make: withPasses(({ samplers, target }) =>
      ({ samplers: samplers.map(([name, texture]) => [name, name === "accumulator" ? target : texture]) })),
  },
  offset: {
    title: "Half-texel offset",
    effect: "gl_FragCoord is a texel's centre already. Half a texel more reads the neighbour, in every pass.",
    make: withShaders(({ text, guarded }) => {
      const shifted = (/** @type {string} */ text) => text.replaceAll("gl_FragCoord.xy", "(gl_FragCoord.xy + 0.5)");
      return { text: shifted(text), guarded: guarded && shifted(guarded) };
    }),
  },
  bytes: {
    title: "8-bit targets",
    effect: "Sums are clamped to 0..1 and rounded to 256 levels, so negative partial sums are lost.",
    make: (plan) => {
      const written = plan.steps.map((step) => (step.do === "pass" ? step.target : step.do === "copy" ? step.to : -1));
      return { ...plan, textures: plan.textures.map((spec, index) => (written.includes(index) ? { ...spec, format: "8" } : spec)) };
    },
  },
};
