uniform sampler2DArray source;
{{ per_draw("Layout", "source_layout") }};
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel

// Where a pixel lies in the first group.
struct Spot {
    {{ "vec3" if slow_texel_fetch else "ivec3" }} texel;
    bool inside;
};

Spot spot(int n, ivec2 pixel) {
    ivec2 nearest = clamp(pixel, ivec2(0), source_layout.dims.wz - 1);
{% if source_cell %}
    // The source is one picture whose cells lie as they do in it, so its addresses take next to no arithmetic.
    const ivec2 CELL = ivec2({{ source_cell[1] }}, {{ source_cell[0] }});
    uvec2 stored = uvec2(source_layout.corner + nearest);
    ivec2 cell = ivec2(stored / uvec2(CELL)), phase = ivec2(stored) & (CELL - 1);
    ivec3 texel = ivec3(cell, phase.y * CELL.x + phase.x);
{% else %}
    ivec3 texel = pixel_address(source_layout, n, nearest);
{% endif %}
    return Spot({{ "centre_of(source, texel)" if slow_texel_fetch else "texel" }}, nearest == pixel);
}

// Outside the picture counts as {{ "zero" if pads_with_zeros else "the nearest pixel" }}.
vec4 fetch(Spot at, ivec3 group) {
{% if source_cell %}
    group.x = 0;  // It is anyway, and this lets the compiler know.
{% endif %}
{% if slow_texel_fetch %}
    vec4 texel = textureLod(source, at.texel + vec3(group) * texel_size(source), 0.0);
{% else %}
    vec4 texel = texelFetch(source, at.texel + group, 0);
{% endif %}
    return {{ "at.inside ? texel : vec4(0.0)" if pads_with_zeros else "texel" }};
}
