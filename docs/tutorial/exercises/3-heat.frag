// Let heat spread
// The first pass takes the picture as heat. In each later one, add 0.2 times each of the four differences: a
// neighbour's heat less the pixel's own.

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
    float heat = fetch(accumulator, here).r;
    float around = fetch(accumulator, here + ivec2(-1, 0)).r + fetch(accumulator, here + ivec2(1, 0)).r  // solution
                 + fetch(accumulator, here + ivec2(0, -1)).r + fetch(accumulator, here + ivec2(0, 1)).r;  // solution
    heat += 0.2 * (around - 4.0 * heat);  // solution
    result = pass == 0 ? fetch(picture, here).a : heat;
}

// Start: each pass hands the heat on as it is, so nothing spreads.
// Hint: The neighbours' heat is in `accumulator`, at `here + ivec2(-1, 0)` and so on: left, right, above and below.
// Hint: Add the four up first. The four differences together are that sum less four times the pixel's own heat.
// Hint: `heat += 0.2 * (around - 4.0 * heat);`
// Mistake: the difference is the wrong way round, so heat flows from cold to hot. It is the neighbour's less the
//   pixel's own.
//   heat +=  => heat -=
// Mistake: the pixel's own heat is taken away once, where there are four differences.
//   4.0 * heat => heat
// Mistake: the neighbours' heat is added, and the pixel's own is never taken away.
//    - 4.0 * heat =>
// Mistake: that is the change alone. It must be added to the heat.
//   heat +=  => heat =
// Mistake: it spreads too slowly: that is 0.2 times the difference to the neighbours' mean. Add all four differences.
//   0.2 * => 0.05 *
// Mistake: the neighbours give no heat, as when they are read from `picture`, which is empty after the first pass.
//   (accumulator, here +  => (picture, here +
// Mistake: the neighbours are read in the wrong lane. The accumulator has only `.r`, and `.a` reads as 1.
//   0)).r => 0)).a
//   1)).r => 1)).a
// Mistake: it spreads only to the left and right. Above and below count too.
//   (0, -1) => (0, 0)
//   (0, 1) => (0, 0)
// Mistake: those are the diagonal neighbours. Take the four that share a side.
//   (-1, 0) => (-1, -1)
//   (1, 0) => (1, 1)
//   (0, -1) => (1, -1)
//   (0, 1) => (-1, 1)
// Mistake: only the border is wrong: a bare `texelFetch` does not give zero outside. Use `fetch`.
//   fetch(accumulator, here +  => texelFetch(accumulator, here +
// Mistake: the heat changes after each neighbour, so the later differences are from the wrong value. Work out all four
//   first.
//   heat += 0.2 * (around - 4.0 * heat) => for (int i = 0; i < 4; i++) heat += 0.2 * (fetch(accumulator, here + ivec2(i < 2, i > 1) * (i % 2 * 2 - 1)).r - heat)
