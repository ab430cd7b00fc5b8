{% extends "conv/staged.glsl" %}
{% block declarations %}
// The second stage is one matrix product for each point. An invocation sums {{ cells }} cell(s) of {{ groups }} output group(s).
uniform sampler2DArray points;
{% if schedule.loops %}
uniform sampler2DArray weights;
uniform int turns;  // one for each input group
#define WEIGHT(index) entry(weights, first + index)
{% endif %}
{% endblock %}

{% block main %}
    int slab = divide(TEXEL.y, slab_rows);
    int point = divide(slab, bundles);
    ivec3 texel = ivec3(TEXEL.x, (TEXEL.y - slab * slab_rows) * {{ cells }}, point);
{% for index in range(writer.targets) %}
    vec4 sum{{ index }} = vec4(0.0);
{% endfor %}
{% if schedule.loops %}
    int bundle = first_bundle + slab - point * bundles;
    int first = (36 * bundle + point) * turns * {{ schedule.turn_weights }};
    for (int turn = 0; turn < turns; turn++, first += {{ schedule.turn_weights }}, texel.y += band_rows) {
{% else %}
    {
{% endif %}
{% for step in schedule.steps %}
{% for turn, cell in step.fetches %}
        vec4 in_{{ turn }}_{{ cell }} = fetch_texel(points, texel + ivec3(0, {{ turn }} * band_rows + {{ cell }}, 0));
{% endfor %}
        {
{% for weight in step.weights %}
            vec4 w{{ loop.index0 }} = {{ weight }};
{% endfor %}
{% for p in step.products %}
            sum{{ p.sum }} += w{{ p.weight }} * in_{{ p.texel | join("_") }}.{{ p.lane }};
{% endfor %}
        }
{% endfor %}
    }
{% for index in range(writer.targets) %}
    STORE({{ index }}, sum{{ index }});
{% endfor %}
{% endblock %}
