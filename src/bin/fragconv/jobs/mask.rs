//! A network's mask at the size of the picture that it was made from, by itself or as that picture's alpha.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fragconv::Tensor;

use super::pixels::{Origin, PixelArgs, Values};
use crate::files::picture::{Format, floats};
use crate::support::errors::usage;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Pictures")]
pub struct MaskArgs {
    /// Stretch an output picture, such as a mask, to the size of the input picture
    #[arg(long)]
    match_input: bool,

    /// Write the input picture with the output, a mask, as its alpha
    #[arg(long)]
    cutout: bool,
}

impl MaskArgs {
    /// Refuses a call in which the flags could do nothing.
    pub fn check(&self, origin: Option<&Origin>, writes_picture: bool) -> Result<()> {
        if (self.match_input || self.cutout) && (origin.is_none() || !writes_picture) {
            return Err(usage("--match-input and --cutout need a picture as the input, and one as the output"));
        }
        Ok(())
    }

    /// As [`PixelArgs::save`], but heeding the flags.
    pub fn save(&self, pixels: &PixelArgs, path: &Path, tensor: &Tensor, origin: Option<&Origin>) -> Result<()> {
        let (Some(source), Some(_), true) = (origin, Format::of_path(path), self.match_input || self.cutout) else {
            return pixels.save(path, tensor, origin);
        };
        let (picture, name) = (&source.photo.picture, || path.display().to_string());
        let mask = stretched(&pixels.values_of(tensor, origin).with_context(name)?, picture.width(), picture.height());
        if !self.cutout {
            return mask.save(path, origin);
        }
        ensure!(mask.channels == 1, "{}: --cutout needs a mask of one channel, not {}", name(), mask.channels);
        let (colours, samples) = (picture.channels() - 1 + picture.channels() % 2, floats(picture));
        let pixels = samples.chunks_exact(picture.channels()).zip(&mask.samples).flat_map(|(pixel, shown)| {
            let (colour, alpha) = pixel.split_at(colours);
            colour.iter().copied().chain([alpha.first().unwrap_or(&1.0) * shown])
        });
        Values { samples: pixels.collect(), channels: colours + 1, is_map: false, ..mask }.save(path, origin)
    }
}

/// Bilinear, which undoes the stretching of the picture to the model's size, and never overshoots.
fn stretched(from: &Values, width: usize, height: usize) -> Values {
    let neighbours = |at: usize, length: usize, old: usize| {
        let centre = ((at as f32 + 0.5) * old as f32 / length as f32 - 0.5).clamp(0.0, old as f32 - 1.0);
        [(centre.floor() as usize, 1.0 - centre.fract()), (centre.ceil() as usize, centre.fract())]
    };
    let mut samples = Vec::with_capacity(width * height * from.channels);
    for rows in (0..height).map(|y| neighbours(y, height, from.height)) {
        for columns in (0..width).map(|x| neighbours(x, width, from.width)) {
            samples.extend((0..from.channels).map(|channel| {
                let at = |y: usize, x: usize| from.samples[(y * from.width + x) * from.channels + channel];
                rows.iter().flat_map(|&(y, down)| columns.map(|(x, across)| at(y, x) * down * across)).sum::<f32>()
            }));
        }
    }
    Values { samples, width, height, ..*from }
}

#[cfg(test)]
mod tests {
    use fragconv::{Picture, Samples};

    use super::*;
    use crate::files::picture::{Metadata, Photo};

    #[test]
    fn a_mask_is_stretched_to_the_picture_or_becomes_its_alpha() {
        let picture = Picture::new(4, 1, 3, Samples::U8((10..22).collect())).unwrap();
        let origin = Origin::planar(Photo { picture, profile: None, metadata: Metadata::default() });
        let (folder, mask) = (tempfile::tempdir().unwrap(), Tensor::new([1, 1, 1, 2], vec![0.0, 1.0]).unwrap());
        let cut_out = [10, 11, 12, 0, 13, 14, 15, 64, 16, 17, 18, 191, 19, 20, 21, 255];
        for (cutout, wanted) in [(false, &[0, 64, 191, 255][..]), (true, &cut_out)] {
            let (args, path) = (MaskArgs { match_input: !cutout, cutout }, folder.path().join("out.png"));
            assert!(args.check(None, true).is_err() && args.check(Some(&origin), true).is_ok());
            args.save(&PixelArgs::default(), &path, &mask, Some(&origin)).unwrap();
            assert_eq!(image::open(path).unwrap().as_bytes(), wanted);
        }
    }
}
