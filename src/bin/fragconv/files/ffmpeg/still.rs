//! Pictures of formats that only ffmpeg reads.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, ensure};
use log::warn;

use super::{Probe, ffmpeg, input, output_of, summary};
use crate::files::picture::{Photo, decode};

const PLAIN: [&str; 15] =
    ["jxl", "jp2", "j2k", "jls", "tga", "pcx", "pbm", "pgm", "ppm", "pnm", "pam", "qoi", "dds", "dpx", "psd"];
const BOXED: [&str; 4] = ["avif", "heic", "heif", "hif"];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|extension| among.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub(super) fn is_plain_picture_name(path: &Path) -> bool {
    has_extension(path, &PLAIN)
}

pub fn is_still_name(path: &Path) -> bool {
    is_plain_picture_name(path) || has_extension(path, &BOXED)
}

pub fn read_still(path: &Path) -> Result<Photo> {
    let (probe, name) = (Probe::of(path)?, path.display());
    let streams = probe.streams().len();
    ensure!(streams == 1, "it has {streams} streams, and is no single picture. Convert it to PNG first");
    if probe.frames().is_some_and(|frames| frames > 1) {
        warn!("{name}: only the first of its frames is read");
    }
    let mut command = ffmpeg();
    command.args(input(path));
    command.args(["-frames:v", "1", "-sws_flags", "accurate_rnd+full_chroma_int", "-c:v", "png"]);
    let (png, messages) = output_of(command.args(["-compression_level", "1", "-f", "image2pipe", "pipe:1"]))?;
    ensure!(messages.is_empty() && !png.is_empty(), "it is cut off or damaged: {}", summary(&messages));
    let mut photo = decode(Cursor::new(png), &name.to_string())?;
    if let Some(profile) = photo.metadata.read_foreign(std::fs::read(path)?.into()) {
        (photo.profile, photo.metadata.colour_chunks) = (Some(profile), Vec::new());
    }
    Ok(photo)
}
