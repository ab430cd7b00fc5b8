{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{% include "include/formula.glsl" %}

// The textbook compute shader: one invocation a pixel, alone in its work group, reading with imageLoad.
{{ tensor("source") }};
uniform Layout source_layout;
{{ tensor("partial") }};
uniform ivec2 origin;
{% include "conv/weights.glsl" %}
void main() {
    if (!has_work()) return;
    ivec4 at = cell_at(TEXEL);
    int weight = first_weight_of(at.y);
    vec4 sum = entry(weights, weight++);
    for (int iteration = 0; iteration < iterations; iteration++) {
        for (int y = 0; y < {{ patch[0] }}; y++) {
            for (int x = 0; x < {{ patch[1] }}; x++) {
                ivec2 pixel = origin + at.wz * ivec2({{ stride[1] }}, {{ stride[0] }}) + ivec2(x, y) * ivec2({{ dilation[1] }}, {{ dilation[0] }});
                bool inside = {{ "all(greaterThanEqual(pixel, ivec2(0))) && all(lessThan(pixel, source_layout.dims.wz))" if pads_with_zeros else "true" }};
                ivec4 from = ivec4(at.x, first_input_of(at.y) + iteration, pixel.yx);
                vec4 texel = inside ? imageLoad(source, address(source_layout, from)) : vec4(0.0);
{% for lane in lanes %}
{% if zero_filled %}
                sum += guarded_product(entry(weights, weight++), vec4(texel.{{ lane }}));
{% else %}
                sum += entry(weights, weight++) * texel.{{ lane }};
{% endif %}
{% endfor %}
            }
        }
    }
{% if sums_lanes %}
    sum = vec4(dot(sum, vec4(1.0)));
{% endif %}
{% if adds_partial %}
    sum += FETCH_TEXEL(partial, ivec3(TEXEL - part.corner, 0));
{% endif %}
    STORE(0, {{ "finish(sum, at)" if finishes else "sum" }});
}
