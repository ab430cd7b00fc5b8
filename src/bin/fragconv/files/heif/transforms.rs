//! The crop, turn and mirror that come between decoding a picture and showing it.

use fragconv::Picture;
use image::metadata::Orientation::{self, FlipHorizontal, FlipVertical, NoTransforms, Rotate90, Rotate180, Rotate270};
use mp4_atom::{Atom, Clap};

use super::boxes::Boxes;
use crate::files::picture::through_image;

pub enum Step {
    Turn(Orientation),
    Crop(Clap),
}

/// What is done to a picture before it is shown, in order.
pub fn steps(properties: &Boxes) -> impl Iterator<Item = Step> {
    properties.0.iter().filter_map(|&(kind, mut body)| match (&kind, body) {
        (b"irot", [turns]) => Some(Step::Turn([NoTransforms, Rotate270, Rotate180, Rotate90][usize::from(turns & 3)])),
        (b"imir", [axis]) => Some(Step::Turn(if axis & 1 == 0 { FlipVertical } else { FlipHorizontal })),
        (b"clap", _) => Clap::decode_body(&mut body).ok().map(Step::Crop),
        _ => None,
    })
}

/// The left, top, width and height of a clean aperture, if it lies within the picture.
pub fn aperture(size: [usize; 2], clap: &Clap) -> Option<[u32; 4]> {
    let axis = |whole: usize, [above, below]: [u32; 2], offset: i32, offset_below: u32| {
        let length = (f64::from(above) / f64::from(below)).round();
        let start = (f64::from(offset) / f64::from(offset_below) + (whole as f64 - length) / 2.0).floor();
        (length >= 1.0 && start >= 0.0 && start + length <= whole as f64).then_some((start as u32, length as u32))
    };
    let (left, width) =
        axis(size[0], [clap.clean_aperture_width_n, clap.clean_aperture_width_d], clap.horiz_off_n, clap.horiz_off_d)?;
    let (top, height) =
        axis(size[1], [clap.clean_aperture_height_n, clap.clean_aperture_height_d], clap.vert_off_n, clap.vert_off_d)?;
    Some([left, top, width, height])
}

pub fn cropped(picture: Picture, clap: &Clap) -> Picture {
    match aperture([picture.width(), picture.height()], clap) {
        Some([left, top, width, height]) => {
            through_image(picture, |image| *image = image.crop_imm(left, top, width, height))
        }
        None => picture,
    }
}
