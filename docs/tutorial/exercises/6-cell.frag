// Two pixels an invocation
// The viewport is half as wide, and each target holds every other pixel. Compute the right one too, so that each matrix
// serves twice.

#version 140

uniform sampler2DRect picture;  // a texel has four lanes: .r is red, .g green, .b blue and .a grey
uniform vec4 weights[72];

out vec4 result[2];

// Outside the texture counts as zero.
vec4 fetch(sampler2DRect source, ivec2 at) {
    bool inside = all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, textureSize(source)));
    return inside ? texelFetch(source, at) : vec4(0.0);
}

// One tap's weights, from four inputs to a group of four outputs. Column i multiplies input i.
mat4 matrix(int group, int tap) {
    int first = 4 * (9 * group + tap);
    return mat4(weights[first], weights[first + 1], weights[first + 2], weights[first + 3]);
}

void main() {
    ivec2 here = ivec2(gl_FragCoord.xy) * ivec2(2, 1);
    vec4 left = vec4(0.0), right = vec4(0.0);
    for (int tap = 0; tap < 9; tap++) {
        ivec2 at = here + ivec2(tap % 3 - 1, tap / 3 - 1);
        mat4 shared_weights = matrix(0, tap);
        left += shared_weights * fetch(picture, at);
        right += shared_weights * fetch(picture, at + ivec2(1, 0));  // solution
    }
    result[0] = left;
    result[1] = right;
}

// Start: the left pixel of each pair is correct, and the other is zero. Nothing is added to it, or all its taps read
//   one pixel: the weights sum to zero.
// Hint: `here` is the left pixel of the pair, in the picture's own columns. The right one is one column further.
// Hint: Its taps have the same weights, and each lies one column further than `at`.
// Hint: Inside the loop, add `shared_weights * fetch(picture, at + ivec2(1, 0))` to `right`.
// Mistake: both pixels of each pair are the left one. The right one reads one column further.
//   at + ivec2(1, 0) => at
// Mistake: the right pixel reads one row further, where it needs one column. x comes first.
//   ivec2(1, 0) => ivec2(0, 1)
// Mistake: the right pixel reads one row further as well: `at + 1` adds to both x and y.
//   ivec2(1, 0) => 1
// Mistake: the right pixel reads two columns further, which is the next pair's left one.
//   ivec2(1, 0) => ivec2(2, 0)
// Mistake: the right pixel reads one column to the left.
//   ivec2(1, 0) => ivec2(-1, 0)
// Mistake: the right pixel has the weights of group 1. Both pixels need the same ones.
//   right += shared_weights => right += matrix(1, tap)
// Mistake: the right pixel has the weights of group 1 and the left one's texels. It needs the same weights, one column
//   further.
//   right += shared_weights => right += matrix(1, tap)
//   at + ivec2(1, 0) => at
// Mistake: the right pixel's matrix is transposed, as with `texel * matrix`. The matrix comes first.
//   right += shared_weights => right += transpose(shared_weights)
// Mistake: the right pixel keeps only the last tap. Add with `+=`.
//   right +=  => right =
