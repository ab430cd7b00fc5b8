//! Closed captions, which travel inside the coded frames, as a file of subtitles.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::files::ffmpeg::{Probe, ffmpeg, file_url, output_of};

/// Their text in ASS, timed from the first frame, if they have any. Only the `movie` source brings them out.
pub fn read(source: &Probe) -> Result<Option<Vec<u8>>> {
    // It does not close a broadcast's jumps in time by itself, as ffmpeg does those of over ten seconds.
    let jumps = if source.is_broadcast() { ":discontinuity=10" } else { "" };
    let options = format!(":stream_index={}{jumps}[out0+subcc]", source.index);
    let graph = OsString::from_iter(["movie=filename=".into(), escaped(&source.path), options.into()]);
    let (text, _) =
        output_of(ffmpeg().args(["-f", "lavfi", "-i"]).arg(graph).args(["-map", "0:s", "-f", "ass", "pipe:1"]))?;
    Ok(Some(text).filter(|text| text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"Dialogue:"))))
}

/// Once for the graph, and once for the filter's options.
fn escaped(path: &Path) -> OsString {
    let mut bytes = Vec::new();
    for &byte in file_url(path).as_encoded_bytes() {
        bytes.extend(if byte.is_ascii() && !byte.is_ascii_alphanumeric() { &br"\\\"[..] } else { &[] });
        bytes.push(byte);
    }
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}
