// Saxpy
// Compute 0.25 * x + y, where x is the picture's red and y is its blue.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result;

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float x = texelFetch(picture, here).r;
    float y = texelFetch(picture, here).b;  // solution
    result = x;  // start
    result = 0.25 * x + y;  // solution
}

// Start: the result is still x, the red lane, alone.
// Hint: In the lesson, x and y are two textures. Here they are two lanes of one: `.r` is red and `.b` is blue.
// Hint: Fetch y as the shader fetches x, but take `.b`. Then give `result` the formula.
// Hint: Add `float y = texelFetch(picture, here).b;`, and multiply only x by 0.25.
// Mistake: the operands are swapped: that is x + 0.25 * y. The factor belongs to x, the red.
//   0.25 * x + y => x + 0.25 * y
// Mistake: y comes from the wrong lane: that is green. Blue is `.b`. In GLSL, `.y` is another name for `.g`.
//   here).b => here).g
// Mistake: y comes from the wrong lane: `.a` is grey here. Blue is `.b`.
//   here).b => here).a
// Mistake: y comes from the wrong lane: both terms are red. Blue is `.b`.
//   here).b => here).r
// Mistake: the factor multiplies the whole sum, as in 0.25 * (x + y). It belongs to x alone.
//   0.25 * x + y => 0.25 * (x + y)
// Mistake: the factor is missing: that is x + y.
//   0.25 * x + y => x + y
// Mistake: y is missing: that is 0.25 * x alone.
//   0.25 * x + y => 0.25 * x
// Mistake: that is y alone, so x is missing or its factor is zero. Between whole numbers, 1 / 4 is 0.
//   0.25 * x + y => y
// Mistake: the terms are multiplied, where they should be added.
//   0.25 * x + y => 0.25 * x * y
