//! What ffmpeg cannot carry from a source to its result is grafted onto the file that it has written: messages in the
//! frames, notes in the video's header, and whole tracks. Only plain MP4 and Matroska take messages, so any other file
//! is joined from MP4 files that have them.

mod blocks;
mod broadcast;
mod cut;
mod dolby;
mod fragments;
mod guest;
mod messages;
mod movie;
mod order;
mod reader;
mod rpu;
mod segment;
mod subtitles;
mod track;
mod transport;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use log::warn;

use self::guest::Guest;
pub use self::guest::windows_format;
use self::messages::Found;
pub use self::messages::frame_packing;
use self::movie::{Change, Movie};
use self::reader::Reader;
pub use self::subtitles::cut_subtitles;
use self::track::Track;
use super::clip::Clip;
use super::ebml::{element, number};
use super::notes::Dolby;
use super::projection::Projection;
use super::retiming::Retiming;
use super::wishes::Span;
use crate::files::boxes::boxed;
use crate::files::ffmpeg::{Probe, ffmpeg, file_url, output_of, quotient};
use crate::files::output::Output;

/// The kinds of file that take a graft.
#[derive(Clone, Copy, PartialEq)]
pub enum Stock {
    Movie,
    /// A movie that may be in fragments.
    Fragments,
    Matroska,
    WebM,
    Transport,
}

/// The checksum of a broadcast's tables and of Dolby Vision's RPUs.
const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_MPEG_2);

/// The codecs whose frames can have messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    H264,
    Hevc,
    Av1,
    Vp9,
}

/// Where a result's frames come from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub probe: &'a Probe,
    pub clip: &'a Clip,
    /// Without one, each frame has the time that it has there.
    pub retiming: Option<&'a Retiming>,
}

#[derive(Default)]
pub struct Graft {
    /// What the result is, unless it takes none itself.
    pub stock: Option<Stock>,
    pub codec: Option<Codec>,
    pub span: Span,
    pub takes_captions: bool,
    pub takes_dynamic_hdr: bool,
    /// With the result's frames.
    pub dolby: Option<(Dolby, Clip)>,
    /// For every frame.
    pub packing: Option<Vec<u8>>,
    pub projection: Option<Projection>,
    /// Only for a movie.
    pub boxes: Vec<Vec<u8>>,
    pub cover: Option<Vec<u8>>,
    tracks: Vec<Track>,
    guests: Vec<Guest>,
    streams: Vec<broadcast::Stream>,
    /// Where some of those lie.
    files: Vec<Output>,
}

/// Notes what ffprobe may not tell: the HDR10+ of VP9 and AV1, and the profile of a bare stream's Dolby Vision.
pub fn look_into(source: &Probe, clip: &mut Clip) -> Result<()> {
    let (is_deep, notes) = (clip.raw.bits > 8, &mut clip.notes);
    let unnamed = notes.dolby.as_mut().filter(|dolby| dolby.record.is_none());
    if unnamed.is_some() || is_deep && matches!(source.video()["codec_name"].as_str(), Some("vp9" | "av1")) {
        let Found { dynamic_hdr, rpu, .. } = Reader::first(source)?;
        notes.has_dynamic_hdr |= !dynamic_hdr.is_empty();
        unnamed.zip(rpu).into_iter().for_each(|(dolby, rpu)| dolby.name_by(&rpu, clip.transfer.as_deref()));
    }
    Ok(())
}

impl Graft {
    pub fn new(stock: Option<Stock>, encoder: &str, span: Span) -> Self {
        let names = [
            ("264", Codec::H264),
            ("265", Codec::Hevc),
            ("hevc", Codec::Hevc),
            ("vp9", Codec::Vp9),
            ("av1", Codec::Av1),
        ];
        let codec = names.into_iter().find(|(part, _)| encoder.contains(part)).map(|found| found.1);
        Self { stock, codec, span, ..Self::default() }
    }

    /// Whether the messages in this source's frames can be found.
    pub fn can_read(source: &Probe) -> bool {
        Reader::knows(source)
    }

    pub fn is_movie(&self) -> bool {
        matches!(self.stock, Some(Stock::Movie | Stock::Fragments))
    }

    /// Whether the result itself takes messages in its frames.
    pub fn takes_messages(&self) -> bool {
        matches!(self.stock, Some(Stock::Movie | Stock::Matroska | Stock::WebM))
    }

    /// Takes over a track without knowing what its samples are, if the result can hold it.
    pub fn take_track(&mut self, source: &Probe, index: usize) -> Option<()> {
        let origin = (source.start().max(0.0) * 1e6) as i64;
        let start = origin.saturating_add(self.span.start);
        let mut times = start..self.span.duration.map_or(i64::MAX, |duration| start.saturating_add(duration));
        let movie = match (source.format(), self.stock?) {
            ("mpegts", Stock::Transport) => {
                return broadcast::Stream::of(source, index).map(|it| self.streams.push(it));
            }
            (_, Stock::Transport | Stock::WebM) => return None,
            ("matroska", Stock::Matroska) => {
                return Guest::of_matroska(source, index, times).map(|it| self.guests.push(it));
            }
            ("mov", _) => Movie::open(&source.path).ok().zip(source.id(index)),
            _ => None,
        };
        let track = match movie.as_ref().and_then(|(movie, id)| movie.track(*id)) {
            Some(track) => track,
            None => {
                times = (times.start - origin)..times.end.saturating_sub(origin);
                self.remuxed(source, index, movie.and_then(|(movie, id)| movie.description(id)))?
            }
        };
        // It repeats the turn that has been applied.
        if track.mentions(b"quicktime.video-orientation") {
            return Some(());
        }
        let is_whole = times.start == 0 && self.span.duration.is_none() && self.is_movie();
        match if is_whole { Some(track) } else { cut::cut(&track, times).ok()? } {
            Some(track) if self.is_movie() => self.tracks.push(track),
            Some(track) => self.guests.push(Guest::of_movie(track, source, index)?),
            None => {}
        }
        Some(())
    }

    /// ffmpeg copies any sound or video that has a code into a plain QuickTime file, but not its `description`.
    fn remuxed(&mut self, source: &Probe, index: usize, description: Option<Vec<u8>>) -> Option<Track> {
        source.streams()[index]["codec_type"].as_str().filter(|kind| matches!(*kind, "audio" | "video"))?;
        let file = self.files.push_mut(Output::temporary("track").ok()?).being_written();
        let copy = ["-y", "-map", &format!("0:{index}"), "-map_chapters", "-1", "-c", "copy", "-copyinkf", "-f", "mov"];
        // A last sample of no known length would be hidden.
        let lasting = ["-bsf", r"setts=pts=PTS:dts=DTS:duration=if(DURATION\,DURATION\,if(N\,DTS-PREV_INDTS))"];
        output_of(ffmpeg().args(source.input()).args(copy).args(lasting).arg(file_url(file))).ok()?;
        let track = Movie::open(file).ok()?.track(1)?;
        let description = description.or_else(|| guest::description(source, index, track.description()?))?;
        let table = boxed(b"stsd", &[&1_u64.to_be_bytes()[..], &description].concat());
        let trak = track::edited(&track.trak, &mut |kind, _| Ok((kind == b"stsd").then(|| table.clone()))).ok()?;
        Some(Track { trak, ..track })
    }

    fn needs_source(&self) -> bool {
        self.takes_captions || self.takes_dynamic_hdr || self.dolby.is_some()
    }

    fn changes_frames(&self) -> bool {
        self.needs_source() || self.packing.is_some()
    }

    /// Whether the frames are to be encoded as MP4 files, which take their messages and are then joined.
    pub fn needs_parts(&self) -> bool {
        self.changes_frames() && !self.takes_messages()
    }

    /// Whether there is something for the result itself.
    pub fn changes_result(&self) -> bool {
        let has_notes = !self.boxes.is_empty() || self.projection.is_some() || self.cover.is_some();
        let has_tracks = !self.tracks.is_empty() || !self.guests.is_empty() || !self.streams.is_empty();
        self.changes_frames() && self.takes_messages() || has_notes || has_tracks
    }

    /// Each of `parts` is a file to read, one to write, and the time that its first frame has in the result.
    pub fn apply_to_parts(&self, source: Source, parts: &[(PathBuf, PathBuf, i64)]) -> Result<()> {
        let boxes = Vec::from_iter(self.dolby_record());
        self.change_frames(
            source,
            parts.iter().map(|(from, to, origin)| {
                (*origin, |change: Change| Movie::open(from)?.write(to, &boxes, &[], Some(change)))
            }),
        )
    }

    /// The first frame of the `result` has the time `origin`.
    pub fn apply(&self, source: Source, result: &Path, origin: i64) -> Result<()> {
        if self.changes_frames() && self.takes_messages() {
            self.change_frames(
                source,
                [(origin, |change: Change| self.write(source.probe, result, origin, Some(change)))],
            )
        } else {
            self.write(source.probe, result, origin, None)
        }
    }

    /// Each of `files` is the time of its first frame, and what writes it with changed frames.
    fn change_frames(
        &self,
        Source { probe, clip, retiming }: Source,
        files: impl IntoIterator<Item = (i64, impl FnOnce(Change) -> Result<()>)>,
    ) -> Result<()> {
        let (name, goes_back) = (probe.path.display(), retiming.is_some_and(Retiming::goes_back));
        let mut reader = self.needs_source().then(|| Reader::start(probe, clip, goes_back)).transpose()?;
        let (period, mut carried, mut damaged) = ((1e6 / quotient(clip.rate)) as i64, 0, 0);
        if self.takes_captions && goes_back {
            warn!("{name}: captions make sense only in their own order, and so are not in the result's frames");
        }
        for (origin, write) in files {
            let mut change = |frame: &mut Vec<u8>, time: i64, next: Option<i64>| {
                let (time, next) = (origin + time, next.map(|next| origin + next));
                let (shown, Range { start, end }) = match retiming {
                    Some(retiming) => retiming.in_source(time, period),
                    None => (time, time..next.unwrap_or(time + period)),
                };
                let end = end.min(self.span.duration.unwrap_or(end));
                let [start, end, shown] = [start, end, shown].map(|time| self.span.start + time);
                let found = reader.as_mut().map(|reader| reader.take(start..end, shown)).transpose()?;
                let Found { captions, dynamic_hdr, rpu } = found.unwrap_or_default();
                let wanted = [(self.takes_dynamic_hdr, dynamic_hdr), (self.takes_captions && !goes_back, captions)];
                let messages: Vec<_> = wanted.into_iter().filter(|it| it.0).flat_map(|it| it.1).collect();
                let rpu = rpu.zip(self.dolby.as_ref());
                let rpu = rpu.map(|(rpu, (dolby, result))| {
                    dolby.adapted(rpu, [result.raw.width, result.raw.height], self.codec == Some(Codec::Av1))
                });
                (carried, damaged) =
                    (carried + messages.len() + rpu.iter().len(), damaged + u64::from(rpu == Some(None)));
                let (is_hevc, packing) = (self.codec == Some(Codec::Hevc), self.packing.as_deref());
                *frame = match self.codec {
                    Some(Codec::Vp9) => return Ok(messages.into_iter().next()),
                    Some(Codec::Av1) => {
                        messages::inserted_in_av1(frame, &[messages, Vec::from_iter(rpu.flatten())].concat())?
                    }
                    _ => messages::inserted(frame, is_hevc, &messages, packing, rpu.flatten())?,
                };
                Ok(None)
            };
            write(&mut change)?;
        }
        if damaged > 0 {
            warn!("{name}: the Dolby Vision metadata of {damaged} frames is damaged, and is left out");
        }
        if self.needs_source() && carried == 0 && !goes_back {
            warn!("{name}: its captions or dynamic HDR metadata are not in these frames, and so not in the result's");
        }
        Ok(())
    }

    fn dolby_record(&self) -> Option<Vec<u8>> {
        self.dolby.as_ref().and_then(|(dolby, result)| dolby.boxed(result, self.codec?))
    }

    fn write(&self, source: &Probe, path: &Path, origin: i64, change: Option<Change>) -> Result<()> {
        let record = self.dolby_record();
        if self.stock == Some(Stock::Transport) {
            return broadcast::add_streams(path, origin, source, &self.streams, self.span);
        }
        if self.is_movie() {
            let boxes = self.boxes.iter().cloned().chain(record).chain(self.projection.iter().map(Projection::boxed));
            let mut movie = Movie::open(path)?;
            self.cover.iter().for_each(|cover| movie.add_cover(cover));
            return movie.write(path, &boxes.collect::<Vec<_>>(), &self.tracks, change);
        }
        // Matroska lists the kinds of addition that a track has, and holds Dolby's box as one. WebM's are fixed.
        let [most, mapping, id, kind, data] = [0x55ee, 0x41e4, 0x41f0, 0x41e7, 0x41ed];
        let mut entry = record
            .map_or(Vec::new(), |it| element(mapping, &[element(kind, &it[4..8]), element(data, &it[8..])].concat()));
        if self.takes_dynamic_hdr && (self.stock, self.codec) == (Some(Stock::Matroska), Some(Codec::Vp9)) {
            let [most, id, kind] = [most, id, kind].map(|it| number(it, blocks::REGISTERED));
            entry.extend([most, element(mapping, &[id, kind].concat())].concat());
        }
        let video = self.projection.iter().flat_map(Projection::element).collect();
        let tracks =
            self.guests.iter().map(|it| Ok((&it.entry[..], it.blocks(&source.path)?))).collect::<Result<_>>()?;
        segment::write(path, segment::Additions { entry, video, tracks, origin: (origin + 500) / 1000 }, change)
    }
}
