#version 140

uniform sampler2DRect x;
uniform sampler2DRect y;
uniform float a;

out float result;

// This is the body of the loop. The GPU runs it once for each pixel.
void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    result = a * texelFetch(x, here).r + texelFetch(y, here).r;
}
