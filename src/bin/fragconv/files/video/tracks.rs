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
use super::graft::{Graft, cut_subtitles, windows_format};
use super::streams::{is_readable_sound, origin, start_all_streams_together};
use super::wishes::{SOUND_CODEC, Wishes};
use crate::files::ffmpeg::{Probe, ffmpeg, file_url, first_encoder, input, output_of};
use crate::files::output::Output;

const TEXT_SUBTITLES: [&str; 7] = ["subrip", "ass", "ssa", "webvtt", "mov_text", "text", "eia_608"];
const BITMAP_SUBTITLES: [&str; 4] = ["dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle", "xsub"];
/// Seconds of sound that an encoder may have put before the start, and that hold nothing.
const PRIMING: f64 = 0.06;
/// Seconds by which sound may be out of step unnoticed.
const IN_STEP: f64 = 0.03;
/// These drop the subtitles before a part. A text that is still showing stays. Teletext is sent again and again.
const CUT_TELETEXT: &str = r"bsf noise=drop=lt(pts\,0)";
const CUT_TEXT: &str = concat!(
    r"bsf noise=drop=lt(pts\,0)*lte(pts+duration\,0),",
    r"setts=pts=max(PTS\,0):dts=max(DTS\,0):duration=DURATION+min(PTS\,0)"
);

/// ffmpeg's options for them, where input 1 is the source. Then come the `texts`.
#[derive(Default)]
pub struct Tracks {
    pub words: Vec<OsString>,
    /// These follow the user's, whose codec is not meant for a cover.
    pub last_words: Vec<String>,
    pub losses: Vec<String>,
    /// Files of subtitles: the captions, timed from the first frame, or all that a late part cuts.
    pub texts: Vec<PathBuf>,
    /// What ffmpeg takes only from files.
    files: Vec<Output>,
    /// The last stream of the result so far.
    count: usize,
}

impl Tracks {
    /// The tracks that ffmpeg cannot carry are left to the `graft`.
    pub fn new(source: &Probe, clip: &Clip, container: &Container, wishes: &Wishes, graft: &mut Graft) -> Result<Self> {
        let is_late = wishes.span.start > 0;
        let (mut tracks, mut covers) = (Self::default(), Vec::new());
        if clip.notes.has_captions && !wishes.leave_out(source.index, "subtitle") {
            tracks.add_captions(source, container, graft.takes_captions, is_late)?;
        }
        for (index, stream) in source.streams().iter().enumerate().filter(|&(index, _)| index != source.index) {
            let [kind, codec] = ["codec_type", "codec_name"].map(|name| stream[name].as_str().unwrap_or("unknown"));
            let is_cover = stream["disposition"]["attached_pic"] == 1 && matches!(codec, "mjpeg" | "png");
            let options = match kind {
                _ if wishes.leave_out(index, kind) => continue,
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
                "data" | "unknown" if wishes.strip => continue,
                "audio" => tracks.sound(source, index, container, wishes),
                "subtitle" => subtitles(source, stream, container),
                "attachment" if *container == MATROSKA => Some(vec!["c copy".into()]),
                "video" if is_cover && *container == MATROSKA => {
                    covers.push((index, codec));
                    continue;
                }
                "video" if is_cover && container.muxer == "mov" && graft.is_movie() && graft.cover.is_none() => {
                    graft.cover = Some(cover(source, index)?);
                    continue;
                }
                "video" if is_cover && container.muxer == "mp4" => {
                    tracks.last_words.extend([format!("-c:{}", tracks.count + 1), "copy".into()]);
                    Some(vec!["disposition attached_pic".into()])
                }
                "video" if stream["disposition"]["attached_pic"] != 1 => {
                    tracks.video(source, index, container, is_late)?
                }
                _ => None,
            };
            match options {
                Some(options) if is_late && TEXT_SUBTITLES.contains(&codec) && source.packets(index).count > 0 => {
                    tracks.cut_text(source.input(), index, options[0].trim_start_matches("c "), container)?
                }
                Some(options) if is_late && BITMAP_SUBTITLES.contains(&codec) && source.packets(index).count > 0 => {
                    tracks.cut_pictures(source, index, &options, wishes.span.start)?
                }
                Some(mut options) => {
                    options.extend((is_late && kind == "subtitle").then(|| CUT_TELETEXT.into()));
                    tracks.map(&format!("1:{index}"), &options);
                }
                None if container.muxer == "avi"
                    && matches!(kind, "audio" | "video")
                    && windows_format(source, index).is_some() =>
                {
                    tracks.map(&format!("1:{index}"), &["c copy".into()])
                }
                None if !is_cover && graft.take_track(source, index).is_some() => {}
                None => tracks.losses.push(format!("stream {index} of the source ({kind}, {codec}) cannot be kept")),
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

    fn map(&mut self, stream: &str, options: &[String]) {
        self.count += 1;
        self.words.extend(["-map".into(), stream.into()].into_iter().chain(spelled(options, self.count)));
    }

    fn sound(&mut self, source: &Probe, index: usize, container: &Container, wishes: &Wishes) -> Option<Vec<String>> {
        let (stream, packets) = (&source.streams()[index], source.packets(index));
        let codec = stream["codec_name"].as_str().filter(|_| is_readable_sound(stream))?;
        let delay = packets.start.zip(origin(source)).map_or(0.0, |(start, origin)| start - origin);
        // Packets cannot be copied in part, and what is copied is heard.
        let hidden = packets.hidden_after.max(if container.has_edit_lists() { 0.0 } else { packets.hidden_before });
        let needs_silence = container.lacks_times() && delay + packets.gap_time > IN_STEP;
        let can_copy = container.sound.copied.contains(&codec) && hidden < PRIMING && !needs_silence;
        if can_copy && !wishes.change_sound() || wishes.value(SOUND_CODEC) == Some("copy") {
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

    /// A further video, such as another angle. A part that `is_late` would start before its time if it were copied.
    fn video(
        &mut self,
        source: &Probe,
        index: usize,
        container: &Container,
        is_late: bool,
    ) -> Result<Option<Vec<String>>> {
        let (stream, packets) = (&source.streams()[index], source.packets(index));
        let (Some(codec), true) = (stream["codec_name"].as_str(), stream["pix_fmt"].is_string()) else {
            return Ok(None);
        };
        let fits = match container.muxer {
            "webm" => matches!(codec, "vp8" | "vp9" | "av1"),
            "matroska" if matches!(codec, "vp8" | "vp9" | "av1" | "prores" | "mjpeg" | "ffv1") => true,
            _ => matches!(codec, "h264" | "hevc" | "mpeg4") && container.encoders.contains(&"libx264"),
        };
        let is_timed =
            matches!(source.format(), "mov" | "matroska") && packets.hidden_before + packets.hidden_after == 0.0;
        let mut options = vec!["disposition 0".into()];
        if fits && is_timed && !is_late {
            self.last_words.extend([format!("-c:{}", self.count + 1), "copy".into()]);
            return Ok(Some(options));
        }
        let Some(encoder) = first_encoder(container.encoders.iter().copied())? else { return Ok(None) };
        info!("{}: its further {codec} video is encoded again with {encoder}", source.path.display());
        let quality = if encoder == "mpeg4" { "q 2" } else { "crf 16" };
        options.extend([format!("c {encoder}"), quality.into(), "filter pad=ceil(iw/2)*2:ceil(ih/2)*2".into()]);
        Ok(Some(options))
    }

    /// A seek would pass the text that is showing, and ffmpeg 5.1 loses the last one if it converts and cuts at once.
    fn cut_text(&mut self, input: Vec<OsString>, index: usize, encoder: &str, container: &Container) -> Result<()> {
        let (file, stream) = (self.file("subtitles", &[])?, format!("0:{index}"));
        let whole = ["-y", "-map", &stream, "-map_chapters", "-1", "-c", encoder, "-f", container.muxer];
        output_of(ffmpeg().args(input).args(whole).arg(file_url(&file)))?;
        self.map_text(file, &["c copy".into(), CUT_TEXT.into()]);
        Ok(())
    }

    /// A picture has its length inside it, where no filter of ffmpeg's reaches.
    fn cut_pictures(&mut self, source: &Probe, index: usize, options: &[String], start: i64) -> Result<()> {
        let (whole, part, mut command) = (self.file("subtitles", &[])?, self.file("subtitles", &[])?, ffmpeg());
        let stream = &source.streams()[index];
        let coding = subtitles(source, stream, &MATROSKA).unwrap_or_default();
        command.args(source.input()).args(["-y", "-map", &format!("0:{index}"), "-map_chapters", "-1"]);
        command
            .args(spelled(&coding, 0))
            .args(["-live", "1", "-write_crc32", "0", "-f", "matroska"])
            .arg(file_url(&whole));
        start_all_streams_together(&mut command, source, 0);
        output_of(&mut command)?;
        cut_subtitles(&whole, &part, start / 1000)?;
        self.map_text(part, options);
        Ok(())
    }

    fn map_text(&mut self, file: PathBuf, options: &[String]) {
        self.map(&format!("{}:0", 2 + self.texts.len()), options);
        self.texts.push(file);
    }

    /// More players show a track, so they become one even if they stay `in_frames` too.
    fn add_captions(&mut self, source: &Probe, container: &Container, in_frames: bool, is_late: bool) -> Result<()> {
        let cause = match container.subtitles.encoder.map(|encoder| captions::read(source).map(|text| (encoder, text)))
        {
            Some(Ok((encoder, Some(text)))) => {
                info!("{}: its closed captions become a subtitle track", source.path.display());
                let (file, encoder) =
                    (self.file("captions.ass", &text)?, if *container == MATROSKA { "ass" } else { encoder });
                if is_late {
                    return self.cut_text(input(&file), 0, encoder, container);
                }
                self.map_text(file, &[format!("c {encoder}")]);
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
        let file = self.file("cover", &cover(source, index)?)?;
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
        let file = self.files.push_mut(Output::temporary(name)?);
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

/// Each option is a name, a space and a value, for this `stream` of the result alone.
fn spelled(options: &[String], stream: usize) -> impl Iterator<Item = OsString> {
    let pairs = options.iter().filter_map(|option| option.split_once(' '));
    pairs.flat_map(move |(name, value)| [format!("-{name}:{stream}").into(), value.into()])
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

fn cover(source: &Probe, index: usize) -> Result<Vec<u8>> {
    let copy = ["-map", &format!("0:{index}"), "-c", "copy", "-f", "image2pipe", "pipe:1"];
    Ok(output_of(ffmpeg().args(source.input()).args(copy))?.0)
}
