{# For shaders whose fragments work in pairs. Each fetches `in<member>_<pixel>` and `w<index>`, before any product:
   a CPU then overlaps the fetches' long waits. -#}
{% macro functions() -%}
// The more sums an invocation keeps, the fewer fetches each product needs, but a fragment can store only eight. So two
// neighbouring fragments work as a pair: each keeps the sums of both, over every second term. That is split-K.
#define MEMBER (TEXEL.x & 1)

// A pair's cells are neighbours in the picture too.
int pixels_to(int member) {
    return (member - MEMBER) * (1 << target.cell_bits.x);
}

// Given this fragment's share of a sum for each member, the total of its own. A derivative is the difference between
// the two fragments, so it is their sum if the first is negated.
vec4 own_total(vec4 first, vec4 second) {
    float sign = float(2 * MEMBER - 1);
    return mix(dFdxFine(sign * first), dFdxFine(sign * second), bvec4(MEMBER == 1));
}
{%- endmacro %}

{% macro shares(sums) -%}
{% for sum in range(sums) %}
{{ "    " if sum else "" }}vec4 share0_{{ sum }} = vec4(0.0), share1_{{ sum }} = vec4(0.0);{{ "" if loop.last else "\n" }}
{%- endfor %}
{%- endmacro %}

{% macro products(pixels, groups, lanes) -%}
// A channel at a time, so that its weights stay in registers.
{%- for group in range(groups) %}{% for channel in "xyzw" %}{% for member in range(2) %}{% for pixel in range(pixels) %}

{% for lane in range(lanes) %}
{{ " " if lane else "        " }}share{{ member }}_{{ group * pixels + pixel }}.{{ channel }} += w{{ group * lanes + lane }}.{{ channel }} * in{{ member }}_{{ pixel }}.{{ "xyzw"[lane] }};
{%- endfor %}
{% endfor %}{% endfor %}{% endfor %}{% endfor %}
{%- endmacro %}

{% macro total(sum) %}own_total(share0_{{ sum }}, share1_{{ sum }}){% endmacro %}
