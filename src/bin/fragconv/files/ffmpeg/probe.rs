//! What `ffprobe` finds in a file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::input;
use super::packets::{AllPackets, Packets, number};
use super::report::{Changes, Distinct, KINDS_OF_FRAME, Report, ask};
use crate::files::picture::check_pixels;

/// What ffmpeg's readers say of a file that ends too soon. They then report success all the same.
const CUT_OFF: [&str; 3] = ["partial file", "ended prematurely", "Packet corrupt"];
/// ffmpeg looks for streams in the first seconds only, and keeps what it reads meanwhile. A broadcast is read again
/// from its start afterwards, so all of it can be searched with nothing kept.
const SEARCH_BROADCAST: &[&str] = &["-analyzeduration", "1e12", "-probesize", "1e15", "-fflags", "+nobuffer"];
const SEARCH_FURTHER: &[&str] = &["-analyzeduration", "1e12", "-probesize", "256e6"];
const SHORT_CLIP_PIXELS: f64 = 1e8;
const FRAME_ENTRIES: &str = "frame=width,height,sample_aspect_ratio,interlaced_frame,top_field_first,pix_fmt,\
    color_range,color_space,color_primaries,color_transfer:frame_tags=stereo_mode:frame_side_data=side_data_type,\
    displaymatrix,red_x,red_y,green_x,green_y,blue_x,blue_y,white_point_x,white_point_y,min_luminance,max_luminance,\
    max_content,max_average";

/// A file that is whole, and has pictures of a size that is taken.
pub struct Probe {
    pub path: PathBuf,
    report: Value,
    packets: AllPackets,
    messages: Vec<String>,
    search: &'static [&'static str],
    /// The index of the main stream of pictures.
    pub index: usize,
}

impl Probe {
    /// Reads all packets and decodes next to none, which counts the frames and finds a cut before any work is done.
    pub fn of(path: &Path) -> Result<Self> {
        let mut probe = Self::read(path, &[])?;
        if probe.has_late_streams() {
            probe = Self::read(path, if probe.is_broadcast() { SEARCH_BROADCAST } else { SEARCH_FURTHER })?;
        }
        // ffmpeg would show text as a film of a terminal.
        ensure!(probe.format() != "tty", "it is text, and neither a picture nor a video");
        let is_video = |stream: &Value| stream["codec_type"] == "video" && stream["disposition"]["attached_pic"] != 1;
        let videos = || probe.streams().iter().enumerate().filter(|(_, stream)| is_video(stream)).map(|found| found.0);
        // A recording of one channel may list the streams of all.
        let main = videos().find(|&index| probe.packets(index).count > 0).or(videos().next());
        probe.index = main.with_context(|| {
            format!(
                "it {}holds no picture and no video",
                if probe.streams().is_empty() { "is cut off, or " } else { "" }
            )
        })?;
        // Broadcasts have gaps, and are made to be cut anywhere.
        if let Some(line) = probe.complaint().filter(|_| !probe.is_broadcast()) {
            let lost = probe.frames_cut_off().map(|count| format!(", and lacks {count} frames"));
            bail!("the file is cut off or damaged{}: {line}", lost.unwrap_or_default());
        }
        let [width, height] = ["width", "height"].map(|side| probe.video()[side].as_u64().unwrap_or(0));
        ensure!(
            width > 0 || probe.messages.is_empty(),
            "its size cannot be read, or is too large: {}",
            super::summary(&probe.messages)
        );
        check_pixels(width, height)?;
        Ok(probe)
    }

    fn read(path: &Path, search: &'static [&'static str]) -> Result<Self> {
        let sections = ["-show_streams", "-show_format", "-show_chapters", "-show_pixel_formats"];
        let asked = ask(path, &[search, &sections, &["-show_entries", AllPackets::ENTRIES]].concat());
        let (Report { list, rest }, messages) =
            asked.map_err(|error| match error.to_string().starts_with("ffprobe failed") {
                true => error.context("it is cut off, damaged, or neither a picture nor a video"),
                false => error,
            })?;
        Ok(Self { path: path.into(), report: rest, packets: list, messages, search, index: 0 })
    }

    /// Whether some stream starts too late to be listed.
    pub fn has_unlisted_streams(&self) -> bool {
        self.report["format"]["nb_streams"].as_u64() > Some(self.streams().len() as u64)
    }

    /// A broadcast lists its streams early, but only their packets describe them, in the first 5 s or 5 MB.
    fn has_late_streams(&self) -> bool {
        let origin = self.start();
        let is_late = |(index, stream): (usize, &Value)| {
            let Packets { start, position, .. } = self.packets(index);
            matches!(stream["codec_type"].as_str(), Some("audio" | "video"))
                && (start > Some(origin + 3.0) || position > Some(3e6))
        };
        self.has_unlisted_streams() || self.is_broadcast() && self.streams().iter().enumerate().any(is_late)
    }

    /// The arguments with which ffmpeg finds the same streams.
    pub fn input(&self) -> Vec<OsString> {
        self.search.iter().map(OsString::from).chain(input(&self.path)).collect()
    }

    /// A call that prints these `entries` of the main stream as it goes, each on a line with its name.
    pub fn list(&self, entries: &str) -> Command {
        let mut command = Command::new("ffprobe");
        command.args(["-v", "error", "-of", "default=noprint_wrappers=1", "-select_streams", &self.index.to_string()]);
        command.args(["-skip_loop_filter", "all", "-show_entries", entries]).args(self.input()).stdin(Stdio::null());
        command
    }

    pub fn streams(&self) -> &[Value] {
        self.report["streams"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn video(&self) -> &Value {
        &self.streams()[self.index]
    }

    pub fn packets(&self, stream: usize) -> Packets {
        self.packets.0.get(&stream).copied().unwrap_or_default()
    }

    pub fn frames(&self) -> Option<u64> {
        Some(self.packets(self.index).count).filter(|&count| count > 0)
    }

    /// What the reader said of a packet that is not whole.
    pub fn complaint(&self) -> Option<&String> {
        self.messages.iter().find(|line| CUT_OFF.iter().any(|words| line.contains(words)))
    }

    /// How many frames the header promises after the last that is there.
    pub fn frames_cut_off(&self) -> Option<u64> {
        let is_guessed = self.is_broadcast() || self.messages.iter().any(|line| line.contains("from bitrate"));
        let video = self.video();
        self.frames_short_of(match self.format() {
            "avi" => number(&video["nb_frames"])? * quotient(ratio(video["time_base"].as_str()?)?),
            "mov" => number(&video["duration"])?,
            _ => number(&self.report["format"]["duration"]).filter(|_| !is_guessed)?,
        })
    }

    /// How many frames it would take to last so many seconds.
    pub fn frames_short_of(&self, promised: f64) -> Option<u64> {
        let pictures = self.packets(self.index);
        // These give the length of each stream, and the others that of the longest.
        let reached = match self.format() {
            "avi" | "mov" => pictures.end?,
            _ => self.packets.0.values().filter_map(|packets| packets.end).reduce(f64::max)?,
        };
        let period = (pictures.end? - pictures.start? - pictures.gap_time) / pictures.count as f64;
        // Only AVI counts frames. Elsewhere, the last one's length may be known to the header alone.
        let slack = if self.format() == "avi" { 0.5 * period } else { 1.5 * period + pictures.gap_time };
        (period > 0.0 && promised - reached > slack).then(|| ((promised - reached) / period).round() as u64)
    }

    /// When its first stream starts, in seconds.
    pub fn start(&self) -> f64 {
        number(&self.report["format"]["start_time"]).unwrap_or(0.0)
    }

    pub fn has_chapters(&self) -> bool {
        self.report["chapters"][0].is_object()
    }

    /// The first of ffmpeg's names for the container, which is `mov` for MP4 and `matroska` for WebM.
    pub fn format(&self) -> &str {
        self.report["format"]["format_name"].as_str().and_then(|names| names.split(',').next()).unwrap_or_default()
    }

    /// The number that a stream has in its file: a movie's track ID, or a broadcast's PID.
    pub fn id(&self, index: usize) -> Option<u32> {
        u32::from_str_radix(self.streams()[index]["id"].as_str()?.strip_prefix("0x")?, 16).ok()
    }

    /// An MPEG transport or program stream.
    pub fn is_broadcast(&self) -> bool {
        matches!(self.format(), "mpegts" | "mpeg")
    }

    /// ffmpeg's description of the main stream's pixels.
    pub fn pixel_format(&self) -> Result<&Value> {
        let mut known = self.report["pixel_formats"].as_array().into_iter().flatten();
        let found = known.find(|format| format["name"] == self.video()["pix_fmt"]);
        found.with_context(|| format!("this ffmpeg cannot decode its {} pictures", self.video()["codec_name"]))
    }

    /// One of each kind of key frame in the main stream. They tell what a header does not, and what changes on the way.
    pub fn key_frames(&self) -> Result<Vec<Value>> {
        let index = self.index.to_string();
        // MPEG-2's decoder would hold a frame back, and drop it if the shape changes.
        let key_frames = ["-skip_frame", "nokey", "-flags", "+low_delay"];
        // A short clip may have only one, and is quick to decode whole.
        let [width, height] = ["width", "height"].map(|side| number(&self.video()[side]).unwrap_or(0.0));
        let is_short = self.packets(self.index).count as f64 * width * height < SHORT_CLIP_PIXELS;
        let decoding = if is_short { &[][..] } else { &key_frames };
        let questions = ["-select_streams", &index, "-show_entries", FRAME_ENTRIES];
        let (report, _): (Report<Distinct>, _) = ask(&self.path, &[self.search, decoding, &questions].concat())?;
        Ok(report.list.0)
    }

    /// Decodes the main stream, for the number of each frame at which its size or the shape of its pixels changes.
    pub fn changes_of_shape(&self) -> Result<Vec<(u64, Value)>> {
        let (index, entries) = (self.index.to_string(), "frame=width,height,sample_aspect_ratio");
        let questions = ["-threads", "0", "-select_streams", &index, "-show_entries", entries];
        let (report, _): (Report<Changes>, _) = ask(&self.path, &[self.search, &questions].concat())?;
        ensure!(
            report.list.found.len() <= KINDS_OF_FRAME,
            "its shape changes over {KINDS_OF_FRAME} times. Cut it into parts"
        );
        Ok(report.list.found)
    }
}

/// The notes on a stream or a frame.
pub fn side_data(owner: &Value) -> &[Value] {
    owner["side_data_list"].as_array().map_or(&[], Vec::as_slice)
}

/// Reads `30000/1001` or `16:11`. A zero stands for an unknown value.
pub fn ratio(text: &str) -> Option<[u32; 2]> {
    let (above, below) = text.split_once(['/', ':'])?;
    Some([above.parse().ok()?, below.parse().ok()?]).filter(|both| !both.contains(&0))
}

pub fn quotient([above, below]: [u32; 2]) -> f64 {
    f64::from(above) / f64::from(below)
}
