{% include "include/prelude.glsl" %}

{% if forwarded %}
{% include "include/layout.glsl" %}

// This driver loads a uniform anew for each fragment, but a flat input only once.
{% for kind, name in forwarded %}
uniform {{ kind }} given_{{ name }};
flat out {{ kind }} {{ name }};
{% endfor %}

{% endif %}
// The corners arrive in clip space, so they cover the viewport and the fragment shader runs once for each texel.
in vec2 corner;

void main() {
{% for _, name in forwarded %}
    {{ name }} = given_{{ name }};
{% endfor %}
    gl_Position = vec4(corner, 0.0, 1.0);
}
