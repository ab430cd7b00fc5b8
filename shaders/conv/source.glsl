uniform sampler2DArray source;
{{ per_draw("Layout", "source_layout") }};
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel

// Outside the picture counts as {{ "zero" if pads_with_zeros else "the nearest pixel" }}.
vec4 fetch(int n, ivec2 pixel, ivec3 group) {
    ivec2 nearest = clamp(pixel, ivec2(0), source_layout.dims.wz - 1);
{% if source_cell %}
    // The source is one picture whose cells lie as they do in it, so its addresses take next to no arithmetic.
    const ivec2 CELL = ivec2({{ source_cell[1] }}, {{ source_cell[0] }});
    uvec2 stored = uvec2(source_layout.corner + nearest);
    ivec2 cell = ivec2(stored / uvec2(CELL)), phase = ivec2(stored) & (CELL - 1);
    vec4 texel = fetch_texel(source, ivec3(cell, phase.y * CELL.x + phase.x) + group);
{% else %}
    vec4 texel = fetch_texel(source, pixel_address(source_layout, n, nearest) + group);
{% endif %}
    return {{ "nearest == pixel ? texel : vec4(0.0)" if pads_with_zeros else "texel" }};
}
