// Activate once
// This layer of four passes ends with a bias and a ReLU, and the shader applies both too often. Mend it.

#version 140

uniform sampler2DRect channel;  // .r is this pass's input channel; each pass gets another
uniform float kernel[9];  // and its weights
uniform sampler2DRect accumulator;  // each texel's .r is what the pass before wrote; zero at first
uniform int pass;  // from 0
uniform bool last;  // true in the last pass, when pass == 3
uniform float bias;

out float result;

// This pass's channel under its kernel. Outside the picture counts as zero.
float convolve(ivec2 here) {
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = here + ivec2(tap % 3, tap / 3) - 1;
        if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(channel))))
            sum += kernel[tap] * texelFetch(channel, at).r;
    }
    return sum;
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = texelFetch(accumulator, here).r + convolve(here);
    result = max(sum + bias, 0.0);  // start
    result = last ? max(sum + bias, 0.0) : sum;  // solution
}

// Start: the bias and the ReLU are still applied in every pass.
// Hint: A layer is relu(bias + the sum over all channels). Which pass knows the whole sum?
// Hint: The passes before it must hand their sum on as it is, even if it is negative.
// Hint: `result = last ? A : B;` gives A in the last pass, and B in the others.
// Mistake: the bias is added once, but the ReLU still clips every partial sum.
//   last ? max(sum + bias, 0.0) : sum => max(last ? sum + bias : sum, 0.0)
// Mistake: the ReLU comes once, but the bias is still added in all four passes.
//   last ? max(sum + bias, 0.0) : sum => last ? max(sum + bias, 0.0) : sum + bias
// Mistake: the bias is added after the ReLU. It belongs inside.
//   max(sum + bias, 0.0) : => max(sum, 0.0) + bias :
// Mistake: the ReLU is right, but the bias is missing.
//   max(sum + bias, 0.0) : => max(sum, 0.0) :
// Mistake: the bias is right, but the ReLU is missing.
//   max(sum + bias, 0.0) : => sum + bias :
// Mistake: neither the bias nor the ReLU is ever applied. Passes count from 0, so the last of four is 3, and `last` is
//   true in it.
//   last ? max(sum + bias, 0.0) : sum => sum
// Mistake: they are applied in the first pass, where the sum is not whole yet.
//   last ? => pass == 0 ?
// Mistake: they are applied one pass too early. Passes count from 0, so the last of four is 3.
//   last ? => pass == 2 ?
// Mistake: the condition is the wrong way round: they are applied in every pass but the last.
//   last ? => !last ?
// Mistake: only the last channel is left, as when the earlier passes write zero or nothing. They must write their sum.
//   : sum; => : 0.0;
