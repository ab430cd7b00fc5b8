//! The border that a container tells players to cut off, which ffmpeg reads only from 7.1 on.

use std::ops::Range;

use super::ebml::{read_head, read_number};
use super::header::{self, Reader, atom, find, name};
use crate::files::ffmpeg::Probe;

#[derive(Default)]
pub struct Crop {
    /// Pixels at the left, top, right and bottom.
    pub edges: [u64; 4],
    /// The proportions at which the rest is shown, if they are not given by the shape of a pixel.
    pub shown: Option<[u64; 2]>,
}

pub fn read(probe: &Probe, size: [u64; 2]) -> Option<Crop> {
    let (mut file, video) = header::of_video(probe)?;
    if probe.format() == "mov" { clean_aperture(&mut file, video, size) } else { pixel_crop(&mut file, video) }
}

fn pixel_crop(file: &mut Reader, video: Range<u64>) -> Option<Crop> {
    let [left, top, right, bottom, display_width, display_height] = [0x54cc, 0x54bb, 0x54dd, 0x54aa, 0x54b0, 0x54ba];
    let mut value = |id| {
        let place = find(file, video.clone(), read_head, id)?;
        read_number(file, place.end - place.start).ok()
    };
    let shown = value(display_width).zip(value(display_height)).map(Into::into);
    Some(Crop { edges: [left, top, right, bottom].map(|id| value(id).unwrap_or(0)), shown })
}

fn clean_aperture(file: &mut Reader, video: Range<u64>, size: [u64; 2]) -> Option<Crop> {
    find(file, video, atom, name(b"clap"))?;
    let mut fraction =
        || Some(f64::from(read_number(file, 4).ok()? as i32) / read_number(file, 4).ok().filter(|&n| n > 0)? as f64);
    let (kept, offset) = ([fraction()?, fraction()?], [fraction()?, fraction()?]);
    let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
        let border = size[axis] as f64 - kept[axis].round();
        let before = (border / 2.0 + offset[axis]).floor();
        [before, border - before].map(|edge| edge as u64)
    });
    // Players ignore an aperture that is empty.
    kept.iter().all(|&side| side >= 1.0).then_some(Crop { edges: [left, top, right, bottom], shown: None })
}
