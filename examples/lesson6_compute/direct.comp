// The program puts in front of this: the version, GROUPS, SIDE, TARGETS, TILE, and a function `weight`.

layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0, rgba32f) readonly uniform image2DArray inputs;
layout(binding = 1, rgba32f) writeonly uniform image2DArray outputs;
uniform vec4 bias[TARGETS];

void main() {
    ivec2 here = ivec2(gl_GlobalInvocationID.xy);
    vec4 sum[TARGETS] = bias;
    for (int group = 0; group < GROUPS; group++) {
        for (int tap = 0; tap < SIDE * SIDE; tap++) {
            // Unlike texelFetch, imageLoad is defined outside the picture: it gives zero.
            vec4 texel = imageLoad(inputs, ivec3(here + ivec2(tap % SIDE, tap / SIDE) - SIDE / 2, group));
            for (int target = 0; target < TARGETS; target++)
                sum[target] += weight((target * GROUPS + group) * SIDE * SIDE + tap) * texel;
        }
    }
    // The last work groups hang over the edge, where imageStore does nothing.
    for (int target = 0; target < TARGETS; target++)
        imageStore(outputs, ivec3(here, target), max(sum[target], 0.0));
}
