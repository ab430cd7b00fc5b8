#version 140

uniform sampler2DRect inputs[7];
uniform sampler2DRect accumulator;
uniform float kernels[7 * 9];
uniform int count; // How many of the seven inputs this pass uses.
uniform bool last;
uniform float bias;

out float result;

float convolve(sampler2DRect channel, int slot) {
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = ivec2(gl_FragCoord.xy) + ivec2(tap % 3, tap / 3) - 1;
        if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(channel))))
            sum += kernels[slot * 9 + tap] * texelFetch(channel, at).r;
    }
    return sum;
}

void main() {
    float sum = texelFetch(accumulator, ivec2(gl_FragCoord.xy)).r;
    // An array of samplers takes only constant indices, so this cannot be a loop.
    sum += convolve(inputs[0], 0);
    if (count > 1) sum += convolve(inputs[1], 1);
    if (count > 2) sum += convolve(inputs[2], 2);
    if (count > 3) sum += convolve(inputs[3], 3);
    if (count > 4) sum += convolve(inputs[4], 4);
    if (count > 5) sum += convolve(inputs[5], 5);
    if (count > 6) sum += convolve(inputs[6], 6);
    result = last ? max(sum + bias, 0.0) : sum;
}
