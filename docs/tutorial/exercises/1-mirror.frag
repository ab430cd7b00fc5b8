// Gather, never scatter
// Mirror the grey picture from left to right. A shader cannot choose where it writes, only where it reads.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a

out vec4 result;

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    int width = textureSize(picture, 0).x;
    result = vec4(texelFetch(picture, here, 0).a);  // start
    result = vec4(texelFetch(picture, ivec2(width - 1 - here.x, here.y), 0).a);  // solution
}
