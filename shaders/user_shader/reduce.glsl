{% include "include/prelude.glsl" %}

// One pass of a reduction: each texel combines a square of {{ side }} by {{ side }}, until one texel is left.
uniform sampler2D values;
uniform ivec2 size;  // of the part of `values` that is in use
out vec4 results;

vec4 combine(vec4 a, vec4 b) {
{% if function %}
    // What {{ function }} makes of NaN differs between drivers. The sum is NaN on all.
    return mix({{ function }}(a, b), a + b, bvec4(vec4(isnan(a)) + vec4(isnan(b))));
{% else %}
    return a + b;
{% endif %}
}

void main() {
    ivec2 corner = {{ side }} * ivec2(gl_FragCoord.xy);
    results = texelFetch(values, corner, 0);
    for (int index = 1; index < {{ side * side }}; index++) {
        ivec2 texel = corner + ivec2(index % {{ side }}, index / {{ side }});
        if (all(lessThan(texel, size))) results = combine(results, texelFetch(values, texel, 0));
    }
}
