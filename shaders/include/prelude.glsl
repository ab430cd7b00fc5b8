#version {{ version }}
{% if es %}
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp sampler2DArray;
{% endif %}
