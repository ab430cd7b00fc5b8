// Stay in range
// Two passes find the root of the mean square of nine grey levels, from 0 to 255. The texture between them has 16 bits,
// whose largest number is 65504. Get the value across.

#version 140

uniform sampler2DRect picture;  // .a is grey; after the first pass it holds only zeros
uniform sampler2DRect accumulator;  // each texel's .r is what the pass before wrote; 16 bits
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
        float squares = 0.0;
        for (int tap = 0; tap < 9; tap++) {
            float level = 255.0 * fetch(picture, here + ivec2(tap % 3 - 1, tap / 3 - 1)).a;
            squares += level * level;
        }
        result = squares;  // start
        result = squares / 9.0;  // solution
    } else {
        float stored = texelFetch(accumulator, here).r;
        result = sqrt(stored / 9.0) / 255.0;  // start
        result = sqrt(stored) / 255.0;  // solution
    }
}

// Start: wherever the nine squares add up to more than 65504, the first pass cannot store them. Only dark places are
//   right, and clamping would lose the same.
// Hint: A register has 32 bits, so `squares` is right. It goes wrong when it is stored. Look at the first pass's
//   picture.
// Hint: One square is at most 65025, which just fits. So would their mean.
// Hint: Move the division by 9 from the second pass to the first.
// Mistake: it is now divided by 9 in both passes. Once is enough.
//   sqrt(stored) => sqrt(stored / 9.0)
// Mistake: the root is taken in both passes. Once is enough.
//   squares / 9.0 => sqrt(squares / 9.0)
// Mistake: the root is taken before storing, which fits, but the sum is never divided by 9.
//   squares / 9.0 => sqrt(squares)
//   sqrt(stored) => stored
// Mistake: the levels are no longer multiplied by 255, which fits, but the result is still divided by it.
//   255.0 * fetch => fetch
