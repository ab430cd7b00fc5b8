{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

// Copies one channel of a packed tensor into a texture of its own, for the classic engine.
uniform sampler2DArray source;
uniform Layout source_layout;
uniform int batch_entry, channel;
out vec4 results;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec4 texel = texelFetch(source, address(source_layout, ivec4(batch_entry, channel >> 2, pixel.yx)), 0);
    results = vec4(texel[channel & 3]);
}
