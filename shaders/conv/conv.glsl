{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{% if finishes %}
{% include "include/formula.glsl" %}

{% endif %}
// One pass of a tuned convolution. An invocation keeps {{ block[1] }}x{{ block[0] }} pixels of {{ groups }} output group(s) in registers, so that
// each texel that it fetches and each weight that it loads is used many times.
uniform ivec4 span;  // x: the first input group; y: how many; z: the first weight; w: weights from group to group
{% if adds_partial %}
uniform sampler2DArray partial;  // what earlier passes summed
{% endif %}
{% if weights == "block" %}
layout(std140) uniform Weights { vec4 weights[{{ capacity }}]; };
{% elif weights == "texture" %}
uniform sampler2DArray weights;
{% endif %}
{% macro weight(index) -%}
{% if weights == "literal" %}{{ literals[index] }}{% elif weights == "block" %}weights[first + {{ index }}]{% else %}entry(weights, first + {{ index }}){% endif %}
{%- endmacro %}

{% include "conv/source.glsl" %}

{% block declarations %}{% endblock %}
void main() {
{% block start %}
{% if stage.image %}
    if (!has_work()) return;
{% endif %}
{% endblock %}
    ivec4 at = cell_at(TEXEL);
    ivec2 corner = origin + at.wz * ivec2({{ stride[1] }}, {{ stride[0] }});
    int first = {{ "span.z + span.w * (at.y - part.z)" if weights == "texture" else "0" }};

    // A pass's weights start with the bias, which is zero in all passes but the first.
{% for sum in sums %}
    vec4 sum{{ loop.index0 }} = {{ weight(sum.group) }};
{% endfor %}
{% block before %}{% endblock %}

{% for turn in range(unrolled or 1) %}
{% set skipped = groups + turn * turn_weights %}
{% if unrolled %}
    {
        ivec3 group = group_address(source_layout, {{ "at.y" if depthwise else "span.x + " ~ turn }});
{% else %}
    for (int i = 0; i < span.y; i++, first += {{ turn_weights }}) {
        ivec3 group = group_address(source_layout, span.x + i);
{% endif %}
{% block products %}
{% for tap in taps %}
{% for y, x in tap.fetches %}
        vec4 in_{{ y }}_{{ x }} = {% if tile %}from_tile(ivec2({{ x }}, {{ y }})){% else %}fetch(at.x, corner + ivec2({{ x }}, {{ y }}), group){% endif %};
{% endfor %}
{% set tap_index = loop.index0 %}
{% for group in range(groups) %}
        {
{% for lane in lanes %}
            vec4 w{{ loop.index0 }} = {{ weight(skipped + (tap_index * groups + group) * (lanes | length) + loop.index0) }};
{% endfor %}
{% for y, x, skew in tap.reads %}
            sum{{ group * (tap.reads | length) + loop.index0 }} += {% for lane in lanes %}{{ " + " if not loop.first else "" }}w{{ loop.index0 }} * in_{{ y }}_{{ x }}.{{ "xyzw"[skew] if skew else lane }}{% endfor %};
{% endfor %}
        }
{% endfor %}
{% endfor %}
{% endblock %}
    }
{% endfor %}
{% block after %}{% endblock %}

{% for sum in sums %}
{% if sums_lanes %}
    sum{{ loop.index0 }} = vec4(dot(sum{{ loop.index0 }}, vec4(1.0)));
{% endif %}
{% if adds_partial %}
    sum{{ loop.index0 }} += fetch_texel(partial, ivec3(TEXEL.x, TEXEL.y - part.x, {{ loop.index0 }}));
{% endif %}
{% if finishes %}
    STORE({{ loop.index0 }}, finish(sum{{ loop.index0 }}, at + ivec4(0, {{ sum.group }}, {{ sum.y }}, {{ sum.x }})));
{% else %}
    STORE({{ loop.index0 }}, sum{{ loop.index0 }});
{% endif %}
{% endfor %}
}
