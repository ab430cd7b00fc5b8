{# The frame of every operator but convolution. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{% include "include/formula.glsl" %}

{% for index in range(sources) %}
{{ tensor("source" ~ index) }};
{{ per_draw("Layout", "source" ~ index ~ "_layout") }};

vec4 texel{{ index }}(ivec4 at) {
    return FETCH_TEXEL(source{{ index }}, address(source{{ index }}_layout, at));
}

// One value, at batch, channel, y, x.
float value{{ index }}(ivec4 at) {
    vec4 texel = texel{{ index }}(ivec4(at.x, at.y >> 2, at.zw));
    vec2 pair = (at.y & 2) == 0 ? texel.xy : texel.zw;
    return (at.y & 1) == 0 ? pair.x : pair.y;
}

{% endfor %}
{% block operator %}{% endblock %}

void main() {
{% if writer.image %}
    if (!has_work()) return;
{% endif %}
    ivec4 at = cell_at(TEXEL);
    at.zw = min(at.zw, target.dims.zw - 1);
{% block results %}
{% if loops_over_lanes %}
    // With no constant among its bounds, a compiler cannot unroll this loop, and needs registers for only one lane.
    vec4 result = vec4(0.0);
    for (int channel = 4 * at.y; channel < min(4 * at.y + 4, target.dims.y); channel++) {
        result = mix(result, vec4(compute(ivec4(at.x, channel, at.zw))), equal(ivec4(0, 1, 2, 3), ivec4(channel & 3)));
    }
{% elif by_lane %}
    vec4 result = vec4(0.0);
{% for lane in range(lanes) %}
    result[{{ lane }}] = compute(ivec4(at.x, min(4 * at.y + {{ lane }}, target.dims.y - 1), at.zw));
{% endfor %}
{% else %}
    vec4 result = compute(at);
{% endif %}
    STORE(0, finish(result, at));
{% endblock %}
}
