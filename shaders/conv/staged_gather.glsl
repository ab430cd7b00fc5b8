{% extends "conv/staged.glsl" %}
{% block declarations %}
{% include "include/formula.glsl" %}

// The third stage turns a cell's 6x6 products into its 4x4 pixels: along each row, then down each column.
{{ tensor("products") }};
uniform List biases;
{{ per_draw("int", "first_row") }};  // of the band

void gather(inout vec4 v0, inout vec4 v1, inout vec4 v2, inout vec4 v3, vec4 v4, vec4 v5) {
    vec4 even_a = v1 + v2, odd_a = A * (v1 - v2);
    vec4 even_b = v3 + v4, odd_b = B * (v3 - v4);
    v0 += even_a + even_b;
    v1 = odd_a + odd_b;
    v2 = 0.5 * even_a + 2.0 * even_b;
    v3 = 0.5 * odd_a + 2.0 * odd_b + v5;
}
{% endblock %}

{% block main %}
    const int CELL_BITS = {{ cell_bits }}, GROUP_BITS = {{ group_bits }};  // of one invocation of the second stage
    ivec4 at = cell_at(TEXEL);
    ivec2 place = place_at(TEXEL).xy - ivec2(0, first_row);
    ivec3 texel = ivec3(place.x, place.y >> CELL_BITS, ((at.y & ((1 << GROUP_BITS) - 1)) << CELL_BITS) + (place.y & ((1 << CELL_BITS) - 1)));
    vec4 bias = entry(biases, at.y);
{% for y, x in points %}
    vec4 v{{ y }}{{ x }} = FETCH_TEXEL(products, texel + ivec3(corner_in(product_grid, {{ loop.index0 }} * group_ranges + (at.y >> GROUP_BITS)), 0));
{% endfor %}
{% for y in range(6) %}
    gather(v{{ y }}0, v{{ y }}1, v{{ y }}2, v{{ y }}3, v{{ y }}4, v{{ y }}5);
{% endfor %}
{% for x in range(4) %}
    gather(v0{{ x }}, v1{{ x }}, v2{{ x }}, v3{{ x }}, v4{{ x }}, v5{{ x }});
{% endfor %}
{% for y, x in stored %}
    STORE({{ loop.index0 }}, finish(v{{ y }}{{ x }} + bias, at + ivec4(0, 0, {{ y }}, {{ x }})));
{% endfor %}
{% endblock %}
