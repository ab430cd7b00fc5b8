// A neural network as an mpv user shader, written by fragconv {{ release }}.
//
//     mpv --glsl-shader=THIS_FILE film.mkv
//
// It {{ "enlarges" if scale > 1 else "filters" }} a video's {{ "luma" if hooks_luma else "RGB picture" }}{{ " " ~ scale ~ " times" if scale > 1 else "" }}, in {{ passes | length }} passes and {{ multiply_adds }} multiply-adds a pixel.
{% if not always %}
// It runs only while the window is larger than the video.
{% endif %}
// It needs float textures, which mpv uses unless --fbo-format says otherwise. The model's licence covers its weights.
{% for pass in passes %}

//!DESC fragconv {{ loop.index }} of {{ loop.length }}: {{ pass.what }}
//!HOOK {{ "LUMA" if hooks_luma else "MAIN" }}
{% for texture in pass.binds %}
//!BIND {{ texture }}
{% endfor %}
{% if pass.saves %}
//!SAVE {{ pass.saves }}
//!COMPONENTS 4
{% endif %}
//!WIDTH {{ pass.size[1] }}
//!HEIGHT {{ pass.size[0] }}
{% if not always %}
//!WHEN OUTPUT.w HOOKED.w > OUTPUT.h HOOKED.h > +
{% endif %}
#define FETCH(name, pixel) texelFetch(name, pixel, 0)
#define AT(name, pixel) FETCH(name, clamp(pixel, ivec2(0), source - 1))
#define INSIDE(pixel) all(lessThan(uvec2(pixel), uvec2(source)))
{% with formula = pass %}{% include "include/functions.glsl" %}{% endwith %}
vec4 hook() {
    ivec2 at = ivec2(gl_FragCoord.xy) + ivec2({{ pass.start[1] }}, {{ pass.start[0] }}), from = at, phase = ivec2(0);
{% if pass.source %}
    ivec2 source = ivec2({{ pass.source }}_size);
{% endif %}
    bool inside = true;
    vec4 result = vec4(0.0);
{% for line in pass.lines %}
    {{ line }}
{% endfor %}
{% if rounds and pass.saves %}
    // To the nearest 16-bit float. Some drivers would cut the digits off, and that adds up from pass to pass.
    vec4 unit = exp2(floor(log2(max(abs(result), 6.2e-5))) - 10.0);
    result = floor(result / unit + 0.5) * unit;
{% endif %}
    return result;
}
{% endfor %}
