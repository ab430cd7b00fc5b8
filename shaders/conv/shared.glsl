{% extends "conv/conv.glsl" %}
{% block declarations %}
// A work group fetches the input under all its cells once, into memory that its invocations share.
const ivec2 STEP = ivec2({{ cell[1] }}, {{ cell[0] }}) * STRIDE;
const ivec2 TILE = ivec2({{ tile[1] }}, {{ tile[0] }});
shared vec4 tile[TILE.x * TILE.y];

vec4 from_tile(ivec2 offset) {
    ivec2 pixel = ivec2(gl_LocalInvocationID.xy) * STEP + offset;
    return tile[pixel.y * TILE.x + pixel.x];
}

{% endblock %}

{% block start %}
    // An invocation outside the area still helps to fetch, and must reach every barrier.
    bool stores = has_work();
    ivec2 tile_corner = origin + cell_at(TEXEL - ivec2(gl_LocalInvocationID.xy)).wz * STRIDE;
{% endblock %}

{% block products %}
        barrier();
        for (int j = int(gl_LocalInvocationIndex); j < TILE.x * TILE.y; j += int(gl_WorkGroupSize.x * gl_WorkGroupSize.y)) {
            tile[j] = fetch(address_of(0, tile_corner + ivec2(j % TILE.x, j / TILE.x)), group_offset);
        }
        memoryBarrierShared();
        barrier();
{{ super() }}
{%- endblock %}

{% block fetch %}from_tile(ivec2({{ x }}, {{ y }})){% endblock %}

{% block after %}
    if (!stores) return;
{% endblock %}
