{% extends "conv/staged_multiply.glsl" %}
{% import "include/team.glsl" as team %}
{% block declarations %}
{{ super() }}
{{ team.functions() }}
{% endblock %}

{% block sums %}
    {{ team.shares(writer.targets) }}
    for (int turn = MEMBER; turn < turns; turn += 2) {
        ivec3 corner = cell + ivec3(corner_in(point_grid, turn) - ivec2(MEMBER, 0), 0);
{% for member in range(2) %}
{% for row in range(cells) %}
        vec4 in{{ member }}_{{ row }} = FETCH_TEXEL(points, corner + ivec3({{ member }}, {{ row }}, 0));
{% endfor %}
{% endfor %}
{% for index in range(schedule.turn_weights) %}
        vec4 w{{ index }} = WEIGHT(turn * {{ schedule.turn_weights }} + {{ index }});
{% endfor %}
        {{ team.products(cells, writer.targets // cells, 4) }}
    }
{% for index in range(writer.targets) %}
    vec4 sum{{ index }} = {{ team.total(index) }};
{% endfor %}
{% endblock %}
