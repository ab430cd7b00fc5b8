// What an invocation computes, and how it stores that: the one place where fragment and compute shaders differ.
uniform Layout target;
uniform ivec4 part;  // x: this pass's first texture row; y: the row of cells there; z: the group there

{% if stage.image %}
layout(local_size_x = {{ stage.local_size[0] }}, local_size_y = {{ stage.local_size[1] }}) in;
layout({{ stage.image }}, binding = 0) writeonly uniform highp image2DArray results;
layout(std430, binding = 0) buffer Receipts { uint dispatches; };
uniform ivec4 area;  // x, y, width and height of the texels to write
uniform int first_layer;

#define TEXEL (area.xy + ivec2(gl_GlobalInvocationID.xy))
#define STORE(index, value) imageStore(results, ivec3(TEXEL, first_layer + index), value)

// Work groups overhang the area. The last invocation inside it signs for the dispatch, so a lost one is noticed.
bool has_work() {
    ivec2 here = ivec2(gl_GlobalInvocationID.xy);
    if (here == area.zw - 1) atomicAdd(dispatches, 1u);
    return all(lessThan(here, area.zw));
}
{% else %}
{{ "layout(location = 0) " if output_locations else "" }}out vec4 results[{{ stage.targets }}];

#define TEXEL ivec2(gl_FragCoord.xy)
#define STORE(index, value) results[index] = value
{% endif %}

// Integer division is slow on many drivers. Each estimate in floats shrinks what is left to divide.
int divide(int a, int b) {
    float inverse = 1.0 / float(b);
    int quotient = int(float(a) * inverse);
    quotient += int(floor(float(a - quotient * b) * inverse));
    int rest = a - quotient * b;
    return quotient + int(rest >= b) - int(rest < 0);
}

// The batch, group, y and x of the first pixel in the cell at `texel`.
ivec4 cell_at(ivec2 texel) {
    int row = texel.y - part.x;
{% if stage.stacked %}
    int stack = divide(row, target.planes.y);
    row -= stack * target.planes.y;
    int group = part.z + (stack << (target.planes.x - target.window.z - target.window.w));
{% else %}
    int group = part.z;
{% endif %}
    int index = ((part.y + row) << target.cells.z) + texel.x;
    int line = divide(index, target.cells.x);
    int n = divide(line, target.cells.y);
    ivec2 pixel = ivec2(index - line * target.cells.x, line - n * target.cells.y) << target.window.zw;
    return ivec4(min(n, target.size.x - 1), group, pixel.yx);
}
