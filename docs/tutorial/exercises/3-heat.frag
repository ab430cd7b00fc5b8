// Let heat spread
// The first pass takes the picture as heat. In each later one, add 0.2 times the difference to each of the four
// neighbours.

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
    float heat = fetch(accumulator, here).r;
    float around = fetch(accumulator, here + ivec2(-1, 0)).r + fetch(accumulator, here + ivec2(1, 0)).r  // solution
                 + fetch(accumulator, here + ivec2(0, -1)).r + fetch(accumulator, here + ivec2(0, 1)).r;  // solution
    heat += 0.2 * (around - 4.0 * heat);  // solution
    result = vec4(pass == 0 ? fetch(picture, here).a : heat);
}
