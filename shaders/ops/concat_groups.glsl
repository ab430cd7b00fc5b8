{% extends "ops/operator.glsl" %}
{% block operator %}
// An invocation copies {{ writer.groups }} groups. They come from one pixel of one source, and so share most of an address.
void copy(ivec4 at, out vec4 copied[{{ writer.groups }}]) {
{% for index in range(sources) %}
    {{ "if (4 * at.y < source" ~ index ~ "_layout.dims.y) " if not loop.last else "" }}{
{% for group in range(writer.groups) %}
        copied[{{ group }}] = texel{{ index }}(at + ivec4(0, {{ group }}, 0, 0));
{% endfor %}
        return;
    }
{% if not loop.last %}
    at.y -= source{{ index }}_layout.dims.y >> 2;
{% endif %}
{% endfor %}
}
{% endblock %}

{% block results %}
    vec4 copied[{{ writer.groups }}];
    copy(at, copied);
{% for group in range(writer.groups) %}
    STORE({{ group }}, finish(copied[{{ group }}], at + ivec4(0, {{ group }}, 0, 0)));
{% endfor %}
{% endblock %}
