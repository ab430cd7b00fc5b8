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

{% if border_lines is defined and border_lines %}
// A pixel's texture coordinates are put together from its row's and its column's, each with a share of the layer.
// Outside the picture they lead to the texture's border, which is zero.
#define SOURCE_SIZE vec2(textureSize(source, 0).xy)

vec2 row_of(int y) {
    int stored = source_layout.corner.y + y;
    float row = (float(stored >> CELL_BITS.y) + 0.5) / SOURCE_SIZE.y;
    return vec2(y >= 0 && y < source_layout.dims.z ? row : -2.0, (stored & ((1 << CELL_BITS.y) - 1)) << CELL_BITS.x);
}

vec2 column_of(int x) {
    int stored = source_layout.corner.x + x;
    float column = (float(stored >> CELL_BITS.x) + 0.5) / SOURCE_SIZE.x;
    return vec2(x >= 0 && x < source_layout.dims.w ? column : -2.0, stored & ((1 << CELL_BITS.x) - 1));
}

vec4 fetch(vec2 row, vec2 column, ivec3 group_offset) {
    vec2 place = vec2(column.x, row.x){{ "" if layered_source else " + vec2(group_offset.xy) / SOURCE_SIZE" }};
    return textureLod(source, vec3(place, row.y + column.y + float(group_offset.z)), 0.0);
}
{% else %}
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
{% endif %}
