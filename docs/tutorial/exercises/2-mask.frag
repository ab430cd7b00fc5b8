// Apply a mask
// Weigh each of the nine neighbours by its entry in the mask, to find the upright edges.

#version 300 es
precision highp float;
precision highp sampler2D;

uniform sampler2D picture;  // red, green, blue and grey, in the lanes r, g, b and a

out vec4 result;

// Outside the picture counts as zero.
vec4 fetch(sampler2D source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source, 0)));
    return inside ? texelFetch(source, at, 0) : vec4(0.0);
}

const float MASK[9] = float[](-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0);  // row by row

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    sum += fetch(picture, here).a;  // start
    for (int dy = -1; dy <= 1; dy++)  // solution
        for (int dx = -1; dx <= 1; dx++)  // solution
            sum += MASK[3 * (dy + 1) + dx + 1] * fetch(picture, here + ivec2(dx, dy)).a;  // solution
    result = vec4(sum);
}
