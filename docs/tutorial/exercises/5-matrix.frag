// Four channels a texel
// Each fetch brings four inputs, and only the first is used. Use all four, for all four outputs.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey
uniform vec4 weights[72];

out vec4 result;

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
    result = vec4(0.0);
    for (int tap = 0; tap < 9; tap++) {
        vec4 texel = fetch(picture, here + ivec2(tap % 3 - 1, tap / 3 - 1));
        result += matrix(0, tap)[0] * texel.r;  // start
        result += matrix(0, tap) * texel;  // solution
    }
}

// Start: only the first input, red, is used.
// Hint: `matrix(0, tap)[0]` is the first column: what input 0 gives to each of the four outputs. There are three more.
// Hint: Column 0 times `.r`, plus column 1 times `.g`, and so on, is the product of a matrix and a vector.
// Hint: GLSL has that product: `matrix * vector`, in that order.
// Mistake: the matrix is transposed, as with `texel * matrix`. The matrix comes first.
//   matrix(0, tap) * texel => texel * matrix(0, tap)
// Mistake: one column is multiplied lane by lane, so each output sees only one input. Multiply by the whole matrix.
//   matrix(0, tap) * texel => matrix(0, tap)[0] * texel
// Mistake: the fourth input, `.a`, is left out.
//   tap) * texel => tap) * vec4(texel.rgb, 0.0)
// Mistake: only two of the four inputs are used.
//   tap) * texel => tap) * vec4(texel.rg, 0.0, 0.0)
// Mistake: all four columns multiply red. Each has an input of its own.
//   tap) * texel => tap) * texel.rrrr
// Mistake: all four inputs are multiplied by the first column. Each has a column of its own.
//   matrix(0, tap) * texel => matrix(0, tap)[0] * dot(texel, vec4(1.0))
// Mistake: only the last tap is kept. Add with `+=`.
//   result +=  => result =
// Mistake: those are the weights of group 1. This layer has only group 0.
//   matrix(0,  => matrix(1,
// Mistake: the first input is counted twice. The line that was there must go.
//   tap) * texel => tap) * (texel * vec4(2.0, 1.0, 1.0, 1.0))
