// What an invocation computes, and how it stores that: nearly all that fragment and compute shaders differ in.
{{ per_draw("Layout", "target") }};
{{ per_draw("Part", "part") }};

{% if writer.image %}
layout(local_size_x = {{ writer.local_size[0] }}, local_size_y = {{ writer.local_size[1] }}, local_size_z = {{ writer.local_size[2] }}) in;
layout({{ writer.image }}, binding = 0) writeonly uniform highp image2DArray results;
layout(std430, binding = 0) buffer DrawChecks { uint dispatches, overflow; };
uniform ivec2 area_corner, area_size;  // of the texels to write
uniform int depth;                     // how many ranges of groups the dispatch has, along z
uniform int first_layer, serial;

#define TEXEL (area_corner + ivec2(gl_GlobalInvocationID.xy))
#define RANGE min(int(gl_GlobalInvocationID.z), depth - 1)
#define STORE(index, value) imageStore(results, ivec3(TEXEL, first_layer + RANGE * {{ writer.targets }} + index), value)
#define REPORT_OVERFLOW atomicMax(overflow, ~uint(serial))

// Work groups overhang the area. The last invocation inside it counts the dispatch, so a lost one is noticed.
bool has_work() {
    ivec3 here = ivec3(gl_GlobalInvocationID), size = ivec3(area_size, depth);
    if (here == size - 1) atomicAdd(dispatches, 1u);
    return all(lessThan(here, size));
}
{% else %}
{{ "layout(location = 0) " if output_locations else "" }}out vec4 results[{{ writer.targets }}];

#define TEXEL ivec2(gl_FragCoord.xy)
#define REPORT_OVERFLOW discard  // The draw's query then counts too few.
{% if compiles_twice and writer.targets == 1 %}
// No group is negative. But this driver compiles a shader with one target twice, unless it might discard.
#define STORE(index, value) if (part.group < 0) discard; results[index] = value
{% else %}
#define STORE(index, value) results[index] = value
{% endif %}
{% endif %}

// Integer division is slow on many drivers. Each estimate in floats shrinks what is left to divide.
int divide(int a, int b) {
    float inverse = 1.0 / float(b);
    int quotient = int(float(a) * inverse);
    quotient += int(floor(float(a - quotient * b) * inverse));
    int rest = a - quotient * b;
    return quotient + int(rest >= b) - int(rest < 0);
}

// The column and the row of `texel` within its plane, and its group.
ivec3 place_at(ivec2 texel) {
    ivec3 place = ivec3(texel - part.corner, part.group{{ " + RANGE * " ~ writer.groups if writer.image else "" }});
{% if writer.stacked %}
    ivec2 stack = ivec2(place.x >> target.row_bits, divide(place.y, target.plane_rows));
    place.xy -= ivec2(stack.x << target.row_bits, stack.y * target.plane_rows);
    place.z += ((stack.y << target.across_bits) + stack.x) << (target.layer_bits - target.cell_bits.x - target.cell_bits.y);
    // Spare stacks at the end compute the last again.
    place.z = min(place.z, ((target.dims.y - 1) >> 2) & -{{ writer.groups }});
{% endif %}
    return place + ivec3(0, part.first_row, 0);
}

// The batch, group, y and x of the first pixel in the cell at `texel`.
ivec4 cell_at(ivec2 texel) {
    ivec3 place = place_at(texel);
{% if writer.natural %}
    return ivec4(0, place.z, place.yx << target.cell_bits.yx);
{% else %}
    int index = (place.y << target.row_bits) + place.x;
    int line = divide(index, target.pitch);
    int n = divide(line, target.lines);
    ivec2 pixel = ivec2(index - line * target.pitch, line - n * target.lines) << target.cell_bits;
    return ivec4(min(n, target.dims.x - 1), place.z, pixel.yx);
{% endif %}
}
