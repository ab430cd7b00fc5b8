//! Closed captions, which travel inside the coded frames, as a file of subtitles.

use std::ffi::OsString;

use anyhow::Result;

use crate::files::ffmpeg::{Probe, escaped_url, ffmpeg, output_of};

/// Their text in ASS, timed from the first frame, if they have any. Only the `movie` source brings them out.
pub fn read(source: &Probe) -> Result<Option<Vec<u8>>> {
    // It does not close a broadcast's jumps in time by itself, as ffmpeg does those of over ten seconds.
    let jumps = if source.is_broadcast() { ":discontinuity=10" } else { "" };
    let options = format!(":stream_index={}{jumps}[out0+subcc]", source.index);
    let graph = OsString::from_iter(["movie=filename=".into(), escaped_url(&source.path), options.into()]);
    let (text, _) =
        output_of(ffmpeg().args(["-f", "lavfi", "-i"]).arg(graph).args(["-map", "0:s", "-f", "ass", "pipe:1"]))?;
    Ok(Some(text).filter(|text| text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"Dialogue:"))))
}
