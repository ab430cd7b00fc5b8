//! The way to a video's own header in Matroska and MP4, for what ffprobe does not tell of it.
//!
//! Only headers are read. ffmpeg has accepted them, and says what is damaged, so one that cannot be followed is `None`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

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
    let file = File::open(&probe.path).ok()?;
    let (whole, mut file) = (0..file.metadata().ok()?.len(), BufReader::new(file));
    // Both containers list their tracks in the order of ffmpeg's streams.
    let place = match probe.format() {
        "matroska" => {
            let [segment, tracks, track_entry, video] = [0x1853_8067, 0x1654_ae6b, 0xae, 0xe0];
            let earlier =
                probe.streams()[..probe.index].iter().filter(|stream| stream["codec_type"] == "video").count();
            let tracks =
                [segment, tracks].into_iter().try_fold(whole, |within, id| find(&mut file, within, element, id))?;
            let entries: Vec<_> = parts(&mut file, tracks, element).filter(|part| part.0 == track_entry).collect();
            entries.into_iter().filter_map(|entry| find(&mut file, entry.1, element, video)).nth(earlier)?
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

pub fn name(name: &[u8; 4]) -> u32 {
    u32::from_be_bytes(*name)
}

/// The content of the first part with this name.
pub fn content(file: &mut Reader, within: Range<u64>, head: Head, id: u32) -> Option<Vec<u8>> {
    let (length, mut bytes) = (find(file, within, head, id).map(|place| place.end - place.start)?, Vec::new());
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

pub fn element(file: &mut Reader) -> io::Result<(u32, u64)> {
    // The zeros that lead a number count its further bytes, and a one marks their end.
    let mut marked = || {
        let first = number(file, 1)?;
        let more = (first as u8).leading_zeros().min(7);
        io::Result::Ok((first << (8 * more) | number(file, more.into())?, 1_u64 << (7 * more + 7)))
    };
    let ((id, _), (length, mark)) = (marked()?, marked()?);
    let length = length & (mark - 1);
    Ok((id as u32, if length == mark - 1 { u64::MAX } else { length }))
}

pub fn atom(file: &mut Reader) -> io::Result<(u32, u64)> {
    let (length, id) = (number(file, 4)?, number(file, 4)? as u32);
    Ok(match length {
        0 => (id, u64::MAX),
        1 => (id, number(file, 8)?.saturating_sub(16)),
        _ => (id, length.saturating_sub(8)),
    })
}

pub fn number(file: &mut Reader, length: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes[8 - length.min(8) as usize..])?;
    Ok(u64::from_be_bytes(bytes))
}
