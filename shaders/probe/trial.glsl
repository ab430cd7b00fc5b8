{% include "include/prelude.glsl" %}

// Shows what a driver really does with a value that it fetches, subtracts from and stores.
uniform {{ "sampler2DRect" if rectangle else "sampler2D" }} given;
uniform float less, scale;
{{ "layout(location = 0) " if output_locations else "" }}out vec4 results[{{ targets }}];

void main() {
    float value = (texelFetch(given, ivec2(1, 0){{ "" if rectangle else ", 0" }}).r - less) * scale;
    if (value < 0.0) discard;
{% for index in range(targets) %}
    results[{{ index }}] = vec4(value);
{% endfor %}
}
