{% extends "conv/staged.glsl" %}
{% block declarations %}
// The second stage is one matrix product for each point. An invocation sums {{ cells }} cell(s) of {{ writer.targets // cells }} output group(s).
{{ tensor("points") }};
{% if unrolled.loops %}
uniform List weights;
{{ per_draw("int", "iterations") }};  // one for each input group
#define WEIGHT(index) entry(weights, first + index)
{% endif %}
{% endblock %}

{% block main %}
    int slab = index_in(product_grid, TEXEL);
    int point = min(divide(slab, group_ranges), 35);
    ivec3 cell = ivec3((TEXEL - corner_in(product_grid, slab)) * ivec2(1, {{ cells }}), point);
{% if unrolled.loops %}
    int group_range = min(slab - point * group_ranges, group_ranges - 1);
    int first = (36 * group_range + point) * iterations * {{ unrolled.iteration_weights }};
{% endif %}
{% block sums %}
{% for index in range(writer.targets) %}
    vec4 sum{{ index }} = vec4(0.0);
{% endfor %}
{% if unrolled.loops %}
    for (int iteration = 0; iteration < iterations; iteration++, first += {{ unrolled.iteration_weights }}) {
{% else %}
    {
{% endif %}
{% for term in unrolled.terms %}
{% for iteration, cell in term.fetches %}
        vec4 in_{{ iteration }}_{{ cell }} = FETCH_TEXEL(points, cell + ivec3(0, {{ cell }}, 0) + ivec3(corner_in(point_grid, {{ "iteration" if unrolled.loops else iteration }}), 0));
{% endfor %}
        {
{% for weight in term.weights %}
            vec4 w{{ loop.index0 }} = {{ weight }};
{% endfor %}
{% for p in term.products %}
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
