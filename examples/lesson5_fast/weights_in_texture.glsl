uniform sampler2DRect weights; // A row of four texels is one matrix.
uniform int first_row;

mat4 weight(int index) {
    int row = first_row + index;
    return mat4(texelFetch(weights, ivec2(0, row)), texelFetch(weights, ivec2(1, row)),
                texelFetch(weights, ivec2(2, row)), texelFetch(weights, ivec2(3, row)));
}
