layout(std140) uniform Weights {
    mat4 matrices[TARGETS * GROUPS * SIDE * SIDE];
};

mat4 weight(int index) {
    return matrices[index];
}
