//! The oracle: each operator as the plainest loops that compute it in `f64`, rounded after each step as ONNX does.

mod formula;
pub mod rounding;
pub mod suppress;

use crate::data::op::{Combine, Conv, Dims, Formula, Op, Remap, Resample, offset_of, positions};

/// What a tensor is stored as. Pictures use `f32`; shape arithmetic uses `f64`, which holds integers exactly.
pub trait Element: Copy + Into<f64> {
    fn from_f64(value: f64) -> Self;
}

impl Element for f32 {
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A rectangle of a row-major tensor, with all its batch entries and channels.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub values: &'a [T],
    pub whole: Dims,
    pub origin: [usize; 2],
    pub dims: Dims,
}

impl<'a, T: Element> Operand<'a, T> {
    pub fn whole(values: &'a [T], dims: Dims) -> Self {
        Self { values, whole: dims, origin: [0, 0], dims }
    }

    pub fn row(&self, n: usize, c: usize, y: usize) -> &'a [T] {
        &self.values[offset_of([n, c, y + self.origin[0], self.origin[1]], self.whole)..][..self.dims[3]]
    }

    fn at(&self, [n, c, y, x]: Dims) -> f64 {
        self.row(n, c, y)[x].into()
    }

    /// As `at`, with each axis of length one repeated.
    fn broadcast(&self, at: Dims) -> f64 {
        self.at(std::array::from_fn(|axis| if self.dims[axis] == 1 { 0 } else { at[axis] }))
    }
}

/// Computes one node: `op` on `inputs`, then `formula` on that and `operands`.
pub fn evaluate<T: Element>(
    op: &Op,
    inputs: &[Operand<T>],
    formula: &Formula,
    operands: &[Operand<T>],
    dims: Dims,
) -> Vec<T> {
    let mut output = Vec::with_capacity(dims.iter().product());
    let (mut row, mut terms) = (vec![0.0; dims[3]], Vec::new());
    for [n, c, y, _] in positions([dims[0], dims[1], dims[2], 1]) {
        if let Op::Conv(conv) = op {
            convolve_row(conv, &inputs[0], [n, c, y], &mut row);
        } else if let Op::MatMul = op {
            multiply_row(inputs[0].row(n, c, y), &inputs[1], n, &mut row);
        }
        for (x, &summed) in row.iter().enumerate() {
            let at = [n, c, y, x];
            let result = match op {
                Op::Conv(_) | Op::MatMul => summed,
                Op::Remap(remap) => remapped(remap, &inputs[0], at),
                Op::Resample(resample) => resampled(resample, &inputs[0], at),
                Op::Concat { axis } => concatenated(*axis, inputs, at),
                Op::Fetch { axes } => fetched(*axes, inputs, at),
                Op::Constant(values) => values[offset_of(at, dims)].into(),
                Op::Map | Op::Input { .. } => 0.0,
            };
            let value = formula::evaluate::<T>(formula, result, |index| operands[index].broadcast(at), &mut terms);
            output.push(T::from_f64(value));
        }
    }
    output
}

fn convolve_row<T: Element>(conv: &Conv, input: &Operand<T>, [n, output, y]: [usize; 3], sums: &mut [f64]) {
    sums.fill(conv.bias[output].into());
    for channel in conv.inputs_of(output) {
        for (tap, &weight) in conv.kernel_between(output, channel).into_iter().flatten().enumerate() {
            if conv.zero_filled && weight == 0.0 {
                continue;
            }
            let source_y = conv.source(0, y, tap / conv.kernel[1]);
            if conv.repeats_edge {
                let nearest = |at: isize, axis: usize| at.clamp(0, input.dims[axis] as isize - 1) as usize;
                let row = input.row(n, channel, nearest(source_y, 2));
                for (x, sum) in sums.iter_mut().enumerate() {
                    *sum += f64::from(weight) * row[nearest(conv.source(1, x, tap % conv.kernel[1]), 3)].into();
                }
                continue;
            }
            if !(0..input.dims[2] as isize).contains(&source_y) {
                continue;
            }
            // Output pixels whose tap falls left of the row are skipped; the zip ends at its right.
            let first_x = conv.source(1, 0, tap % conv.kernel[1]);
            let skipped = (-first_x).max(0).unsigned_abs().div_ceil(conv.stride[1]);
            let start = (first_x + (skipped * conv.stride[1]) as isize) as usize;
            let values = input.row(n, channel, source_y as usize).get(start..).unwrap_or_default();
            for (sum, &value) in sums.iter_mut().skip(skipped).zip(values.iter().step_by(conv.stride[1])) {
                *sum += f64::from(weight) * value.into();
            }
        }
    }
}

fn multiply_row<T: Element>(row: &[T], matrices: &Operand<T>, n: usize, sums: &mut [f64]) {
    sums.fill(0.0);
    for (k, &factor) in row.iter().enumerate() {
        let values = matrices.row(n.min(matrices.dims[0] - 1), k, 0);
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor.into() * value.into());
    }
}

fn remapped<T: Element>(remap: &Remap, input: &Operand<T>, at: Dims) -> f64 {
    let mut source = [0; 4];
    for (shares, coordinate) in remap.shares.iter().zip(at) {
        let Some(share) = shares[coordinate] else { return remap.fill.into() };
        source = std::array::from_fn(|axis| source[axis] + share[axis] as usize);
    }
    for axis in (1..4).rev() {
        source[axis - 1] += source[axis] / input.dims[axis];
        source[axis] %= input.dims[axis];
    }
    input.at(source)
}

fn resampled<T: Element>(resample: &Resample, input: &Operand<T>, at: Dims) -> f64 {
    let taps = resample.taps_of(at[resample.axis]).iter().map(|tap| {
        let mut source = at;
        source[resample.axis] = tap.index as usize;
        (input.at(source), f64::from(tap.weight))
    });
    let sum = || taps.clone().filter(|&(_, weight)| weight != 0.0).map(|(value, weight)| value * weight).sum();
    match resample.combine {
        Combine::Sum => sum(),
        Combine::Variance => {
            let mean: f64 = sum();
            taps.map(|(value, weight)| weight * (value - mean).powi(2)).sum()
        }
        Combine::Max => taps.map(|(value, _)| value).fold(f64::NEG_INFINITY, formula::max),
    }
}

fn concatenated<T: Element>(axis: usize, inputs: &[Operand<T>], mut at: Dims) -> f64 {
    let mut index = 0;
    while at[axis] >= inputs[index].dims[axis] {
        at[axis] -= inputs[index].dims[axis];
        index += 1;
    }
    inputs[index].at(at)
}

fn fetched<T: Element>(axes: [bool; 4], inputs: &[Operand<T>], at: Dims) -> f64 {
    let mut source = at;
    for (axis, coordinates) in (0..4).filter(|&axis| axes[axis]).zip(&inputs[1..]) {
        source[axis] = (coordinates.broadcast(at) as usize).min(inputs[0].dims[axis] - 1);
    }
    inputs[0].at(source)
}
