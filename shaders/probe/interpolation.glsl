{% include "include/prelude.glsl" %}

// Reads 1/8192 of the way from a texel of 0 to one of 1. A GPU's filter has eight bits for that fraction, and gives 0.
// A software renderer works in floats, and the result is a half.
uniform sampler2D ramp;
out vec4 results;

void main() {
    results = 4096.0 * texture(ramp, vec2(0.25 + 0.5 / 8192.0, 0.5));
}
