//! Pictures of formats that only ffmpeg reads.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use log::warn;

use super::{Probe, ffmpeg, input, output_of, summary};

const PLAIN: [&str; 15] =
    ["jxl", "jp2", "j2k", "jls", "tga", "pcx", "pbm", "pgm", "ppm", "pnm", "pam", "qoi", "dds", "dpx", "psd"];
const BOXED: [&str; 3] = ["avif", "heic", "heif"];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|extension| among.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub(super) fn is_plain_picture_name(path: &Path) -> bool {
    has_extension(path, &PLAIN)
}

pub fn is_still_name(path: &Path) -> bool {
    is_plain_picture_name(path) || has_extension(path, &BOXED)
}

/// Whether these first bytes are of AVIF or HEIF, which start as MP4 does.
pub fn is_still(start: &[u8]) -> bool {
    matches!(start.get(4..12), Some(b"ftypavif" | b"ftypavis" | b"ftypheic" | b"ftypheix" | b"ftypmif1"))
}

pub fn still_as_png(path: &Path) -> Result<Vec<u8>> {
    let (probe, name) = (Probe::of(path)?, path.display());
    let mut command = ffmpeg();
    command.args(input(path));
    match probe.streams() {
        [_] => {
            let mut start = Vec::new();
            File::open(path)?.take(1 << 16).read_to_end(&mut start)?;
            if is_still(&start) && start.windows(15).any(|words| words == b"auxiliary:alpha") {
                warn!("{name}: this ffmpeg does not read its transparency");
            }
        }
        [_, second] if second["pix_fmt"].as_str().is_some_and(|format| format.starts_with("gray")) => {
            command.args(["-filter_complex", "[0:0][0:1]alphamerge"]);
        }
        streams => bail!("it has {} streams, and is no single picture. Convert it to PNG first", streams.len()),
    }
    if probe.frames().is_some_and(|frames| frames > 1) {
        warn!("{name}: only the first of its frames is read");
    }
    warn!("{name}: it is read through ffmpeg, which passes on no EXIF or XMP data");
    command.args(["-frames:v", "1", "-sws_flags", "accurate_rnd+full_chroma_int", "-c:v", "png"]);
    let (png, messages) = output_of(command.args(["-compression_level", "1", "-f", "image2pipe", "pipe:1"]))?;
    ensure!(messages.is_empty() && !png.is_empty(), "it is cut off or damaged: {}", summary(&messages));
    Ok(png)
}
