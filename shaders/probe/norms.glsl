{% extends "ops/operator.glsl" %}
{% block operator %}
// For `outliers.glsl`: over a pixel's channels, the sum of their squares and the sum of their sizes. The second is
// estimated from the three smaller quarters, so that one large channel hides nothing in the others.
vec4 compute(ivec4 at) {
    ivec3 pixel = pixel_address(source0_layout, at.x, at.wz);
    vec4 squares = vec4(0.0), sizes = vec4(0.0);
    for (int group = 0; 4 * group < source0_layout.dims.y; group++) {
        vec4 texel = FETCH_TEXEL(source0, pixel + group_address(source0_layout, group));
        squares += texel * texel;
        sizes += abs(texel);
    }
    vec2 smaller = min(sizes.xy, sizes.zw), larger = max(sizes.xy, sizes.zw);
    return vec4(dot(squares, vec4(1.0)), (smaller.x + smaller.y + min(larger.x, larger.y)) * (4.0 / 3.0), 0.0, 0.0);
}
{% endblock %}
