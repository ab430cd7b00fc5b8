// The border
// This blur repeats the edge, and a convolution layer wants zeros there. See where it is wrong, and mend fetch.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result;

float fetch(ivec2 at) {
    ivec2 size = textureSize(picture);
    return texelFetch(picture, clamp(at, ivec2(0), size - 1)).a;  // start
    bool inside = at.x >= 0 && at.y >= 0 && at.x < size.x && at.y < size.y;  // solution
    return inside ? texelFetch(picture, at).a : 0.0;  // solution
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++) sum += fetch(here + ivec2(tap % 3 - 1, tap / 3 - 1));
    result = sum / 9.0;
}

// Start: the edge is still repeated on all four sides. Leaving out the clamp is no cure: outside, a bare fetch may give
//   anything, and here it gives the edge.
// Hint: Only the outermost pixels are wrong. Some of their neighbours do not exist, and must count as 0.0.
// Hint: Test `at` before fetching. It is inside if x and y are at least 0, and less than `size.x` and `size.y`.
// Hint: `return inside ? texelFetch(picture, at).a : 0.0;`, with four comparisons joined by `&&` for `inside`.
// Mistake: the right and bottom edges are still repeated. That test is missing, or off by one: `size` itself is
//   outside.
//   < size => <= size
// Mistake: the left and top edges are still repeated. Test for places below 0 too.
//   at.x >= 0 && at.y >= 0 &&  =>
// Mistake: the test is off by one: row 0 and column 0 are inside, and now count as zero. Use `>=`.
//   >= 0 => > 0
// Mistake: the test is off by one: the last row and column are inside, and now count as zero.
//   size.x && => size.x - 1 &&
//   size.y; => size.y - 1;
// Mistake: the test is off by one on every side: the outermost pixels are inside, and now count as zero.
//   >= 0 => > 0
//   size.x && => size.x - 1 &&
//   size.y; => size.y - 1;
// Mistake: the test is off by one at both ends: 0 is inside, and `size` is outside.
//   >= 0 => > 0
//   < size => <= size
// Mistake: the left and right edges are right, but the top and bottom are still repeated. Test y too.
//    && at.y >= 0 =>
//    && at.y < size.y =>
// Mistake: the top and bottom edges are right, but the left and right are still repeated. Test x too.
//   at.x >= 0 &&  =>
//   at.x < size.x &&  =>
// Mistake: the test is the wrong way round: inside gives zero, and outside a texel.
//   inside ? => !inside ?
// Mistake: the width and the height are swapped in the test.
//   at.x < size.x && at.y < size.y => at.x < size.y && at.y < size.x
// Mistake: the border is right, but the lane is wrong: that is red. Grey is `.a`.
//   at).a => at).r
