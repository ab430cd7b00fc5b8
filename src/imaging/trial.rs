//! Runs a pattern through a network, and compares the result with it.

use std::ops::Range;

use crate::data::error::{Error, error};
use crate::data::picture::{Picture, Samples};

pub(super) const UNIT: Range<f32> = 0.0..1.0;
pub(super) const BYTES: Range<f32> = 0.0..255.0;
pub(super) const SIGNED: Range<f32> = -1.0..1.0;
/// A result that is this near its input, as a share of the way from black to white, is the same picture.
pub(super) const SAME: f32 = 0.12;

/// What a network makes of a picture and of its negative.
pub(super) struct Trial {
    pub input: Range<f32>,
    size: [usize; 3],
    results: [Vec<f32>; 2],
    /// For each value of a result, the picture's in that place, from 0 to 1.
    wanted: Vec<f32>,
    channels: usize,
    /// What it makes of plain grey, once that is asked for.
    of_grey: Option<Vec<f32>>,
}

/// Broad waves in each channel, an edge and some grain, about a middle of zero.
fn pattern([x, y]: [f32; 2], channel: usize) -> f32 {
    let wave = (6.0 * x + channel as f32 * 0.6).sin() * (4.5 * y).cos();
    0.28 * wave + if x + y < 1.0 { -0.1 } else { 0.1 } + 0.02 * (61.0 * x + 47.0 * y).sin()
}

/// `shade` of the middle of each pixel, as a share of the width and the height, and of each channel.
fn samples([width, height, channels]: [usize; 3], shade: impl Fn([f32; 2], usize) -> f32) -> Vec<f32> {
    let middle = |at: usize, length: usize| (at as f32 + 0.5) / length as f32;
    let places = (0..width * height).map(|pixel| [middle(pixel % width, width), middle(pixel / width, height)]);
    places.flat_map(|place| (0..channels).map(move |channel| (place, channel))).map(|(at, c)| shade(at, c)).collect()
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f64;
    Some((values.map(|value| f64::from(value).powi(2)).sum::<f64>() / count).sqrt() as f32)
        .filter(|it| !it.is_nan())
        .unwrap_or(f32::INFINITY)
}

fn share_of(range: &Range<f32>, value: f32) -> f32 {
    (value - range.start) / (range.end - range.start)
}

/// The result for the pattern at this `contrast`, and its width, height and channels.
fn result_for<E: From<Error>>(
    contrast: f32,
    (range, size): (&Range<f32>, [usize; 3]),
    run: &mut impl FnMut(&Picture) -> Result<Picture, E>,
) -> Result<(Vec<f32>, [usize; 3]), E> {
    let values =
        samples(size, |at, channel| range.start + (0.5 + contrast * pattern(at, channel)) * (range.end - range.start));
    let result = run(&Picture::new(size[0], size[1], size[2], Samples::F32(values))?)?;
    let size = [result.width(), result.height(), result.channels()];
    match result.into_samples() {
        Samples::F32(values) => Ok((values, size)),
        _ => Err(error!(Invalid, "a trial's result must be floats").into()),
    }
}

impl Trial {
    pub fn run<E: From<Error>>(
        input: Range<f32>,
        size: [usize; 3],
        run: &mut impl FnMut(&Picture) -> Result<Picture, E>,
    ) -> Result<Self, E> {
        let ((positive, shape), (negative, _)) =
            (result_for(1.0, (&input, size), run)?, result_for(-1.0, (&input, size), run)?);
        let wanted =
            samples(shape, |at, channel| 0.5 + pattern(at, if shape[2] == size[2] { channel } else { size[2] / 3 }));
        Ok(Self { input, size, results: [positive, negative], wanted, channels: shape[2], of_grey: None })
    }

    pub fn is_map(&self) -> bool {
        self.channels < self.size[2]
    }

    fn values(&self) -> impl Iterator<Item = f32> {
        self.results.iter().flatten().copied()
    }

    pub fn extremes(&self) -> (f32, f32) {
        self.values()
            .fold((f32::INFINITY, f32::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)))
    }

    /// How far the results are from their pictures, if they are in this range.
    pub fn distance(&self, output: &Range<f32>) -> f32 {
        let [positive, negative] = &self.results;
        let errors = (0..self.wanted.len()).map(|at| {
            (share_of(output, positive[at]) - self.wanted[at])
                .hypot(share_of(output, negative[at]) + self.wanted[at] - 1.0)
        });
        root_mean_square(errors) / std::f32::consts::SQRT_2
    }

    /// How far the two results are from each other.
    pub fn response(&self) -> f32 {
        root_mean_square(self.results[0].iter().zip(&self.results[1]).map(|(a, b)| a - b))
    }

    /// Whether the results are alike, as they are when both pictures look black to the network. A mask that finds
    /// nothing in either is near black too, but still differs by as much as it is away from that.
    pub fn is_blind(&self, output: Option<&Range<f32>>) -> bool {
        let Range { start, end } = output.cloned().unwrap_or(UNIT);
        self.response()
            < 0.02
                * root_mean_square(self.results[0].iter().map(|value| (value - start).abs().min((value - end).abs())))
    }

    /// How far the network is from linear between the two pictures, as a share of the input's range.
    pub fn bend<E: From<Error>>(&mut self, run: &mut impl FnMut(&Picture) -> Result<Picture, E>) -> Result<f32, E> {
        let of_grey =
            self.of_grey.take().map_or_else(|| result_for(0.0, (&self.input, self.size), run).map(|it| it.0), Ok)?;
        let ([positive, negative], of_grey) = (&self.results, self.of_grey.insert(of_grey));
        let bend = root_mean_square((0..of_grey.len()).map(|at| (positive[at] + negative[at]) / 2.0 - of_grey[at]));
        Ok(bend / (self.input.end - self.input.start))
    }

    /// The range in which the results are their pictures again, if there is one.
    pub fn same_picture(&self) -> Option<Range<f32>> {
        [self.input.clone(), UNIT, BYTES, SIGNED].into_iter().find(|output| self.distance(output) < SAME)
    }

    /// Whether the results make a picture in this range: mostly inside it, and not only in its dark end.
    fn fills(&self, output: &Range<f32>) -> bool {
        let share = |counts: fn(f32) -> bool| {
            self.values().filter(|&value| counts(share_of(output, value))).count() as f32
                / (2 * self.wanted.len()) as f32
        };
        let is_signed = share(|value| value < -0.1) > 0.15 && share(|value| value > 1.1) < 0.01;
        let is_dark = output.end - output.start > 2.0 && share(|value| value > 0.25) == 0.0;
        share(|value| (-0.1..=1.1).contains(&value)) >= 0.6 && !is_signed && !is_dark
    }

    /// Whether the results are their pictures made a few times brighter, so that black stays black.
    fn brightens(&self) -> bool {
        let ((least, most), count) = (self.extremes(), self.wanted.len() as f32);
        let gain = self.response() / root_mean_square(self.wanted.iter().map(|wanted| 2.0 * wanted - 1.0));
        let black = self.values().sum::<f32>() / (2.0 * count) - gain / 2.0;
        least >= -0.1 && most < 8.0 && black < 0.3 && self.distance(&(black..black + gain)) < SAME
    }

    /// A network that gives another picture from -1 to 1 may well take that range too, which leaves doubt if the
    /// input's is a guess.
    pub fn likely_output(&self, guessing: bool) -> Option<Range<f32>> {
        let likely = [
            Some(self.input.clone()).filter(|_| !self.is_map()),
            Some(UNIT),
            Some(BYTES),
            Some(SIGNED).filter(|_| !guessing),
        ];
        let filled = || likely.into_iter().flatten().find(|output| self.fills(output));
        self.same_picture().or_else(filled).or_else(|| self.brightens().then_some(UNIT))
    }
}
