// Passes in place of barriers
// A work group sums a row in steps, with a barrier after each; a fragment shader takes a pass for each. In seven passes
// after the first, give each pixel the sum of its row up to there. How far left must each reach?

#version 140

uniform sampler2DRect picture;  // .a is grey; after the first pass it holds only zeros
uniform sampler2DRect accumulator;  // each texel's .r is what the pass before wrote; zero at first
uniform int pass;  // from 0

out float result;

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    if (pass == 0) {
        result = fetch(picture, here).a / float(textureSize(picture).x);
        return;
    }
    int reach = 1;  // start
    int reach = 1 << (pass - 1);  // solution
    result = fetch(accumulator, here).r + fetch(accumulator, here - ivec2(reach, 0)).r;
}

// Start: every pass reaches one pixel, so the sums cover only eight pixels, and count most of them several times.
// Hint: After pass 1, each pixel holds the sum of two. Where does the nearest sum lie that has neither of those in it?
// Hint: The reach doubles: 1, 2, 4 and so on. Seven passes then cover 128 pixels, and a row has 120.
// Hint: `1 << n` is 2 to the power of n. Pass 1 must reach 1.
// Mistake: the reach doubles, but starts at 2, so every other pixel is left out. Pass 1 must reach 1.
//   1 << (pass - 1) => 1 << pass
// Mistake: the reach grows by one in each pass, so sums overlap and stay short. It must double.
//   1 << (pass - 1) => pass
// Mistake: the reach starts at 0 and grows by one, so sums overlap and stay short. It must start at 1, and double.
//   1 << (pass - 1) => pass - 1
// Mistake: the reach grows by two in each pass. It must start at 1, and double.
//   1 << (pass - 1) => 2 * pass
// Mistake: the reach is the square of the pass. It must double.
//   1 << (pass - 1) => pass * pass
// Mistake: the reach is one short of a power of two: 1, 3, 7. It must be 1, 2, 4.
//   1 << (pass - 1) => (1 << pass) - 1
// Mistake: `^` is exclusive or in GLSL, and no power. Use `1 << n`.
//   1 << (pass - 1) => 2 ^ (pass - 1)
// Mistake: `^` is exclusive or in GLSL, and no power. Use `1 << n`, and let pass 1 reach 1.
//   1 << (pass - 1) => 2 ^ pass
// Mistake: the reach is 2 in every pass. It must start at 1, and double.
//   1 << (pass - 1) => 2
// Mistake: it sums to the right. The reach is right, but it goes to the left.
//   here - ivec2 => here + ivec2
