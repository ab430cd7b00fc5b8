//! Linear light on its way through a network that was trained on coded values from 0 to 1.

use std::ops::Range;

use fragconv::{Picture, Samples};

use super::colour::{coded, colours_mut, linear};
use super::{floats, with_samples};

/// The slope of sRGB's curve at white, which the logarithm goes on with.
const SLOPE: f32 = 1.055 / 2.4;
/// What a highlight gains in coded value for each factor of e. With this, a lamp of 500 leaves white above half.
const STEP: f32 = 0.12;
/// Infinity counts as this.
const BRIGHTEST: f32 = 1e12;
/// How many pixels from a highlight a network's ringing can be seen.
const REACH: usize = 3;
/// Beside a pixel that is so many times as bright, all detail that a network finds is the bright one's edge.
const GLARE: f32 = 16.0;

/// sRGB's curve up to white and a logarithm above, scaled so that the picture's brightest value is coded as 1.
pub struct Curve {
    /// The values that the picture has, and at least 0..1.
    range: Range<f32>,
}

impl Curve {
    pub fn fitting(picture: &Picture) -> Self {
        let widened = |range: Range<f32>, value: &mut f32| range.start.min(*value)..range.end.max(*value);
        let range = colours_mut(&mut floats(picture), picture.channels()).flatten().fold(0.0..1.0, widened);
        Self { range: range.start.max(-BRIGHTEST)..range.end.min(BRIGHTEST) }
    }

    pub fn encode(&self, picture: &Picture) -> Picture {
        let (Range { start, end }, top) = (self.range.clone(), compressed(self.range.end));
        mapped(picture, |value| if value.is_nan() { 0.0 } else { compressed(value.clamp(start, end)) / top })
    }

    /// Overshoot is cut off, as an integer format would cut it.
    pub fn decode(&self, picture: &Picture) -> Picture {
        let (Range { start, end }, top) = (self.range.clone(), compressed(self.range.end));
        mapped(picture, |value| expanded(value * top).clamp(start, end))
    }

    /// The same for a result that is `source` at another size.
    ///
    /// Undoing the logarithm turns a little ringing into black rings and bright specks. So near highlights, what each
    /// source pixel has become is given that pixel's light, and its detail is held between its neighbours' values.
    pub fn decode_resized(&self, picture: &Picture, source: &Picture) -> Picture {
        let result = self.decode(picture);
        let (Samples::F32(before), Samples::F32(after)) = (source.samples(), result.samples()) else { return result };
        let (width, height, channels) = (source.width(), source.height(), source.channels());
        if self.range.end <= 1.0 || channels != result.channels() {
            return result;
        }
        let around = move |at: usize, reach: usize| {
            let span = move |at: usize, length: usize| at.saturating_sub(reach)..(at + reach + 1).min(length);
            span(at / width, height).flat_map(move |y| span(at % width, width).map(move |x| y * width + x))
        };
        let mut near = vec![false; width * height];
        for (at, _) in before.chunks(channels).enumerate().filter(|(_, pixel)| pixel.iter().any(|&value| value > 1.0)) {
            around(at, REACH).for_each(|at| near[at] = true);
        }
        let (mut mended, rows, columns) =
            (after.clone(), shares(height, result.height()), shares(width, result.width()));
        for at in (0..near.len()).filter(|&at| near[at]) {
            for channel in 0..channels - 1 + channels % 2 {
                let value = |at: usize| before[at * channels + channel].max(self.range.start).min(self.range.end);
                let parts = || {
                    let part = |(y, down), (x, across): (usize, f32)| {
                        ((y * result.width() + x) * channels + channel, down * across)
                    };
                    let columns = &columns[at % width];
                    rows[at / width]
                        .iter()
                        .flat_map(move |&row: &(usize, f32)| columns.iter().map(move |&column| part(row, column)))
                };
                let own = value(at);
                let (low, high) =
                    around(at, 1).map(value).fold((own, own), |(low, high), next| (low.min(next), high.max(next)));
                let area: f32 = parts().map(|(_, share)| share).sum();
                let mean = parts().map(|(index, share)| after[index] * share).sum::<f32>() / area;
                let is_flat = mean <= 0.0 || own <= 1.0 && high > GLARE * own;
                let detail = |index: usize| if is_flat { 0.0 } else { (after[index] / mean - 1.0) * own };
                let room = |detail: f32| (if detail > 0.0 { high - own } else { own - low }) / detail.abs();
                let kept = parts().map(|(index, _)| room(detail(index))).fold(1.0, f32::min);
                for (index, share) in parts() {
                    let new = mended[index] - share * after[index] + share * (own + kept * detail(index));
                    mended[index] = new.max(self.range.start);
                }
            }
        }
        with_samples(&result, Samples::F32(mended))
    }
}

/// For each old pixel along an axis, the new ones that it overlaps, and how much of each it covers.
fn shares(old: usize, new: usize) -> Vec<Vec<(usize, f32)>> {
    let overlaps = |at: usize| {
        let (start, end) = (at * new, (at + 1) * new);
        let share = move |to: usize| (end.min((to + 1) * old) - start.max(to * old)) as f32 / old as f32;
        (start / old..end.div_ceil(old)).map(|to| (to, share(to))).collect()
    };
    (0..old).map(overlaps).collect()
}

/// The picture with `change` applied to each colour sample.
pub fn mapped(picture: &Picture, change: impl Fn(f32) -> f32) -> Picture {
    let mut samples = floats(picture);
    colours_mut(&mut samples, picture.channels()).flatten().for_each(|value| *value = change(*value));
    with_samples(picture, Samples::F32(samples))
}

fn compressed(light: f32) -> f32 {
    let size = light.abs();
    if size <= 1.0 { coded(size) } else { 1.0 + STEP * ((size - 1.0) * SLOPE / STEP).ln_1p() }.copysign(light)
}

fn expanded(value: f32) -> f32 {
    let size = value.abs();
    if size <= 1.0 { linear(size) } else { 1.0 + ((size - 1.0) / STEP).exp_m1() * STEP / SLOPE }.copysign(value)
}
