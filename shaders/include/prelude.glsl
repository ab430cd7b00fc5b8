#version {{ version }}
{% if writer is defined and writer and writer.split_k %}
#extension GL_ARB_derivative_control : require
{% endif %}
{% if es %}
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp sampler2DArray;
{% endif %}
