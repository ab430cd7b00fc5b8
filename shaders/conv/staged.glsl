{# The frame of the three stages of Winograd's F(4x4, 3x3). `plan/tuned/staged.rs` says where their texels lie. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{{ per_draw("int", "band_rows") }};     // the rows of cells that are being worked on
{{ per_draw("int", "slab_rows") }};     // the rows that the products of one point and one bundle take
{{ per_draw("int", "first_bundle") }};  // the bundles of output groups that are being worked on
{{ per_draw("int", "bundles") }};

// The six points are 0, A, -A, B, -B and infinity. These lose fewer digits than the usual 1 and 2.
const float A = 0.70710678, B = 1.41421356;

{% block declarations %}{% endblock %}

void main() {
{% if writer.image %}
    if (!has_work()) return;
{% endif %}
{% block main %}{% endblock %}
}
