{% include "include/prelude.glsl" %}

// Does one thing and nothing else, to find how fast this driver can do it at best.
{% if copy %}
uniform sampler2DArray source;

vec4 value_at(ivec2 texel) {
    return texelFetch(source, ivec3(texel, 0), 0);
}
{% else %}
// The caller sets these to zero, so that every value stays one. As uniforms, they leave the compiler nothing to simplify.
uniform vec4 seeds[4];
uniform int rounds;

vec4 value_at(ivec2 texel) {
    // Twelve chains keep the arithmetic units busy, and still fit in a CPU's registers. Each feeds another, or a
    // compiler could finish one before it starts the next, and every step would wait for the one before.
    float place = float(texel.x + texel.y), factor = place * seeds[3].x;
    vec4 a = 1.0 + place * seeds[0], b = 1.0 + place * seeds[1], c = 1.0 + place * seeds[2];
    int done = 0;
    for (; done < rounds; done++) {
{% for _ in range(steps) %}
        a = a * factor + b; b = b * factor + c; c = c * factor + a.yzwx;
{% endfor %}
    }
    // One, if every round was taken.
    return (a + b + c) / 3.0 * float(done) / float(rounds);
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
