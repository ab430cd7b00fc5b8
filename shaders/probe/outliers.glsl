{% extends "probe/check.glsl" %}
{% block holds %}
{{ per_draw("ivec2", "origin") }};  // the input pixel under the first tap of the first output pixel
uniform float channels;

// Winograd's methods mix up to 6x6 input pixels, so each result's rounding error follows the root mean square of all
// those. The plain sum's follows the mean size of its own 3x3. While the first is at most this many times the second,
// the error stays within the bound on the plain sum's.
const float RATIO = 32.0;

bool holds(ivec4 at) {
    float squares = 0.0;
    vec2 norms;
{% for y in range(6) %}
{% for x in range(6) %}
    norms = FETCH_TEXEL(source, address(source_layout, ivec4(at.xy, at.zw + origin.yx + ivec2({{ y }}, {{ x }})))).xy;
    squares += norms.x;
    float size{{ y }}{{ x }} = norms.y;
{% endfor %}
    vec4 row{{ y }} = {% for tap in range(3) %}{{ " + " if tap else "" }}vec4({% for x in range(tap, tap + 4) %}size{{ y }}{{ x }}{{ ", " if not loop.last else "" }}{% endfor %}){% endfor %};
{% endfor %}
    vec4 least = min(min(row0 + row1 + row2, row1 + row2 + row3), min(row2 + row3 + row4, row3 + row4 + row5));
    float mean_size = min(min(least.x, least.y), min(least.z, least.w)) / (9.0 * channels);
    return !isnan(squares) && !isinf(squares) && sqrt(squares / (36.0 * channels)) <= RATIO * mean_size;
}
{% endblock %}
