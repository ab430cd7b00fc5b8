//! Whether a file ends where it should. ffmpeg passes over the cuts of some containers in silence.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use crate::files::ffmpeg::Probe;

/// More than the longest page of Ogg.
const LOOKED_AT: u64 = 1 << 17;
/// How the identifier of ASF's file properties starts.
const ASF_PROPERTIES: &[u8] = &[0xa1, 0xdc, 0xab, 0x8c, 0x47, 0xa9, 0xcf, 0x11];

pub enum Ending {
    Whole,
    Abrupt,
    /// So many frames.
    Lacks(u64),
}

pub fn ending(source: &Probe) -> Ending {
    source.frames_cut_off().map(Ending::Lacks).or_else(|| look(source)).unwrap_or(Ending::Whole)
}

fn look(source: &Probe) -> Option<Ending> {
    let mut file = File::open(&source.path).ok()?;
    let length = file.metadata().ok()?.len();
    let mut part = |start: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start)).ok()?;
        file.by_ref().take(LOOKED_AT).read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    let is_whole = match source.format() {
        // Its packets have one of these lengths, and start with this byte after any time stamp.
        "mpegts" => {
            let tail = part(length.saturating_sub(204))?;
            [188, 204].iter().any(|&size| tail.iter().rev().nth(size - 1) == Some(&b'G'))
        }
        // The last page says that it is the last, and lists the lengths of its parts.
        "ogg" => {
            let tail = part(length.saturating_sub(LOOKED_AT))?;
            let page = &tail[tail.windows(5).rposition(|start| start == b"OggS\0")?..];
            let parts = page.get(26).and_then(|&count| page.get(27..27 + usize::from(count)));
            let size = |parts: &[u8]| 27 + parts.iter().map(|&part| 1 + usize::from(part)).sum::<usize>();
            parts.is_some_and(|parts| page[5] & 4 != 0 && page.len() >= size(parts))
        }
        // Its header has the file's length, the playing time and a lead-in, unless it is live.
        "asf" => {
            let head = part(0)?;
            let properties = &head[head.windows(8).position(|start| start == ASF_PROPERTIES)?..];
            let number = |at: usize| Some(u64::from_le_bytes(*properties.get(at..)?.first_chunk()?));
            let promised = number(64)? as f64 / 1e7 - number(80)? as f64 / 1e3;
            let is_short = number(88)? & 1 == 0 && length < number(40)?;
            return is_short.then(|| source.frames_short_of(promised).map_or(Ending::Abrupt, Ending::Lacks));
        }
        _ => true,
    };
    (!is_whole).then_some(Ending::Abrupt)
}
