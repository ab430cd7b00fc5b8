{% extends "ops/operator.glsl" %}
{% block operator %}
// Each output coordinate has an entry with its share of the source position. A negative entry means padding.
uniform List shares;
{{ per_draw("ivec4", "starts") }};  // where the entries of each axis begin; the very first holds the padding value
{{ per_draw("ivec4", "first_batch") }};    // an axis with one entry needs no fetch
{{ per_draw("ivec4", "first_channel") }};

{{ "float" if by_lane else "vec4" }} compute(ivec4 at) {
    vec4 batch = vec4(first_batch), channel = vec4(first_channel);
    if (target.dims.x > 1) batch = entry(shares, starts.x + at.x);
    if (target.dims.y > 1) channel = entry(shares, starts.y + {{ "at.y" if by_lane else "4 * at.y" }});
    vec4 row = entry(shares, starts.z + at.z);
    vec4 column = entry(shares, starts.w + at.w);
    ivec4 from = ivec4(batch) + ivec4(channel) + ivec4(row) + ivec4(column);
{% if carries %}
{% for inner, outer in [["w", "z"], ["z", "y"], ["y", "x"]] %}
    from.{{ outer }} += divide(from.{{ inner }}, source0_layout.dims.{{ inner }});
    from.{{ inner }} -= divide(from.{{ inner }}, source0_layout.dims.{{ inner }}) * source0_layout.dims.{{ inner }};
{% endfor %}
{% endif %}
{% if fills %}
    if (min(min(batch.x, channel.x), min(row.x, column.x)) < 0.0) return entry(shares, 0){{ ".x" if by_lane else "" }};
{% endif %}
    return {{ "value0(from)" if by_lane else "texel0(ivec4(from.x, from.y >> 2, from.zw))" }};
}
{% endblock %}
