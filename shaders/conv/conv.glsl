{# One pass of a tuned convolution. `plan/tuned/unrolled.rs` lists every fetch, weight and product in order, and the
   loops here write out one line for each. `fixtures/snapshots` shows what that becomes.

   `Parameters` in `plan/tuned/direct.rs` has the other values:
     finishes      this is the sum's last pass, which applies the activation
     adds_partial  earlier passes have left a part of the sum in a texture
     sums_lanes    the layer has one output channel, so a sum's four components hold four of its inputs
     zero_filled   some weights are zeros that stand for no term, as in a transposed convolution
     writer.image  this is a compute shader
   In the included files, `per_draw("T", "name")` becomes `uniform T name`, or on llvmpipe `flat in T name`; and
   `tensor("name")` becomes `uniform sampler2DArray name`, or on llvmpipe an image. -#}
{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{% if finishes %}
{% include "include/formula.glsl" %}

{% endif %}
{% include "conv/source.glsl" %}

{% include "conv/weights.glsl" %}
const ivec2 STRIDE = ivec2({{ stride[1] }}, {{ stride[0] }});
{% if adds_partial %}
{{ tensor("partial") }};  // what earlier passes summed
{% endif %}

{% block declarations %}{% endblock %}
// An invocation keeps {{ cell[1] }}x{{ cell[0] }} pixels of {{ groups }} output group(s) in registers, so that each texel that it fetches and
// each weight that it loads is used many times.
void main() {
{% block start %}
{% if writer.image %}
    if (!has_work()) return;
{% endif %}
{% endblock %}
    ivec4 at = cell_at(TEXEL);
    int batch_entry = at.x, output_group = at.y;
    ivec2 corner = origin + at.wz * STRIDE;
    int first = first_weight_of(output_group);  // where WEIGHT(0) is

    // A pass's weights start with the bias, which is zero in all passes but the first.
{# vec4 sum0 = WEIGHT(0); #}
{% for sum in unrolled.sums %}
    vec4 sum{{ sum.index }} = {{ sum.bias }};
{% endfor %}
{% if border_lines %}

    // All iterations read these rows and columns.
{% for y in range(border_lines[0]) %}
    vec2 row{{ y }} = row_of(corner.y + {{ y }});
{% endfor %}
{% for x in range(border_lines[1]) %}
    vec2 column{{ x }} = column_of(corner.x + {{ x }});
{% endfor %}
{% endif %}
{% block before %}
{% if unrolled.addresses %}

    // Every iteration reads the same pixels.
{% endif %}
{% for y, x in unrolled.addresses %}
    Address at_{{ y }}_{{ x }} = address_of(batch_entry, corner + ivec2({{ x }}, {{ y }}));
{% endfor %}
{% endblock %}

{% set parts = [patch[0] // iteration_patch[0], patch[1] // iteration_patch[1]] %}
{% set whole = parts == [1, 1] %}
{# Whether a loop's iterations go through the parts of the kernel too, and not only through input groups. #}
{% set steps_taps = unrolled.loops and copies == 1 and not whole %}
    // Each {{ "step" if copies > 1 else "iteration" }} adds {{ "all" if whole else iteration_patch[1] ~ "x" ~ iteration_patch[0] }} taps of {{ unrolled.input_groups | length }} input group(s).
{% if copies > 1 and not unrolled.loops %}
    // They are written out, so that a weight in a block has a constant index.
{% endif %}
{% if guards %}
    // No `if` below ever fails. They keep a compiler from starting more fetches at once than there are registers for.
{% endif %}
    int input_group = first_input_of(output_group);
{% if copies > 1 and unrolled.loops %}
    int start = first;
{% endif %}
{% if steps_taps %}
    ivec2 tap = ivec2(0);
{% endif %}
{% if unrolled.loops %}
{# `iteration_weights` is how many weights one step takes. #}
    for (int iteration = 0; iteration < iterations; iteration++, {{ "start" if copies > 1 else "first" }} += {{ copies * unrolled.iteration_weights }}) {
{% endif %}
{% for copy in range(copies) %}
{% set top = copy // parts[1] % parts[0] * iteration_patch[0] * dilation[0] %}
{% set left = copy % parts[1] * iteration_patch[1] * dilation[1] %}
{% macro address(y, x) %}
{% if border_lines %}row{{ top + y }}, column{{ left + x }}{% elif unrolled.addresses %}at_{{ y }}_{{ x }}{% else %}address_of(batch_entry, corner + ivec2({{ x }}, {{ y }})){% endif %}
{% endmacro %}
{% if copies > 1 %}
    if (iterations > {{ -copy if unrolled.loops else copy }}) {
        first = {{ "start" if unrolled.loops else "first_weight_of(output_group)" }} + {{ copy * unrolled.iteration_weights }};
{% if not unrolled.loops %}
        input_group = first_input_of(output_group) + {{ copy // (parts[0] * parts[1]) * unrolled.input_groups | length }};
{% endif %}
        corner = origin + at.wz * STRIDE + ivec2({{ left }}, {{ top }});
{% elif not unrolled.loops %}
    {
{% endif %}
{% block stage %}{% endblock %}
{% for iteration in unrolled.input_groups %}
{% set unrolled_group = loop.index0 %}
{% if not loop.first %}
        }
{% endif %}
{% if loop.length > 1 %}
        {
{% endif %}
        ivec3 group_offset = OFFSET_OF(input_group + {{ unrolled_group }});
{% block products %}
{# A term fetches its new texels, names its weights and multiplies:
     vec4 in_0_1 = fetch(address_of(batch_entry, corner + ivec2(1, 0)), group_offset);
     vec4 w0 = WEIGHT(6);                  or a literal vec4; `WeightOrder` in `plan/tuned/weights.rs` gives the index
     sum0.xyzw += w0.xyzw * in_0_1.x; #}
{% for term in iteration %}
{% for y, x in term.fetches %}
        vec4 in_{{ y }}_{{ x }} = {% block fetch %}fetch({{ address(y, x) }}, group_offset){% endblock %};
{% endfor %}
        {{ "if (iterations > 0) " if guards and guards_taps else "" }}{
{% for weight in term.weights %}
{% set index = loop.index0 %}
{% set last = loop.last %}
{% if guards_weights and index > 0 %}
        }
        if (iterations > -{{ index }}) {
{% endif %}
            vec4 w{{ index }} = {{ weight }};
{% for p in term.products if (last if weights_first else p.weight == index) %}
{% if zero_filled %}
            sum{{ p.sum }}.{{ p.channels }} += guarded_product(w{{ p.weight }}, vec4(in_{{ p.texel | join("_") }}{{ "." ~ p.lane if lanes[0] != "xyzw" else "" }})).{{ p.channels }};
{% else %}
            sum{{ p.sum }}.{{ p.channels }} += w{{ p.weight }}.{{ p.channels }} * in_{{ p.texel | join("_") }}.{{ p.lane }};
{% endif %}
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endblock %}
{% endfor %}
{% if unrolled.input_groups | length > 1 %}
        }
{% endif %}
{% if copies > 1 or not unrolled.loops %}
    }
{% endif %}
{% endfor %}
{% if steps_taps %}
{% if parts[1] > 1 %}
        tap.x = tap.x == {{ patch[1] - iteration_patch[1] }} ? 0 : tap.x + {{ iteration_patch[1] }};
{% endif %}
        tap.y += tap.x == 0 ? {{ iteration_patch[0] }} : 0;
        input_group += int(tap.y == {{ patch[0] }});
        tap.y = tap.y == {{ patch[0] }} ? 0 : tap.y;
        corner = origin + at.wz * STRIDE + tap * ivec2({{ dilation[1] }}, {{ dilation[0] }});
{% elif unrolled.loops %}
        input_group += {{ unrolled.input_groups | length }};
{% endif %}
{% if unrolled.loops %}
    }
{% endif %}
{% block after %}{% endblock %}

{% set guarded = guards and (adds_partial or formula.broadcasts) and unrolled.sums | length > 2 %}
{% for sums in unrolled.sums | batch(2 if guarded else 16) %}
    {{ "if (iterations > -" ~ loop.index ~ ") " if guarded else "" }}{
{% for sum in sums %}
{% if sums_lanes %}
        sum{{ sum.index }} = vec4(dot(sum{{ sum.index }}, vec4(1.0)));
{% endif %}
{% if adds_partial %}
        sum{{ sum.index }} += FETCH_TEXEL(partial, ivec3(TEXEL - part.corner, {{ sum.index }}));
{% endif %}
{% if finishes %}
        sum{{ sum.index }} = finish(sum{{ sum.index }}, at + ivec4(0, {{ sum.group }}, {{ sum.y }}, {{ sum.x }}));
{% endif %}
{% endfor %}
    }
{% endfor %}
{% set follows_if = guarded or (copies > 1 and not unrolled.loops) %}
{% if follows_if %}
    float one = float(iterations > 0);  // nouveau gives up where results come straight out of an `if`.
{% endif %}
{% for sum in unrolled.sums %}
    STORE({{ sum.index }}, sum{{ sum.index }}{{ " * one" if follows_if else "" }});
{% endfor %}
}
