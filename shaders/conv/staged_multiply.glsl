{% extends "conv/staged.glsl" %}
{% block declarations %}
// The second stage is one matrix product for each point. An invocation sums {{ cells }} cell(s) of {{ groups }} output group(s).
uniform sampler2DArray points;
{% if not literals %}
uniform sampler2DArray weights;
uniform int turns;  // one for each input group
{% endif %}
{% endblock %}

{% block main %}
    int slab = divide(TEXEL.y, band.y);
    int point = divide(slab, band.w);
    ivec3 texel = ivec3(TEXEL.x, (TEXEL.y - slab * band.y) * {{ cells }}, point);
{% for index in range(stage.targets) %}
    vec4 sum{{ index }} = vec4(0.0);
{% endfor %}
{% if literals %}
    {
{% else %}
    int block = band.z + slab - point * band.w;
    int first = (36 * block + point) * turns * {{ groups * 4 }};
    for (int i = 0; i < turns; i++, first += {{ groups * 4 }}, texel.y += band.x) {
{% endif %}
{% set unrolled = (literals | length) // (groups * 4) or 1 %}
{% for turn in range(unrolled) %}
{% for cell in range(cells) %}
        vec4 in_{{ turn }}_{{ cell }} = fetch_texel(points, texel + ivec3(0, {{ turn }} * band.x + {{ cell }}, 0));
{% endfor %}
{% endfor %}
        // Two groups at a time, so that their sums can stay in a CPU's sixteen registers.
{% for some_groups in range(groups) | batch(2) %}
{% for turn in range(unrolled) %}
        {
{% for group in some_groups %}
{% for lane in range(4) %}
{% set index = (turn * groups + group) * 4 + lane %}
            vec4 w{{ group }}_{{ lane }} = {{ literals[index] if literals else "entry(weights, first + " ~ index ~ ")" }};
{% endfor %}
{% endfor %}
{% for cell in range(cells) %}
{% for lane in range(4) %}
{% for group in some_groups %}
            sum{{ group * cells + cell }} += w{{ group }}_{{ lane }} * in_{{ turn }}_{{ cell }}.{{ "xyzw"[lane] }};
{% endfor %}
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endfor %}
    }
{% for index in range(stage.targets) %}
    STORE({{ index }}, sum{{ index }});
{% endfor %}
{% endblock %}
