{% extends "ops/operator.glsl" %}
{% block operator %}
// The further sources hold coordinates in the first. They are clamped as floats, since a large one fits no int.
{{ "float" if by_lane else "vec4" }} compute(ivec4 at) {
    ivec4 from = at;
    vec4 last = vec4(source0_layout.dims - 1);
{% for axis, own_channel in computed %}
    float place{{ axis }} = value{{ loop.index }}({{ "at" if own_channel else "ivec4(at.x, 0, at.zw)" }});
    from[{{ axis }}] = int(clamp(place{{ axis }}, 0.0, last[{{ axis }}]));
{% endfor %}
    return {{ "value0" if by_lane else "texel0" }}(from);
}
{% endblock %}
