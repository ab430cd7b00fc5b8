//! A track that ffmpeg does not know, on its way into Matroska.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::blocks::{Block, Items, KEY_FRAME};
use super::segment::Blocks;
use super::track::Track;
use crate::files::boxes::boxed;
use crate::files::ffmpeg::{Probe, ffmpeg, output_of};
use crate::files::video::ebml::{
    CODEC_ID, LANGUAGE, PIXEL_HEIGHT, PIXEL_WIDTH, TRACK_NUMBER, TRACK_TYPE, TRACK_UID, VIDEO, child, element, floats,
    number, value, without,
};
use crate::files::video::header;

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

/// QuickTime's description of a track that is no movie's. `own` is what ffmpeg makes of it.
pub fn description(source: &Probe, index: usize, own: Vec<u8>) -> Option<Vec<u8>> {
    let Some(format) = windows_format(source, index) else {
        let entry = header::track_entry(source, index)?;
        return child(&entry, CODEC_ID)?
            .ends_with(b"_QUICKTIME")
            .then(|| child(&entry, CODEC_PRIVATE).map(Vec::from))?;
    };
    if source.streams()[index]["codec_type"] == "video" {
        return Some(own);
    }
    let kind = [b'm', b's', *format.get(1)?, format[0]];
    let wave = [boxed(b"frma", &kind), boxed(&kind, &format), boxed(&[0; 4], &[])].concat();
    Some(boxed(&kind, &[&own[8..], &boxed(b"wave", &wave)].concat()))
}

/// The WAVEFORMATEX or BITMAPINFOHEADER by which AVI, ASF and some tracks of Matroska describe their codec.
pub fn windows_format(source: &Probe, index: usize) -> Option<Vec<u8>> {
    let entry = header::track_entry(source, index).unwrap_or_default();
    if !matches!(source.format(), "avi" | "asf") && child(&entry, CODEC_ID)?.get(1..5)? != b"_MS/" {
        return None;
    }
    let copy = ["-map", &format!("0:{index}"), "-map_metadata", "-1", "-c", "copy", "-t", "0", "-f", "avi", "pipe:1"];
    let (avi, _) = output_of(ffmpeg().args(source.input()).args(copy)).ok()?;
    let (length, rest) = avi[avi.windows(4).position(|name| name == b"strf")? + 4..].split_first_chunk()?;
    rest.get(..u32::from_le_bytes(*length) as usize).map(Vec::from)
}

impl Guest {
    /// Matroska has a codec ID for any sound or video that QuickTime or Windows describes, and none for its data.
    pub fn of_movie(track: Track, source: &Probe, index: usize) -> Option<Self> {
        let [flag_default, audio, sampling_frequency, channels] = [0x88, 0xe1, 0xb5, 0x9f];
        let stream = &source.streams()[index];
        let count = |id, name: &str| Some(number(id, stream[name].as_u64().filter(|&count| count > 0)?));
        let (kind, codecs, details) = match stream["codec_type"].as_str()? {
            "video" => {
                let size = [count(PIXEL_WIDTH, "width")?, count(PIXEL_HEIGHT, "height")?];
                (1, ["V_QUICKTIME", "V_MS/VFW/FOURCC"], element(VIDEO, &size.concat()))
            }
            "audio" => {
                let rate = floats(sampling_frequency, &[stream["sample_rate"].as_str()?.parse().ok()?]);
                (2, ["A_QUICKTIME", "A_MS/ACM"], element(audio, &[rate, count(channels, "channels")?].concat()))
            }
            _ => return None,
        };
        let format = windows_format(source, index);
        let entry = [
            number(TRACK_TYPE, kind),
            number(flag_default, 0),
            element(LANGUAGE, stream["tags"]["language"].as_str().unwrap_or("und").as_bytes()),
            element(CODEC_ID, codecs[usize::from(format.is_some())].as_bytes()),
            element(CODEC_PRIVATE, &format.or_else(|| track.description())?),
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
