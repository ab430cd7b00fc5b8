// Four channels a texel
// Each fetch brings four inputs, and only the first is used. Use all four, for all four outputs.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a
uniform vec4 weights[72];

out vec4 result;

// Outside the picture counts as zero.
vec4 fetch(sampler2D source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source, 0)));
    return inside ? texelFetch(source, at, 0) : vec4(0.0);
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
