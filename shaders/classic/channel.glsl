// The classic engine keeps each channel in a texture of its own, one texel a pixel.
{% if rectangles %}
#define Channel sampler2DRect
#define FETCH(channel, pixel) texelFetch(channel, pixel).r
{% else %}
#define Channel sampler2D
#define FETCH(channel, pixel) texelFetch(channel, pixel, 0).r
{% endif %}
