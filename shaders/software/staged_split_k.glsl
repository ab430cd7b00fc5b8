{% extends "conv/staged_multiply.glsl" %}
{% import "software/split_k.glsl" as split_k %}
{% block declarations %}
{{ super() }}
{{ split_k.functions() }}
{% endblock %}

{% block sums %}
    {{ split_k.shares(writer.targets) }}
    for (int iteration = MEMBER; iteration < iterations; iteration += 2) {
        ivec3 corner = cell + ivec3(corner_in(point_grid, iteration) - ivec2(MEMBER, 0), 0);
{% for member in range(2) %}
{% for row in range(cells) %}
        vec4 in{{ member }}_{{ row }} = FETCH_TEXEL(points, corner + ivec3({{ member }}, {{ row }}, 0));
{% endfor %}
{% endfor %}
{% for index in range(unrolled.iteration_weights) %}
        vec4 w{{ index }} = WEIGHT(iteration * {{ unrolled.iteration_weights }} + {{ index }});
{% endfor %}
        {{ split_k.products(cells, writer.targets // cells, 4) }}
    }
{% for index in range(writer.targets) %}
    vec4 sum{{ index }} = {{ split_k.total(index) }};
{% endfor %}
{% endblock %}
