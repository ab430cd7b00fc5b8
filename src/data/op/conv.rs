use std::ops::Range;

use super::{Blob, Dims, Window, chunks};

/// A 2-D cross-correlation, as ONNX defines it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Conv {
    /// Output channel, input channel within the group, row, column.
    pub weights: Blob,
    /// One for each output channel.
    pub bias: Blob,
    pub inputs: usize,
    pub outputs: usize,
    pub groups: usize,
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// Where the first output pixel's first tap reads: minus the top and left padding. The node's size implies the
    /// other two pads.
    pub origin: [isize; 2],
    /// Outside the input counts as the nearest pixel, and not as zero.
    pub repeats_edge: bool,
    /// Zeros fill up the kernels, and stand for no term at all: times an infinity, they are not NaN.
    pub zero_filled: bool,
}

impl Conv {
    pub fn inputs_per_group(&self) -> usize {
        self.inputs / self.groups
    }

    /// The input channels that an output channel reads.
    pub fn inputs_of(&self, output: usize) -> Range<usize> {
        let first = output / (self.outputs / self.groups) * self.inputs_per_group();
        first..first + self.inputs_per_group()
    }

    pub fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// The kernel between two channels, row by row; `None` if they are in different groups.
    pub fn kernel_between(&self, output: usize, input: usize) -> Option<&[f32]> {
        let inputs = self.inputs_of(output);
        (output < self.outputs && inputs.contains(&input)).then(|| {
            let index = output * self.inputs_per_group() + input - inputs.start;
            &self.weights[index * self.taps()..][..self.taps()]
        })
    }

    /// Each output channel reads only the input channel with its own index.
    pub fn is_depthwise(&self) -> bool {
        self.groups == self.inputs && self.inputs == self.outputs
    }

    /// The input coordinate that `tap` reads for the output coordinate `at`.
    pub fn source(&self, axis: usize, at: usize, tap: usize) -> isize {
        self.origin[axis] + (at * self.stride[axis] + tap * self.dilation[axis]) as isize
    }

    /// Whether any tap of an output of size `output` lies outside an input of size `input`.
    pub fn reaches_outside(&self, input: Dims, output: Dims) -> bool {
        let last = |axis: usize| self.source(axis, output[2 + axis].saturating_sub(1), self.kernel[axis] - 1);
        (0..2).any(|axis| self.origin[axis] < 0 || last(axis) >= input[2 + axis] as isize)
    }

    /// The convolution that computes only `window` of the output, and the rectangle that it reads of an input of
    /// size `input`.
    pub fn cut(&self, window: &Window, input: Dims) -> (Self, Window) {
        let read = [0, 1].map(|axis| {
            let inside = |at, tap| self.source(axis, at, tap).clamp(0, input[2 + axis] as isize - 1) as usize;
            inside(window[axis].start, 0)..inside(window[axis].end - 1, self.kernel[axis] - 1) + 1
        });
        let origin = [0, 1].map(|axis| self.source(axis, window[axis].start, 0) - read[axis].start as isize);
        (Self { origin, ..self.clone() }, read)
    }

    /// The kernel in rectangles of at most `taps` taps and of like size: whole rows where they fit.
    pub fn patches(&self, taps: usize) -> Vec<Window> {
        let even = |length: usize, most: usize| chunks(0..length, length.div_ceil(length.div_ceil(most.max(1))));
        let (rows, columns) = (even(self.kernel[0], taps / self.kernel[1]), even(self.kernel[1], taps));
        rows.flat_map(|rows| columns.clone().map(move |columns| [rows.clone(), columns])).collect()
    }
}
