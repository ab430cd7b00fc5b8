// Where a tensor lies in an array texture. Four channels share a texel and are called a group. A rectangle of
// neighbouring pixels is called a cell: its pixels lie at one place in successive layers, so that one invocation
// can write them all. Everything here is a uniform, so a new picture size needs no new shader.
//
// A position is an ivec4 of batch entry, group, y and x, so `.wz` is its pixel. A name with "bits" is a log2.
struct Layout {
    ivec4 dims;       // batch, channels, height and width of the part that is read
    ivec2 corner;     // the pixel at which that part starts
    ivec2 cell_bits;  // a cell's width and height
    int pitch;        // cells from one line to the next
    int lines;        // lines of cells in a picture
    int row_bits;     // cells in a texture row
    int plane_rows;   // texture rows that a group takes
    int layer_bits;   // layers that are filled before groups go beside each other
    int across_bits;  // groups that lie beside each other before further ones go below
    int page_bits;    // rows after which a group goes on in further layers
    int page_layers;  // how many layers further
};

// Where the texels of one pass start.
struct Part {
    ivec2 corner;   // in the texture
    int first_row;  // the corner's row, counted from the top of its plane
    int group;      // the group there
};

// A texel's address is the sum of these two.
ivec3 pixel_address(Layout tensor, int n, ivec2 pixel) {
    pixel += tensor.corner;
    ivec2 cell = pixel >> tensor.cell_bits;
    ivec2 phase = pixel - (cell << tensor.cell_bits);
    int index = (n * tensor.lines + cell.y) * tensor.pitch + cell.x;
    int row = index >> tensor.row_bits;
    int page = row >> tensor.page_bits;
    return ivec3(index & ((1 << tensor.row_bits) - 1), row & ((1 << tensor.page_bits) - 1),
                 page * tensor.page_layers + (phase.y << tensor.cell_bits.x) + phase.x);
}

ivec3 group_address(Layout tensor, int group) {
    int plane = group << (tensor.cell_bits.x + tensor.cell_bits.y);
    int stack = plane >> tensor.layer_bits, below = stack >> tensor.across_bits;
    int top = int(float(below) * float(tensor.plane_rows));  // Many GPUs multiply integers slowly.
    return ivec3((stack - (below << tensor.across_bits)) << tensor.row_bits, top,
                 plane - (stack << tensor.layer_bits));
}

// The texel at batch, group, y, x. Coordinates are clamped, which also repeats an axis of length one: what an
// out-of-range fetch gives differs between drivers.
ivec3 address(Layout tensor, ivec4 at) {
    ivec4 last = tensor.dims - 1;
    at = clamp(at, ivec4(0), ivec4(last.x, last.y >> 2, last.zw));
    return pixel_address(tensor, at.x, at.wz) + group_address(tensor, at.y);
}

#define FETCH_TEXEL(tensor, texel) {{ "imageLoad(tensor, texel)" if loads_images else "texelFetch(tensor, texel, 0)" }}

{% if buffer_lists %}
#define List samplerBuffer

vec4 entry(List list, int index) {
    return texelFetch(list, index);
}
{% else %}
#define List sampler2DArray

// Entry `index` of a list that is stored in rows of 1024.
vec4 entry(List list, int index) {
    return texelFetch(list, ivec3(index & 1023, (index >> 10) & 1023, index >> 20), 0);
}
{% endif %}
