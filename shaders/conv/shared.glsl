{% extends "conv/conv.glsl" %}
{% block declarations %}
// A work group fetches the input under all its cells once, into memory that its invocations share. Its slices along z
// have different output groups, and each slice fetches its weights once too.
const ivec2 STEP = ivec2({{ cell[1] }}, {{ cell[0] }}) * STRIDE;
const ivec2 TILE = ivec2({{ staging.tile[1] }}, {{ staging.tile[0] }});
const int INPUT_GROUPS = {{ staging.input_groups }}, ITERATION_WEIGHTS = {{ unrolled.iteration_weights }};
const int SLICE = int(gl_WorkGroupSize.x * gl_WorkGroupSize.y), SLICES = int(gl_WorkGroupSize.z);
shared vec4 tile[INPUT_GROUPS * TILE.x * TILE.y];
shared vec4 staged_weights[SLICES * ITERATION_WEIGHTS];

void stage_pixel(int index, ivec4 first_cell, int input_group) {
    int row = int(uint(index) / uint(TILE.x));
    Address at = address_of(first_cell.x, origin + first_cell.wz * STRIDE + ivec2(index - row * TILE.x, row));
    for (int group = 0; group < INPUT_GROUPS; group++) {
        tile[group * TILE.x * TILE.y + index] = fetch(at, OFFSET_OF(input_group + group));
    }
}

void stage_weight(int index, int first) {
    // The biases come first.
    staged_weights[int(gl_LocalInvocationID.z) * ITERATION_WEIGHTS + index] = WEIGHT({{ groups }} + index);
}

vec4 from_tile(int group, ivec2 offset) {
    ivec2 pixel = ivec2(gl_LocalInvocationID.xy) * STEP + offset;
    return tile[(group * TILE.y + pixel.y) * TILE.x + pixel.x];
}

{% endblock %}

{% block start %}
    // An invocation outside the area still helps to fetch, and must reach every barrier.
    bool stores = has_work();
    int member = int(gl_LocalInvocationIndex);
    ivec4 first_cell = cell_at(TEXEL - ivec2(gl_LocalInvocationID.xy));
{% endblock %}

{% block before %}
#undef WEIGHT
#define WEIGHT(index) staged_weights[int(gl_LocalInvocationID.z) * ITERATION_WEIGHTS + index - {{ groups }}]
{% endblock %}

{% block stage %}
        barrier();
{% for shares in range(staging.pixel_fetches) | batch(4 // staging.input_groups) %}
        if (iterations > -{{ loop.index }}) {
{% for share in shares %}
{% set index = "member + " ~ share ~ " * SLICE * SLICES" %}
            {{ "if (" ~ index ~ " < TILE.x * TILE.y) " if share + 1 == staging.pixel_fetches else "" }}stage_pixel({{ index }}, first_cell, input_group);
{% endfor %}
        }
{% endfor %}
{% for shares in range(staging.weight_fetches) | batch(4) %}
        if (iterations > -{{ loop.index }}) {
{% for share in shares %}
{% set index = "(member & (SLICE - 1)) + " ~ share ~ " * SLICE" %}
            {{ "if (" ~ index ~ " < ITERATION_WEIGHTS) " if share + 1 == staging.weight_fetches else "" }}stage_weight({{ index }}, first);
{% endfor %}
        }
{% endfor %}
        memoryBarrierShared();
        barrier();
{% endblock %}

{% block fetch %}from_tile({{ unrolled_group }}, ivec2({{ x }}, {{ y }})){% endblock %}

{% block after %}
    if (!stores) return;
{% endblock %}
