{{ tensor("source") }};
{{ per_draw("Layout", "source_layout") }};
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel

{% if source_cell_bits is defined and source_cell_bits %}
const ivec2 CELL_BITS = ivec2({{ source_cell_bits[1] }}, {{ source_cell_bits[0] }});
{% else %}
#define CELL_BITS source_layout.cell_bits
{% endif %}
{% if layered_source is defined and layered_source %}
#define OFFSET_OF(group) ivec3(0, 0, (group) << (CELL_BITS.x + CELL_BITS.y))  // Its groups lie in successive layers.
{% else %}
#define OFFSET_OF(group) group_address(source_layout, group)
{% endif %}

// Where a pixel lies in the first group.
struct Address {
    ivec3 texel;
    bool inside;
};

Address address_of(int n, ivec2 pixel) {
    ivec2 nearest = clamp(pixel, ivec2(0), source_layout.dims.wz - 1);
{% if natural_source is defined and natural_source %}
    // The source is one picture whose cells lie as they do in it, so rows and columns are worked out apart.
    ivec2 stored = source_layout.corner + nearest, cell = stored >> CELL_BITS;
    ivec2 phase = stored & ((ivec2(1) << CELL_BITS) - 1);
    ivec3 texel = ivec3(cell, (phase.y << CELL_BITS.x) + phase.x);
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
    vec4 texel = FETCH_TEXEL(source, at.texel + group_offset);
    return {{ "at.inside ? texel : vec4(0.0)" if pads_with_zeros else "texel" }};
}
