// Accumulate
// Each of four passes gets one input channel, and convolves it. Make the last pass write the sum of all four.

#version 140

uniform sampler2DRect channel;  // .r is this pass's input channel; each pass gets another
uniform float kernel[9];  // and its weights
uniform sampler2DRect accumulator;  // each texel's .r is what the pass before wrote; zero at first
uniform int pass;  // from 0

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
    float sum = convolve(here);
    sum += texelFetch(accumulator, here).r;  // solution
    result = sum;
}

// Start: the result is the last channel's convolution alone. Each pass forgets those before it, even with `result +=`.
// Hint: A pass sees only its own channel. What the earlier ones found reaches it through one texture.
// Hint: After each pass, its result is copied into `accumulator`. Read that at this same pixel.
// Hint: Add `texelFetch(accumulator, here).r` to the sum.
// Mistake: the accumulator is read in the wrong lane. It has only `.r`, and `.a` reads as 1.
//   accumulator, here).r => accumulator, here).a
// Mistake: the accumulator is subtracted, where it should be added.
//   sum += texelFetch => sum -= texelFetch
// Mistake: the convolution is subtracted, where it should be added.
//   = convolve => = -convolve
// Mistake: only the last two channels are there. Every pass must add the accumulator, which then holds all before it.
//   sum += texelFetch(accumulator, here).r => if (pass == 3) sum += texelFetch(accumulator, here).r
// Mistake: the first channel is missing. Every pass must add the accumulator, which is zero in pass 0.
//   sum += texelFetch(accumulator, here).r => if (pass > 1) sum += texelFetch(accumulator, here).r
// Mistake: the last channel is missing. The last pass too must add its own convolution.
//   = convolve(here) => = pass == 3 ? 0.0 : convolve(here)
// Mistake: the sum is the first channel's alone: later passes hand the accumulator on, and add nothing to it.
//   sum += texelFetch(accumulator, here).r => if (pass > 0) sum = texelFetch(accumulator, here).r
// Mistake: every value is zero: the accumulator takes the convolution's place, or multiplies it. Add the two.
//   sum += texelFetch => sum = texelFetch
// Mistake: the last channel is counted four times. A pass has one channel, so the others must come from the
//   accumulator.
//   sum += texelFetch(accumulator, here).r => sum *= 4.0
// Mistake: the input channel is added, where the accumulator belongs.
//   texelFetch(accumulator => texelFetch(channel
// Mistake: the accumulator is read at pixel 0, 0. Each pixel has a sum of its own, at `here`.
//   accumulator, here) => accumulator, ivec2(0))
// Mistake: the sum is clipped at zero. This exercise has no ReLU.
//   result = sum => result = pass == 3 ? max(sum, 0.0) : sum
// Mistake: the sum is clipped at zero in every pass. This exercise has no ReLU.
//   result = sum => result = max(sum, 0.0)
