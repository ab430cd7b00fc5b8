{% include "include/prelude.glsl" %}

// Writes a number that the last such draw did not, to show that draws still happen.
uniform float serial;
out vec4 results;

void main() {
    results = vec4(serial / 255.0);
}
