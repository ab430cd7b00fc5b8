//! What a picture's own pixels say that the built-in upscaler should do with it. The CPU reads a sample of them.

mod art;
mod blocks;

use super::built_in::Denoise;
use super::yuv::Yuv;
use crate::data::picture::{Picture, Samples};

/// How many frames in a row must disagree with a video's look before it changes.
const PATIENCE: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Look {
    Photo(Denoise),
    PixelArt,
}

/// A picture's samples, from 0 to 255.
#[derive(Clone, Copy)]
struct Pixels<'a> {
    picture: &'a Picture,
    yuv: Option<Yuv>,
}

impl Pixels<'_> {
    fn sample(self, [x, y]: [usize; 2], channel: usize) -> f32 {
        let at = (y * self.picture.width() + x) * self.picture.channels() + channel;
        match self.picture.samples() {
            Samples::U8(values) => f32::from(values[at]),
            Samples::U16(values) => f32::from(values[at]) / 257.0,
            Samples::F32(values) => values[at] * 255.0,
        }
    }

    fn alpha(self, at: [usize; 2]) -> f32 {
        if self.picture.channels() % 2 == 1 { 255.0 } else { self.sample(at, self.picture.channels() - 1) }
    }

    fn luma(self, at: [usize; 2]) -> f32 {
        match self.yuv {
            Some(yuv) => 255.0 * yuv.luma(self.sample(at, 0) / 255.0),
            None if self.picture.channels() < 3 => self.sample(at, 0),
            None => (0..3).map(|channel| super::planes::LUMA[channel] * self.sample(at, channel)).sum(),
        }
    }
}

impl Look {
    /// `None` if the picture is too small or too blank to tell. `jpeg_quality` is what its file says.
    pub fn of(picture: &Picture, yuv: Option<Yuv>, jpeg_quality: Option<u8>) -> Option<Self> {
        let pixels = Pixels { picture, yuv };
        if yuv.is_none() && jpeg_quality.is_none() && art::is_pixel_art(pixels) {
            return Some(Self::PixelArt);
        }
        let Some(damage) = blocks::damage(pixels, jpeg_quality.is_some()) else {
            return jpeg_quality.map(Denoise::for_jpeg).map(Self::Photo);
        };
        log::trace!("the pixels show {damage:?}");
        // What the pixels show of the file's own quality is only a guess at it.
        let earlier = damage.quality.filter(|&seen| jpeg_quality.is_none_or(|told| seen + 8 < told));
        let compression = match earlier.or(jpeg_quality).map_or(Denoise::None, Denoise::for_jpeg) {
            Denoise::None if jpeg_quality.is_none() => damage.blocks,
            level => level,
        };
        let stronger = std::cmp::max_by_key(compression, damage.noise, |&level| level as u8);
        Some(Self::Photo(if compression == Denoise::Strong { compression } else { stronger }))
    }

    fn all() -> impl Iterator<Item = Self> {
        Denoise::ALL.iter().copied().map(Self::Photo).chain([Self::PixelArt])
    }
}

/// The look of a run of frames, which must not flicker.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Steady {
    pub look: Option<Look>,
    doubts: usize,
}

impl Steady {
    pub fn see(&mut self, frame: Option<Look>) {
        let Some(frame) = frame else { return };
        self.doubts = if self.look == Some(frame) { 0 } else { self.doubts + 1 };
        if self.look.is_none() || self.doubts == PATIENCE {
            *self = Self { look: Some(frame), doubts: 0 };
        }
    }

    pub fn to_numbers(self) -> Vec<f32> {
        vec![Look::all().position(|look| Some(look) == self.look).map_or(0, |at| at + 1) as f32, self.doubts as f32]
    }

    pub fn from_numbers(&[look, doubts]: &[f32; 2]) -> Self {
        Self { look: (look as usize).checked_sub(1).and_then(|at| Look::all().nth(at)), doubts: doubts as usize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_videos_look_changes_only_when_many_frames_in_a_row_disagree() {
        let ([clean, grainy], mut steady) =
            ([Denoise::None, Denoise::Grain].map(|it| Some(Look::Photo(it))), Steady::default());
        let doubtful = [vec![clean; PATIENCE - 1], vec![grainy]].concat().repeat(3);
        for frame in [None, grainy].into_iter().chain(doubtful) {
            steady.see(frame);
            assert_eq!(steady.look, frame.and(grainy));
        }
        for _ in 0..PATIENCE {
            steady.see(clean);
            steady = Steady::from_numbers(&steady.to_numbers().try_into().unwrap());
        }
        assert_eq!(steady.look, clean);
    }
}
