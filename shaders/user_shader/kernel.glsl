{# The frame of a user's kernel. Its outputs have become plain variables, so that any of them can go to any draw
   buffer of any draw. -#}
#version {{ language }}
{% for extension in extensions %}
{{ extension }}
{% endfor %}
{% if es %}
precision highp float;
precision highp int;
precision highp sampler2D;
{% endif %}
#define texture2D texture
#define main fragconv_main
#line {{ first_line }}
{{ text }}
#undef main

out vec4 fragconv_results[{{ drawn | length }}];

void main() {
{% for output in outputs %}
#line {{ first_line + output.line - 1 }}
    {{ output.name }} = {{ output.kind }}(0.0);
{% endfor %}
    fragconv_main();
{% for output in drawn %}
#line {{ first_line + output.line - 1 }}
    fragconv_results[{{ loop.index0 }}] = vec4({{ output.name }}{{ [", 0.0, 0.0, 1.0", ", 0.0, 1.0", ", 1.0", ""][output.lanes - 1] }});
{% endfor %}
}
