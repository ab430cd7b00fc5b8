// Two targets a draw
// The layer has eight outputs. Fill the second target with group 1, at the price of no further fetch.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey
uniform vec4 weights[72];

out vec4 result[2];

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

// One tap's weights, from four inputs to a group of four outputs. Column i multiplies input i.
mat4 matrix(int group, int tap) {
    int first = 4 * (9 * group + tap);
    return mat4(weights[first], weights[first + 1], weights[first + 2], weights[first + 3]);
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    vec4 first = vec4(0.0), second = vec4(0.0);
    for (int tap = 0; tap < 9; tap++) {
        vec4 texel = fetch(picture, here + ivec2(tap % 3 - 1, tap / 3 - 1));
        first += matrix(0, tap) * texel;
        second += matrix(1, tap) * texel;  // solution
    }
    result[0] = first;
    result[1] = second;
}

// Start: channels 0 to 3 are right, and the second target, with channels 4 to 7, is zero. Nothing is added to it, or
//   all its taps read one pixel: the weights sum to zero.
// Hint: `first` becomes channels 0 to 3, and `second` channels 4 to 7. Nothing adds to `second` yet.
// Hint: It needs the very texel that `first` uses, and other weights: those of group 1.
// Hint: Inside the loop, add `matrix(1, tap) * texel` to `second`.
// Mistake: both targets hold group 0. The second needs `matrix(1, tap)`.
//   matrix(1,  => matrix(0,
// Mistake: the second target's matrix is transposed, as with `texel * matrix`. The matrix comes first.
//   matrix(1, tap) * texel => texel * matrix(1, tap)
// Mistake: the second target keeps only the last tap. Add with `+=`.
//   second +=  => second =
// Mistake: group 1 is added to the first target, and the second stays zero.
//   second +=  => first +=
// Mistake: the two targets are swapped.
//   = first; => = 1.0 * second;
//   [1] = second => [1] = first
// Mistake: the arguments of `matrix` are swapped. The group comes first.
//   matrix(1, tap) => matrix(tap, 1)
// Mistake: the second target uses one tap's weights for all nine.
//   matrix(1, tap) => matrix(1, 0)
