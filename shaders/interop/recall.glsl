{% include "include/prelude.glsl" %}

// Copies a tile of what the last run left to where an upload would have put it.
uniform sampler2DArray state;
uniform ivec2 corner;  // the tile's first pixel

{% if writer %}
{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

void main() {
    ivec4 at = cell_at(TEXEL);
    int groups = (target.dims.y + 3) >> 2;
    vec4 texel = texelFetch(state, ivec3(corner + min(at.wz, target.dims.wz - 1), at.x * groups + at.y), 0);
    STORE(0, mix(vec4(0.0), texel, lessThan(4 * at.y + ivec4(0, 1, 2, 3), target.dims.yyyy)));
}
{% else %}
uniform ivec2 place;  // the layer, and the lane
out vec4 results;

void main() {
    results = vec4(texelFetch(state, ivec3(corner + ivec2(gl_FragCoord.xy), place.x), 0)[place.y]);
}
{% endif %}
