// Apply a mask
// Weigh each of the nine grey neighbours by its entry in the mask, to find the upright edges.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result;

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

const float MASK[9] = float[](-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0);  // row by row

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    sum += fetch(picture, here).a;  // start
    int tap = 0;  // solution
    for (int dy = -1; dy <= 1; dy++)  // solution
        for (int dx = -1; dx <= 1; dx++)  // solution
            sum += MASK[tap++] * fetch(picture, here + ivec2(dx, dy)).a;  // solution
    result = sum;
}

// Start: the sum still holds only the pixel itself, with no weight.
// Hint: It takes two loops, `dy` outside and `dx` inside, each from -1 to 1. The neighbour is `here + ivec2(dx, dy)`.
// Hint: The mask has its entries in the order of those loops. Count them with `int tap = 0;` and `MASK[tap++]`.
// Hint: The line that adds the pixel itself must go: the mask's middle entry stands for that.
// Mistake: the mask is transposed, so it finds the level edges. It is stored row by row, so `dy` is the outer loop.
//   ivec2(dx, dy) => ivec2(dy, dx)
// Mistake: every sign is turned over, as when the mask is flipped. The first entry belongs to `here + ivec2(-1, -1)`.
//   here + ivec2 => here - ivec2
// Mistake: the mask is off centre by one. The offsets run from -1 to 1, not from 0 to 2.
//   ivec2(dx, dy) => ivec2(dx, dy) + 1
// Mistake: the loops stop one short, and miss the last row and column. They must reach 1: use `<=`.
//   <= 1 => < 1
//   tap++ => 3 * dy + dx + 4
// Mistake: the loops stop one short, so only four entries are used. They must reach 1: use `<=`.
//   <= 1 => < 1
// Mistake: the pixel itself is still added beside the mask's sum. Take that line out.
//   float sum = 0.0 => float sum = fetch(picture, here).a
// Mistake: the neighbours are added with no weights.
//   MASK[tap++] *  =>
// Mistake: every neighbour gets the mask's first entry. The index must go on with each.
//   tap++ => tap
// Mistake: only the last term is kept. Add with `+=`.
//   sum += MASK => sum = MASK
// Mistake: the mask is right, but the lane is wrong: that is red. Grey is `.a`.
//   dy)).a => dy)).r
// Mistake: the mask is right inside, but the border is not: a bare `texelFetch` does not give zero outside. Use
//   `fetch`.
//   * fetch( => * texelFetch(
