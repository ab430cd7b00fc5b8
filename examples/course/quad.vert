#version 140

// Vertices 0 to 3 become the corners of the viewport. Drawn as a strip, they cover every pixel exactly once.
void main() {
    vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);
}
