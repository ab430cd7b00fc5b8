{% extends "conv/conv.glsl" %}
{% block before %}

    // Winograd's F(2, 3) along each row: two outputs from four products, where the direct sum takes six. Each row of the
    // kernel was turned into four weights beforehand. The first product belongs to the left output, and the last to the
    // right one. The other two belong to both, and are summed apart.
{% for group in range(groups) %}
    vec4 second{{ group }} = vec4(0.0), third{{ group }} = vec4(0.0);
{% endfor %}
{% endblock %}

{% block products %}
{% for term in iteration %}
{% set x = term.tap[1] %}
{% if term.group == 0 %}
{% for column in [[0, 2], [1], [], [3]][x] %}
        vec4 in{{ column }} = fetch({{ address(0, column) }}, group_offset);
{% endfor %}
        vec4 mixed{{ x }} = {{ ["in0 - in2", "in1 + in2", "in2 - in1", "in3 - in1"][x] }};
{% endif %}
{% set sum = ["sum" ~ 2 * term.group, "second" ~ term.group, "third" ~ term.group, "sum" ~ (2 * term.group + 1)][x] %}
{% for weight in term.weights %}
        {{ sum }} += {{ weight }} * mixed{{ x }}.{{ lanes[loop.index0] }};
{% endfor %}
{% endfor %}
{% endblock %}

{% block after %}

{% for left, right in unrolled.sums | batch(2) %}
    sum{{ left.index }} += second{{ left.group }} + third{{ left.group }};
    sum{{ right.index }} += second{{ left.group }} - third{{ left.group }};
{% endfor %}
{% endblock %}
