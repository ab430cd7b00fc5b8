uniform {{ "sampler2DRect" if rectangle else "sampler2D" }} picture;
uniform ivec2 first_texel;  // that of the first pixel
uniform ivec2 texel_step;   // to the next column and row

vec4 host_texel(ivec2 pixel) {
    return texelFetch(picture, first_texel + pixel * texel_step{{ "" if rectangle else ", 0" }});
}
