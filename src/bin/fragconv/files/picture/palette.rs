//! A frame of true colour as GIF holds it: up to 256 colours, of which one may stand for transparency.

use std::collections::{BTreeSet, HashMap};

use color_quant::NeuQuant;
use image::RgbaImage;

/// The quantiser learns from about this many pixels. A small picture is shown to it several times.
const SAMPLES: usize = 60_000;

/// Also tells whether the frame is exact.
pub fn frame(image: &RgbaImage) -> (gif::Frame<'static>, bool) {
    let pixels = image.as_chunks::<4>().0;
    let visible = |&[red, green, blue, alpha]: &[u8; 4]| (alpha >= 128).then_some([red, green, blue, 255]);
    let shown: Vec<_> = pixels.iter().filter_map(visible).collect();
    // The crate's own quantiser may give transparency the entry of a visible colour, which makes holes.
    let room = if shown.len() < pixels.len() { 255 } else { 256 };
    let mut colours = BTreeSet::new();
    let fits = shown.iter().all(|&colour| !colours.insert(colour) || colours.len() <= room);
    let learnt = (!fits).then(|| {
        let lessons = shown.repeat(SAMPLES.div_ceil(shown.len()));
        NeuQuant::new((lessons.len() / SAMPLES).min(30) as i32, room, lessons.as_flattened())
    });
    let mut palette = match &learnt {
        Some(learnt) => learnt.color_map_rgb(),
        None => colours.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]).collect(),
    };
    let transparent = (room == 255).then_some((palette.len() / 3) as u8);
    palette.extend(transparent.iter().flat_map(|_| [0; 3]));
    let exact: HashMap<_, _> = colours.into_iter().zip(0..).collect();
    let index =
        |colour: [u8; 4]| learnt.as_ref().map_or_else(|| exact[&colour], |learnt| learnt.index_of(&colour)) as u8;
    let indices: Vec<_> = pixels.iter().map(|pixel| visible(pixel).map(index).or(transparent).unwrap_or(0)).collect();
    let frame =
        gif::Frame::from_palette_pixels(image.width() as u16, image.height() as u16, indices, palette, transparent);
    (frame, fits && pixels.iter().all(|pixel| matches!(pixel[3], 0 | 255)))
}

pub const LOSS: &str = "GIF holds 256 colours a frame and no partial transparency. PNG and WebP keep them all";
