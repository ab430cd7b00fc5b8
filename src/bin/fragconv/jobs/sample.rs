//! Small pictures for `explain` and `view`, whose every pass is read back and shown.

use std::io::Cursor;
use std::path::Path;

use anyhow::Result;
use fragconv::{Picture, Tensor};
use image::imageops::FilterType;

use crate::files::picture;
use crate::files::picture::Photo;

pub const PHOTOGRAPH: &[u8] = include_bytes!("../../../../fixtures/cat.png");
pub const NAME: &str = "cat.png";

/// Reads a picture file, or with none the built-in photograph.
pub fn photo(path: Option<&Path>) -> Result<Photo> {
    let built_in = || picture::decode(Cursor::new(PHOTOGRAPH), NAME);
    path.map_or_else(built_in, picture::read)
}

/// A file's name without its folders, which are nobody else's business when a page is passed on.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}

/// The picture's height and width, shrunk in proportion until neither is more than `side`.
pub fn size_within(picture: &Picture, side: usize) -> [usize; 2] {
    let longest = picture.width().max(picture.height()).max(side);
    [picture.height(), picture.width()].map(|length| (length * side / longest).max(1))
}

/// The picture scaled and cropped to a size, as `[1, channels, height, width]` from 0 to 1: grey, or else RGB.
pub fn tensor(picture: &Picture, channels: usize, [height, width]: [usize; 2]) -> Result<Tensor> {
    let whole = picture::into_image(picture.clone());
    // Cropping first keeps a long thin picture from being enlarged all along its length.
    let [across, down] = [
        picture.width().min(picture.height() * width / height),
        picture.height().min(picture.width() * height / width),
    ]
    .map(|length| length.max(1) as u32);
    let middle = whole.crop_imm((whole.width() - across) / 2, (whole.height() - down) / 2, across, down);
    let mut tensor = Tensor::zeros([1, channels, height, width])?;
    let scaled = middle.resize_exact(width as u32, height as u32, FilterType::Triangle);
    let rgba = if channels == 1 { scaled.grayscale() } else { scaled }.into_rgba32f();
    for (channel, plane) in tensor.data_mut().chunks_mut(width * height).enumerate() {
        plane.iter_mut().zip(rgba.pixels()).for_each(|(value, pixel)| *value = pixel[channel]);
    }
    Ok(tensor)
}
