// The border
// This blur repeats the edge, and a convolution layer wants zeros there. See where it is wrong, and mend fetch.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a

out vec4 result;

float fetch(ivec2 at) {
    ivec2 nearest = clamp(at, ivec2(0), textureSize(picture, 0) - 1);
    return texelFetch(picture, nearest, 0).a;  // start
    return nearest == at ? texelFetch(picture, nearest, 0).a : 0.0;  // solution
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++) sum += fetch(here + ivec2(tap % 3 - 1, tap / 3 - 1));
    result = vec4(sum / 9.0);
}
