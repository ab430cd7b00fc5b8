// Where a tensor lies in an array texture. Four channels share a texel and are called a group. A block of
// neighbouring pixels is called a cell: its pixels lie at one place in successive layers, so that one invocation
// can write them all. Everything here is a uniform, so a new picture size needs no new shader.
struct Layout {
    ivec4 size;    // batch, channels, height and width of the part that is read
    ivec4 window;  // xy: that part's corner; zw: log2 of a cell's width and height
    ivec4 cells;   // x: cells from one line to the next; y: lines a picture; z: log2 of the cells in a texture row
    ivec4 planes;  // x: log2 of the layers filled before groups stack downwards; y: texture rows a group takes;
                   // z: log2 of the rows after which a group goes on in further layers; w: how many layers further
};

// A texel's address is the sum of these two.
ivec3 pixel_address(Layout tensor, int n, ivec2 pixel) {
    pixel += tensor.window.xy;
    ivec2 cell = pixel >> tensor.window.zw;
    ivec2 phase = pixel - (cell << tensor.window.zw);
    int index = (n * tensor.cells.y + cell.y) * tensor.cells.x + cell.x;
    int row = index >> tensor.cells.z;
    int page = row >> tensor.planes.z;
    return ivec3(index & ((1 << tensor.cells.z) - 1), row & ((1 << tensor.planes.z) - 1),
                 page * tensor.planes.w + (phase.y << tensor.window.z) + phase.x);
}

ivec3 group_address(Layout tensor, int group) {
    int plane = group << (tensor.window.z + tensor.window.w);
    return ivec3(0, (plane >> tensor.planes.x) * tensor.planes.y, plane & ((1 << tensor.planes.x) - 1));
}

// The texel at batch, group, y, x. Coordinates are clamped, which also repeats an axis of length one: what an
// out-of-range fetch gives differs between drivers.
ivec3 address(Layout tensor, ivec4 at) {
    ivec4 last = tensor.size - 1;
    at = clamp(at, ivec4(0), ivec4(last.x, last.y >> 2, last.zw));
    return pixel_address(tensor, at.x, at.wz) + group_address(tensor, at.y);
}

// The same as texelFetch, which some drivers make look up the mipmap level anew for every fragment.
vec4 fetch_texel(sampler2DArray tensor, ivec3 texel) {
    return textureLod(tensor, vec3((vec2(texel.xy) + 0.5) * (1.0 / vec2(textureSize(tensor, 0).xy)), texel.z), 0.0);
}

// Entry `index` of a list that is stored in rows of 1024.
vec4 entry(sampler2DArray list, int index) {
    return fetch_texel(list, ivec3(index & 1023, (index >> 10) & 1023, index >> 20));
}
