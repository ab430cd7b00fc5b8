{% include "prelude.glsl" %}

// Does one thing and nothing else, to find how fast this driver can do it at best.
{% if copy %}
uniform sampler2DArray source;

vec4 value_at(ivec2 texel) {
    return texelFetch(source, ivec3(texel, 0), 0);
}
{% else %}
// The host sets these so that each step adds one. As uniforms, they leave the compiler nothing to simplify.
uniform vec4 seeds[3];
uniform float scale;
uniform float offset;
uniform int rounds;

vec4 value_at(ivec2 texel) {
    // Twelve independent chains keep the arithmetic units busy, and still fit in a CPU's registers.
    float place = float(texel.x + texel.y);
    vec4 a = place * seeds[0], b = place * seeds[1], c = place * seeds[2];
    for (int done = 0; done < rounds; done++) {
{% for _ in range(steps) %}
        a = a * scale + offset; b = b * scale + offset; c = c * scale + offset;
{% endfor %}
    }
    // One, if every step was taken.
    return (a + b + c) / float(3 * {{ steps }} * rounds);
}
{% endif %}

{% if compute %}
layout(local_size_x = {{ group }}, local_size_y = {{ group }}) in;
layout(rgba32f, binding = 0) writeonly uniform highp image2DArray results;

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    imageStore(results, ivec3(texel, 0), value_at(texel));
}
{% else %}
out vec4 results;

void main() {
    results = value_at(ivec2(gl_FragCoord.xy));
}
{% endif %}
