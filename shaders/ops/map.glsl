{% extends "ops/operator.glsl" %}
{% block operator %}
// An element-wise operator is all formula.
vec4 compute(ivec4 at) {
    return vec4(0.0);
}
{% endblock %}
