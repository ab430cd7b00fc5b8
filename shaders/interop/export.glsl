{% include "include/prelude.glsl" %}

// Copies a tile of the result to a host's texture or to the next run's state, in place of a readback.
uniform ivec2 first_texel;  // where the source's first pixel goes
uniform ivec2 texel_step;   // to the next column and row
out vec4 results;

{% if packed %}
{% include "include/layout.glsl" %}

uniform sampler2DArray source;
uniform Layout source_layout;
uniform ivec2 plane;  // the batch entry and the group

vec4 fetch(ivec2 pixel) {
    return texelFetch(source, address(source_layout, ivec4(plane, pixel.yx)), 0);
}
{% else %}
{% include "classic/channel.glsl" %}

uniform Channel inputs[4];

vec4 fetch(ivec2 pixel) {
    return vec4(FETCH(inputs[0], pixel), FETCH(inputs[1], pixel), FETCH(inputs[2], pixel), FETCH(inputs[3], pixel));
}
{% endif %}

void main() {
    vec4 texel = fetch((ivec2(gl_FragCoord.xy) - first_texel) * texel_step);
    results = {{ ["vec4(texel.rrr, 1.0)", "vec4(texel.rg, 0.0, 1.0)", "vec4(texel.rgb, 1.0)", "texel"][channels - 1] }};
}
