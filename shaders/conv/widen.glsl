{% extends "ops/operator.glsl" %}
{% block operator %}
float pixel(ivec4 at, int x) {
    float value = texel0(ivec4(at.xyz, x)).x;
    return {{ "x >= 0 && x < source0_layout.dims.w ? value : 0.0" if fills else "value" }};
}

// A one-channel picture fills only a quarter of each texel that is fetched. This puts the pixels from x - 3 to x in
// the texel at x, so that a convolution gets four taps from one fetch.
vec4 compute(ivec4 at) {
    return vec4(pixel(at, at.w - 3), pixel(at, at.w - 2), pixel(at, at.w - 1), pixel(at, at.w));
}
{% endblock %}
