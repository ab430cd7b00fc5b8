{% extends "conv/staged.glsl" %}
{% block declarations %}
// The second stage is one matrix product for each point. An invocation sums {{ cells }} cell(s) of {{ writer.targets // cells }} output group(s).
{{ tensor("points") }};
{% if schedule.loops %}
uniform List weights;
{{ per_draw("int", "turns") }};  // one for each input group
#define WEIGHT(index) entry(weights, first + index)
{% endif %}
{% endblock %}

{% block main %}
    int slab = index_in(product_grid, TEXEL);
    int point = min(divide(slab, bundles), 35);
    ivec3 cell = ivec3((TEXEL - corner_in(product_grid, slab)) * ivec2(1, {{ cells }}), point);
{% if schedule.loops %}
    int bundle = min(slab - point * bundles, bundles - 1);
    int first = (36 * bundle + point) * turns * {{ schedule.turn_weights }};
{% endif %}
{% block sums %}
{% for index in range(writer.targets) %}
    vec4 sum{{ index }} = vec4(0.0);
{% endfor %}
{% if schedule.loops %}
    for (int turn = 0; turn < turns; turn++, first += {{ schedule.turn_weights }}) {
{% else %}
    {
{% endif %}
{% for step in schedule.steps %}
{% for turn, cell in step.fetches %}
        vec4 in_{{ turn }}_{{ cell }} = FETCH_TEXEL(points, cell + ivec3(0, {{ cell }}, 0) + ivec3(corner_in(point_grid, {{ "turn" if schedule.loops else turn }}), 0));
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
{% endblock %}
{% for index in range(writer.targets) %}
    STORE({{ index }}, sum{{ index }});
{% endfor %}
{% endblock %}
