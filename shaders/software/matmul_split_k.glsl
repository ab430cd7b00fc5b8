{% extends "ops/matmul.glsl" %}
{% import "software/split_k.glsl" as split_k %}
{% block operator %}
{{ super() }}
{{ split_k.functions() }}
{% endblock %}

{% block results %}
    // A fragment has four columns of two groups of four rows. An iteration adds four terms.
    ivec3 rows0 = group_address(source0_layout, at.y), rows1 = group_address(source0_layout, at.y + 1);
{% for member in range(2) %}
    int start{{ member }} = cell_at(TEXEL).w + pixels_to({{ member }});
{% if listed %}
    int columns{{ member }} = min(listing.x + (start{{ member }} >> 2), listing.y - 1);
{% else %}
{% for x in range(4) %}
    ivec3 column{{ member }}_{{ x }} = address(source1_layout, ivec4(at.x, 0, 0, start{{ member }} + {{ x }}));
{% endfor %}
{% endif %}
{% endfor %}
    {{ split_k.shares(8) }}
    for (int k = 4 * MEMBER; k < source0_layout.dims.w; k += 8) {
{% if strided[0] %}
        ivec3 first = pixel_address(source0_layout, at.x, ivec2(k, at.z));
{% endif %}
{% for index in range(8) %}
{% if strided[0] %}
        vec4 w{{ index }} = beside0(first + rows{{ index // 4 }}, {{ index % 4 }});
{% else %}
        vec4 w{{ index }} = term(at, rows{{ index // 4 }}, k + {{ index % 4 }});
{% endif %}
{% endfor %}
{% for member in range(2) %}
{% if listed %}
        mat4 factors{{ member }} = four_columns(columns{{ member }}, k);
{% endif %}
{% for x in range(4) %}
{% if listed %}
        vec4 in{{ member }}_{{ x }} = factors{{ member }}[{{ x }}];
{% else %}
        vec4 in{{ member }}_{{ x }} = FETCH_TEXEL(source1, column{{ member }}_{{ x }} + group_address(source1_layout, k >> 2));
{% endif %}
{% endfor %}
{% endfor %}
        {{ split_k.products(4, 2, 4) }}
    }
{% for index in range(8) %}
    STORE({{ index }}, finish({{ split_k.total(index) }}, at + ivec4(0, {{ index // 4 }}, 0, {{ index % 4 }})));
{% endfor %}
{% endblock %}
