//! A track that ffmpeg does not know, on its way into Matroska.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::blocks::{Block, Items, KEY_FRAME};
use super::segment::Blocks;
use super::track::Track;
use crate::files::ffmpeg::Probe;
use crate::files::video::ebml::{child, element, floats, number, value, without};
use crate::files::video::header::{self, TRACK_NUMBER, TRACK_TYPE, TRACK_UID, VIDEO};

const CODEC_ID: u32 = 0x86;
const CODEC_PRIVATE: u32 = 0x63a2;

pub struct Guest {
    /// All but its number.
    pub entry: Vec<u8>,
    origin: Origin,
}

enum Origin {
    Movie(Track),
    /// The track's number, and the milliseconds that are wanted.
    Matroska(u64, Range<i64>),
}

/// QuickTime's, if a track of Matroska has one.
pub fn description(source: &Probe, index: usize) -> Option<Vec<u8>> {
    let entry = header::track_entry(source, index)?;
    child(&entry, CODEC_ID)?.ends_with(b"_QUICKTIME").then(|| child(&entry, CODEC_PRIVATE).map(Vec::from))?
}

impl Guest {
    /// Matroska has a codec ID for any sound or video that QuickTime describes, and none for its data.
    pub fn of_movie(track: Track, source: &Probe, index: usize) -> Option<Self> {
        let [language, flag_default] = [0x22_b59c, 0x88];
        let [audio, sampling_frequency, channels, pixel_width, pixel_height] = [0xe1, 0xb5, 0x9f, 0xb0, 0xba];
        let stream = &source.streams()[index];
        let count = |id, name: &str| Some(number(id, stream[name].as_u64().filter(|&count| count > 0)?));
        let (kind, codec, details) = match stream["codec_type"].as_str()? {
            "video" => {
                let size = [count(pixel_width, "width")?, count(pixel_height, "height")?];
                (1, b"V_QUICKTIME", element(VIDEO, &size.concat()))
            }
            "audio" => {
                let rate = floats(sampling_frequency, &[stream["sample_rate"].as_str()?.parse().ok()?]);
                (2, b"A_QUICKTIME", element(audio, &[rate, count(channels, "channels")?].concat()))
            }
            _ => return None,
        };
        let entry = [
            number(TRACK_TYPE, kind),
            number(flag_default, 0),
            element(language, stream["tags"]["language"].as_str().unwrap_or("und").as_bytes()),
            element(CODEC_ID, codec),
            element(CODEC_PRIVATE, &track.description()?),
            details,
        ];
        let is_plain = track.samples().is_ok();
        is_plain.then(|| Self { entry: entry.concat(), origin: Origin::Movie(track) })
    }

    /// The part in these microseconds. A block's duration is copied, so its clock must be that of the result.
    pub fn of_matroska(source: &Probe, index: usize, times: Range<i64>) -> Option<Self> {
        let entry = header::track_entry(source, index).filter(|_| source.streams()[index]["time_base"] == "1/1000")?;
        let origin = Origin::Matroska(value(child(&entry, TRACK_NUMBER)?), times.start / 1000..times.end / 1000);
        Some(Self { entry: without(&entry, &[TRACK_NUMBER, TRACK_UID]), origin })
    }

    /// Their times are milliseconds from the start of the part.
    pub fn blocks(&self, source: &Path) -> Result<Blocks<'_>> {
        Ok(match &self.origin {
            Origin::Matroska(track, times) => {
                let blocks = Items::open(source)?.of_track(*track);
                let blocks = blocks.skip_while(|block| block.time < times.start || !block.is_key());
                let blocks = blocks.take_while(|block| block.time < times.end);
                Box::new(blocks.map(|block| Ok(Block { time: block.time.saturating_sub(times.start), ..block })))
            }
            Origin::Movie(track) => {
                let mut file = File::open(&track.file)?;
                Box::new(track.samples()?.map(move |(place, seconds, is_key)| {
                    let mut frame = Vec::new();
                    file.seek(SeekFrom::Start(place.start))?;
                    (&file).take(place.end - place.start).read_to_end(&mut frame)?;
                    let (time, flags) = ((1e3 * seconds).round() as i64, if is_key { KEY_FRAME } else { 0 });
                    Ok(Block { track: 0, time, flags, frame, group: None })
                }))
            }
        })
    }
}
