// One time step of a wave on a drum skin. Three outputs are written at once.
uniform sampler2D height, speed;
uniform float stiffness;
out float next_height, next_speed;
out vec2 slope;

// Outside the skin, `texture` repeats the edge, so waves are reflected there.
float height_at(float x, float y) {
    return texture(height, (gl_FragCoord.xy + vec2(x, y)) / vec2(textureSize(height, 0))).r;
}

void main() {
    float here = height_at(0.0, 0.0);
    vec2 before = vec2(height_at(-1.0, 0.0), height_at(0.0, -1.0));
    vec2 after = vec2(height_at(1.0, 0.0), height_at(0.0, 1.0));
    float pull = before.x + before.y + after.x + after.y - 4.0 * here;

    next_speed = texelFetch(speed, ivec2(gl_FragCoord.xy), 0).r + stiffness * pull;
    next_height = here + next_speed;
    slope = (after - before) / 2.0;
}
