//! Writes an MP4 or QuickTime file again, with other frames and more tracks. Boxes that need no change stay as they are.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mp4_atom::{Co64, Elst, Stsz, StszSamples};

use super::fragments;
use super::track::{Track, edited, encoded, next_id, samples_head, table};
use crate::files::boxes::{Boxes, boxed};
use crate::files::output;
use crate::files::video::header::{ENTRY_BYTES, atom, content, name};

/// Gets a frame, its time and that of the next to be shown, in microseconds from the first. It gives any message that
/// is to lie beside the frame, as only Matroska allows.
pub type Change<'a> = &'a mut dyn FnMut(&mut Vec<u8>, i64, Option<i64>) -> Result<Option<Vec<u8>>>;

pub struct Movie {
    path: PathBuf,
    length: u64,
    /// The bodies of the boxes.
    ftyp: Vec<u8>,
    moov: Vec<u8>,
}

impl Movie {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let (length, mut file) = (file.metadata()?.len(), BufReader::new(file));
        let [ftyp, moov] = [b"ftyp", b"moov"].map(|kind| content(&mut file, 0..length, atom, name(kind)));
        Ok(Self {
            path: path.into(),
            length,
            ftyp: ftyp.unwrap_or_default(),
            moov: moov.context("it has no moov box")?,
        })
    }

    /// Adds a JPEG or PNG picture to its tags, as iTunes does.
    pub fn add_cover(&mut self, picture: &[u8]) {
        let data = [&[0, 0, 0, if picture.starts_with(b"\x89PNG") { 14 } else { 13 }, 0, 0, 0, 0], picture].concat();
        let handler = boxed(b"hdlr", &[&[0; 8][..], b"mdirappl", &[0; 9]].concat());
        let tags = [vec![0; 4], handler, boxed(b"ilst", &boxed(b"covr", &boxed(b"data", &data)))].concat();
        let boxes = Boxes::of(&self.moov);
        let user_data = boxed(b"udta", &[boxes.body(b"udta").unwrap_or_default(), &boxed(b"meta", &tags)].concat());
        let others = boxes.0.iter().filter(|(kind, _)| kind != b"udta").flat_map(|(kind, body)| boxed(kind, body));
        self.moov = others.chain(user_data).collect();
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
            Ok(Track { file: self.path.clone(), trak: trak.into(), scale, chunks: table(trak).chunks(count)?, sizes })
        })
    }

    fn has_fragments(&self) -> bool {
        Boxes::of(&self.moov).body(b"mvex").is_some()
    }

    fn find(&self, id: u32) -> Option<Track> {
        self.tracks().flatten().find(|track| track.id().is_ok_and(|own| own == id))
    }

    pub fn description(&self, id: u32) -> Option<Vec<u8>> {
        self.find(id)?.description()
    }

    /// The track with this ID, if its samples can be copied without knowing what they are.
    pub fn track(&self, id: u32) -> Option<Track> {
        let track = self.find(id)?;
        let spans = || track.chunks.iter().map(|(start, samples)| (*start, track.bytes(samples.clone())));
        // Old sound counts each sample as one byte, and a file in fragments has its tables elsewhere.
        let is_told = !matches!(track.sizes, StszSamples::Identical { size: 1, .. }) && !self.has_fragments();
        let is_there = spans().all(|(start, bytes)| start.saturating_add(bytes) <= self.length)
            && spans().fold(0, |sum: u64, span| sum.saturating_add(span.1)) <= self.length;
        (is_told && is_there && Boxes::of(&track.trak).inside(b"edts", 0).find::<Elst>().is_ok()).then_some(track)
    }

    /// Its first track is the video, whose description gets `boxes` and whose frames go through `change`. The `more`
    /// tracks are those of other files.
    pub fn write(self, path: &Path, boxes: &[Vec<u8>], more: &[Track], mut change: Option<Change>) -> Result<()> {
        let mut tracks = self.tracks().collect::<Result<Vec<_>>>()?;
        let rate = tracks.first().context("it has no track")?.rate()?;
        let times: Vec<_> = tracks[0].timing()?.map(|it| (it.shown as f64 * 1e6 / rate).round() as i64).collect();
        let mut sorted = times.clone();
        sorted.sort_unstable();
        let mut sizes: Vec<_> = (0..times.len()).map(|at| tracks[0].bytes(at..at + 1) as u32).collect();
        tracks[0].sizes = StszSamples::Different { sizes: sizes.clone() };
        tracks[0].trak = described(&tracks[0].trak, boxes)?;
        let own = tracks.len();
        for track in more {
            tracks.push(track.moved_to(&tracks)?);
        }
        let in_fragments = if self.has_fragments() { tracks[own..].to_vec() } else { Vec::new() };
        for (track, whole) in tracks[own..].iter_mut().zip(&in_fragments) {
            *track = fragments::emptied(whole)?;
        }

        // Each file holds its chunks in the order of time, so those at the same share of each belong together.
        let open = |track: &Track| Ok((track.file.metadata()?.len().max(1), BufReader::new(File::open(&track.file)?)));
        let mut files = tracks.iter().map(open).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<_> =
            (0..tracks.len()).flat_map(|track| (0..tracks[track].chunks.len()).map(move |at| (track, at))).collect();
        order.sort_by_key(|&(track, at)| (u128::from(tracks[track].chunks[at].0) << 64) / u128::from(files[track].0));
        output::write_whole(path, |sink| {
            // The header has the same length whatever its numbers are, and is written again when they are known.
            sink.write_all(&self.header(&tracks, 0)?)?;
            let first = sink.stream_position()?;
            let mut position = first;
            for (track, at) in order {
                let (file, (start, samples)) = (&mut files[track].1, tracks[track].chunks[at].clone());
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
                    change(&mut frame, time - sorted[0], next.map(|next| next - sorted[0]))?;
                    sink.write_all(&frame)?;
                    (sizes[sample], position) = (frame.len() as u32, position + frame.len() as u64);
                }
            }
            if self.has_fragments() {
                fragments::copy(&self.path, &in_fragments, sink)?;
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
                (b"mvex", _) => rest.extend(boxed(&kind, &fragments::announced(body, tracks)?)),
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
        let has_samples = tracks.iter().any(|track| !track.chunks.is_empty());
        let mdat = if has_samples { samples_head(bytes) } else { Vec::new() };
        Ok([boxed(b"ftyp", &self.ftyp), boxed(b"moov", &[moov, rest].concat()), mdat].concat())
    }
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
