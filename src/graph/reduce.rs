//! Pooling, reductions and normalisations. All are separable, so they work along one axis at a time.

use super::builder::{Builder, Value};
use super::convolve::Sliding;
use super::rearrange::stored_shape;
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Combine, Op, Resample, Tap, Unary};
use crate::data::tensor::element_count;

/// How many values one step of a reduction combines. Longer axes take several steps.
const REDUCTION_WIDTH: usize = 128;
/// The widest window, well below the point where a driver may cut a loop short.
const MAX_WINDOW: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
    Product,
    /// The root of the sum of squares.
    Length,
}

#[derive(Debug, Clone)]
pub struct Pool {
    pub combine: Combine,
    pub kernel: Vec<usize>,
    pub sliding: Sliding,
    /// Keeps a last window that reaches past the padding.
    pub ceil: bool,
    /// Whether padding counts towards an average's divisor.
    pub count_padding: bool,
}

impl Builder {
    /// Makes `axis` of `length` entries, each combining the at most `width` pairs of index and weight from `taps`.
    pub(super) fn resample(
        &mut self,
        x: &Value,
        (axis, length): (usize, usize),
        (combine, width): (Combine, usize),
        taps: impl Fn(usize) -> Vec<(usize, f64)>,
    ) -> Result<Value> {
        let mut shape = x.shape.clone();
        shape[axis] = length;
        if element_count(&shape)? == 0 || x.count() == 0 {
            let nothing = if combine == Combine::Max { f32::NEG_INFINITY } else { 0.0 };
            return self.expand(&Value::scalar(nothing), &shape);
        }
        ensure!(width <= MAX_WINDOW, TooLarge, "a window of {width} values is past the limit of {MAX_WINDOW}");
        self.reserve_table(length.saturating_mul(width))?;
        let mut table = Vec::with_capacity(length * width);
        for at in 0..length {
            let taps = taps(at);
            ensure!(
                !taps.is_empty() || combine == Combine::Sum,
                Invalid,
                "window {at} of axis {axis} covers only padding"
            );
            table.extend(taps.iter().map(|&(index, weight)| Tap { index: index as u32, weight: weight as f32 }));
            // Repeating a tap with no weight changes neither a sum nor a maximum.
            table.resize((at + 1) * width, Tap { index: taps.first().map_or(0, |tap| tap.0 as u32), weight: 0.0 });
        }
        if width == 1
            && length == x.shape[axis]
            && (0..).zip(&table).all(|(index, &tap)| tap == Tap { index, weight: 1.0 })
        {
            return Ok(x.clone());
        }
        let source = self.reshape(x, &stored_shape(&x.shape, axis).0)?;
        let (stored, axis) = stored_shape(&shape, axis);
        let result = self.emit(Op::Resample(Resample { axis, combine, width, taps: table }), &[&source], &stored)?;
        self.reshape(&result, &shape)
    }

    /// Leaves each of `axes` with length one.
    pub fn reduce(&mut self, x: &Value, axes: &[usize], reduction: Reduction) -> Result<Value> {
        let (terms, reduction, finish) = match reduction {
            Reduction::Min => (self.unary(Unary::Neg, x)?, Reduction::Max, Unary::Neg),
            Reduction::Length => (self.binary(Binary::Mul, x, x)?, Reduction::Sum, Unary::Sqrt),
            Reduction::Product => return axes.iter().try_fold(x.clone(), |x, &axis| self.product(x, axis)),
            Reduction::Sum | Reduction::Mean | Reduction::Max => return self.combine(x, axes, reduction),
        };
        let combined = self.combine(&terms, axes, reduction)?;
        self.unary(finish, &combined)
    }

    /// Multiplies one half of the axis by the other, until one entry is left.
    fn product(&mut self, mut x: Value, axis: usize) -> Result<Value> {
        while x.shape[axis] != 1 {
            let (size, half) = (x.shape[axis], x.shape[axis].div_ceil(2).max(1));
            let mut from = |start| self.select(&x, axis, half, 1.0, |at| Some(start + at).filter(|&at| at < size));
            let (first, second) = (from(0)?, from(half)?);
            x = self.binary(Binary::Mul, &first, &second)?;
        }
        Ok(x)
    }

    fn combine(&mut self, x: &Value, axes: &[usize], reduction: Reduction) -> Result<Value> {
        let combine = if reduction == Reduction::Max { Combine::Max } else { Combine::Sum };
        let mut result = x.clone();
        for &axis in axes {
            let mut weight = if reduction == Reduction::Mean && !x.integer { 1.0 / x.shape[axis] as f64 } else { 1.0 };
            while result.shape[axis] != 1 {
                let size = result.shape[axis];
                let length = size.div_ceil(REDUCTION_WIDTH).max(1);
                let width = size.div_ceil(length);
                let taps = |at: usize| (at * width..size.min((at + 1) * width)).map(|index| (index, weight)).collect();
                result = self.resample(&result, (axis, length), (combine, width), taps)?;
                weight = 1.0;
            }
        }
        if reduction == Reduction::Mean && x.integer {
            let count = Value::scalar((x.count() / result.count().max(1)) as f32).with_integer(true);
            return self.binary(Binary::Div, &result, &count);
        }
        Ok(result)
    }

    pub fn pool(&mut self, x: &Value, pool: &Pool) -> Result<Value> {
        ensure!(x.rank() >= 3, Invalid, "the input {:?} has no spatial axes", x.shape);
        let mut result = x.clone();
        for (index, slide) in pool.sliding.along(&x.shape[2..], &pool.kernel)?.into_iter().enumerate() {
            let (size, [before, after]) = (x.shape[2 + index], slide.pads);
            // Rounding up also admits a single window that is wider than the padded input.
            let overhang = if pool.ceil { slide.stride - 1 } else { 0 };
            let mut length = slide.travel(size + overhang)? / slide.stride + 1;
            if pool.ceil && (length - 1) * slide.stride >= size + before {
                length -= 1;
            }
            let taps = |at: usize| {
                let padded = (0..pool.kernel[index]).map(|tap| at * slide.stride + tap * slide.dilation);
                let inside = padded.clone().filter(|tap| (before..before + size).contains(tap));
                let divisor = match pool.combine {
                    Combine::Max => 1,
                    Combine::Sum if pool.count_padding => padded.filter(|&tap| tap < before + size + after).count(),
                    Combine::Sum => inside.clone().count(),
                };
                inside.map(|tap| (tap - before, 1.0 / divisor as f64)).collect()
            };
            result = self.resample(&result, (2 + index, length), (pool.combine, pool.kernel[index]), taps)?;
        }
        Ok(result)
    }

    /// The sum over `size` neighbouring channels, of which `(size - 1) / 2` come before.
    pub fn sum_over_channels(&mut self, x: &Value, size: usize) -> Result<Value> {
        ensure!(x.rank() >= 2 && size > 0, Invalid, "{:?} has no windows of {size} channels", x.shape);
        let channels = x.shape[1];
        let taps = |at: usize| {
            (at.saturating_sub((size - 1) / 2)..channels.min(at + size / 2 + 1)).map(|c| (c, 1.0)).collect()
        };
        self.resample(x, (1, channels), (Combine::Sum, size.min(channels)), taps)
    }

    pub fn softmax(&mut self, x: &Value, axes: &[usize]) -> Result<Value> {
        let largest = self.reduce(x, axes, Reduction::Max)?;
        let lowered = self.binary(Binary::Sub, x, &largest)?;
        let powers = self.unary(Unary::Exp, &lowered)?;
        let total = self.reduce(&powers, axes, Reduction::Sum)?;
        self.binary(Binary::Div, &powers, &total)
    }

    pub fn log_softmax(&mut self, x: &Value, axes: &[usize]) -> Result<Value> {
        let largest = self.reduce(x, axes, Reduction::Max)?;
        let lowered = self.binary(Binary::Sub, x, &largest)?;
        let powers = self.unary(Unary::Exp, &lowered)?;
        let total = self.reduce(&powers, axes, Reduction::Sum)?;
        let logarithm = self.unary(Unary::Log, &total)?;
        self.binary(Binary::Sub, &lowered, &logarithm)
    }

    /// `x` less its mean over `axes`, and the variance there.
    pub fn centre(&mut self, x: &Value, axes: &[usize]) -> Result<(Value, Value)> {
        let mean = self.reduce(x, axes, Reduction::Mean)?;
        // Subtracting twice costs nothing once each is fused into its reader, and saves storing the difference.
        let deviation = self.binary(Binary::Sub, x, &mean)?;
        let squares = self.binary(Binary::Mul, &deviation, &deviation)?;
        Ok((self.binary(Binary::Sub, x, &mean)?, self.reduce(&squares, axes, Reduction::Mean)?))
    }
}
