//! Runs convolution layers and whole trained networks on plain OpenGL 3.x, by drawing.
