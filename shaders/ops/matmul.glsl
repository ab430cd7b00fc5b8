{% extends "ops/operator.glsl" %}
{% block operator %}
// A texel of the first source is one term of four rows.
vec4 term(ivec4 at, ivec3 rows, int k) {
    int last = source0_layout.dims.w - 1;
    vec4 texel = FETCH_TEXEL(source0, pixel_address(source0_layout, at.x, ivec2(min(k, last), at.z)) + rows);
    return {{ "texel" if listed else "k <= last ? texel : vec4(0.0)" }};
}
{% for index in range(2) if strided[index] %}

// The texel so many columns on from `first`, which starts a four.
{{ per_draw("ivec2", "stride" ~ index) }};  // in texels and in layers
vec4 beside{{ index }}(ivec3 first, int columns) {
    return FETCH_TEXEL(source{{ index }}, first + columns * ivec3(stride{{ index }}.x, 0, stride{{ index }}.y));
}
{% endfor %}
{% if listed %}

// The second matrix is a constant, listed row by row: an entry is one term of four columns.
uniform List matrix;
{{ per_draw("ivec2", "listing") }};  // the entry at which the part that is read starts, and the entries of a row

mat4 four_columns(int columns, int k) {
    return transpose(mat4({% for j in range(4) %}{{ ", " if j else "" }}entry(matrix, (k + {{ j }}) * listing.y + columns){% endfor %}));
}
{% endif %}
{% endblock %}

{% block results %}
    // An invocation sums four rows of {{ writer.targets }} column(s), four terms at a time.
    ivec3 rows = group_address(source0_layout, at.y);
{% for x in range(writer.targets) %}
    vec4 sum{{ x }} = vec4(0.0);
{% if not listed and not (strided[1] and x) %}
    ivec3 column{{ x }} = address(source1_layout, ivec4(at.x, 0, 0, at.w + {{ x }}));
{% elif listed and x % 4 == 0 %}
    int columns{{ x }} = min(listing.x + ((at.w + {{ x }}) >> 2), listing.y - 1);
{% endif %}
{% endfor %}
    for (int k = 0; k < source0_layout.dims.w; k += 4) {
{% if strided[0] %}
        ivec3 first = pixel_address(source0_layout, at.x, ivec2(k, at.z)) + rows;
        mat4 terms = mat4(beside0(first, 0), beside0(first, 1), beside0(first, 2), beside0(first, 3));
{% else %}
        mat4 terms = mat4(term(at, rows, k), term(at, rows, k + 1), term(at, rows, k + 2), term(at, rows, k + 3));
{% endif %}
{% if listed %}
{% for x in range(0, writer.targets, 4) %}
        mat4 factors{{ x }} = four_columns(columns{{ x }}, k);
{% for lane in range(4) %}
        sum{{ x + lane }} += terms * factors{{ x }}[{{ lane }}];
{% endfor %}
{% endfor %}
{% else %}
        // A texel of the second source is four terms of one column.
        ivec3 group = group_address(source1_layout, k >> 2);
{% for x in range(writer.targets) %}
{% if strided[1] %}
        sum{{ x }} += terms * beside1(column0 + group, {{ x }});
{% else %}
        sum{{ x }} += terms * FETCH_TEXEL(source1, column{{ x }} + group);
{% endif %}
{% endfor %}
{% endif %}
    }
{% for x in range(writer.targets) %}
    STORE({{ x }}, finish(sum{{ x }}, at + ivec4(0, 0, 0, {{ x }})));
{% endfor %}
{% endblock %}
