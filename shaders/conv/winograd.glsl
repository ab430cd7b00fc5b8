{% extends "conv/conv.glsl" %}
{% block before %}

    // Winograd's F(2x2, 3x3): 2x2 outputs from 16 products a channel, where the direct sum takes 36. The kernel was
    // turned into 4x4 weights on the host.
{% for index in range(16 * groups) %}
    vec4 product{{ index }} = vec4(0.0);
{% endfor %}
{% endblock %}

{% block products %}
{% set mixes = [[0, "-", 2], [1, "+", 2], [2, "-", 1], [1, "-", 3]] %}
        // The 4x4 input pixels are mixed along each row, and then down each column.
{% for y in range(4) %}
{% for x in range(4) %}
        vec4 in_{{ y }}_{{ x }} = fetch(at.x, corner + ivec2({{ x }}, {{ y }}), group);
{% endfor %}
{% for a, sign, b in mixes %}
        vec4 row_{{ y }}_{{ loop.index0 }} = in_{{ y }}_{{ a }} {{ sign }} in_{{ y }}_{{ b }};
{% endfor %}
{% endfor %}
{% for tap in range(16) %}
{% set a, sign, b = mixes[tap // 4] %}
        {
            vec4 mixed = row_{{ a }}_{{ tap % 4 }} {{ sign }} row_{{ b }}_{{ tap % 4 }};
{% for group in range(groups) %}
            product{{ 16 * group + tap }} += {% for lane in lanes %}{{ " + " if not loop.first else "" }}{{ weight(skipped + (tap * groups + group) * (lanes | length) + loop.index0) }} * mixed.{{ lane }}{% endfor %};
{% endfor %}
        }
{% endfor %}
{% endblock %}

{% block after %}

    // The products are mixed back, along each row and then down each column.
{% for group in range(groups) %}
    {
{% for y in range(4) %}
{% set p = 16 * group + 4 * y %}
        vec4 row_{{ y }}_0 = product{{ p }} + product{{ p + 1 }} + product{{ p + 2 }};
        vec4 row_{{ y }}_1 = product{{ p + 1 }} - product{{ p + 2 }} - product{{ p + 3 }};
{% endfor %}
{% for x in range(2) %}
        sum{{ 4 * group + x }} += row_0_{{ x }} + row_1_{{ x }} + row_2_{{ x }};
        sum{{ 4 * group + 2 + x }} += row_1_{{ x }} - row_2_{{ x }} - row_3_{{ x }};
{% endfor %}
    }
{% endfor %}
{% endblock %}
