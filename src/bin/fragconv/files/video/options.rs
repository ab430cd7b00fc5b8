//! The options that make ffmpeg write a container: its encoder, and the pixels, times and tags of the frames.

use std::ffi::OsString;

use anyhow::{Context, Result};
use fragconv::imaging::Chroma;

use super::clip::Clip;
use super::container::{Container, MATROSKA, Y4M};
use super::graft::{Codec, Graft, Stock, frame_packing};
use super::notes::{Dolby, Notes, STEREO_MODES};
use super::raw::{Pixels, Raw};
use super::retiming::FrameLog;
use super::tracks::Tracks;
use super::wishes::{PIXEL_FORMAT, Span, VIDEO_CODEC, Wishes};
use super::{filters, header};
use crate::files::boxes::{Boxes, boxed};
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
        let (mode, retiming) = filters::timing(clip, container.lacks_times() || encoder == "mpeg4", wishes);
        // ffmpeg refuses its two names for this together.
        options.add(&format!("{} {mode}", if wishes.value(&["-vsync"]).is_some() { "-vsync" } else { "-fps_mode:0" }));
        let graph = filters::conversion([clip, &stored], &format, wishes)? + &retiming;
        options.allows_parts = from_file && wishes.allow_parts() && !container.lacks_times() && encoder != "mpeg4";
        options.may_end_early = !wishes.allow_parts();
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
            let follows = takes_messages && Graft::can_read(source);
            options.carry([clip, &stored], wishes.value(PIXEL_FORMAT).unwrap_or(&format), follows, wishes);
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
            let graph = options.log.as_ref().map_or(graph.clone().into(), |log| log.around(&graph));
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

    /// ffmpeg puts them into the containers that hold them, and x264 and x265 put some into the stream.
    fn pass_on(&mut self, notes: &Notes, encoder: &str, container: &Container, takes_messages: bool) {
        let has_light = notes.display.is_some() || notes.levels.is_some();
        if encoder == "libx265" {
            let display = notes.display.map(|display| {
                let pair = |at: usize, unit: f64| format!("({:.0},{:.0})", display[at] * unit, display[at + 1] * unit);
                let [red, green, blue, white] = [0, 2, 4, 6].map(|at| pair(at, 50_000.0));
                format!(":master-display=G{green}B{blue}R{red}WP{white}L{}", pair(8, 10_000.0))
            });
            let levels = notes.levels.map(|[content, average]| format!(":max-cll={content},{average}"));
            self.add(&format!(
                "-x265-params log-level=error{}{}",
                display.unwrap_or_default(),
                levels.unwrap_or_default()
            ));
        }
        // Two views are named in one place only, since ffmpeg 9.0 cannot read a file that names them in two.
        self.notes = Notes { stereo: None, ..notes.clone() };
        // H.264 numbers the packings its own way, and x264 always puts the left view first.
        let packing = [5, 9, 7, 1, 3].iter().position(|&mode| Some(mode) == notes.stereo);
        let mut loses_stereo = notes.has_other_stereo;
        match (notes.stereo, container.muxer, packing) {
            (None, ..) => {}
            (Some(mode), "matroska", _) | (Some(mode @ (1..=3 | 11)), "webm", _) => {
                self.add(&format!("-metadata:s:0 stereo_mode={}", STEREO_MODES[mode]));
            }
            (_, _, Some(packing)) if encoder == "libx264" => self.add(&format!("-x264-params frame-packing={packing}")),
            (Some(1 | 3), "mp4", _) => self.notes.stereo = notes.stereo,
            (Some(mode), ..) => {
                let codec =
                    self.graft.codec.filter(|codec| takes_messages && matches!(codec, Codec::H264 | Codec::Hevc));
                self.graft.packing = codec.and_then(|codec| frame_packing(mode, codec == Codec::Hevc));
                loses_stereo = self.graft.packing.is_none();
            }
        }
        if container.muxer == "mp4" && (notes.projection.is_some() || self.notes.stereo.is_some()) {
            self.add("-strict unofficial");
        }
        let in_header = matches!(container.muxer, "matroska" | "webm" | "mp4");
        self.lose(has_light && encoder != "libx265" && !in_header, "HDR's mastering display and light levels");
        self.lose(loses_stereo, "the tag that says that it is 3D");
    }

    /// The messages in the source's frames, if the result's have a place for them and each `follows` one of those.
    fn carry(&mut self, [clip, stored]: [&Clip; 2], format: &str, follows: bool, wishes: &Wishes) {
        let (notes, is_yuv) = (&clip.notes, matches!(clip.raw.pixels, Pixels::Yuv(_)) && format.starts_with("yuv4"));
        let keeps_light = follows && is_yuv && wishes.keep_light();
        self.graft.takes_captions = notes.has_captions && follows && self.graft.codec != Some(Codec::Vp9);
        self.graft.takes_dynamic_hdr = notes.has_dynamic_hdr && keeps_light;
        let holds =
            |dolby: &Dolby| keeps_light && self.graft.codec.is_some_and(|codec| dolby.can_be_kept(codec, format));
        self.graft.dolby = notes.dolby.clone().filter(holds).map(|mut dolby| {
            dolby.shape.take_if(|_| wishes.move_pixels());
            (dolby, stored.clone())
        });
        self.lose(notes.has_dynamic_hdr && !keeps_light, "the metadata of HDR10+ or HDR Vivid");
        self.lose(notes.dolby.is_some() && self.graft.dolby.is_none(), "the metadata of Dolby Vision");
    }

    /// What says how the picture is to be looked at. A packing of views that is told here is taken out of the `notes`.
    fn describe_view(&mut self, source: &Probe, notes: &mut Notes, container: &Container) {
        // Apple's boxes for the room's light, the eyes and the projection, and the field of view.
        let own = |kind| header::video_box(source, kind).filter(|_| self.graft.is_movie());
        let [light, mut eyes, field] = [b"amve", b"vexu", b"hfov"].map(own);
        let field = field.filter(|_| !notes.has_unread_layer);
        eyes.take_if(|_| notes.has_unread_layer);
        // With those, the stream must not name the views too, or ffmpeg 9.0 cannot read it.
        let mode = notes.stereo.take_if(|mode| matches!(mode, 1 | 3) && (eyes.is_some() || field.is_some()));
        if let Some(eyes) = eyes.as_mut().filter(|eyes| mode.is_some() && Boxes::of(eyes).body(b"pack").is_none()) {
            eyes.extend(boxed(
                b"pack",
                &boxed(b"pkin", if mode == Some(1) { b"\0\0\0\0side" } else { b"\0\0\0\0over" }),
            ));
        }
        let (googles, has_apples) = (mode.map(|mode| vec![0, 0, 0, 0, if mode == 1 { 2 } else { 1 }]), eyes.is_some());
        let boxes = [(b"amve", light), (b"st3d", googles), (b"vexu", eyes), (b"hfov", field)];
        self.graft.boxes.extend(boxes.into_iter().filter_map(|(kind, body)| Some(boxed(kind, &body?))));

        let unwritten = notes
            .projection
            .clone()
            .filter(|it| it.is_mesh() || !matches!(container.muxer, "matroska" | "webm" | "mp4"));
        let is_lost = unwritten.is_some() && matches!(self.graft.stock, None | Some(Stock::Transport));
        self.graft.projection = unwritten.filter(|_| !is_lost);
        self.lose(is_lost || notes.has_other_projection && !has_apples, "the projection of a 360-degree video");
        self.losses.extend(notes.has_unread_layer.then(|| {
            "this ffmpeg does not decode the source's second layer. A spatial video's second view needs 7.1 or later, \
             and transparency 8.0"
                .into()
        }));
    }

    fn lose(&mut self, applies: bool, what: &str) {
        self.losses.extend(applies.then(|| format!("{what} cannot be kept")));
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
