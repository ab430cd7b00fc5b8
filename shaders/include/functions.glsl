{% if "relu" in formula.functions %}
vec4 relu(vec4 x) {
    return mix(x, vec4(0.0), lessThan(x, vec4(0.0)));
}

{% endif %}
{% if "leaky" in formula.functions %}
vec4 leaky(vec4 x, vec4 slope) {
    return mix(x, x * slope, lessThan(x, vec4(0.0)));
}

{% endif %}
{% if "mask" in formula.functions %}
vec4 mask(vec4 x, vec4 keep) {
    return mix(x, vec4(0.0), equal(keep, vec4(0.0)));
}

{% endif %}
{% if "sigmoid" in formula.functions %}
vec4 sigmoid(vec4 x) {
    return 1.0 / (1.0 + exp(mix(-x, vec4(87.0), lessThan(x, vec4(-87.0)))));
}

{% endif %}
{% if "safe_tanh" in formula.functions %}
// The built-in one overflows for large values on some drivers, and loses the digits of small ones.
vec4 safe_tanh(vec4 x) {
    vec4 falling = exp(-2.0 * abs(x)), square = x * x;
    vec4 series = x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0)));
    return mix(sign(x) * (1.0 - falling) / (1.0 + falling), series, lessThan(square, vec4(0.01)));
}

{% endif %}
{% if "softplus" in formula.functions %}
// log(1 + exp(x)), arranged so that large values do not overflow and small results keep their digits.
vec4 softplus(vec4 x) {
    vec4 e = exp(-abs(x));
    return max(x, 0.0) + mix(log(1.0 + e), e * (1.0 - e * (0.5 - e / 3.0)), lessThan(e, vec4(0.02)));
}

{% endif %}
{% if "erf" in formula.functions %}
// Abramowitz and Stegun's 7.1.26, good to 1.5e-7, and the power series where that is too coarse.
vec4 erf(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x)), square = x * x;
    vec4 tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    vec4 series = 1.128379167 * x * (1.0 + square * (-1.0 / 3.0 + square * 0.1));
    return mix(sign(x) * (1.0 - tail * exp(-square)), series, lessThan(square, vec4(0.01)));
}

{% endif %}
{% if "safe_pow" in formula.functions %}
// The built-in one is undefined for a negative base or one of zero, and inexact where the exponent is whole.
vec4 safe_pow(vec4 x, vec4 y) {
    vec4 size = exp2(y * log2(abs(x)));
    size = mix(size, mix(1.0 / abs(x), vec4(0.0), greaterThan(y, vec4(0.0))), equal(x, vec4(0.0)));
    vec4 product = vec4(1.0), square = abs(x), bits = abs(y);
    for (int bit = 0; bit < 6; bit++) {
        product = mix(product, product * square, equal(fract(0.5 * bits), vec4(0.5)));
        square *= square;
        bits = floor(0.5 * bits);
    }
    product = mix(product, 1.0 / product, lessThan(y, vec4(0.0)));
    size = mix(size, product, equal(bits + fract(y), vec4(0.0)));
    vec4 of_negative = mix(sqrt(x), size * (1.0 - 4.0 * fract(0.5 * y)), equal(y, floor(y)));
    return mix(size, of_negative, lessThan(x, vec4(0.0)));
}

{% endif %}
{% if "exact_remainder" in formula.functions %}
// Long division in binary, in which no subtraction rounds.
vec4 exact_remainder(vec4 x, vec4 y) {
    vec4 rest = abs(x), multiple = abs(y);
    int doublings = 0;
    for (; doublings < 280 && any(lessThan(multiple, 0.5 * rest)); doublings++) {
        multiple = mix(multiple, 2.0 * multiple, lessThan(multiple, 0.5 * rest));
    }
    rest = mix(rest, rest - multiple, greaterThanEqual(rest, multiple));
    for (; doublings >= 0; doublings--) {
        rest = mix(rest, rest - multiple, greaterThanEqual(rest, multiple));
        multiple = max(0.5 * multiple, abs(y));
    }
    // Only an infinite dividend or a divisor of zero leaves as much as the divisor. Those have no remainder.
    return mix(sqrt(-1.0 - rest), sign(x) * rest, lessThan(rest, abs(y)));
}

{% endif %}
{% if "rounded_quotient" in formula.functions %}
// Which side of the nearest half the quotient is on, from products that are exact since each has half the divisor's
// digits.
vec4 rounded_quotient(vec4 x, vec4 y) {
    vec4 rough = x / y, middle = floor(rough) + 0.5;
    vec4 unit = exp2(floor(log2(abs(y))) - 10.0), leading = floor(y / unit) * unit;
    vec4 past = ((x - middle * leading) - middle * (y - leading)) / y;
    return roundEven(mix(rough, middle + past, lessThan(abs(past), vec4(0.01))));
}

{% endif %}
{% if "sine" in formula.functions or "cosine" in formula.functions %}
// The sine of `x - turns * pi`, which must be within a right angle of zero. The built-in one may be off by 0.0005,
// and by more for large angles. Pi comes in three parts, of which the first two multiply exactly.
vec4 reduced_sine(vec4 x, vec4 turns) {
    x = ((x - turns * 3.140625) - turns * 9.67502593994140625e-4) - turns * 1.509957990978376432e-7;
    vec4 s = x * x;
    return x * (1.0 + s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0 - s / 39916800.0)))));
}

vec4 sine(vec4 x) {
    vec4 turns = roundEven(x * 0.318309886);
    return reduced_sine(x, turns) * (1.0 - 4.0 * fract(0.5 * turns));
}

vec4 cosine(vec4 x) {
    vec4 turns = floor(x * 0.318309886);
    return reduced_sine(x, turns + 0.5) * (4.0 * fract(0.5 * turns) - 1.0);
}

{% endif %}
{% if "arc_tangent" in formula.functions %}
// The built-in one has five digits on some drivers. Halving the angle twice makes the power series short.
vec4 arc_tangent(vec4 x) {
    vec4 t = mix(x, sign(x) * 1e18, greaterThan(abs(x), vec4(1e18)));
    t /= 1.0 + sqrt(1.0 + t * t);
    t /= 1.0 + sqrt(1.0 + t * t);
    vec4 s = t * t;
    return 4.0 * t * (1.0 - s * (1.0 / 3.0 - s * (0.2 - s * (1.0 / 7.0 - s * (1.0 / 9.0 - s * (1.0 / 11.0 - s * (1.0 / 13.0 - s / 15.0)))))));
}

{% endif %}
