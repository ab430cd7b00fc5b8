{% include "include/prelude.glsl" %}

{% include "classic/channel.glsl" %}

// One pass of a convolution layer: up to seven input channels, each with its own kernel, added to the sum so far.
const ivec2 KERNEL = ivec2({{ kernel[1] }}, {{ kernel[0] }});

uniform Channel inputs[7];
uniform Channel accumulator;
uniform int input_count;
uniform vec4 weights[{{ weight_vectors }}];  // four to a vec4, because a float would use up as much room
uniform ivec2 picture_corner, picture_size;  // where the picture lies in the input textures
uniform ivec2 origin;  // the input pixel under the first tap of the first output pixel
uniform ivec2 stride, dilation;
uniform bool last_pass;
uniform float bias;
{% for _ in formula.broadcasts %}
uniform vec4 x{{ loop.index0 }};  // this channel's constant in the activation
{% endfor %}

out vec4 results;

{% include "include/functions.glsl" %}
float activate(float sum) {
    vec4 result = vec4(sum);
{% for line in formula.lines %}
    {{ line }}
{% endfor %}
    return result.x;
}

float convolve(Channel channel, int first_weight, ivec2 pixel) {
    float sum = 0.0;
    for (int y = 0; y < KERNEL.y; y++) {
        for (int x = 0; x < KERNEL.x; x++) {
            ivec2 at = origin + pixel * stride + ivec2(x, y) * dilation;
            int weight = first_weight + y * KERNEL.x + x;
{% if zero_filled %}
            if (weights[weight >> 2][weight & 3] == 0.0) continue;  // a gap in a transposed convolution's kernel
{% endif %}
            // Outside the picture counts as zero.
            if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, picture_size))) {
                sum += weights[weight >> 2][weight & 3] * FETCH(channel, picture_corner + at);
            }
        }
    }
    return sum;
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    float sum = FETCH(accumulator, pixel);
    // Not a loop, since an array of samplers takes only constant indices.
{% for index in range(7) %}
    if (input_count > {{ index }}) sum += convolve(inputs[{{ index }}], {{ index }} * KERNEL.x * KERNEL.y, pixel);
{% endfor %}
    // Any earlier, the activation would clip a partial sum.
    if (last_pass) sum = activate(sum + bias);
{% if formula.half %}
    if (abs(sum) < 3e38) sum = clamp(sum, -65504.0, 65504.0);  // the value that the overflow check looks for
{% endif %}
    results = vec4(sum);
}
