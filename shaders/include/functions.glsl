{% if "relu" in formula.functions %}
vec4 relu(vec4 x) {
    return mix(max(x, 0.0), x, isnan(x));
}

{% endif %}
{% if "leaky" in formula.functions %}
vec4 leaky(vec4 x, vec4 slope) {
    return mix(x, x * slope, lessThan(x, vec4(0.0)));
}

{% endif %}
{% for name in ["min", "max"] if name ~ "imum" in formula.functions %}
// The built-in one may drop a NaN.
vec4 {{ name }}imum(vec4 a, vec4 b) {
    return mix(mix({{ name }}(a, b), a, isnan(a)), b, isnan(b));
}

{% endfor %}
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
    size = mix(mix(size, x, isnan(x)), y, isnan(y));
    vec4 product = vec4(1.0), square = abs(x), bits = abs(y);
    for (int bit = 0; bit < 6; bit++) {
        product = mix(product, product * square, equal(fract(0.5 * bits), vec4(0.5)));
        square *= square;
        bits = floor(0.5 * bits);
    }
    product = mix(product, 1.0 / product, lessThan(y, vec4(0.0)));
    size = mix(size, product, equal(bits + fract(y), vec4(0.0)));
    vec4 of_negative = mix(sqrt(x), size * (1.0 - 4.0 * fract(0.5 * y)), equal(y, floor(y)));
    // One stays one whatever the power, and an infinite power or an infinite base's fractional one has no sign.
    size = mix(size, vec4(1.0), equal(mix(x, abs(x), isinf(y)), vec4(1.0)));
    of_negative = mix(mix(of_negative, size, isinf(y)), size, equal(vec4(isinf(x)) * ceil(fract(y)), vec4(1.0)));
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
{% if "exact_quotient" in formula.functions or "exact_root" in formula.functions %}
// A GPU's quotients and roots may be off by a few bits, so that 21 / 7 falls short of 3. This gives x - a * b with no
// rounding, from products that each have half the digits of both factors, and one step of Newton's method does the rest.
vec4 leading_digits(vec4 x) {
    vec4 shift = 11.0 - floor(log2(abs(x)));
    return trunc(x * exp2(shift)) * exp2(-shift);
}

vec4 residual(vec4 x, vec4 a, vec4 b) {
    vec4 a1 = leading_digits(a), a2 = a - a1, b1 = leading_digits(b), b2 = b - b1;
    return (((x - a1 * b1) - a1 * b2) - a2 * b1) - a2 * b2;
}

// Zeros and infinities need no correction, and get none that is small.
vec4 corrected(vec4 rough, vec4 correction) {
    return mix(rough, rough + correction, lessThan(abs(correction), 1e-5 * abs(rough)));
}

vec4 exact_quotient(vec4 x, vec4 y) {
    vec4 rough = x / y;
    return corrected(rough, residual(x, rough, y) / y);
}

vec4 exact_root(vec4 x) {
    vec4 rough = sqrt(x);
    return corrected(rough, 0.5 * residual(x, rough, rough) / rough);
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
