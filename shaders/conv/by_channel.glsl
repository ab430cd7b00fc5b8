{% extends "conv/conv.glsl" %}
{% block products %}
        // A CPU has sixteen registers, too few for all the sums. So everything is fetched first, and then a few
        // channels at a time go through all taps, with their sums in registers throughout.
{% for tap in taps %}
{% for y, x in tap.fetches %}
        vec4 in_{{ y }}_{{ x }} = fetch(at.x, corner + ivec2({{ x }}, {{ y }}), group);
{% endfor %}
{% endfor %}
{% set pixels = block[0] * block[1] %}
{% set sweeps = ["xyzw"] if pixels <= 2 else (["xy", "zw"] if pixels == 4 else ["x", "y", "z", "w"]) %}
{% for group in range(groups) %}
        {
{% for tap in range(taps | length) %}
{% for lane in lanes %}
            vec4 w{{ tap }}_{{ lane }} = {{ weight(skipped + (tap * groups + group) * (lanes | length) + loop.index0) }};
{% endfor %}
{% endfor %}
{% for channels in sweeps %}
{% for tap in range(taps | length) %}
{% for lane in lanes %}
{% for y, x, skew in taps[tap].reads %}
{% set input_lane = channels if lane == "xyzw" else ("xyzw"[skew] if skew else lane) %}
            sum{{ group * pixels + loop.index0 }}.{{ channels }} += w{{ tap }}_{{ lane }}.{{ channels }} * in_{{ y }}_{{ x }}.{{ input_lane }};
{% endfor %}
{% endfor %}
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endblock %}
