#version 330

// A sun with turning rays, over rolling hills.
uniform vec2 size;
uniform float time;
out vec4 colour;

// How much of this pixel lies where `distance` is negative.
float cover(float distance) {
    return clamp(0.5 - distance / length(vec2(dFdx(distance), dFdy(distance))), 0.0, 1.0);
}

void main() {
    vec2 at = (gl_FragCoord.xy - size / 2.0) / size.y;
    vec2 from_sun = at - vec2(0.0, 0.15);
    vec3 paint = mix(vec3(0.95, 0.6, 0.35), vec3(0.15, 0.2, 0.5), at.y + 0.5);
    paint += 0.2 * cover(sin(18.0 * atan(from_sun.y, from_sun.x) + time));
    paint = mix(paint, vec3(1.0, 0.9, 0.5), cover(length(from_sun) - 0.14));
    for (float hill = 1.0; hill < 5.0; hill++) {
        float ridge = -0.09 * hill + 0.05 * sin(at.x * (4.0 + 2.0 * hill) + 2.0 * hill + 0.3 * time * hill);
        paint = mix(paint, vec3(0.3, 0.55, 0.4) / hill, cover(at.y - ridge));
        paint = mix(paint, vec3(0.95), cover(abs(at.y - ridge) - 0.004));
    }
    colour = vec4(paint, 1.0);
}
