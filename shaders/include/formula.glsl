{% include "include/functions.glsl" %}
{% for broadcast in formula.broadcasts %}
{{ tensor("operand" ~ loop.index0) }};
{{ per_draw("Layout", "operand" ~ loop.index0 ~ "_layout") }};
{% endfor %}

// The element-wise steps that are fused into this pass, for the texel at batch, group, y, x.
vec4 finish(vec4 result, ivec4 at) {
{% for broadcast in formula.broadcasts %}
    vec4 x{{ loop.index0 }} = FETCH_TEXEL(operand{{ loop.index0 }}, address(operand{{ loop.index0 }}_layout, {{ "ivec4(0, at.y, 0, 0)" if broadcast.pixels else "at" }})){{ ".xxxx" if broadcast.channels else "" }};
{% endfor %}
{# result = relu(result); #}
{% for line in formula.lines %}
    {{ line }}
{% endfor %}
{% if formula.reports_nan %}
    // Winograd's method turns an infinity into NaN. After an overflow, the run is made again with the plain sum.
    {{ "result = mix(result, vec4(65504.0), isnan(result))" if formula.half else "if (any(isnan(result))) REPORT_OVERFLOW" }};
{% endif %}
{% if formula.reports_overflow %}
    // An infinity fits 16 bits, and a large number does not.
    vec4 finite = mix(vec4(0.0), abs(result), lessThanEqual(abs(result), vec4(3e38)));
    if (max(max(finite.x, finite.y), max(finite.z, finite.w)) >= 65504.0) REPORT_OVERFLOW;
{% elif formula.half %}
    // A value too large for 16 bits is stored as the largest that fits, which the overflow check looks for.
    result = mix(clamp(result, -65504.0, 65504.0), result, not(lessThanEqual(abs(result), vec4(3e38))));
{% endif %}
{% if formula.spare_lanes %}
    // A later layer multiplies the lanes past the last channel by zero, and zero times NaN would be NaN.
    result = mix(vec4(0.0), result, lessThan(4 * at.y + ivec4(0, 1, 2, 3), target.dims.yyyy));
{% endif %}
    return result;
}
