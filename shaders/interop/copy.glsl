{% include "include/prelude.glsl" %}

// Copies between a host's texture and a kernel's.
{% include "interop/host.glsl" %}

out vec4 results;

void main() {
    results = host_texel(ivec2(gl_FragCoord.xy));
}
