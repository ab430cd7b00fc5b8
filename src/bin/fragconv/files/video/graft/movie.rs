//! Writes an MP4 or QuickTime file again, with other frames and more tracks. Boxes that need no change stay as they are.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use mp4_atom::{Atom, Co64, Ctts, Elst, Encode, Mdhd, Stsz, StszSamples, Stts, Tkhd};

use crate::files::boxes::{Boxes, boxed};
use crate::files::output;
use crate::files::video::header::{ENTRY_BYTES, Reader, atom, content, name};

/// Gets a frame, its time and that of the next to be shown, in microseconds from the first.
pub type Change<'a> = &'a mut dyn FnMut(&[u8], i64, Option<i64>) -> Result<Vec<u8>>;

pub struct Movie {
    file: Reader,
    length: u64,
    /// The bodies of the boxes.
    ftyp: Vec<u8>,
    moov: Vec<u8>,
}

#[derive(Clone)]
pub struct Track {
    /// The body of its box, and the ticks to a second in which that gives its length and its edits.
    trak: Vec<u8>,
    scale: u64,
    sizes: StszSamples,
    chunks: Vec<(u64, Range<usize>)>,
}

impl Movie {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let (length, mut file) = (file.metadata()?.len(), BufReader::new(file));
        let [ftyp, moov] = [b"ftyp", b"moov"].map(|kind| content(&mut file, 0..length, atom, name(kind)));
        Ok(Self { file, length, ftyp: ftyp.unwrap_or_default(), moov: moov.context("it has no moov box")? })
    }

    fn tracks(&self) -> impl Iterator<Item = Result<Track>> {
        let boxes = Boxes::of(&self.moov);
        let scale =
            boxes.body(b"mvhd").and_then(|body| body.get(if body.first()? == &1 { 20.. } else { 12.. })?.first_chunk());
        let scale = scale.map_or(1, |&scale| u32::from_be_bytes(scale).max(1)).into();
        boxes.bodies(b"trak").collect::<Vec<_>>().into_iter().map(move |trak| {
            let sizes = table(trak).get::<Stsz>()?.samples;
            let count = match &sizes {
                StszSamples::Identical { count, .. } => *count as usize,
                StszSamples::Different { sizes } => sizes.len(),
            };
            Ok(Track { trak: trak.into(), scale, chunks: table(trak).chunks(count)?, sizes })
        })
    }

    /// The track with this ID, if its samples can be copied without knowing what they are.
    pub fn track(&self, id: u32) -> Option<Track> {
        let has_id = |track: &Track| Boxes::of(&track.trak).get::<Tkhd>().is_ok_and(|header| header.track_id == id);
        let track = self.tracks().flatten().find(has_id)?;
        let spans = || track.chunks.iter().map(|(start, samples)| (*start, track.bytes(samples.clone())));
        // Old sound counts each sample as one byte, and a file in fragments has its tables elsewhere.
        let is_told = !matches!(track.sizes, StszSamples::Identical { size: 1, .. })
            && Boxes::of(&self.moov).body(b"mvex").is_none();
        let is_there = spans().all(|(start, bytes)| start.saturating_add(bytes) <= self.length)
            && spans().fold(0, |sum: u64, span| sum.saturating_add(span.1)) <= self.length;
        (is_told && is_there && Boxes::of(&track.trak).inside(b"edts", 0).find::<Elst>().is_ok()).then_some(track)
    }

    /// Its first track is the video, whose description gets `boxes` and whose frames go through `change`. The `more`
    /// tracks are those of another file.
    pub fn write(
        mut self,
        path: &Path,
        boxes: &[Vec<u8>],
        more: (&[Track], &Path),
        mut change: Option<Change>,
    ) -> Result<()> {
        let mut tracks = self.tracks().collect::<Result<Vec<_>>>()?;
        let (own, mut other) = (tracks.len(), BufReader::new(File::open(more.1)?));
        let times = tracks.first().context("it has no track")?.times()?;
        let mut sorted = times.clone();
        sorted.sort_unstable();
        let mut sizes: Vec<_> = (0..times.len()).map(|at| tracks[0].bytes(at..at + 1) as u32).collect();
        tracks[0].sizes = StszSamples::Different { sizes: sizes.clone() };
        tracks[0].trak = described(&tracks[0].trak, boxes)?;
        for track in more.0 {
            tracks.push(track.moved_to(&tracks)?);
        }

        // Both files hold their chunks in the order of time, so those at the same share of each belong together.
        let lengths = [self.length, other.get_ref().metadata()?.len()];
        let mut order: Vec<_> =
            (0..tracks.len()).flat_map(|track| (0..tracks[track].chunks.len()).map(move |at| (track, at))).collect();
        order.sort_by_key(|&(track, at)| {
            u128::from(tracks[track].chunks[at].0) * u128::from(lengths[usize::from(track < own)])
        });
        output::write_whole(path, |sink| {
            // The header has the same length whatever its numbers are, and is written again when they are known.
            sink.write_all(&self.header(&tracks, 0)?)?;
            let first = sink.stream_position()?;
            let mut position = first;
            for (track, at) in order {
                let (file, (start, samples)) =
                    (if track < own { &mut self.file } else { &mut other }, tracks[track].chunks[at].clone());
                file.seek(SeekFrom::Start(start))?;
                tracks[track].chunks[at].0 = position;
                let Some(change) = change.as_mut().filter(|_| track == 0) else {
                    let bytes = tracks[track].bytes(samples);
                    ensure!(io::copy(&mut file.take(bytes), sink)? == bytes, "a track is cut off");
                    position += bytes;
                    continue;
                };
                for sample in samples {
                    let (mut frame, time) = (vec![0; sizes[sample] as usize], times[sample]);
                    file.read_exact(&mut frame)?;
                    let next = sorted.get(sorted.partition_point(|&other| other <= time));
                    let frame = change(&frame, time - sorted[0], next.map(|next| next - sorted[0]))?;
                    sink.write_all(&frame)?;
                    (sizes[sample], position) = (frame.len() as u32, position + frame.len() as u64);
                }
            }
            tracks[0].sizes = StszSamples::Different { sizes };
            sink.rewind()?;
            Ok(sink.write_all(&self.header(&tracks, position - first)?)?)
        })
    }

    /// All that comes before so many `bytes` of samples.
    fn header(&self, tracks: &[Track], bytes: u64) -> Result<Vec<u8>> {
        let (mut moov, mut rest) = (Vec::new(), Vec::new());
        for (kind, body) in Boxes::of(&self.moov).0 {
            match (&kind, body) {
                (b"mvhd", [start @ .., _, _, _, _]) => {
                    moov.extend(boxed(&kind, &[start, &next_id(tracks)?.to_be_bytes()].concat()))
                }
                (b"trak", _) => {}
                _ => rest.extend(boxed(&kind, body)),
            }
        }
        for track in tracks {
            let placed = edited(&track.trak, &mut |kind, _| match kind {
                b"stsz" => encoded(&Stsz { samples: track.sizes.clone() }),
                b"stco" | b"co64" => encoded(&Co64 { entries: track.chunks.iter().map(|chunk| chunk.0).collect() }),
                _ => Ok(None),
            })?;
            moov.extend(boxed(b"trak", &placed));
        }
        let mdat = [&b"\0\0\0\x01mdat"[..], &(bytes + 16).to_be_bytes()].concat();
        Ok([boxed(b"ftyp", &self.ftyp), boxed(b"moov", &[moov, rest].concat()), mdat].concat())
    }
}

impl Track {
    fn bytes(&self, samples: Range<usize>) -> u64 {
        match &self.sizes {
            StszSamples::Identical { size, .. } => samples.len() as u64 * u64::from(*size),
            StszSamples::Different { sizes } => sizes[samples].iter().copied().map(u64::from).sum(),
        }
    }

    /// When each sample is shown, in microseconds.
    fn times(&self) -> Result<Vec<i64>> {
        let (table, scale) =
            (table(&self.trak), Boxes::of(&self.trak).inside(b"mdia", 0).get::<Mdhd>()?.timescale.max(1));
        let lengths = table
            .get::<Stts>()?
            .entries
            .into_iter()
            .flat_map(|run| (0..run.sample_count).map(move |_| run.sample_delta));
        let delays = table.find::<Ctts>()?.map(|all| all.entries).unwrap_or_default().into_iter();
        let delays =
            delays.flat_map(|run| (0..run.sample_count).map(move |_| run.sample_offset)).chain(std::iter::repeat(0));
        let decoded = lengths.scan(0, |next, length| Some(std::mem::replace(next, *next + i64::from(length))));
        Ok(decoded
            .zip(delays)
            .map(|(time, delay)| ((time + delay) as f64 * 1e6 / f64::from(scale)).round() as i64)
            .collect())
    }

    fn is_sound(&self) -> bool {
        Boxes::of(&self.trak).inside(b"mdia", 0).body(b"hdlr").and_then(|body| body.get(8..12)) == Some(b"soun")
    }

    /// Whether its description has these words, such as the names of a phone's metadata.
    pub fn mentions(&self, words: &[u8]) -> bool {
        table(&self.trak).body(b"stsd").is_some_and(|body| body.windows(words.len()).any(|window| window == words))
    }

    /// As one more track of a movie.
    fn moved_to(&self, others: &[Self]) -> Result<Self> {
        let ticks = |old: u64| (u128::from(old) * u128::from(others[0].scale) / u128::from(self.scale)) as u64;
        let trak = edited(&self.trak, &mut |kind, mut body| match kind {
            b"tkhd" => {
                let old = Tkhd::decode_body(&mut body)?;
                let mut header =
                    Tkhd { track_id: next_id(others)?, duration: ticks(old.duration), alternate_group: 0, ..old };
                // Players would play all that are enabled at once.
                if let Some(sound) = others.iter().find(|other| self.is_sound() && other.is_sound()) {
                    (header.enabled, header.alternate_group) =
                        (false, Boxes::of(&sound.trak).get::<Tkhd>()?.alternate_group);
                }
                encoded(&header)
            }
            b"elst" => {
                let mut list = Elst::decode_body(&mut body)?;
                list.entries.iter_mut().for_each(|edit| edit.segment_duration = ticks(edit.segment_duration));
                encoded(&list)
            }
            // It names tracks by their old IDs. Metadata is about the video.
            b"tref" => {
                let video = Boxes::of(&others[0].trak).get::<Tkhd>()?.track_id.to_be_bytes();
                Ok(Some(
                    Boxes::of(body).body(b"cdsc").map(|_| boxed(kind, &boxed(b"cdsc", &video))).unwrap_or_default(),
                ))
            }
            _ => Ok(None),
        })?;
        Ok(Self { trak, ..self.clone() })
    }
}

fn table(trak: &[u8]) -> Boxes<'_> {
    Boxes::of(trak).inside(b"mdia", 0).inside(b"minf", 0).inside(b"stbl", 0)
}

fn next_id(tracks: &[Track]) -> Result<u32> {
    tracks.iter().try_fold(1, |next, track| Ok(next.max(Boxes::of(&track.trak).get::<Tkhd>()?.track_id + 1)))
}

fn encoded(atom: &impl Atom) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    atom.encode(&mut bytes)?;
    Ok(Some(bytes))
}

/// Gets a box's kind and body, and gives what is to stand in its place, if anything is.
type Edit<'a> = &'a mut dyn FnMut(&[u8; 4], &[u8]) -> Result<Option<Vec<u8>>>;

fn edited(trak: &[u8], edit: Edit) -> Result<Vec<u8>> {
    fn within(boxes: &[u8], depth: usize, edit: Edit) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        for (kind, body) in Boxes::of(boxes).0 {
            all.extend(match (depth, &kind) {
                (0, b"edts" | b"mdia") | (1, b"minf") | (2, b"stbl") => boxed(&kind, &within(body, depth + 1, edit)?),
                _ => edit(&kind, body)?.unwrap_or_else(|| boxed(&kind, body)),
            });
        }
        Ok(all)
    }
    within(trak, 0, edit)
}

/// A video track whose description has `boxes`, in the place of any of their kinds.
fn described(trak: &[u8], boxes: &[Vec<u8>]) -> Result<Vec<u8>> {
    let has = |kind: &[u8; 4]| boxes.iter().any(|new| new[4..8] == *kind);
    edited(trak, &mut |kind, body| {
        let (b"stsd", Some((start, entries))) = (kind, body.split_at_checked(8)) else { return Ok(None) };
        let mut all = start.to_vec();
        for (codec, entry) in Boxes::of(entries).0 {
            let (fields, old) = entry.split_at_checked(ENTRY_BYTES).context("its first track is no video")?;
            let old =
                Boxes::of(old).0.into_iter().filter(|(kind, _)| !has(kind)).flat_map(|(kind, body)| boxed(&kind, body));
            // This Dolby Vision has wrong colours in a player that knows only HEVC, and so has a name of its own.
            let codec = if has(b"dvcC") { b"dvh1" } else { &codec };
            all.extend(boxed(codec, &[fields, &old.collect::<Vec<_>>(), &boxes.concat()].concat()));
        }
        Ok(Some(boxed(kind, &all)))
    })
}
