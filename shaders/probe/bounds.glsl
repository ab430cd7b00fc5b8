{% extends "probe/check.glsl" %}
{% block holds %}
uniform float least, most;

bool holds(ivec4 at) {
    vec4 texel = FETCH_TEXEL(source, address(source_layout, at));
    texel = mix(texel.xxxx, texel, lessThan(4 * at.y + ivec4(0, 1, 2, 3), target.dims.yyyy));
    return !any(isnan(texel)) && !any(lessThan(texel, vec4(least))) && !any(greaterThan(texel, vec4(most)));
}
{% endblock %}
