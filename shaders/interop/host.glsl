uniform {{ "sampler2DRect" if rectangle else "sampler2D" }} picture;
uniform ivec4 view;  // xy: the texel of the first pixel; zw: the step to the next column and row

vec4 host_texel(ivec2 pixel) {
    return texelFetch(picture, view.xy + pixel * view.zw{{ "" if rectangle else ", 0" }});
}
