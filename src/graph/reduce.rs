//! Pooling, reductions and normalisations. All are separable, so they work along one axis at a time.

use super::builder::Builder;
use super::convolve::Sliding;
use super::expression::Expr;
use super::rearrange::stored_shape;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Combine, Op, Resample, Tap, Unary};
use crate::data::tensor::element_count;

/// How many values one step of a reduction combines. Longer axes take several steps.
const REDUCTION_WIDTH: usize = 256;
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
    pub divisor: Divisor,
}

/// What a window's sum is divided by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Divisor {
    One,
    /// How many of its taps lie in the input.
    Inside,
    /// How many lie in the input or its padding.
    Padded,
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
    pub fn reduce(&mut self, x: impl Into<Expr>, axes: &[usize], reduction: Reduction) -> Result<Value> {
        let x = &self.eval(x)?;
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
            let mut weight =
                if reduction == Reduction::Mean && !x.is_integer() { 1.0 / x.shape[axis] as f64 } else { 1.0 };
            while result.shape[axis] != 1 {
                let size = result.shape[axis];
                let length = size.div_ceil(REDUCTION_WIDTH).max(1);
                let width = size.div_ceil(length);
                let taps = |at: usize| (at * width..size.min((at + 1) * width)).map(|index| (index, weight)).collect();
                result = self.resample(&result, (axis, length), (combine, width), taps)?;
                weight = 1.0;
            }
        }
        if reduction == Reduction::Mean && x.is_integer() {
            let count = Value::integer((x.count() / result.count().max(1)) as f64);
            self.require_exact(&result)?;
            return self.binary(Binary::Div, &result, &count);
        }
        Ok(result)
    }

    pub fn pool(&mut self, x: &Value, pool: &Pool) -> Result<Value> {
        ensure!(x.rank() >= 3, Invalid, "the input {:?} has no spatial axes", x.shape);
        self.note_strides(x, &pool.sliding);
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
                let divisor = match pool.divisor {
                    Divisor::One => 1,
                    Divisor::Padded => padded.filter(|&tap| tap < before + size + after).count(),
                    Divisor::Inside => inside.clone().count(),
                };
                inside.map(|tap| (tap - before, 1.0 / divisor as f64)).collect()
            };
            result = self.resample(&result, (2 + index, length), (pool.combine, pool.kernel[index]), taps)?;
        }
        Ok(result)
    }

    /// Where in all of `x` each of the pool's results `largest` is first found. With `by_column`, the first spatial
    /// axis counts as the innermost.
    pub fn pool_indices(&mut self, x: &Value, largest: &Value, pool: &Pool, by_column: bool) -> Result<Value> {
        let (count, taps) = (x.count(), element_count(&pool.kernel)?);
        ensure!(taps <= MAX_WINDOW, TooLarge, "a window of {taps} values is past the limit of {MAX_WINDOW}");
        let sizes = &x.shape[2..];
        let slides = pool.sliding.along(sizes, &pool.kernel)?;
        let numbers = self.range(0.0, 1.0, count)?;
        let numbers = if by_column {
            let order: Vec<_> = (0..2).chain((2..x.rank()).rev()).collect();
            self.shuffle(&numbers, &Vec::from_iter(order.iter().map(|&axis| x.shape[axis])), &order, &x.shape)?
        } else {
            self.reshape(&numbers, &x.shape)?
        };
        let (numbers, mut found) = (self.uploaded(&numbers)?, Value::integer(0.0));
        for tap in (0..taps).rev() {
            let (mut seen, mut rest) = ([x.clone(), numbers.clone()], tap);
            for (axis, slide) in slides.iter().enumerate().rev() {
                let offset = rest % pool.kernel[axis] * slide.dilation;
                let pick =
                    |at: usize| (at * slide.stride + offset).checked_sub(slide.pads[0]).filter(|&at| at < sizes[axis]);
                for (value, outside) in seen.iter_mut().zip([f32::NAN, 0.0]) {
                    *value = self.select(value, 2 + axis, largest.shape[2 + axis], outside, pick)?;
                }
                rest /= pool.kernel[axis];
            }
            let is_largest = self.eval(seen[0].equal(largest))?;
            found = self.eval(is_largest.choose(&seen[1], &found))?;
        }
        Ok(found)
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
        // Attention's scores stay as the product left them, which is how the next one takes them.
        if let Some(dims) = self.stored_dims(x).filter(|dims| dims[..] != x.shape)
            && axes == [x.rank().wrapping_sub(1)]
            && dims[3] == x.shape[axes[0]]
        {
            let rows = self.reshape(x, &dims)?;
            let shares = self.softmax(&rows, &[3])?;
            return self.reshape(&shares, &x.shape);
        }
        let largest = self.reduce(x, axes, Reduction::Max)?;
        let powers = self.eval((x - &largest).exp())?;
        let total = self.reduce(&powers, axes, Reduction::Sum)?;
        self.binary(Binary::Div, &powers, &total)
    }

    /// `exp(x - largest)`, its sum over `axes`, and `largest`, which is finite even where the maximum is not.
    pub fn lowered_powers(&mut self, x: &Value, axes: &[usize]) -> Result<[Value; 3]> {
        let largest = self.reduce(x, axes, Reduction::Max)?;
        let largest = self.eval(largest.clamp(f32::MIN, f32::MAX))?;
        let powers = self.eval((x - &largest).exp())?;
        let total = self.reduce(&powers, axes, Reduction::Sum)?;
        Ok([powers, total, largest])
    }

    /// Each entry along `axis` plus all before it. Every step doubles how far back the sums reach.
    pub fn running_sum(&mut self, x: &Value, axis: usize) -> Result<Value> {
        let length = x.shape[axis];
        (0..length.next_power_of_two().ilog2()).try_fold(x.clone(), |sums, step| {
            let earlier = self.select(&sums, axis, length, 0.0, |at| at.checked_sub(1 << step))?;
            self.binary(Binary::Add, &sums, &earlier)
        })
    }

    /// Where along `axis` the first or else the last of the largest values is. The axis keeps a length of one.
    pub fn arg_max(&mut self, x: &Value, axis: usize, last_wins: bool) -> Result<Value> {
        let length = x.shape[axis];
        ensure!(length > 0, Invalid, "axis {axis} has no values to choose from");
        // The entries that equal the maximum are numbered so that the wanted one has the highest number.
        let (first, step) = if last_wins { (0.0, 1.0) } else { (length as f32 - 1.0, -1.0) };
        let numbers = self.numbers_along(length, axis, x.rank())?;
        let largest = self.reduce(x, &[axis], Reduction::Max)?;
        let highest =
            self.reduce(x.with(Binary::Equal, &largest) * (&numbers * step + first), &[axis], Reduction::Max)?;
        Ok(self.eval(&highest * step + first)?.as_index())
    }

    pub fn log_softmax(&mut self, x: &Value, axes: &[usize]) -> Result<Value> {
        let largest = self.reduce(x, axes, Reduction::Max)?;
        let lowered = self.binary(Binary::Sub, x, &largest)?;
        let total = self.reduce(lowered.exp(), axes, Reduction::Sum)?;
        self.eval(&lowered - total.log())
    }

    /// The mean of `x` over `axes`, and the variance there.
    pub fn moments(&mut self, x: &Value, axes: &[usize]) -> Result<(Value, Value)> {
        let mean = self.reduce(x, axes, Reduction::Mean)?;
        if let &[axis] = axes
            && (2..=REDUCTION_WIDTH).contains(&x.shape[axis])
        {
            let size = x.shape[axis];
            let taps = |_| (0..size).map(|index| (index, 1.0 / size as f64)).collect();
            return Ok((mean, self.resample(x, (axis, 1), (Combine::Variance, size), taps)?));
        }
        // The caller subtracts again. That costs nothing once each is fused, and saves storing the difference.
        let deviation = self.binary(Binary::Sub, x, &mean)?;
        Ok((mean, self.reduce(&deviation * &deviation, axes, Reduction::Mean)?))
    }
}
