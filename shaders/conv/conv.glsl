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
{% block before %}
{% if unrolled.addresses %}

    // Every iteration reads the same pixels.
{% endif %}
{% for y, x in unrolled.addresses %}
    Address at_{{ y }}_{{ x }} = address_of(batch_entry, corner + ivec2({{ x }}, {{ y }}));
{% endfor %}
{% endblock %}

{% block iterations %}
    // Each iteration adds one input group.
{% for iteration in unrolled.iterations %}
{% if unrolled.loops %}
{# There is then one iteration to write out, and `iteration_weights` is how many weights it takes. #}
    for (int iteration = 0; iteration < iterations; iteration++, first += {{ unrolled.iteration_weights }}) {
        ivec3 group_offset = group_address(source_layout, first_input + iteration);
{% elif depthwise %}
    {
        ivec3 group_offset = group_address(source_layout, output_group);
{% else %}
    {
        ivec3 group_offset = group_address(source_layout, first_input + {{ loop.index0 }});
{% endif %}
{% block products %}
{# A term fetches its new texels, names its weights and multiplies:
     vec4 in_0_1 = fetch(address_of(batch_entry, corner + ivec2(1, 0)), group_offset);
     vec4 w0 = WEIGHT(6);                  or a literal vec4; `WeightOrder` in `plan/tuned/weights.rs` gives the index
     sum0.xyzw += w0.xyzw * in_0_1.x; #}
{% for term in iteration %}
{% for y, x in term.fetches %}
        vec4 in_{{ y }}_{{ x }} = {% block fetch %}fetch({% if unrolled.addresses %}at_{{ y }}_{{ x }}{% else %}address_of(batch_entry, corner + ivec2({{ x }}, {{ y }})){% endif %}, group_offset){% endblock %};
{% endfor %}
        {
{% for weight in term.weights %}
            vec4 w{{ loop.index0 }} = {{ weight }};
{% endfor %}
{% for p in term.products %}
{% if zero_filled %}
            sum{{ p.sum }}.{{ p.channels }} += guarded_product(w{{ p.weight }}, vec4(in_{{ p.texel | join("_") }}{{ "." ~ p.lane if lanes[0] != "xyzw" else "" }})).{{ p.channels }};
{% else %}
            sum{{ p.sum }}.{{ p.channels }} += w{{ p.weight }}.{{ p.channels }} * in_{{ p.texel | join("_") }}.{{ p.lane }};
{% endif %}
{% endfor %}
        }
{% endfor %}
{% endblock %}
    }
{% endfor %}
{% endblock %}
{% block after %}{% endblock %}

{% for sum in unrolled.sums %}
{% if sums_lanes %}
    sum{{ sum.index }} = vec4(dot(sum{{ sum.index }}, vec4(1.0)));
{% endif %}
{% if adds_partial %}
    sum{{ sum.index }} += FETCH_TEXEL(partial, ivec3(TEXEL - part.corner, {{ sum.index }}));
{% endif %}
{% if finishes %}
    sum{{ sum.index }} = finish(sum{{ sum.index }}, at + ivec4(0, {{ sum.group }}, {{ sum.y }}, {{ sum.x }}));
{% endif %}
    STORE({{ sum.index }}, sum{{ sum.index }});
{% endfor %}
}
