{% include "prelude.glsl" %}

// The corners arrive in clip space, so they cover the viewport and the fragment shader runs once for each texel.
in vec2 corner;

void main() {
    gl_Position = vec4(corner, 0.0, 1.0);
}
