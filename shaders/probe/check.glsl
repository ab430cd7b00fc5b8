{# The frame of a draw that lets a fragment through only where `holds` is false. An occlusion query sees if any did. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{{ tensor("source") }};
{{ per_draw("Layout", "source_layout") }};

{% block holds %}{% endblock %}

void main() {
    ivec4 at = cell_at(TEXEL);
    at.zw = min(at.zw, (target.dims.zw - 1) & -(ivec2(1) << target.cell_bits.yx));
    if (holds(at)) discard;
    results[0] = vec4(1.0);
}
