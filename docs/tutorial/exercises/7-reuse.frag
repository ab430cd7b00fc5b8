// Fetch each texel once
// This shader filters two pixels side by side, and its values are right. But it makes 18 fetches, of only 12 different
// texels. Keep both sums in registers, and fetch each texel once.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result[2];

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

const float MASK[9] = float[](0.1, 0.2, -0.3, 0.4, 0.5, -0.2, 0.3, -0.1, 0.1);  // row by row

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy) * ivec2(2, 1);  // the left pixel
    float left = 0.0, right = 0.0;
    for (int y = 0; y < 3; y++) {
        for (int x = 0; x < 3; x++) {  // start
            left += MASK[3 * y + x] * fetch(picture, here + ivec2(x - 1, y - 1)).a;  // start
            right += MASK[3 * y + x] * fetch(picture, here + ivec2(x, y - 1)).a;  // start
        for (int x = 0; x < 4; x++) {  // solution
            float texel = fetch(picture, here + ivec2(x - 1, y - 1)).a;  // solution
            if (x < 3) left += MASK[3 * y + x] * texel;  // solution
            if (x > 0) right += MASK[3 * y + x - 1] * texel;  // solution
        }
    }
    result[0] = left;
    result[1] = right;
}

// Start: the values are right, and the fetches too many.
// Hint: The two masks together cover three rows of four texels. Loop over those texels, and not over the taps.
// Hint: Fetch a texel into a variable, and add it to each sum whose mask covers it. Only one sum needs column 0, and
//   only one column 3.
// Hint: Column `x` is the left pixel's tap `x`, and the right pixel's tap `x - 1`.
// Mistake: both pixels get the left one's sum. For the right pixel, the same texel is one tap further left.
//   if (x > 0) right += MASK[3 * y + x - 1] => if (x < 3) right += MASK[3 * y + x]
// Mistake: the fourth column is never fetched, so the right pixel lacks its last taps.
//   x < 4 => x < 3
// Mistake: the left pixel also adds the fourth column, which its mask does not cover.
//   if (x < 3) left => left
// Mistake: the right pixel also adds the first column, which its mask does not cover.
//   if (x > 0) right => right
// Mistake: the right pixel takes the right texels with the left one's taps. Its tap is `x - 1`.
//   x - 1] * => x] *
// Mistake: both sums add all four columns. Each mask covers only three.
//   if (x < 3) left => left
//   if (x > 0) right => right
