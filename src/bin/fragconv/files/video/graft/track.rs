//! A track of an MP4 or QuickTime file: where its samples lie, and when they are shown.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};
use mp4_atom::{Atom, Ctts, Elst, ElstEntry, Encode, Mdhd, Stss, StszSamples, Stts, Tkhd};

use crate::files::boxes::{Boxes, boxed};

#[derive(Clone)]
pub struct Track {
    pub file: PathBuf,
    /// The body of its box, and the ticks to a second in which that gives its length and its edits.
    pub trak: Vec<u8>,
    pub scale: u64,
    pub sizes: StszSamples,
    pub chunks: Vec<(u64, Range<usize>)>,
}

/// Of a sample, in the ticks of its track.
pub struct Timing {
    pub decoded: i64,
    pub shown: i64,
    pub length: u32,
}

impl Track {
    pub fn bytes(&self, samples: Range<usize>) -> u64 {
        match &self.sizes {
            StszSamples::Identical { size, .. } => samples.len() as u64 * u64::from(*size),
            StszSamples::Different { sizes } => sizes[samples].iter().copied().map(u64::from).sum(),
        }
    }

    pub fn id(&self) -> Result<u32> {
        Ok(Boxes::of(&self.trak).get::<Tkhd>()?.track_id)
    }

    /// The samples' own ticks to a second.
    pub fn rate(&self) -> Result<f64> {
        Ok(Boxes::of(&self.trak).inside(b"mdia", 0).get::<Mdhd>()?.timescale.max(1).into())
    }

    pub fn timing(&self) -> Result<impl Iterator<Item = Timing> + use<>> {
        let table = table(&self.trak);
        let lengths = table.get::<Stts>()?.entries.into_iter();
        let lengths = lengths.flat_map(|run| (0..run.sample_count).map(move |_| run.sample_delta));
        let delays = table.find::<Ctts>()?.map(|all| all.entries).unwrap_or_default().into_iter();
        let delays =
            delays.flat_map(|run| (0..run.sample_count).map(move |_| run.sample_offset)).chain(std::iter::repeat(0));
        let all = lengths.zip(delays).scan(0_i64, |next, (length, delay)| {
            let decoded = std::mem::replace(next, next.saturating_add(length.into()));
            Some(Timing { decoded, shown: decoded.saturating_add(delay), length })
        });
        Ok(all.take(self.chunks.last().map_or(0, |chunk| chunk.1.end)))
    }

    /// A track that has no list shows all of its samples.
    pub fn edits(&self) -> Result<Vec<ElstEntry>> {
        let boxes = Boxes::of(&self.trak);
        let segment_duration = boxes.get::<Tkhd>()?.duration;
        let whole = ElstEntry { segment_duration, media_time: Some(0), media_rate: 1.into() };
        Ok(boxes.inside(b"edts", 0).find::<Elst>()?.map_or(vec![whole], |list| list.entries))
    }

    /// The box that says what its samples are, if they are all alike.
    pub fn description(&self) -> Option<Vec<u8>> {
        let [(kind, body)] = table(&self.trak).inside(b"stsd", 8).0[..] else { return None };
        Some(boxed(&kind, body))
    }

    /// Each one's bytes, the second at which it is shown, and whether it is a key frame. Plain sound has a sample for
    /// each tick, and comes by the chunk.
    pub fn samples(&self) -> Result<impl Iterator<Item = (Range<u64>, f64, bool)>> {
        let (delay, first) = match self.edits()?[..] {
            [ElstEntry { media_time: Some(first), .. }] => (0.0, first as f64),
            [ElstEntry { media_time: None, segment_duration, .. }, ElstEntry { media_time: Some(first), .. }] => {
                (segment_duration as f64 / self.scale as f64, first as f64)
            }
            _ => bail!("it is shown in pieces"),
        };
        let (mut timing, rate, keys) = (self.timing()?, self.rate()?, table(&self.trak).find::<Stss>()?);
        let is_plain = self.is_sound() && self.timing()?.next().is_some_and(|first| first.length == 1);
        let pieces = self.chunks.iter().flat_map(move |(start, samples)| {
            let step = if is_plain { samples.len().max(1) } else { 1 };
            samples.clone().step_by(step).scan(*start, move |next, at| {
                Some((std::mem::replace(next, *next + self.bytes(at..at + step))..*next, at, step))
            })
        });
        Ok(pieces.map_while(move |(bytes, at, step)| {
            let shown = timing.by_ref().take(step).reduce(|first, _| first)?.shown;
            let is_key = keys.as_ref().is_none_or(|keys| keys.entries.binary_search(&(at as u32 + 1)).is_ok());
            Some((bytes, delay + (shown as f64 - first) / rate, is_key))
        }))
    }

    fn is_sound(&self) -> bool {
        Boxes::of(&self.trak).inside(b"mdia", 0).body(b"hdlr").and_then(|body| body.get(8..12)) == Some(b"soun")
    }

    /// Whether its description has these words, such as the names of a phone's metadata.
    pub fn mentions(&self, words: &[u8]) -> bool {
        table(&self.trak).body(b"stsd").is_some_and(|body| body.windows(words.len()).any(|window| window == words))
    }

    /// As one more track of a movie.
    pub fn moved_to(&self, others: &[Self]) -> Result<Self> {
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
                let video = others[0].id()?.to_be_bytes();
                Ok(Some(
                    Boxes::of(body).body(b"cdsc").map(|_| boxed(kind, &boxed(b"cdsc", &video))).unwrap_or_default(),
                ))
            }
            _ => Ok(None),
        })?;
        Ok(Self { trak, ..self.clone() })
    }
}

pub fn table(trak: &[u8]) -> Boxes<'_> {
    Boxes::of(trak).inside(b"mdia", 0).inside(b"minf", 0).inside(b"stbl", 0)
}

/// What comes before so many `bytes` of samples.
pub fn samples_head(bytes: u64) -> Vec<u8> {
    [&b"\0\0\0\x01mdat"[..], &(bytes + 16).to_be_bytes()].concat()
}

pub fn next_id(tracks: &[Track]) -> Result<u32> {
    tracks.iter().try_fold(1, |next, track| Ok(next.max(track.id()? + 1)))
}

pub fn encoded(atom: &impl Atom) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    atom.encode(&mut bytes)?;
    Ok(Some(bytes))
}

/// Gets a box's kind and body, and gives what is to stand in its place, if anything is.
pub type Edit<'a> = &'a mut dyn FnMut(&[u8; 4], &[u8]) -> Result<Option<Vec<u8>>>;

pub fn edited(trak: &[u8], edit: Edit) -> Result<Vec<u8>> {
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
