{# The frame of the three stages of Winograd's F(4x4, 3x3). `plan/tuned/staged.rs` says where their texels lie. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

// A scratch texture holds many rectangles that are as wide as the result's planes. Each grid has the log2 of how many
// lie side by side, and the rows of one.
{{ per_draw("ivec2", "point_grid") }};    // one for each input group
{{ per_draw("ivec2", "product_grid") }};  // one slab for each point and each range of output groups
{{ per_draw("int", "group_ranges") }};

ivec2 corner_in(ivec2 grid, int index) {
    return ivec2((index & ((1 << grid.x) - 1)) << target.row_bits, (index >> grid.x) * grid.y);
}

int index_in(ivec2 grid, ivec2 texel) {
    return (divide(texel.y, grid.y) << grid.x) + (texel.x >> target.row_bits);
}

// The six points are 0, A, -A, B, -B and infinity. These lose fewer digits than the usual 1 and 2.
const float A = 0.70710678, B = 1.41421356;

{% block declarations %}{% endblock %}

void main() {
{% if writer.image %}
    if (!has_work()) return;
{% endif %}
{% block main %}{% endblock %}
}
