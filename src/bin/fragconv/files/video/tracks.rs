//! All that a result takes over beside the frames: sound, subtitles, attachments, chapters and tags.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use log::info;
use serde_json::Value;

use super::captions;
use super::clip::Clip;
use super::container::{Container, MATROSKA};
use super::graft::{Graft, Movie};
use super::streams::{is_broadcast_data, is_readable_sound, timed_streams};
use super::wishes::{SOUND_CODEC, Span, Wishes};
use crate::files::ffmpeg::{Probe, ffmpeg, file_url, output_of};
use crate::files::output::Output;

const TEXT_SUBTITLES: [&str; 7] = ["subrip", "ass", "ssa", "webvtt", "mov_text", "text", "eia_608"];
const BITMAP_SUBTITLES: [&str; 4] = ["dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle", "xsub"];
/// Seconds of sound that an encoder may have put before the start, and that hold nothing.
const PRIMING: f64 = 0.06;
/// Seconds by which sound may be out of step unnoticed.
const IN_STEP: f64 = 0.03;

/// ffmpeg's options for them, where input 1 is the source and input 2 has its captions.
#[derive(Default)]
pub struct Tracks {
    pub words: Vec<OsString>,
    /// These follow the user's, whose codec is not meant for a cover.
    pub last_words: Vec<String>,
    pub losses: Vec<String>,
    pub captions: Option<PathBuf>,
    /// What ffmpeg takes only from files. They are never finished, and so are deleted.
    files: Vec<Output>,
    /// The last stream of the result so far.
    count: usize,
}

impl Tracks {
    /// If the result `is_movie`, the tracks that ffmpeg cannot carry are left to the `graft`.
    pub fn new(
        source: &Probe,
        clip: &Clip,
        container: &Container,
        wishes: &Wishes,
        (graft, is_movie): (&mut Graft, bool),
    ) -> Result<Self> {
        // Samples of an unknown kind cannot be cut, and an edit list would only hide what was not asked for.
        let is_whole = wishes.span == Span::default() && source.start().abs() < IN_STEP;
        let movie =
            (is_movie && is_whole && source.format() == "mov").then(|| Movie::open(&source.path).ok()).flatten();
        let (mut tracks, mut covers) = (Self::default(), Vec::new());
        if clip.notes.has_captions {
            tracks.add_captions(source, container, graft.takes_captions())?;
        }
        for (index, stream) in source.streams().iter().enumerate().filter(|&(index, _)| index != source.index) {
            let [kind, codec] = ["codec_type", "codec_name"].map(|name| stream[name].as_str().unwrap_or("unknown"));
            let is_cover = stream["disposition"]["attached_pic"] == 1 && matches!(codec, "mjpeg" | "png");
            let options = match kind {
                // They are only listed, or serve a disc's menus, or come as chapters and tags.
                "audio" | "video" | "data" if source.packets(index).count == 0 && !is_cover => continue,
                "data"
                    if codec == "dvd_nav_packet" || stream["codec_tag_string"] == "text" && source.has_chapters() =>
                {
                    continue;
                }
                "data"
                    if stream["codec_tag_string"] == "tmcd" && !container.lacks_times() && container.has_chapters =>
                {
                    continue;
                }
                // It may tell where the camera was.
                "data" if wishes.strip => continue,
                "data" if container.muxer == "mpegts" && is_broadcast_data(source, stream) => {
                    Some(vec!["c copy".into()])
                }
                "audio" => tracks.sound(source, index, container, wishes),
                "subtitle" => subtitles(source, stream, container),
                "attachment" if *container == MATROSKA => Some(vec!["c copy".into()]),
                "video" if is_cover && *container == MATROSKA => {
                    covers.push((index, codec));
                    continue;
                }
                "video" if is_cover && container.muxer == "mp4" || is_copied_video(source, index, container) => {
                    tracks.last_words.extend([format!("-c:{}", tracks.count + 1), "copy".into()]);
                    Some(vec![format!("disposition {}", if is_cover { "attached_pic" } else { "0" })])
                }
                _ => None,
            };
            let id = stream["id"].as_str().and_then(|id| u32::from_str_radix(id.strip_prefix("0x")?, 16).ok());
            match options.ok_or_else(|| movie.as_ref()?.track(id.filter(|_| !is_cover)?)) {
                Ok(options) => tracks.map(&format!("1:{index}"), &options),
                // It repeats the turn that has been applied.
                Err(Some(track)) if track.mentions(b"quicktime.video-orientation") => {}
                Err(Some(track)) => graft.tracks.push(track),
                Err(None) => {
                    tracks.losses.push(format!("stream {index} of the source ({kind}, {codec}) cannot be kept"))
                }
            }
        }
        covers.into_iter().try_for_each(|(index, codec)| tracks.attach_cover(source, index, codec))?;
        if source.has_unlisted_streams() {
            tracks.losses.push("a stream of the source starts too late for ffmpeg to find, and cannot be kept".into());
        }
        if source.has_chapters() && !container.has_chapters {
            tracks.losses.push("this kind of file holds no chapters".into());
        }
        tracks.tag(source, wishes.strip);
        Ok(tracks)
    }

    /// Each option is a name, a space and a value, for this stream alone.
    fn map(&mut self, stream: &str, options: &[String]) {
        self.count += 1;
        self.words.extend(["-map".into(), stream.into()]);
        for (name, value) in options.iter().filter_map(|option| option.split_once(' ')) {
            self.words.extend([format!("-{name}:{}", self.count).into(), value.into()]);
        }
    }

    fn sound(&mut self, source: &Probe, index: usize, container: &Container, wishes: &Wishes) -> Option<Vec<String>> {
        let (stream, packets) = (&source.streams()[index], source.packets(index));
        let codec = stream["codec_name"].as_str().filter(|_| is_readable_sound(stream))?;
        let origin = timed_streams(source).filter_map(|index| source.packets(index).start).reduce(f64::min);
        let delay = packets.start.zip(origin).map_or(0.0, |(start, origin)| start - origin);
        // Packets cannot be copied in part, and what is copied is heard.
        let hidden = packets.hidden_after.max(if container.has_edit_lists() { 0.0 } else { packets.hidden_before });
        let needs_silence = container.lacks_times() && delay + packets.gap_time > IN_STEP;
        let can_copy = container.sound.copied.contains(&codec) && hidden < PRIMING && !needs_silence;
        if can_copy || wishes.value(SOUND_CODEC) == Some("copy") {
            return Some(vec!["c copy".into()]);
        }
        let channels = stream["channels"].as_u64().unwrap_or(2);
        let encoder =
            container.sound.encoder.map(|name| if name == "flac" && channels > 8 { "pcm_s24le" } else { name })?;
        info!("{}: its {codec} sound is encoded again with {encoder}", source.path.display());
        let mut options = vec![format!("c {encoder}")];
        let mut filters =
            format!("filter aresample=async=1{}", if container.lacks_times() { ":first_pts=0" } else { "" });
        if matches!(encoder, "aac" | "libopus") {
            options.push(format!("b {}k", 96 * channels.min(8)));
            if wishes.value(SOUND_CODEC).is_none_or(|named| named == encoder) {
                let layout = usual_layout(stream["channel_layout"].as_str().unwrap_or_default(), channels);
                filters += &format!(",aformat=channel_layouts={layout}");
                self.losses.extend(
                    (channels > 8).then(|| format!("the {channels} channels of stream {index} are mixed into 7.1")),
                );
            }
        }
        Some([options, vec![filters]].concat())
    }

    /// More players show a track, so they become one even if they stay `in_frames` too.
    fn add_captions(&mut self, source: &Probe, container: &Container, in_frames: bool) -> Result<()> {
        let cause = match container.subtitles.encoder.map(|encoder| captions::read(source).map(|text| (encoder, text)))
        {
            Some(Ok((encoder, Some(text)))) => {
                info!("{}: its closed captions become a subtitle track", source.path.display());
                self.captions = Some(self.file("captions.ass", &text)?);
                self.map("2:0", &[format!("c {}", if *container == MATROSKA { "ass" } else { encoder })]);
                return Ok(());
            }
            Some(Ok(_)) => "they are empty, or not in the CEA-608 that ffmpeg reads".into(),
            Some(Err(error)) => error.to_string(),
            None => "this kind of file holds no text. .mp4, .mov, .mkv and .webm do".into(),
        };
        self.losses.extend((!in_frames).then(|| format!("the closed captions are lost: {cause}")));
        Ok(())
    }

    /// Matroska has a cover as an attachment, which ffmpeg reads as a stream but would write back as video.
    fn attach_cover(&mut self, source: &Probe, index: usize, codec: &str) -> Result<()> {
        let copy = ["-map", &format!("0:{index}"), "-c", "copy", "-f", "image2pipe", "pipe:1"];
        let file = self.file("cover", &output_of(ffmpeg().args(source.input()).args(copy))?.0)?;
        let (kind, usual) = if codec == "png" { ("png", "cover.png") } else { ("jpeg", "cover.jpg") };
        let name = source.streams()[index]["tags"]["filename"].as_str().unwrap_or(usual);
        self.count += 1;
        self.words.extend(["-attach".into(), file_url(&file)]);
        for tag in [format!("mimetype=image/{kind}"), format!("filename={name}")] {
            self.words.extend([format!("-metadata:s:{}", self.count).into(), tag.into()]);
        }
        Ok(())
    }

    fn file(&mut self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let file = self.files.push_mut(Output::create(&std::env::temp_dir().join(format!("fragconv-{name}")))?);
        file.file.write_all(bytes)?;
        Ok(file.being_written().into())
    }

    fn tag(&mut self, source: &Probe, strip: bool) {
        let global = if strip { "-map_metadata:g -1 -metadata:s creation_time=" } else { "-map_metadata:g 1:g" };
        self.words.extend(global.split(' ').chain(["-map_chapters", "1"]).map(OsString::from));
        // The video's other tags tell how it was coded.
        for (name, value) in source.video()["tags"].as_object().into_iter().flatten() {
            let name = name.to_lowercase();
            let is_kept = name == "language" || !strip && (name == "title" || name == "timecode");
            if let Some(value) = value.as_str().filter(|_| is_kept) {
                self.words.extend(["-metadata:s:0".into(), format!("{name}={value}").into()]);
            }
        }
    }
}

/// One that has a place for each channel, and that ffmpeg writes rightly as AAC and Opus. By itself it would refuse some
/// layouts, shuffle others, or choose one that leaves out the bass.
fn usual_layout(layout: &str, channels: u64) -> &'static str {
    match (channels, layout) {
        (1, _) => "mono",
        (2, _) => "stereo",
        (7.., _) | (_, "6.0" | "hexagonal") => "7.1",
        _ => "5.1",
    }
}

fn subtitles(source: &Probe, stream: &Value, container: &Container) -> Option<Vec<String>> {
    let codec = stream["codec_name"].as_str()?;
    // Players lay a DVD's subtitles on the video's own pixels, unless they name the size that they were made for.
    let is_sized = stream["width"].as_u64() > Some(0);
    if container.subtitles.copied.contains(&codec) && (is_sized || codec != "dvd_subtitle") {
        return Some(vec!["c copy".into()]);
    }
    if !BITMAP_SUBTITLES.contains(&codec) {
        return Some(vec![format!("c {}", container.subtitles.encoder.filter(|_| TEXT_SUBTITLES.contains(&codec))?)]);
    }
    let canvas = match (is_sized, codec) {
        (false, "dvb_subtitle") => "720x576".into(),
        (true, _) => format!("{}x{}", stream["width"], stream["height"]),
        _ => format!("{}x{}", source.video()["width"], source.video()["height"]),
    };
    Some(vec![format!("c {}", container.bitmap_encoder?), format!("s {canvas}")])
}

/// A further video, such as another angle, is passed on as it is.
fn is_copied_video(source: &Probe, index: usize, container: &Container) -> bool {
    let (stream, packets) = (&source.streams()[index], source.packets(index));
    matches!(stream["codec_name"].as_str(), Some("h264" | "hevc" | "mpeg4"))
        && container.encoders.contains(&"libx264")
        && matches!(source.format(), "mov" | "matroska")
        && packets.hidden_before + packets.hidden_after == 0.0
}
