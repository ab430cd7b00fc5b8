{% extends "conv/conv.glsl" %}
{% block before %}

    // Winograd's F(2x2, 3x3): 2x2 outputs from 16 products a channel, where the direct sum takes 36. The kernel was
    // turned into 4x4 weights beforehand.
{% for group in range(groups) %}
{% for y in range(4) %}
{% for x in range(4) %}
    vec4 product{{ group }}_{{ y }}_{{ x }} = vec4(0.0);
{% endfor %}
{% endfor %}
{% endfor %}
{% endblock %}

{% block products %}
{% set mixes = [[0, "-", 2], [1, "+", 2], [2, "-", 1], [1, "-", 3]] %}
        // The 4x4 input pixels are mixed along each row, and then down each column.
{% for y in range(4) %}
{% for x in range(4) %}
        vec4 in_{{ y }}_{{ x }} = fetch(address_of(batch_entry, corner + ivec2({{ x }}, {{ y }})), group_offset);
{% endfor %}
{% for a, sign, b in mixes %}
        vec4 row_{{ y }}_{{ loop.index0 }} = in_{{ y }}_{{ a }} {{ sign }} in_{{ y }}_{{ b }};
{% endfor %}
{% endfor %}
{% for term in iteration %}
{% set y, x = term.tap %}
{% set a, sign, b = mixes[y] %}
        {
            vec4 mixed = row_{{ a }}_{{ x }} {{ sign }} row_{{ b }}_{{ x }};
            product{{ term.group }}_{{ y }}_{{ x }} += {% for weight in term.weights %}{{ " + " if not loop.first else "" }}{{ weight }} * mixed.{{ lanes[loop.index0] }}{% endfor %};
        }
{% endfor %}
{% endblock %}

{% block after %}

    // The products are mixed back, along each row and then down each column.
{% for top_left, top_right, bottom_left, bottom_right in unrolled.sums | batch(4) %}
{% set product = "product" ~ top_left.group %}
    {
{% for y in range(4) %}
        vec4 left{{ y }} = {{ product }}_{{ y }}_0 + {{ product }}_{{ y }}_1 + {{ product }}_{{ y }}_2;
        vec4 right{{ y }} = {{ product }}_{{ y }}_1 - {{ product }}_{{ y }}_2 - {{ product }}_{{ y }}_3;
{% endfor %}
        sum{{ top_left.index }} += left0 + left1 + left2;
        sum{{ bottom_left.index }} += left1 - left2 - left3;
        sum{{ top_right.index }} += right0 + right1 + right2;
        sum{{ bottom_right.index }} += right1 - right2 - right3;
    }
{% endfor %}
{% endblock %}
