// Gather, never scatter
// Mirror the grey picture from left to right. A shader cannot choose where it writes, only where it reads.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result;

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    ivec2 size = textureSize(picture);  // size.x is the width, and size.y the height
    ivec2 from = ivec2(here.x, here.y);  // start
    ivec2 from = ivec2(size.x - 1 - here.x, here.y);  // solution
    result = texelFetch(picture, from).a;
}

// Start: each pixel still reads its own place, so nothing is mirrored.
// Hint: This run of the shader writes the pixel `here`. Ask which pixel of the picture belongs there, and make `from`
//   that.
// Hint: Columns count from 0. Column 0 must read the last column, column 1 the one before it, and the row stays.
// Hint: The last column is `size.x - 1`. From that, go back by `here.x`.
// Mistake: it is mirrored, but off by one: column 0 reads column `size.x`, which does not exist. The last is `size.x -
//   1`.
//   size.x - 1 - here.x => size.x - here.x
// Mistake: it is mirrored, but off by two: column 0 reads column `size.x + 1`. The last is `size.x - 1`.
//   size.x - 1 - here.x => size.x + 1 - here.x
// Mistake: it is mirrored, but off by one: column 0 reads the last column but one.
//   size.x - 1 - here.x => size.x - 2 - here.x
// Mistake: it is mirrored from top to bottom. Left and right are x.
//   size.x - 1 - here.x, here.y => here.x, size.y - 1 - here.y
// Mistake: it is mirrored from top to bottom, and off by one. Left and right are x.
//   size.x - 1 - here.x, here.y => here.x, size.y - here.y
// Mistake: both axes are mirrored. The row must stay as it is.
//   , here.y) => , size.y - 1 - here.y)
// Mistake: both axes are mirrored, and off by one. The row must stay as it is.
//   ivec2(size.x - 1 - here.x, here.y) => size - here
// Mistake: every pixel reads at or beyond the left edge, as with -here.x. Count back from the last column instead.
//   size.x - 1 - here.x => -here.x
// Mistake: it is mirrored about the wrong column: that is the height, where the width belongs.
//   size.x - 1 => size.y - 1
// Mistake: x and y are swapped. The column comes first.
//   size.x - 1 - here.x, here.y => here.y, size.x - 1 - here.x
// Mistake: x and y are swapped, which transposes the picture. A mirror keeps the row.
//   size.x - 1 - here.x, here.y => here.y, here.x
// Mistake: it is mirrored, but from the wrong lane: that is red. Grey is `.a`.
//   from).a => from).r
// Mistake: it is mirrored, but from the wrong lane: `.g` is green. Grey is `.a`.
//   from).a => from).g
// Mistake: the values are turned over, as in a negative. It is the place that must be mirrored.
//   size.x - 1 - here.x => here.x
//   result =  => result = 1.0 -
