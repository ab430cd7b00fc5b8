//! Reading a picture between its pixels, at computed places: warps, deformable convolutions and regions.

use super::builder::Builder;
use super::convolve::{Padding, Sliding};
use super::expression::Expr;
use super::rearrange::four_axes;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::Binary::{Add, Less, Max, Mul, Remainder};
use crate::data::op::{Binary, Dims, Unary};
use crate::data::tensor::element_count;

/// The most samples in one bin of a region. Each takes four passes.
const MAX_SAMPLES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Smoothing {
    Nearest,
    Linear,
    Cubic,
}

/// What is read outside the picture.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    Zeros,
    Edge,
    Mirror,
}

#[derive(Debug, Clone, Copy)]
pub struct Sampling {
    pub smoothing: Smoothing,
    pub outside: Outside,
    /// The picture ends at the centres of its outer pixels, and not at their edges.
    pub ends_at_centres: bool,
}

/// How regions are divided into bins and sampled.
#[derive(Debug, Clone, Copy)]
pub struct Regions {
    pub bins: [usize; 2],
    /// Samples along each side of a bin. Zero means as many as it has pixels.
    pub samples: usize,
    /// From the regions' coordinates to pixels.
    pub scale: f32,
    /// Whole coordinates are the edges of pixels, and not their centres.
    pub half_pixel: bool,
    pub largest: bool,
}

/// For each place of the result, one coordinate along an axis and its weight.
struct Tap {
    index: Value,
    weight: Value,
}

impl Builder {
    /// The last axis of `grid` holds places in `x`, from -1 to 1 and with the innermost axis first.
    pub fn warp(&mut self, x: &Value, grid: &Value, sampling: Sampling) -> Result<Value> {
        let rank = x.rank();
        let fits = rank >= 3 && grid.rank() == rank && grid.shape[0] == x.shape[0] && grid.shape[rank - 1] == rank - 2;
        ensure!(fits, Invalid, "the grid {:?} does not fit the input {:?}", grid.shape, x.shape);
        let sizes = &grid.shape[1..rank - 1];
        let stored = [x.shape[0], 1, sizes[..rank - 3].iter().product(), sizes[rank - 3]];
        let mut places = Vec::new();
        for (axis, &length) in x.shape[2..].iter().enumerate() {
            let (place, length) = (self.entry(grid, rank - 1, rank - 3 - axis)?, length as f32);
            let place = self.reshape(&place, &stored)?;
            places.push(self.eval(match sampling.ends_at_centres {
                true => (&place + 1.0) * (0.5 * (length - 1.0)),
                false => ((&place + 1.0) * length - 1.0) * 0.5,
            })?);
        }
        let sampled = self.sample(x, &places, sampling)?;
        self.reshape(&sampled, &[&x.shape[..2], sizes].concat())
    }

    /// Reads `x` at `places`, which hold the coordinates in pixels along each spatial axis, as one channel.
    fn sample(&mut self, x: &Value, places: &[Value], sampling: Sampling) -> Result<Value> {
        let (last, mut rows) = (x.rank() - 1, vec![]);
        // All spatial axes but the last are stored as one.
        for (place, &length) in places.iter().zip(&x.shape[2..last]) {
            let (outer, inner): (Vec<Tap>, _) = (std::mem::take(&mut rows), self.taps(place, length, sampling)?);
            for (outer, inner) in outer.iter().flat_map(|outer| inner.iter().map(move |inner| (outer, inner))) {
                let index = self.eval(&outer.index * length as f32 + &inner.index)?;
                rows.push(Tap { index, weight: self.binary(Mul, &outer.weight, &inner.weight)? });
            }
            if outer.is_empty() {
                rows = inner;
            }
        }
        if rows.is_empty() {
            rows.push(Tap { index: Value::scalar(0.0), weight: Value::scalar(1.0) });
        }
        let columns = self.taps(&places[last - 2], x.shape[last], sampling)?;
        let source = self.reshape(x, &[x.shape[0], x.shape[1], x.shape[2..last].iter().product(), x.shape[last]])?;
        let dims = [x.shape[0], x.shape[1], places[0].shape[2], places[0].shape[3]];
        self.combine_taps(&source, None, [&rows, &columns], Add, dims)
    }

    fn taps(&mut self, place: &Value, length: usize, sampling: Sampling) -> Result<Vec<Tap>> {
        let (rounding, offsets) = match sampling.smoothing {
            Smoothing::Nearest => (Unary::Round, 0..1),
            Smoothing::Linear => (Unary::Floor, 0..2),
            Smoothing::Cubic => (Unary::Floor, -1..3),
        };
        // This keeps an infinite place from becoming NaN.
        let place = self.eval(place.clamp(-1e30, 1e30))?;
        let tap = |offset: i8| {
            let distance = self.eval((&place - place.apply(rounding) - f32::from(offset)).abs())?;
            // The cubic is Keys's, with a = -0.75.
            let terms: &[f32] = match sampling.smoothing {
                Smoothing::Nearest => &[1.0],
                Smoothing::Linear => &[-1.0, 1.0],
                Smoothing::Cubic if (0..2).contains(&offset) => &[1.25, -2.25, 0.0, 1.0],
                Smoothing::Cubic => &[-0.75, 3.75, -6.0, 3.0],
            };
            let weight = terms[1..].iter().fold(terms[0].into(), |sum: Expr, &term| sum * &distance + term);
            let index = self.eval(place.apply(rounding) + f32::from(offset))?;
            self.brought_inside(&index, weight, length as f32, sampling)
        };
        offsets.map(tap).collect()
    }

    fn brought_inside(&mut self, index: &Value, weight: Expr, length: f32, sampling: Sampling) -> Result<Tap> {
        let (index, weight) = match sampling.outside {
            Outside::Zeros => (index.into(), weight.mask(Expr::from(-1.0).less(index)).mask(index.with(Less, length))),
            Outside::Edge => (index.into(), weight),
            Outside::Mirror => {
                let margin = if sampling.ends_at_centres { 0.0 } else { 0.5 };
                let span = (length - 1.0 + 2.0 * margin).max(1.0);
                let from_end = ((index + margin).abs().with(Remainder, 2.0 * span) - span).abs();
                (from_end * -1.0 + (span - margin), weight)
            }
        };
        Ok(Tap { weight: self.eval(weight)?, index: self.eval(index.clamp(0.0, length - 1.0))? })
    }

    /// Combines by `op` the weighted values at each pair of a row and a column.
    fn combine_taps(
        &mut self,
        x: &Value,
        batch: Option<&Value>,
        [rows, columns]: [&[Tap]; 2],
        op: Binary,
        dims: Dims,
    ) -> Result<Value> {
        let mut result = None;
        for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let value = self.fetch(x, [batch, None, Some(&row.index), Some(&column.index)], dims)?;
            let weighted = self.eval((&value * &row.weight * &column.weight).mask(&row.weight).mask(&column.weight))?;
            result = Some(match result {
                Some(so_far) => self.binary(op, &weighted, &so_far)?,
                None => weighted,
            });
        }
        result.map_or_else(|| self.expand(&Value::scalar(0.0), &dims), Ok)
    }

    /// A convolution whose taps are moved by `offsets` and scaled by `mask`, each of which serves one of
    /// `offset_groups` ranges of channels. The taps are laid out as channels, for a 1x1 convolution.
    pub fn deformed_conv(
        &mut self,
        x: &Value,
        (weights, bias): (&Value, Option<&Value>),
        (offsets, mask): (&Value, Option<&Value>),
        [groups, offset_groups]: [usize; 2],
        sliding: &Sliding,
    ) -> Result<Value> {
        let ([batch, channels, height, width], [outputs, inputs, rows, columns]) = (four_axes(x)?, four_axes(weights)?);
        let (slides, taps) = (sliding.along(&[height, width], &[rows, columns])?, rows * columns);
        let size = [slides[0].travel(height)? / slides[0].stride + 1, slides[1].travel(width)? / slides[1].stride + 1];
        let divides = (1..=channels).contains(&offset_groups) && channels.is_multiple_of(offset_groups);
        ensure!(divides, Invalid, "{channels} channels do not divide into {offset_groups} groups");
        let expected = [batch, offset_groups * taps * 2, size[0], size[1]];
        ensure!(offsets.shape == expected, Invalid, "the offsets must be {expected:?}, but are {:?}", offsets.shape);

        let (pictures, lines) = (batch * offset_groups, taps * size[0]);
        let offsets = self.reshape(offsets, &[pictures, taps, 2, size[0], size[1]])?;
        let mut places = Vec::new();
        for (axis, slide) in slides.iter().enumerate() {
            let shape = if axis == 0 { [lines, 1] } else { [lines, size[1]] };
            self.reserve_constant(element_count(&shape)?)?;
            let regular = (0..shape[0] * shape[1]).map(|index| {
                let (line, column) = (index / shape[1], index % shape[1]);
                let (tap, at) = ([line / size[0] / columns, line / size[0] % columns], [line % size[0], column]);
                (at[axis] * slide.stride + tap[axis] * slide.dilation) as f32 - slide.pads[0] as f32
            });
            let moved = self.entry(&offsets, 2, axis)?;
            let moved = self.reshape(&moved, &[pictures, 1, lines, size[1]])?;
            places.push(self.binary(Add, &moved, &Value::from_floats(&shape, regular.collect()))?);
        }
        let source = self.reshape(x, &[pictures, channels / offset_groups, height, width])?;
        let sampling = Sampling { smoothing: Smoothing::Linear, outside: Outside::Zeros, ends_at_centres: false };
        let mut sampled = self.sample(&source, &places, sampling)?;
        if let Some(mask) = mask {
            let mask = self.reshape(mask, &[pictures, 1, lines, size[1]])?;
            sampled = self.binary(Mul, &sampled, &mask)?;
        }
        let sampled = self.reshape(&sampled, &[batch, channels * taps, size[0], size[1]])?;
        let weights = self.reshape(weights, &[outputs, inputs * taps, 1, 1])?;
        self.conv(&sampled, &weights, bias, groups, &Sliding::padded(Padding::Explicit(vec![])))
    }

    /// Pools each of `corners`, which are left, top, right and bottom, from the batch entry that `pictures` names.
    pub fn pool_regions(&mut self, x: &Value, corners: &[[f32; 4]], pictures: &Value, how: Regions) -> Result<Value> {
        let [batch, channels, height, width] = four_axes(x)?;
        let dims = [corners.len(), channels, how.bins[0], how.bins[1]];
        ensure!(!how.bins.contains(&0) && height * width > 0, Invalid, "{:?} has no {:?} bins", x.shape, how.bins);
        element_count(&dims)?;
        let pictures = self.index_from_start(pictures, batch)?;
        let pictures = self.reshape(&pictures, &[corners.len(), 1, 1, 1])?;
        let spans = [0, 1].map(|axis| Vec::from_iter(corners.iter().map(|corners| how.span(corners, axis))));
        let most = [0, 1].map(|axis| spans[axis].iter().map(|span| span.samples).max().unwrap_or(0));
        let within = most[0].max(1).saturating_mul(most[1].max(1)) <= MAX_SAMPLES;
        ensure!(within, TooLarge, "{most:?} samples in a bin are past the limit of {MAX_SAMPLES}");
        let mut taps = [Vec::new(), Vec::new()];
        for (axis, length) in [height, width].into_iter().enumerate() {
            let mut shape = [corners.len(), 1, 1, 1];
            shape[2 + axis] = how.bins[axis];
            for tap in 0..2 * most[axis] {
                self.reserve_constant(2 * corners.len() * how.bins[axis])?;
                let bins = spans[axis].iter().flat_map(|span| (0..how.bins[axis]).map(move |bin| (span, bin)));
                let (index, weight) = bins.map(|(span, bin)| span.tap(bin, tap, length as f32, how.largest)).unzip();
                taps[axis]
                    .push(Tap { index: Value::from_floats(&shape, index), weight: Value::from_floats(&shape, weight) });
            }
        }
        self.combine_taps(x, Some(&pictures), [&taps[0], &taps[1]], if how.largest { Max } else { Add }, dims)
    }
}

/// A region along one axis, in pixels.
struct Span {
    start: f32,
    bin: f32,
    samples: usize,
}

impl Regions {
    fn span(&self, corners: &[f32; 4], axis: usize) -> Span {
        let [start, end] = [1, 3].map(|at| corners[at - axis] * self.scale - if self.half_pixel { 0.5 } else { 0.0 });
        let bin = if self.half_pixel { end - start } else { (end - start).max(1.0) } / self.bins[axis] as f32;
        Span { start, bin, samples: if self.samples > 0 { self.samples } else { bin.ceil() as usize } }
    }
}

impl Span {
    /// The index and the weight of a tap, of which each sample has two. A region that has fewer samples than another
    /// repeats its last, which changes no maximum, and gives that no weight in an average.
    fn tap(&self, bin: usize, tap: usize, length: f32, largest: bool) -> (f32, f32) {
        let (sample, samples) = ((tap / 2).min(self.samples.saturating_sub(1)), self.samples as f32);
        let place = self.start + bin as f32 * self.bin + (sample as f32 + 0.5) * self.bin / samples;
        if self.samples == 0 || !(-1.0..=length).contains(&place) || (sample < tap / 2 && !largest) {
            return (0.0, 0.0);
        }
        let (place, side) = (place.clamp(0.0, length - 1.0), (tap % 2) as f32);
        (place.floor() + side, (1.0 - side - place.fract()).abs() / if largest { 1.0 } else { samples })
    }
}
