{{ per_draw("int", "first_input") }};  // the input groups that this pass sums
{{ per_draw("int", "iterations") }};
{% if weights == "texture" %}
uniform List weights;
{{ per_draw("int", "first_weight") }};   // of the part's first output group
{{ per_draw("int", "group_weights") }};  // from one output group's to the next one's
#define WEIGHT(index) entry(weights, first + index)
{% elif weights == "block" %}
{# `capacity` is how many weights the pass has. #}
layout(std140) uniform Weights { vec4 weights[{{ capacity }}]; };
#define WEIGHT(index) weights[index]
{% endif %}

{% if zero_filled %}
// Some weights are zeros that only fill a gap. They must not turn an infinity or a NaN beside it into a term.
vec4 guarded_product(vec4 weight, vec4 value) {
    return weight * mix(value, vec4(0.0), equal(weight, vec4(0.0)));
}

{% endif %}
int first_weight_of(int output_group) {
{% if weights == "texture" %}
    return first_weight + group_weights * (output_group - part.group);
{% else %}
    return 0;  // The pass has only its own.
{% endif %}
}

