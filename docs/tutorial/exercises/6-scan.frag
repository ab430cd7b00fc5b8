// Passes in place of barriers
// A work group sums a row in steps, with a barrier after each; a fragment shader takes a pass for each. In seven
// passes after the first, give each pixel the sum of its row up to there. How far left must each reach?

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
    if (pass == 0) {
        result = vec4(fetch(picture, here).a / float(textureSize(picture, 0).x));
        return;
    }
    int reach = 1;  // start
    int reach = 1 << (pass - 1);  // solution
    result = fetch(accumulator, here) + fetch(accumulator, here - ivec2(reach, 0));
}
