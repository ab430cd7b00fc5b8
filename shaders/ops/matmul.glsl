{% extends "ops/operator.glsl" %}
{% block operator %}
// A texel of the first source is one term of four rows. A texel of the second is four terms of one column.
vec4 term(ivec4 at, ivec3 rows, int k) {
    int last = source0_layout.dims.w - 1;
    vec4 texel = fetch_texel(source0, pixel_address(source0_layout, at.x, ivec2(min(k, last), at.z)) + rows);
    return k <= last ? texel : vec4(0.0);
}
{% endblock %}

{% block results %}
    // An invocation sums four rows of {{ writer.targets }} column(s), four terms at a time.
    ivec3 rows = group_address(source0_layout, at.y);
{% for x in range(writer.targets) %}
    ivec3 column{{ x }} = address(source1_layout, ivec4(at.x, 0, 0, at.w + {{ x }}));
    vec4 sum{{ x }} = vec4(0.0);
{% endfor %}
    for (int k = 0; k < source0_layout.dims.w; k += 4) {
        mat4 terms = mat4(term(at, rows, k), term(at, rows, k + 1), term(at, rows, k + 2), term(at, rows, k + 3));
        ivec3 group = group_address(source1_layout, k >> 2);
{% for x in range(writer.targets) %}
        sum{{ x }} += terms * fetch_texel(source1, column{{ x }} + group);
{% endfor %}
    }
{% for x in range(writer.targets) %}
    STORE({{ x }}, finish(sum{{ x }}, at + ivec4(0, 0, 0, {{ x }})));
{% endfor %}
{% endblock %}
