// Saxpy
// Compute 0.25 * x + y, where x is the picture's red and y is its blue.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a

out vec4 result;

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    vec4 texel = texelFetch(picture, here, 0);
    result = vec4(texel.r);  // start
    result = vec4(0.25 * texel.r + texel.b);  // solution
}
