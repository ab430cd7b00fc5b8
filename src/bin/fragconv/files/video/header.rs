//! The way to a video's own header in Matroska and MP4, for what ffprobe does not tell of it.
//!
//! Only headers are read. ffmpeg has accepted them, and says what is damaged, so one that cannot be followed is `None`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use super::ebml::{SEGMENT, TRACK_ENTRY, TRACK_TYPE, TRACKS, VIDEO, read_head, read_number};
use crate::files::ffmpeg::Probe;

/// No header has more elements in one place.
const MOST_CHILDREN: usize = 4096;
/// Far more than a projection's mesh takes, or the tables of a day of video.
const MOST_BYTES: u64 = 256 << 20;
/// The fields with which MP4's description of a video starts.
pub const ENTRY_BYTES: usize = 78;

pub type Reader = BufReader<File>;
/// An element's or a box's name, and where its content lies.
type Part = (u32, Range<u64>);

/// Where the elements or boxes lie that describe the main stream.
pub fn of_video(probe: &Probe) -> Option<(Reader, Range<u64>)> {
    let (mut file, whole) = open(probe)?;
    // Both containers list their tracks in the order of ffmpeg's streams.
    let place = match probe.format() {
        "matroska" => {
            find_entry(&mut file, whole, probe, probe.index).and_then(|it| find(&mut file, it, read_head, VIDEO))?
        }
        "mov" => {
            let movie = find(&mut file, whole, atom, name(b"moov"))?;
            let track = parts(&mut file, movie, atom).filter(|part| part.0 == name(b"trak")).nth(probe.index)?.1;
            let path = [b"mdia", b"minf", b"stbl", b"stsd"];
            let table = path.into_iter().try_fold(track, |within, id| find(&mut file, within, atom, name(id)))?;
            let description = parts(&mut file, table.start + 8..table.end, atom).next()?.1;
            description.start + ENTRY_BYTES as u64..description.end
        }
        _ => return None,
    };
    Some((file, place))
}

/// The content of the element that describes a stream, if the file is Matroska.
pub fn track_entry(probe: &Probe, index: usize) -> Option<Vec<u8>> {
    let (mut file, whole) = open(probe).filter(|_| probe.format() == "matroska")?;
    find_entry(&mut file, whole, probe, index).and_then(|place| read(&mut file, place))
}

fn open(probe: &Probe) -> Option<(Reader, Range<u64>)> {
    let file = File::open(&probe.path).ok()?;
    let whole = 0..file.metadata().ok()?.len();
    Some((BufReader::new(file), whole))
}

fn find_entry(file: &mut Reader, whole: Range<u64>, probe: &Probe, index: usize) -> Option<Range<u64>> {
    let kind = &probe.streams()[index]["codec_type"];
    let (_, wanted) = [("video", 1), ("audio", 2), ("subtitle", 17)].into_iter().find(|known| kind == known.0)?;
    let earlier = probe.streams()[..index].iter().filter(|stream| stream["codec_type"] == *kind).count();
    let tracks = [SEGMENT, TRACKS].into_iter().try_fold(whole, |within, id| find(file, within, read_head, id))?;
    let entries: Vec<_> =
        parts(file, tracks, read_head).filter(|part| part.0 == TRACK_ENTRY).map(|part| part.1).collect();
    let is_alike = |entry: &Range<u64>| {
        content(file, entry.clone(), read_head, TRACK_TYPE).is_some_and(|it| it.ends_with(&[wanted]))
    };
    entries.into_iter().filter(is_alike).nth(earlier)
}

/// The body of a box in the description of an MP4 or QuickTime file's video.
pub fn video_box(probe: &Probe, kind: &[u8; 4]) -> Option<Vec<u8>> {
    let (mut file, video) = of_video(probe).filter(|_| probe.format() == "mov")?;
    content(&mut file, video, atom, name(kind))
}

pub fn name(name: &[u8; 4]) -> u32 {
    u32::from_be_bytes(*name)
}

/// The content of the first part with this name.
pub fn content(file: &mut Reader, within: Range<u64>, head: Head, id: u32) -> Option<Vec<u8>> {
    find(file, within, head, id).and_then(|place| read(file, place))
}

fn read(file: &mut Reader, place: Range<u64>) -> Option<Vec<u8>> {
    let (length, mut bytes) = (place.end - file.seek(SeekFrom::Start(place.start)).ok()?, Vec::new());
    (length <= MOST_BYTES).then(|| file.take(length).read_to_end(&mut bytes))?.ok().map(|_| bytes)
}

/// Reads the name of a part, and the length of its content.
pub type Head = fn(&mut Reader) -> io::Result<(u32, u64)>;

/// Leaves the file at the content of each part that it gives.
fn parts(file: &mut Reader, mut within: Range<u64>, head: Head) -> impl Iterator<Item = Part> {
    let next = move || {
        file.seek(SeekFrom::Start(within.start)).ok()?;
        let (id, length) = head(file).ok()?;
        let start = file.stream_position().ok().filter(|&start| start <= within.end)?;
        within.start = start.saturating_add(length).min(within.end);
        Some((id, start..within.start))
    };
    std::iter::from_fn(next).take(MOST_CHILDREN)
}

pub fn find(file: &mut Reader, within: Range<u64>, head: Head, id: u32) -> Option<Range<u64>> {
    parts(file, within, head).find(|part| part.0 == id).map(|part| part.1)
}

pub fn atom(file: &mut Reader) -> io::Result<(u32, u64)> {
    let (length, id) = (read_number(file, 4)?, read_number(file, 4)? as u32);
    Ok(match length {
        0 => (id, u64::MAX),
        1 => (id, read_number(file, 8)?.saturating_sub(16)),
        _ => (id, length.saturating_sub(8)),
    })
}
