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
// The built-in one is undefined for a negative base, and for a base of zero with an exponent that is not positive.
vec4 safe_pow(vec4 x, vec4 y) {
    vec4 size = mix(exp2(y * log2(abs(x))), vec4(0.0), bvec4(vec4(equal(x, vec4(0.0))) * vec4(greaterThan(y, vec4(0.0)))));
    vec4 odd = mod(y, 2.0);
    vec4 of_negative = mix(sqrt(x), size * (1.0 - 2.0 * odd), equal(odd, floor(odd)));
    return mix(mix(size, of_negative, lessThan(x, vec4(0.0))), vec4(1.0), equal(y, vec4(0.0)));
}

{% endif %}
