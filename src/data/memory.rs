//! Moves values between the caller's memory, where channels are planes or interleaved, and texels.

use std::ops::Range;

use super::error::{Result, ensure};
use super::op::Dims;
use super::picture::Samples;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    F32(&'a [f32]),
    U8(&'a [u8]),
    U16(&'a [u16]),
}

impl<'a> Source<'a> {
    /// Few enough need no allocation.
    pub fn followed_by(first: &[Self], others: &'a [Vec<f32>]) -> smallvec::SmallVec<[Self; 8]> {
        first.iter().copied().chain(others.iter().map(|values| Self::F32(values))).collect()
    }
}

pub enum Sink<'a> {
    F32(&'a mut [f32]),
    U8(&'a mut [u8]),
    U16(&'a mut [u16]),
}

/// A rectangle of a tensor in the caller's memory.
#[derive(Debug, Clone, Copy)]
pub struct Region {
    pub strides: Dims,
    pub origin: [usize; 2],
    pub dims: Dims,
}

impl Region {
    fn row_start(&self, n: usize, channel: usize, y: usize) -> usize {
        [n, channel, self.origin[0] + y, self.origin[1]].iter().zip(self.strides).map(|(at, stride)| at * stride).sum()
    }
}

/// Some channels of one batch entry as texels that were read back: one plane for each pixel of a cell.
#[derive(Clone, Copy)]
pub struct Texels<'a> {
    pub values: &'a [f32],
    pub lanes: usize,
    /// A cell's height and width.
    pub cell: [usize; 2],
    /// Texels from one plane to the next, and from one line of cells to the next.
    pub plane: usize,
    pub line: usize,
    /// The pixel at which the region starts.
    pub origin: [usize; 2],
}

impl<'a> From<&'a Samples> for Source<'a> {
    fn from(samples: &'a Samples) -> Self {
        match samples {
            Samples::U8(values) => Self::U8(values),
            Samples::U16(values) => Self::U16(values),
            Samples::F32(values) => Self::F32(values),
        }
    }
}

impl<'a> From<&'a mut Samples> for Sink<'a> {
    fn from(samples: &'a mut Samples) -> Self {
        match samples {
            Samples::U8(values) => Self::U8(values),
            Samples::U16(values) => Self::U16(values),
            Samples::F32(values) => Self::F32(values),
        }
    }
}

impl Source<'_> {
    /// Writes `channels` of batch entry `n` as rows of texels of `LANES` floats. Spare lanes become zero.
    pub fn gather<const LANES: usize>(&self, region: &Region, n: usize, channels: Range<usize>, texels: &mut [f32]) {
        match self {
            Self::F32(values) => gather::<_, _, LANES>(values, region, n, channels, texels, |value| value),
            Self::U8(values) => {
                gather::<_, _, LANES>(values, region, n, channels, texels, |value| f32::from(value) / 255.0)
            }
            Self::U16(values) => {
                gather::<_, _, LANES>(values, region, n, channels, texels, |value| f32::from(value) / 65535.0)
            }
        }
    }
}

#[cfg_attr(small_wasm, optimize(speed))]
pub fn gather<T: Copy, U: Copy + Default, const LANES: usize>(
    values: &[T],
    region: &Region,
    n: usize,
    channels: Range<usize>,
    texels: &mut [U],
    convert: impl Fn(T) -> U,
) {
    let ([.., height, width], step) = (region.dims, region.strides[3]);
    for (y, row) in texels.as_chunks_mut::<LANES>().0.chunks_exact_mut(width).take(height).enumerate() {
        let source = |lane: usize| &values[region.row_start(n, channels.start + lane, y)..];
        if step == 1 {
            // With every length known, the compiler turns this into vector shuffles.
            let planes: [&[T]; LANES] = std::array::from_fn(|lane| &source(lane.min(channels.len() - 1))[..width]);
            (0..width).for_each(|x| row[x] = std::array::from_fn(|lane| convert(planes[lane][x])));
            (channels.len()..LANES).for_each(|lane| row.iter_mut().for_each(|texel| texel[lane] = U::default()));
            continue;
        }
        row.fill([U::default(); LANES]);
        for lane in 0..channels.len() {
            row.iter_mut()
                .zip(source(lane).iter().step_by(step))
                .for_each(|(texel, &value)| texel[lane] = convert(value));
        }
    }
}

impl Sink<'_> {
    /// Stores `channels` of batch entry `n`.
    pub fn scatter(
        &mut self,
        region: &Region,
        n: usize,
        channels: Range<usize>,
        texels: &Texels,
        scratch: &mut Vec<f32>,
    ) -> Result<()> {
        scratch.resize(scratch.len().max(4 * region.dims[3]), 0.0);
        // Adding 2^23 leaves the nearest integer in the low bits. Unlike a cast, that compiles to vector instructions.
        let scaled = |value: f32, full: f32| (value.clamp(0.0, 1.0) * full + 8_388_608.0).to_bits();
        let fits = match self {
            Self::F32(values) => {
                let done = match texels.cell[1] {
                    1 => transpose::<1>(values, region, n, &channels, texels, scratch),
                    2 => transpose::<2>(values, region, n, &channels, texels, scratch),
                    4 => transpose::<4>(values, region, n, &channels, texels, scratch),
                    _ => 0,
                };
                let (mut rest, mut texels) = (*region, *texels);
                (rest.origin[1], texels.origin[1], rest.dims[3]) =
                    (rest.origin[1] + done, texels.origin[1] + done, rest.dims[3] - done);
                scatter(values, &rest, n, channels, &texels, scratch, |value| value);
                true
            }
            Self::U8(values) => {
                scatter(values, region, n, channels, texels, scratch, |value| scaled(value, 255.0) as u8)
            }
            Self::U16(values) => {
                scatter(values, region, n, channels, texels, scratch, |value| scaled(value, 65535.0) as u16)
            }
        };
        ensure!(fits, Numeric, "the result has values that are infinite or not a number, which a picture cannot hold");
        Ok(())
    }
}

/// The usual case of [`scatter`], four texels at a time, which compiles to vector shuffles. Returns
/// how many columns it stored.
#[cfg_attr(small_wasm, optimize(speed))]
fn transpose<const CELL_WIDTH: usize>(
    values: &mut [f32],
    region: &Region,
    n: usize,
    channels: &Range<usize>,
    texels: &Texels,
    spare: &mut [f32],
) -> usize {
    let ([.., height, width], cell_height) = (region.dims, texels.cell[0]);
    if (texels.lanes, region.strides[3]) != (4, 1) || !texels.origin[1].is_multiple_of(CELL_WIDTH) {
        return 0;
    }
    let (fours, all) = (width / 4, texels.values.as_chunks::<4>().0);
    for y in 0..height {
        let source_y = texels.origin[0] + y;
        let start = source_y % cell_height * CELL_WIDTH * texels.plane
            + source_y / cell_height * texels.line
            + texels.origin[1] / CELL_WIDTH;
        let planes: [_; CELL_WIDTH] =
            std::array::from_fn(|phase| &all[start + phase * texels.plane..][..fours * (4 / CELL_WIDTH)]);
        let (mut after, mut passed) = (&mut values[..], 0);
        // These take the lanes past the last channel.
        let mut spare_rows = spare.chunks_exact_mut(width);
        let [red, green, blue, alpha] = [0, 1, 2, 3].map(|lane| {
            let row = if lane < channels.len() {
                let start = region.row_start(n, channels.start + lane, y);
                let gap = start - std::mem::replace(&mut passed, start + width);
                after.split_off_mut(..gap + width).map(|row| &mut row[gap..])
            } else {
                spare_rows.next()
            };
            &mut row.expect("each lane has a row").as_chunks_mut::<4>().0[..fours]
        });
        for four in 0..fours {
            let texel = |x: usize| planes[x % CELL_WIDTH][four * (4 / CELL_WIDTH) + x / CELL_WIDTH];
            let (a, b, c, d) = (texel(0), texel(1), texel(2), texel(3));
            let lane = |lane: usize| [a[lane], b[lane], c[lane], d[lane]];
            (red[four], green[four], blue[four], alpha[four]) = (lane(0), lane(1), lane(2), lane(3));
        }
    }
    4 * fours
}

/// Returns whether all values were finite.
#[cfg_attr(small_wasm, optimize(speed))]
fn scatter<T: bytemuck::Pod>(
    values: &mut [T],
    region: &Region,
    n: usize,
    channels: Range<usize>,
    texels: &Texels,
    scratch: &mut [f32],
    convert: impl Fn(f32) -> T,
) -> bool {
    let ([.., height, width], [cell_h, cell_w]) = (region.dims, texels.cell);
    let (mut finite, step) = (true, cell_w * region.strides[3]);
    for y in 0..height {
        let source_y = texels.origin[0] + y;
        for first_x in 0..cell_w.min(width) {
            let source_x = texels.origin[1] + first_x;
            let plane = source_y % cell_h * cell_w + source_x % cell_w;
            let start = plane * texels.plane + source_y / cell_h * texels.line + source_x / cell_w;
            let row = &texels.values[start * texels.lanes..][..(width - first_x).div_ceil(cell_w) * texels.lanes];
            finite &= row.iter().fold(true, |finite, value| finite & value.is_finite());
            let converted = &mut bytemuck::cast_slice_mut(scratch)[..row.len()];
            converted.iter_mut().zip(row).for_each(|(slot, &value)| *slot = convert(value));
            let start = |channel| region.row_start(n, channel, y) + first_x * region.strides[3];
            match (channels.len(), region.strides[1]) {
                (3, 1) => place::<_, 3>(&mut values[start(channels.start)..], step, converted, texels.lanes),
                (4, 1) => place::<_, 4>(&mut values[start(channels.start)..], step, converted, texels.lanes),
                _ => channels.clone().enumerate().for_each(|(lane, channel)| {
                    place::<_, 1>(&mut values[start(channel)..], step, &converted[lane..], texels.lanes)
                }),
            }
        }
    }
    finite
}

/// Copies the first `COUNT` lanes of each texel to every `step`th place.
#[cfg_attr(small_wasm, optimize(speed))]
fn place<T: Copy, const COUNT: usize>(values: &mut [T], step: usize, texels: &[T], lanes: usize) {
    for index in 0..texels.len().div_ceil(lanes) {
        values[index * step..][..COUNT].copy_from_slice(&texels[index * lanes..][..COUNT]);
    }
}
