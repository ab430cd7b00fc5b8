// What is done to a student's shader before it is compiled. Every line keeps its number.

/** How often the loops of one invocation may turn in all, unless the engine's own shader needs more. */
const MOST_TURNS = 2048;

/** The lessons' rectangle textures, in WebGL's terms. Outside, a fetch gives the edge, as on many drivers. */
const LESSON_PRELUDE = `#version 300 es
precision highp float; precision highp int; precision highp sampler2D;
#define sampler2DRect sampler2D
int lesson_fetches = 0;
ivec2 lesson_textureSize(sampler2D from) { return textureSize(from, 0); }
ivec2 lesson_textureSize(sampler2D from, int level) { return textureSize(from, 0); }
vec4 lesson_texelFetch(sampler2D from, ivec2 at) {
    lesson_fetches++;
    return texelFetch(from, clamp(at, ivec2(0), textureSize(from, 0) - 1), 0);
}
vec4 lesson_texelFetch(sampler2D from, ivec2 at, int level) { return lesson_texelFetch(from, at); }
vec4 lesson_texture(sampler2D from, vec2 at) { return lesson_texelFetch(from, ivec2(floor(at))); }
#line 1
`;

/** GLSL 1.40, as the lessons write it, as GLSL ES 3.00. @param {string} text */
function fromLesson(text) {
  return LESSON_PRELUDE + text.replace(/^[ \t]*#version.*/m, "").replace(/\b(texelFetch|textureSize|texture)\b/g, "lesson_$1");
}

/** Where the semicolons and the end of the parenthesis that opens at `start` are. @param {string} text @param {number} start */
function stopsOf(text, start) {
  const stops = [start];
  for (let at = start, depth = 0; at < text.length; at++) {
    depth += Number(text[at] === "(") - Number(text[at] === ")");
    if (depth === 0) return [...stops, at];
    if (depth === 1 && text[at] === ";") stops.push(at);
  }
  return [];
}

/**
 * Makes each loop count its turns, and end once there have been `guard.x`. While `guard.z` is 1 or 2, only those
 * fragments survive that went past that, or fetched more than `guard.y` texels.
 * @param {string} source
 */
function guarded(source) {
  let text = source.replace(/\/\/(?:\\\n|.)*|\/\*[^]*?\*\//g, (comment) => comment.replace(/./g, " "));
  for (const { 0: header, 1: word, index } of [...text.matchAll(/\b(for|while)\b\s*/g)].reverse()) {
    const stops = stopsOf(text, index + header.length), [from, to] = word === "for" ? stops.slice(1) : stops;
    const isWhole = text[stops[0]] === "(" && stops.length === (word === "for" ? 4 : 2);
    // Through a macro, anything else could be a loop with no bound.
    if (!isWhole) return "#version 300 es\n#error write each loop's head out in full\n";
    const condition = text.slice(from + 1, to);
    text = `${text.slice(0, from + 1)}(${condition}${condition.trim() ? "" : "true"}) && ++guard_turns <= guard.x${text.slice(to)}`;
  }
  const fetches = text.includes("lesson_fetches") ? "lesson_fetches" : "0";
  return text.replace(/\bmain\b/g, "guarded_main").replace("\n", "\nuniform highp ivec3 guard; highp int guard_turns = 0; ") + `
void main() {
    guarded_main();
    if ((guard.z == 1 && guard_turns <= guard.x) || (guard.z == 2 && ${fetches} <= guard.y)) discard;
}
`;
}

/** @type {[RegExp, string][]} What a student can do about some of the compiler's complaints. */
const ADVICE = [
  [/^(?=.*(?:operand|convert))(?=.*\bint\b)(?=.*\bfloat\b)/, "WebGL does not mix int and float: write 2.0 for 2, and float(i) or int(f) to convert."],
  [/vector of float' to '[^']*(?<!of) float'/, "That is a vector, where one number is wanted: take a lane of it, such as .r, or leave out vec4()."],
  [/field selection requires/, "Only a vector has lanes. If that is a texture, read a texel first, as in texelFetch(accumulator, here).r."],
  [/undeclared identifier/, "A name exists only below the line of this shader that declares it."],
  [/syntax error/, "Look for a missing semicolon or bracket here, or on the line before."],
  [/'texelFetch' : no matching/, "It takes a texture and an ivec2, as in texelFetch(picture, here)."],
];

/** A compiler's log as messages, each with its line if it names one. @param {string} log */
function complaints(log) {
  return log.replace(/\blesson_/g, "").split("\n").filter((text) => text && !text.startsWith("WARNING")).map((text) => {
    const [, line, what = text] = text.match(/^\w+: \d+:(\d+): (.*)/) ?? [];
    return { line: Number(line), text: what, advice: ADVICE.find(([pattern]) => pattern.test(what))?.[1] ?? "" };
  });
}
