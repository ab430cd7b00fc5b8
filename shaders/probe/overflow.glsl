{% include "include/prelude.glsl" %}

// Lets a fragment through only where a 16-bit value has hit its limit. An occlusion query then sees if any did.
{% if packed %}
uniform sampler2DArray stored;
uniform int first_layer, layer_count;
{% else %}
{% include "classic/channel.glsl" %}
uniform Channel stored;
{% endif %}
out vec4 results;

void main() {
    ivec2 texel = ivec2(gl_FragCoord.xy);
{% if packed %}
    bool full = false;
    for (int layer = first_layer; layer < first_layer + layer_count; layer++) {
        full = full || any(equal(abs(texelFetch(stored, ivec3(texel, layer), 0)), vec4(65504.0)));
    }
{% else %}
    bool full = abs(FETCH(stored, texel)) == 65504.0;
{% endif %}
    if (!full) discard;
    results = vec4(1.0);
}
