{% include "include/prelude.glsl" %}

// Copies a tile of a host's texture to where an upload would have put it.
{% include "interop/host.glsl" %}

{% if writer %}
{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

void main() {
    ivec4 at = cell_at(TEXEL);
    vec4 texel = host_texel(clamp(at.wz, ivec2(0), target.dims.wz - 1));
    STORE(0, mix(vec4(0.0), texel, lessThan(ivec4(0, 1, 2, 3), target.dims.yyyy)));
}
{% else %}
uniform int channel;
out vec4 results;

void main() {
    results = vec4(host_texel(ivec2(gl_FragCoord.xy))[channel]);
}
{% endif %}
