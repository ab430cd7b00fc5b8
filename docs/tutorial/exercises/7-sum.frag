// Sum in 32 bits
// `to_half` rounds as a 16-bit float does. This blur of 225 texels has its inputs and its sum in 16 bits, and is too
// far off. Only one of the two does the harm: take that rounding away.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey

out float result;

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

// Keeps 11 binary digits.
float to_half(float value) {
    float unit = exp2(floor(log2(max(abs(value), 6.2e-5))) - 10.0);
    return roundEven(value / unit) * unit;
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    for (int dy = -7; dy <= 7; dy++) {
        for (int dx = -7; dx <= 7; dx++) {
            float texel = to_half(fetch(picture, here + ivec2(dx, dy)).a);
            sum = to_half(sum + texel);  // start
            sum = sum + texel;  // solution
        }
    }
    result = sum / 225.0;
}

// Start: the sum is still rounded after every term, whether the texels are or not. Past 64, it moves only in steps of a
//   sixteenth.
// Hint: Rounding loses a share of a number's size. Which is larger here, a texel or the sum?
// Hint: Each texel is rounded once, by under 0.0003. The sum is rounded 225 times, by up to 0.03 each time.
// Hint: Leave the texel as it is, and add it to the sum with no `to_half`.
// Mistake: the terms are divided first, but the sum is still rounded after each. Smaller numbers have no more digits.
//   = sum + texel => = to_half(sum + texel / 225.0)
//   sum / 225.0 => sum
// Mistake: only the last texel is kept. It must still be added to the sum.
//   = sum + texel => = texel
// Mistake: the sum is doubled at every term, as with `sum += sum + texel`.
//   sum = sum + texel => sum += sum + texel
// Mistake: the sum is right, but it is no longer divided by 225.
//   sum / 225.0 => sum
