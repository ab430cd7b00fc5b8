{{ tensor("source") }};
{{ per_draw("Layout", "source_layout") }};
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel

// Where a pixel lies in the first group.
struct Address {
    ivec3 texel;
    bool inside;
};

Address address_of(int n, ivec2 pixel) {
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
{% if pads_with_zeros and loads_images %}
    // Outside an image, a load gives zero by itself.
    return Address(ivec3(nearest == pixel ? texel.x : -65536, texel.yz), true);
{% else %}
    return Address(texel, nearest == pixel);
{% endif %}
}

// Outside the picture counts as {{ "zero" if pads_with_zeros else "the nearest pixel" }}.
vec4 fetch(Address at, ivec3 group_offset) {
{% if source_cell %}
    group_offset.x = 0;  // It is anyway, and this lets the compiler know.
{% endif %}
    vec4 texel = FETCH_TEXEL(source, at.texel + group_offset);
    return {{ "at.inside ? texel : vec4(0.0)" if pads_with_zeros else "texel" }};
}
