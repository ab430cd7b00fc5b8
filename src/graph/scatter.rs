//! Scattering. A draw cannot choose where it writes, so the CPU turns the indices round: each place of the result
//! looks up what lands there.

use super::builder::Builder;
use super::convolve::Sliding;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::Binary;
use crate::data::tensor::element_count;

impl Builder {
    /// Moves entry `i` of `updates` along `axis` to entry `targets[i]` of `x`, if it has a target. There it is combined
    /// by `op`, or else the last one to land stays.
    pub fn scatter(
        &mut self,
        x: &Value,
        axis: usize,
        (updates, targets): (&Value, &[Option<usize>]),
        op: Option<Binary>,
    ) -> Result<Value> {
        let length = x.shape[axis];
        if x.count() == 0 || updates.count() == 0 {
            return Ok(x.clone());
        }
        let mut landing: Vec<_> =
            targets.iter().enumerate().filter_map(|(update, &target)| Some((target?, update))).collect();
        let by_place = |landing: &[(usize, usize)]| {
            let mut last = vec![None; length];
            landing.iter().for_each(|&(target, update)| last[target] = Some(update));
            last
        };
        let Some(op) = op else {
            let (both, last) = (self.concat(&[x.clone(), updates.clone()], axis)?, by_place(&landing));
            return self.select(&both, axis, length, 0.0, |at| Some(last[at].map_or(at, |update| length + update)));
        };
        let neutral = match op {
            Binary::Mul => 1.0,
            Binary::Min => f32::INFINITY,
            Binary::Max => f32::NEG_INFINITY,
            _ => 0.0,
        };
        // Updates for one place are combined in pairs. One that is left alone lands, so that each round has half the work.
        landing.sort_unstable();
        let (mut result, mut updates) = (x.clone(), updates.clone());
        while !landing.is_empty() {
            let runs = landing.chunk_by(|a, b| a.0 == b.0).map(<[_]>::as_chunks::<2>);
            let pairs: Vec<_> = runs.clone().flat_map(|(pairs, _)| pairs).collect();
            let alone: Vec<_> = runs.flat_map(|(_, alone)| alone).copied().collect();
            if !alone.is_empty() {
                let last = by_place(&alone);
                let landed = self.select(&updates, axis, length, neutral, |at| last[at])?;
                result = self.binary(op, &result, &landed)?;
            }
            let mut side =
                |side: usize| self.select(&updates, axis, pairs.len(), neutral, |at| Some(pairs[at][side].1));
            let (first, second) = (side(0)?, side(1)?);
            updates = self.binary(op, &first, &second)?;
            landing = pairs.iter().map(|pair| pair[0].0).zip(0..).collect();
        }
        Ok(result)
    }

    /// Adds up the windows that `x` lists, as batch, channel and tap, window, into pictures of `sizes`.
    pub fn fold_windows(&mut self, x: &Value, sizes: &[usize], kernel: &[usize], sliding: &Sliding) -> Result<Value> {
        let slides = sliding.along(sizes, kernel)?;
        let (taps, pixels) = (element_count(kernel)?, element_count(sizes)?);
        let counts = slides.iter().zip(sizes).map(|(slide, &size)| Ok(slide.travel(size)? / slide.stride + 1));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let windows = element_count(&counts)?;
        let fits = x.rank() == 3 && x.shape[1].is_multiple_of(taps) && x.shape[2] == windows;
        ensure!(fits, Invalid, "{:?} does not list {windows} windows of {taps} values a channel", x.shape);
        let (batch, channels) = (x.shape[0], x.shape[1] / taps);
        let updates = self.reshape(x, &[batch, channels, taps * windows])?;
        let target = |index: usize| {
            let (mut tap, mut window, mut offset, mut step) = (index / windows, index % windows, 0, 1);
            for (axis, slide) in slides.iter().enumerate().rev() {
                let padded = window % counts[axis] * slide.stride + tap % kernel[axis] * slide.dilation;
                offset += step * padded.checked_sub(slide.pads[0]).filter(|&at| at < sizes[axis])?;
                (tap, window, step) = (tap / kernel[axis], window / counts[axis], step * sizes[axis]);
            }
            Some(offset)
        };
        let targets: Vec<_> = (0..taps * windows).map(target).collect();
        let zeros = self.expand(&Value::scalar(0.0), &[batch, channels, pixels])?;
        let sums = self.scatter(&zeros, 2, (&updates, &targets), Some(Binary::Add))?;
        self.reshape(&sums, &[&[batch, channels], sizes].concat())
    }
}
