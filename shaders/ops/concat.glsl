{% extends "ops/operator.glsl" %}
{% block operator %}
{% set read = "value" if by_lane else "texel" %}
{{ "float" if by_lane else "vec4" }} compute(ivec4 at) {
{% for index in range(sources - 1) %}
    int length{{ index }} = source{{ index }}_layout.dims[{{ axis }}]{{ " >> 2" if axis == 1 and not by_lane else "" }};
    if (at[{{ axis }}] < length{{ index }}) return {{ read }}{{ index }}(at);
    at[{{ axis }}] -= length{{ index }};
{% endfor %}
    return {{ read }}{{ sources - 1 }}(at);
}
{% endblock %}
