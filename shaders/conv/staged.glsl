{# The frame of the three stages of Winograd's F(4x4, 3x3). `plan/staged.rs` says where their texels lie. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

uniform ivec4 band;  // x: its rows of cells; y: the rows of a slab; z: its first block of groups; w: how many

// The six points are 0, A, -A, B, -B and infinity. These lose fewer digits than the usual 1 and 2.
const float A = 0.70710678, B = 1.41421356;

{% block declarations %}{% endblock %}

void main() {
{% if stage.image %}
    if (!has_work()) return;
{% endif %}
{% block main %}{% endblock %}
}
