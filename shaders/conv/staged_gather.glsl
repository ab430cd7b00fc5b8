{% extends "conv/staged.glsl" %}
{% block declarations %}
{% include "include/formula.glsl" %}

// The third stage turns a cell's 6x6 products into its 4x4 pixels: along each row, then down each column.
uniform sampler2DArray products;
uniform vec4 bias;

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
    ivec4 at = cell_at(TEXEL);
    int row = TEXEL.y - part.x;
    int block = at.y / {{ groups }} - band.z;
    ivec3 texel = ivec3(TEXEL.x, block * band.y + row / {{ cells }}, at.y % {{ groups }} * {{ cells }} + row % {{ cells }});
{% for point in order %}
    vec4 v{{ point }} = fetch_texel(products, texel + ivec3(0, {{ loop.index0 }} * band.w * band.y, 0));
{% endfor %}
{% for y in range(6) %}
    gather({% for x in range(6) %}v{{ 6 * y + x }}{{ ", " if not loop.last else "" }}{% endfor %});
{% endfor %}
{% for x in range(4) %}
    gather({% for y in range(6) %}v{{ 6 * y + x }}{{ ", " if not loop.last else "" }}{% endfor %});
{% endfor %}
{% for index in range(stage.targets) %}
{% set y, x = (first + index) // 4, (first + index) % 4 %}
    STORE({{ index }}, finish(v{{ 6 * y + x }} + bias, at + ivec4(0, 0, {{ y }}, {{ x }})));
{% endfor %}
{% endblock %}
