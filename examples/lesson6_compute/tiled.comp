// The program puts in front of this: the version, GROUPS, SIDE, TARGETS, TILE, and a function `weight`.

layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0, rgba32f) readonly uniform image2DArray inputs;
layout(binding = 1, rgba32f) writeonly uniform image2DArray outputs;
uniform vec4 bias[TARGETS];

// The work group's pixels, and the border that their kernels reach into.
const int SPAN = TILE + SIDE - 1;
shared vec4 tile[GROUPS][SPAN * SPAN];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * TILE - SIDE / 2;
    for (int i = int(gl_LocalInvocationIndex); i < SPAN * SPAN; i += TILE * TILE)
        for (int group = 0; group < GROUPS; group++)
            tile[group][i] = imageLoad(inputs, ivec3(corner + ivec2(i % SPAN, i / SPAN), group));
    // Nobody reads the tile until everybody has written their part.
    memoryBarrierShared();
    barrier();

    vec4 sum[TARGETS] = bias;
    for (int group = 0; group < GROUPS; group++) {
        for (int tap = 0; tap < SIDE * SIDE; tap++) {
            ivec2 at = ivec2(gl_LocalInvocationID.xy) + ivec2(tap % SIDE, tap / SIDE);
            vec4 texel = tile[group][at.y * SPAN + at.x];
            for (int target = 0; target < TARGETS; target++)
                sum[target] += weight((target * GROUPS + group) * SIDE * SIDE + tap) * texel;
        }
    }
    for (int target = 0; target < TARGETS; target++)
        imageStore(outputs, ivec3(gl_GlobalInvocationID.xy, target), max(sum[target], 0.0));
}
