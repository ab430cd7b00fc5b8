#version 140

uniform sampler2DRect source;
uniform int radius;
uniform float mask[25]; // Row by row, with room for radius 2.

out float result;

// A fetch outside the texture is undefined, so the shader has to supply the zeros.
float fetch(ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at).r : 0.0;
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    int tap = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += mask[tap++] * fetch(here + ivec2(dx, dy));
    result = sum;
}
