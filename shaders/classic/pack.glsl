{% include "include/prelude.glsl" %}

{% include "include/layout.glsl" %}

{% include "include/target.glsl" %}

{% include "classic/channel.glsl" %}

// Gathers four of the classic engine's channels into one group of a packed tensor.
uniform Channel inputs[4];
uniform int batch_entry;
uniform ivec2 picture_corner, picture_size;  // of the pixels that the inputs hold

void main() {
    ivec4 at = cell_at(TEXEL);
    ivec2 pixel = at.wz - picture_corner;
    if (at.x != batch_entry || any(lessThan(pixel, ivec2(0))) || any(greaterThanEqual(pixel, picture_size))) discard;
    vec4 texel = vec4(FETCH(inputs[0], pixel), FETCH(inputs[1], pixel), FETCH(inputs[2], pixel), FETCH(inputs[3], pixel));
    STORE(0, mix(vec4(0.0), texel, lessThan(4 * at.y + ivec4(0, 1, 2, 3), target.dims.yyyy)));
}
