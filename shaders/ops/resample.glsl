{% extends "ops/operator.glsl" %}
{% block operator %}
{% set kind = "float" if by_lane else "vec4" %}
// Each output coordinate along the axis has `width` entries: a source coordinate and its weight.
uniform List taps;
{{ per_draw("int", "width") }};

{{ kind }} compute(ivec4 at) {
    int first = at[{{ axis }}] * width;
    {{ kind }} total = {{ kind }}(0.0);
    for (int i = 0; i < width; i++) {
        vec2 tap = entry(taps, first + i).xy;
        at[{{ axis }}] = int(tap.x);
        {{ kind }} value = {{ "value0" if by_lane else "texel0" }}(at);
{% if combine == "Max" %}
        // The built-in maximum may drop a NaN.
        total = i == 0 ? value : mix(mix(max(total, value), total, isnan(total)), value, isnan(value));
{% else %}
        total += tap.y == 0.0 ? {{ kind }}(0.0) : tap.y * value;
{% endif %}
    }
{% if combine == "Variance" %}
    {{ kind }} mean = total;
    total = {{ kind }}(0.0);
    for (int i = 0; i < width; i++) {
        vec2 tap = entry(taps, first + i).xy;
        at[{{ axis }}] = int(tap.x);
        {{ kind }} deviation = {{ "value0" if by_lane else "texel0" }}(at) - mean;
        total += tap.y * deviation * deviation;
    }
{% endif %}
    return total;
}
{% endblock %}
