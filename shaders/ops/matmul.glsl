{% extends "ops/operator.glsl" %}
{% block operator %}
// A row of one matrix times a column of the other, for four pairs of matrices at once.
vec4 compute(ivec4 at) {
    vec4 sum = vec4(0.0);
    for (int k = 0; k < source0_layout.dims.w; k++) {
        sum += texel0(ivec4(at.xyz, k)) * texel1(ivec4(at.xy, k, at.w));
    }
    return sum;
}
{% endblock %}
