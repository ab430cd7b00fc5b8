// The program puts in front of this: the version, GROUPS, SIDE, TARGETS, and a function `weight`.

uniform sampler2DArray inputs; // Layer g holds channels 4g to 4g + 3.
uniform vec4 bias[TARGETS];

out vec4 result[TARGETS];

vec4 fetch(int group, int tap) {
    ivec2 at = ivec2(gl_FragCoord.xy) + ivec2(tap % SIDE, tap / SIDE) - SIDE / 2;
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(inputs, 0).xy));
    return inside ? texelFetch(inputs, ivec3(at, group), 0) : vec4(0.0);
}

void main() {
    vec4 sum[TARGETS] = bias;
#ifdef WRITTEN_OUT
    WRITTEN_OUT
#else
    for (int group = 0; group < GROUPS; group++) {
        for (int tap = 0; tap < SIDE * SIDE; tap++) {
            vec4 texel = fetch(group, tap);
            for (int target = 0; target < TARGETS; target++)
                sum[target] += weight((target * GROUPS + group) * SIDE * SIDE + tap) * texel;
        }
    }
#endif
    for (int target = 0; target < TARGETS; target++)
        result[target] = max(sum[target], 0.0);
}
