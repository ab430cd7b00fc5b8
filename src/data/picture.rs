//! A picture in main memory, as decoders and cameras deliver it.

use super::error::{Result, ensure};
use super::tensor::{element_count, zeroed};

/// A picture's values, interleaved, top row first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Samples {
    /// 0 to 255, which a model sees as 0 to 1.
    U8(Vec<u8>),
    /// 0 to 65535, which a model sees as 0 to 1.
    U16(Vec<u16>),
    /// Passed to a model as they are.
    F32(Vec<f32>),
}

/// A picture of one to four interleaved channels. It needs a quarter of a [`Tensor`](crate::Tensor)'s memory at
/// 8 bits, because [`Session::run_picture`](crate::Session::run_picture) converts one tile at a time.
///
/// ```
/// use fragconv::{Picture, Samples};
///
/// let red_then_blue = Picture::new(2, 1, 3, Samples::U8(vec![255, 0, 0, 0, 0, 255]))?;
/// assert_eq!(red_then_blue.channels(), 3);
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Clone, PartialEq, derive_more::Debug)]
#[debug("Picture({width}x{height}x{channels})")]
pub struct Picture {
    width: usize,
    height: usize,
    channels: usize,
    samples: Samples,
}

impl Picture {
    /// Wraps `samples`.
    ///
    /// # Errors
    /// If the picture is empty, has more than four channels, or `samples` has another length than the size calls for.
    pub fn new(width: usize, height: usize, channels: usize, samples: Samples) -> Result<Self> {
        let count = sample_count(width, height, channels)?;
        let given = match &samples {
            Samples::U8(values) => values.len(),
            Samples::U16(values) => values.len(),
            Samples::F32(values) => values.len(),
        };
        ensure!(count == given, Invalid, "a {width}x{height}x{channels} picture holds {count} samples, not {given}");
        Ok(Self { width, height, channels, samples })
    }

    /// A black picture with this one's kind of samples.
    pub(crate) fn blank_like(&self, width: usize, height: usize, channels: usize) -> Result<Self> {
        let count = sample_count(width, height, channels)?;
        let samples = match self.samples {
            Samples::U8(_) => Samples::U8(zeroed(count)?),
            Samples::U16(_) => Samples::U16(zeroed(count)?),
            Samples::F32(_) => Samples::F32(zeroed(count)?),
        };
        Ok(Self { width, height, channels, samples })
    }

    /// Pixels across.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Pixels down.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Samples a pixel.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The values.
    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    pub(crate) fn samples_mut(&mut self) -> &mut Samples {
        &mut self.samples
    }

    /// Gives up the values without copying them.
    pub fn into_samples(self) -> Samples {
        self.samples
    }
}

fn sample_count(width: usize, height: usize, channels: usize) -> Result<usize> {
    ensure!((1..=4).contains(&channels), Invalid, "a picture has 1 to 4 channels, not {channels}");
    ensure!(width > 0 && height > 0, Invalid, "a picture of {width}x{height} has no pixels");
    element_count(&[height, width, channels])
}
