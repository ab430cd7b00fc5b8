{% extends "conv/conv.glsl" %}
{% import "software/split_k.glsl" as split_k %}
{% block declarations %}
{{ split_k.functions() }}

{{ per_draw("ivec2", "taps") }};  // the columns and rows of the kernel that this pass sums

{% endblock %}

{% block before %}{% endblock %}

{% block iterations %}
{% set pixels = unrolled.sums[:cell[0] * cell[1]] %}
{% set tap_weights = groups * lanes | length %}
{% set spots %}
{% for member in range(2) %}
{% for p in pixels %}
    Address at{{ member }}_{{ p.index }} = address_of(batch_entry, corner + tap + ivec2(pixels_to({{ member }}) + {{ p.x }}, {{ p.y }}) * STRIDE);
{% endfor %}
{% endfor %}
{% endset %}
    {{ split_k.shares(writer.targets) }}
{% if patch == [1, 1] %}
    const ivec2 tap = ivec2(0);
{{ spots }}
    for (int term = MEMBER; term < iterations; term += 2) {
        int iteration = term;
{% else %}
    // A term is one tap of one input group.
    for (int term = MEMBER; term < iterations * taps.y * taps.x; term += 2) {
        int row = divide(term, taps.x), iteration = divide(row, taps.y);
        ivec2 tap = ivec2(term - row * taps.x, row - iteration * taps.y) * ivec2({{ dilation[1] }}, {{ dilation[0] }});
    {{ spots | indent(4) }}
{% endif %}
        ivec3 group_offset = group_address(source_layout, first_input + iteration);
{% for member in range(2) %}
{% for p in pixels %}
        vec4 in{{ member }}_{{ p.index }} = fetch(at{{ member }}_{{ p.index }}, group_offset);
{% endfor %}
{% endfor %}
{% for index in range(tap_weights) %}
        vec4 w{{ index }} = WEIGHT({{ groups + index }} + term * {{ tap_weights }});
{% endfor %}
        {{ split_k.products(pixels | length, groups, lanes | length) }}
    }
{% for sum in unrolled.sums %}
    sum{{ sum.index }} += {{ split_k.total(sum.index) }};
{% endfor %}
{% endblock %}
