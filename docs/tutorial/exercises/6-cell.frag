// Two pixels an invocation
// The viewport is half as wide, and each target holds every other pixel. Compute the right one too, so that each
// matrix serves twice.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a
uniform vec4 weights[72];

layout(location = 0) out vec4 results[2];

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
    ivec2 here = ivec2(gl_FragCoord.xy) * ivec2(2, 1);
    vec4 left = vec4(0.0), right = vec4(0.0);
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = here + ivec2(tap % 3 - 1, tap / 3 - 1);
        mat4 shared_weights = matrix(0, tap);
        left += shared_weights * fetch(picture, at);
        right += shared_weights * fetch(picture, at + ivec2(1, 0));  // solution
    }
    results[0] = left;
    results[1] = right;
}
