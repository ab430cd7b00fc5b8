uniform sampler2DArray source;
{{ per_draw("Layout", "source_layout") }};
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel

// Outside the picture counts as {{ "the nearest pixel" if repeats_edge else "zero" }}.
vec4 fetch(int n, ivec2 pixel, ivec3 group) {
    ivec2 nearest = clamp(pixel, ivec2(0), source_layout.dims.wz - 1);
    vec4 texel = fetch_texel(source, pixel_address(source_layout, n, nearest) + group);
    return {{ "texel" if repeats_edge else "nearest == pixel ? texel : vec4(0.0)" }};
}
