// Activate once
// This layer of four passes has a bias of 0.05 and a ReLU, and applies both too often. Mend it.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a
uniform sampler2D accumulator;  // a copy of what the pass before wrote; zero at first
uniform int pass;  // from 0
uniform vec4 weights[72];

out vec4 result;

// Outside the picture counts as zero.
vec4 fetch(sampler2D source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source, 0)));
    return inside ? texelFetch(source, at, 0) : vec4(0.0);
}

// One input channel under its 3x3 kernel.
float convolve(int channel, ivec2 here) {
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++)
        sum += weights[4 * tap + channel].x * fetch(picture, here + ivec2(tap % 3 - 1, tap / 3 - 1))[channel];
    return sum;
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = fetch(accumulator, here).r + convolve(pass, here);
    sum = max(sum + 0.05, 0.0);  // start
    if (pass == 3) sum = max(sum + 0.05, 0.0);  // solution
    result = vec4(sum);
}
