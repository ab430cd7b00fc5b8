{% extends "conv/staged.glsl" %}
{% block declarations %}
{% include "conv/source.glsl" %}

// The first stage turns the 6x6 input pixels under a cell into 6x6 points: down each column, then along each row.
// A pass stores only some points, and the compiler drops whatever those do not need.
void spread(inout vec4 v0, inout vec4 v1, inout vec4 v2, inout vec4 v3, inout vec4 v4, inout vec4 v5) {
    vec4 even_a = v4 - 2.0 * v2, odd_a = A * (v3 - 2.0 * v1);
    vec4 even_b = v4 - 0.5 * v2, odd_b = B * (v3 - 0.5 * v1);
    v0 += v4 - 2.5 * v2;
    v5 += v1 - 2.5 * v3;
    v1 = even_a + odd_a;
    v2 = even_a - odd_a;
    v3 = even_b + odd_b;
    v4 = even_b - odd_b;
}
{% endblock %}

{% block main %}
    int input_group = index_in(point_grid, TEXEL);
    ivec4 at = cell_at(TEXEL - corner_in(point_grid, input_group));
    ivec3 group_offset = group_address(source_layout, min(input_group, (source_layout.dims.y - 1) >> 2));
{% for x in range(6) %}
{% for y in range(6) %}
    vec4 v{{ y }}{{ x }} = fetch(address_of(at.x, origin + at.wz + ivec2({{ x }}, {{ y }})), group_offset);
{% endfor %}
    spread(v0{{ x }}, v1{{ x }}, v2{{ x }}, v3{{ x }}, v4{{ x }}, v5{{ x }});
{% endfor %}
{% for y in range(6) %}
    spread(v{{ y }}0, v{{ y }}1, v{{ y }}2, v{{ y }}3, v{{ y }}4, v{{ y }}5);
{% endfor %}
{% for y, x in stored %}
    STORE({{ loop.index0 }}, v{{ y }}{{ x }});
{% endfor %}
{% endblock %}
