// Read the last result
// Each of four passes should spread the brightest grey values one pixel further. Only the first gets the picture.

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
    float brightest = 0.0;
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = here + ivec2(tap % 3 - 1, tap / 3 - 1);
        float value = fetch(picture, at).a;  // start
        float value = pass == 0 ? fetch(picture, at).a : fetch(accumulator, at).r;  // solution
        brightest = max(brightest, value);
    }
    result = brightest;
}

// Start: the last pass writes zeros. The first pass must read the picture, and each later one what the pass before it
//   wrote.
// Hint: Step through the passes: the first is right, and the others find only zeros in `picture`.
// Hint: What the pass before wrote is in `accumulator`, in its lane `.r`. `pass` tells which texture to read.
// Hint: `pass == 0 ? A : B` gives A in the first pass, and B in the others.
// Mistake: the accumulator is read in the wrong lane. It has only `.r`, and `.a` reads as 1.
//   (accumulator, at).r => (accumulator, at).a
// Mistake: it spreads only in the first pass. The later ones read the accumulator at `here`, where they need the
//   neighbour `at`.
//   (accumulator, at) => (accumulator, here)
// Mistake: it spreads one pixel too few, as if the first pass only copied the picture.
//   (picture, at).a : => (picture, here).a :
// Mistake: it spreads the wrong lane: that is red. Grey is `.a`.
//   (picture, at).a : => (picture, at).r :
// Mistake: the neighbours are added up, where only the largest should be kept.
//   max(brightest, value) => brightest + value
// Mistake: each pass adds its result to the last one, where it should take its place.
//   result = brightest => result = brightest + fetch(accumulator, here).r
