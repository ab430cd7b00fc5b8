//! The options that make ffmpeg write a container: its encoder, and the pixels, times and tags of the frames.

mod metadata;

use std::ffi::OsString;

use anyhow::{Context, Result};
use fragconv::imaging::Chroma;

use super::clip::Clip;
use super::container::{Container, MATROSKA, Y4M};
use super::filters;
use super::graft::{Codec, Graft, Stock};
use super::notes::Notes;
use super::raw::{Pixels, Raw};
use super::retiming::FrameLog;
use super::tracks::Tracks;
use super::wishes::{PIXEL_FORMAT, Span, VIDEO_CODEC, Wishes};
use crate::files::ffmpeg::{Probe, first_encoder};

const DEFAULT_QUALITY: u8 = 85;

/// How much of the work one call of ffmpeg does.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Whole,
    /// Some of the frames, and nothing else.
    Part,
    /// Its frames are parts that were encoded with the same options.
    Join,
}

/// ffmpeg's options for one output, where input 0 has the frames.
#[derive(Default)]
pub struct Options {
    /// Whether the frames can be encoded in parts that join without a seam.
    pub allows_parts: bool,
    /// Whether the user's options may leave the last frames unused.
    pub may_end_early: bool,
    pub graft: Graft,
    /// If it matters which frames the filters have left, and when.
    pub log: Option<FrameLog>,
    pub span: Span,
    /// They describe input 0. From 7.0 on, ffmpeg takes an output's tags from its frames, and not from its options.
    pub frames: Vec<String>,
    /// For its header.
    pub notes: Notes,
    /// For each of the others.
    pub other_inputs: Vec<String>,
    pub words: Vec<OsString>,
    pub tracks: Tracks,
    /// A sentence for each thing that is not kept, or not heeded.
    pub losses: Vec<String>,
}

impl Options {
    /// For frames as in `clip`, which are to be stored as in `result`. Only a job `from_file` can have parts.
    pub fn new(
        [clip, result]: [&Clip; 2],
        source: Option<&Probe>,
        container: &Container,
        (wishes, task): (&Wishes, Task),
        from_file: bool,
    ) -> Result<Self> {
        let mut options = Self { frames: describe(clip), ..Self::default() };
        options.add("-map 0:0");
        let encoder = choose_encoder(result, container)?;
        let is_ours = wishes.value(VIDEO_CODEC).is_none();
        let heeds_quality = is_ours && options.encode_with(encoder, wishes.quality.unwrap_or(DEFAULT_QUALITY));
        if wishes.quality.is_some() && !heeds_quality && *container != Y4M {
            let encoder = if is_ours { encoder } else { "an encoder that --encoder-args names" };
            options.losses.push(format!("--quality does nothing for {encoder}"));
        }
        let (stored, format) = options.pixels(result, encoder, wishes);
        let counts_frames = container.lacks_times() || encoder == "mpeg4";
        let (mode, retiming) = filters::timing(clip, counts_frames, wishes);
        // ffmpeg refuses its two names for this together.
        options.add(&format!("{} {mode}", if wishes.value(&["-vsync"]).is_some() { "-vsync" } else { "-fps_mode:0" }));
        let graph = filters::conversion([clip, &stored], &format, wishes)? + &retiming;
        options.may_end_early = !wishes.allow_parts();
        options.allows_parts = from_file && wishes.allow_parts() && !counts_frames;
        if task == Task::Join {
            options.frames.clear();
            options.words.truncate(["-map", "0:0"].len());
        }
        stored.raw.siting().iter().for_each(|(siting, _)| options.add(&format!("-chroma_sample_location:0 {siting}")));
        let named = wishes.value(VIDEO_CODEC).unwrap_or(encoder);
        let stock = match container.muxer {
            _ if !from_file || wishes.change_the_muxer() => None,
            "matroska" => Some(Stock::Matroska),
            "webm" => Some(Stock::WebM),
            "mpegts" => Some(Stock::Transport),
            _ if !container.has_edit_lists() => None,
            _ => Some(if wishes.may_fragment() { Stock::Fragments } else { Stock::Movie }),
        };
        options.graft = Graft::new(stock, named, wishes.span);
        let takes_messages = match options.graft.codec {
            None => false,
            Some(Codec::Vp9) => matches!(stock, Some(Stock::Matroska | Stock::WebM)),
            Some(_) => options.graft.takes_messages() || from_file && wishes.allow_joining(),
        };
        let mut notes = result.notes.clone();
        if let Some(source) = source {
            let can_carry = takes_messages && Graft::can_read(source);
            options.carry([clip, &stored], wishes.value(PIXEL_FORMAT).unwrap_or(&format), can_carry, wishes);
            options.describe_view(source, &mut notes, container);
        }
        options.pass_on(&notes, named, container, takes_messages);
        if let Some(source) = source.filter(|_| task != Task::Part) {
            options.tracks = Tracks::new(source, clip, container, wishes, &mut options.graft)?;
            options.words.append(&mut options.tracks.words);
            options.losses.append(&mut options.tracks.losses);
            options.span = wishes.span;
            if wishes.span.start > 0 {
                // A seek ends at a key frame before the start, and what lies between is not wanted.
                options.add("-copypriorss:a 0");
            }
            let length = wishes.span.duration.iter().flat_map(|duration| ["-t".into(), format!("{duration}us")]);
            // After these, the frames of the part may last longer than it does.
            if wishes.has_filter(&["setpts", "tpad", "loop"]) {
                options.other_inputs.extend(length);
            } else {
                options.words.extend(length.map(OsString::from));
            }
        }
        if task != Task::Join {
            let needs_log = !options.allows_parts && (options.graft.changes_result() || options.graft.needs_parts());
            // ffmpeg reports success when these leave no frame.
            let needs_log = needs_log || wishes.has_filter(&["trim", "select"]);
            options.log = needs_log.then(FrameLog::new).transpose()?;
            let graph = if let Some(log) = &options.log { log.around(&graph) } else { graph.into() };
            options.words.extend(["-filter:0".into(), graph]);
        }
        if options.graft.needs_parts() && options.graft.dolby.is_some() && task == Task::Join {
            // Or ffmpeg leaves the box that names Dolby Vision behind.
            options.add("-strict unofficial");
        }
        if container.has_edit_lists() {
            options.add("-movflags +faststart");
            if is_ours && encoder == "libx265" {
                options.add("-tag:0 hvc1");
            }
        }
        let is_movie_part = task == Task::Part && options.graft.needs_parts();
        if (is_movie_part || container.has_edit_lists()) && task != Task::Join && wishes.has_filter(&["setpts"]) {
            // In ffmpeg 7.1 the frames then have no length, and the movie's edit list would hide the last.
            let [frames, seconds] = clip.rate;
            options
                .add(&format!(r"-bsf:0 setts=pts=PTS:dts=DTS:duration=if(DURATION\,DURATION\,{seconds}/{frames}/TB)"));
        }
        options.add(&format!("-f {}", if is_movie_part { "mp4" } else { container.muxer }));
        options
            .words
            .extend(wishes.other_args(task == Task::Part).iter().chain(&options.tracks.last_words).map(OsString::from));
        if task == Task::Join {
            options.add("-c:0 copy");
        }
        Ok(options)
    }

    /// For our own words only: a user's text may have spaces.
    fn add(&mut self, words: &str) {
        self.words.extend(words.split(' ').map(OsString::from));
    }

    /// Tells whether the quality counts.
    fn encode_with(&mut self, encoder: &str, quality: u8) -> bool {
        let between = |best: f32, worst: f32| (best + (worst - best) * f32::from(100 - quality) / 99.0).round();
        let (settings, heeds_quality) = match encoder {
            "libx264" | "libx265" => (format!("-crf {}", between(10.0, 51.0)), true),
            "libvpx-vp9" => (format!("-crf {} -b:0 0 -row-mt 1 -cpu-used 2", between(12.0, 63.0)), true),
            "mpeg4" => (format!("-q:0 {}", between(1.0, 16.0)), true),
            "prores_ks" => ("-profile:0 4444".into(), false),
            "ffv1" => ("-level:0 3".into(), false),
            _ => ("-strict -1".into(), false),
        };
        self.add(&format!("-c:0 {encoder} {settings}"));
        heeds_quality
    }

    /// The frames as the encoder is to get them, and ffmpeg's name for their pixels.
    fn pixels(&mut self, clip: &Clip, encoder: &str, wishes: &Wishes) -> (Clip, String) {
        let Raw { width, height, pixels, bits } = clip.raw;
        let has_alpha = |name: &&str| ["yuva", "rgba", "bgra", "argb", "gbrap"].iter().any(|it| name.starts_with(it));
        let named = wishes.value(PIXEL_FORMAT).filter(has_alpha).filter(|_| pixels == Pixels::Rgba);
        let keeps_alpha =
            named.is_some() || pixels == Pixels::Rgba && matches!(encoder, "ffv1" | "prores_ks" | "libvpx-vp9");
        if pixels == Pixels::Rgba && !keeps_alpha {
            self.losses.push("any transparency is lost in this kind of file. .mov, .mkv and .webm keep it".into());
        }
        let wanted = match (encoder, pixels) {
            ("wrapped_avframe" | "prores_ks" | "ffv1", Pixels::Rgb | Pixels::Rgba) => Chroma::Full,
            ("mpeg4", _) | (_, Pixels::Rgb | Pixels::Rgba | Pixels::Yuv(Chroma::None)) => Chroma::QuarterLeft,
            (_, Pixels::Yuv(chroma)) => chroma,
        };
        let [across, down] = wanted.block().unwrap_or([1, 1]);
        let is_odd = encoder.starts_with("libx26") && (width % across, height % down) != (0, 0);
        if is_odd {
            self.losses
                .push(format!("{width}x{height} has an odd side, so it is stored as 4:4:4, which some players lack"));
        }
        let most_bits = match (encoder, pixels) {
            ("mpeg4", _) => 8,
            ("libvpx-vp9", _) if keeps_alpha => 8,
            ("wrapped_avframe" | "ffv1", _) => 16,
            ("libx265" | "libvpx-vp9", Pixels::Yuv(_)) => 12,
            _ => 10,
        };
        if bits > most_bits && (most_bits == 8 || matches!(pixels, Pixels::Yuv(_))) {
            self.losses.push(format!("{encoder} is given {most_bits} bits a sample, where the source has more"));
        }
        let bits = bits.min(most_bits);
        let raw = Raw { pixels: Pixels::Yuv(if is_odd { Chroma::Full } else { wanted }), bits, ..clip.raw };
        let format = match encoder {
            "ffv1" if keeps_alpha => if bits == 8 { "bgra" } else { "gbrap16le" }.into(),
            "prores_ks" => "yuva444p10le".into(),
            _ if keeps_alpha => "yuva420p".into(),
            _ => raw.names().0,
        };
        let format = named.map_or(format, String::from);
        // MPEG-4 part 2 is written with no tags.
        (Clip { raw, ..if encoder == "mpeg4" { clip.untagged() } else { clip.clone() } }, format)
    }
}

fn describe(clip: &Clip) -> Vec<String> {
    let is_yuv = matches!(clip.raw.pixels, Pixels::Yuv(_));
    let transfer = clip.transfer.as_deref().map(|name| match name {
        "bt470m" => "gamma22",
        "bt470bg" => "gamma28",
        _ => name,
    });
    let tags = [
        ("-color_range", Some(clip.range()).filter(|_| is_yuv)),
        ("-colorspace", clip.space.as_deref().filter(|_| is_yuv)),
        ("-color_primaries", clip.primaries.as_deref()),
        ("-color_trc", transfer),
        ("-chroma_sample_location", clip.raw.siting().map(|siting| siting.0)),
    ];
    tags.into_iter().filter_map(|(option, value)| Some([option.into(), value?.into()])).flatten().collect()
}

fn choose_encoder(clip: &Clip, container: &Container) -> Result<&'static str> {
    if *container == Y4M {
        return Ok("wrapped_avframe");
    }
    let alpha = container.alpha_encoder.filter(|_| clip.raw.pixels == Pixels::Rgba);
    let deepest =
        Some("ffv1").filter(|_| *container == MATROSKA && clip.raw.bits > 12 && clip.raw.pixels != Pixels::Rgb);
    // Players take more than 8 bits in HEVC, and seldom in H.264.
    let is_hdr = matches!(clip.transfer.as_deref(), Some("smpte2084" | "arib-std-b67"));
    // x265 crashes on frames that are narrower than its blocks.
    let wants_hevc = (clip.raw.bits > 8 || is_hdr) && clip.raw.width >= 64;
    let deep = container.encoders.iter().copied().find(|&name| name == "libx265" && wants_hevc);
    let wanted = alpha.into_iter().chain(deepest).chain(deep).chain(container.encoders.iter().copied());
    let found = first_encoder(wanted)?;
    found.with_context(|| format!("this ffmpeg has no {} encoder", container.encoders.join(" or ")))
}
