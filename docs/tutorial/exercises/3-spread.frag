// Read the last result
// Each of four passes should spread the brightest values one pixel further. Only the first may read the picture.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a
uniform sampler2D accumulator;  // a copy of what the pass before wrote; zero at first
uniform int pass;  // from 0

out vec4 result;

// Outside the picture counts as zero.
vec4 fetch(sampler2D source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source, 0)));
    return inside ? texelFetch(source, at, 0) : vec4(0.0);
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float brightest = 0.0;
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = here + ivec2(tap % 3 - 1, tap / 3 - 1);
        brightest = max(brightest, fetch(picture, at).a);  // start
        brightest = max(brightest, pass == 0 ? fetch(picture, at).a : fetch(accumulator, at).r);  // solution
    }
    result = vec4(brightest);
}
