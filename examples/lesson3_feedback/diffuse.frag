#version 140

uniform sampler2DRect heat;

out float result;

// Past the edge is the edge again, so no heat leaves the plate.
float fetch(ivec2 at) {
    return texelFetch(heat, clamp(at, ivec2(0), textureSize(heat) - 1)).r;
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float around = fetch(here + ivec2(-1, 0)) + fetch(here + ivec2(1, 0))
                 + fetch(here + ivec2(0, -1)) + fetch(here + ivec2(0, 1));
    result = fetch(here) + 0.2 * (around - 4.0 * fetch(here));
}
