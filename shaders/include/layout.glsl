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
    int layer_bits;   // layers that are filled before groups stack downwards
    int page_bits;    // rows after which a group goes on in further layers
    int page_layers;  // how many layers further
};

// Where the texels of one pass start.
struct Part {
    int top;        // their first row in the texture
    int first_row;  // the same row, counted from the top of its plane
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
    return ivec3(0, (plane >> tensor.layer_bits) * tensor.plane_rows, plane & ((1 << tensor.layer_bits) - 1));
}

// The texel at batch, group, y, x. Coordinates are clamped, which also repeats an axis of length one: what an
// out-of-range fetch gives differs between drivers.
ivec3 address(Layout tensor, ivec4 at) {
    ivec4 last = tensor.dims - 1;
    at = clamp(at, ivec4(0), ivec4(last.x, last.y >> 2, last.zw));
    return pixel_address(tensor, at.x, at.wz) + group_address(tensor, at.y);
}

vec4 fetch_texel(sampler2DArray tensor, ivec3 texel) {
{% if slow_texel_fetch %}
    // The same as texelFetch, for which this driver looks up the mipmap level anew in every fragment.
    return textureLod(tensor, vec3((vec2(texel.xy) + 0.5) * (1.0 / vec2(textureSize(tensor, 0).xy)), texel.z), 0.0);
{% else %}
    return texelFetch(tensor, texel, 0);
{% endif %}
}

// Entry `index` of a list that is stored in rows of 1024.
vec4 entry(sampler2DArray list, int index) {
    return fetch_texel(list, ivec3(index & 1023, (index >> 10) & 1023, index >> 20));
}
