{{ per_draw("int", "first_input") }};  // the input groups that this pass sums
{{ per_draw("int", "iterations") }};
{% if weights in ["texture", "buffer"] %}
{{ per_draw("int", "first_weight") }};   // of the part's first range of output groups
{{ per_draw("int", "range_weights") }};  // from one range's to the next one's
{% endif %}
{% if weights == "texture" %}
uniform List weights;
#define WEIGHT(index) entry(weights, first + index)
{% elif weights == "buffer" %}
layout(std430, binding = 1) readonly buffer Weights { vec4 weights[]; };
#define WEIGHT(index) weights[first + index]
{% elif weights == "block" %}
// All invocations read the same weight at once, which a GPU does without a fetch.
layout(std140) uniform Weights {
    vec4 unused[64];  // Intel's drivers fill half their registers with what is used of a block's first 128 vectors.
    vec4 weights[{{ capacity }}];
};
#define WEIGHT(index) weights[first + index]
{% endif %}

{% if zero_filled %}
// Some weights are zeros that only fill a gap. They must not turn an infinity or a NaN beside it into a term.
vec4 guarded_product(vec4 weight, vec4 value) {
    return weight * mix(value, vec4(0.0), equal(weight, vec4(0.0)));
}

{% endif %}
int first_weight_of(int output_group) {
{% if weights in ["texture", "buffer"] %}
    return first_weight + range_weights * int(uint(output_group - part.group) / {{ groups }}u);
{% else %}
    return 0;  // The pass has only its own.
{% endif %}
}

int first_input_of(int output_group) {
{% if texels_per_group %}
    // Of a grouped layer's inputs, each {{ texels_per_group[0] }} group(s) lead to {{ texels_per_group[1] }} of its outputs.
    return first_input + int(uint(output_group) / {{ texels_per_group[1] }}u) * {{ texels_per_group[0] }};
{% else %}
    return first_input;
{% endif %}
}

