//! The options that make ffmpeg write a container: its encoder, the tags, and all that is copied from the source.

use anyhow::{Context, Result};
use fragconv::imaging::Chroma;
use serde_json::Value;

use super::clip::{Clip, quotient};
use super::container::{Container, MATROSKA, Y4M};
use super::raw::{Pixels, Raw};
use crate::files::ffmpeg::{Probe, ffmpeg, output_of, ratio};

const DEFAULT_QUALITY: u8 = 85;
const TEXT_SUBTITLES: [&str; 6] = ["subrip", "ass", "ssa", "webvtt", "mov_text", "text"];

/// What the user asks of an output.
#[derive(Clone, Default)]
pub struct Wishes {
    pub quality: Option<u8>,
    pub strip: bool,
    /// They come last, and so override ours.
    pub encoder_args: Vec<String>,
}

/// ffmpeg's options for one output, where input 0 has the frames and input 1 is the source.
#[derive(Default)]
pub struct Options {
    pub words: Vec<String>,
    /// A sentence for each thing that is not kept, or not heeded.
    pub losses: Vec<String>,
}

impl Options {
    pub fn new(clip: &Clip, source: Option<&Probe>, container: &Container, wishes: &Wishes) -> Result<Self> {
        let mut options = Self::default();
        options.add("-map 0:0");
        let encoder = choose_encoder(clip, container)?;
        let names_encoder = |word: &String| ["-c:v", "-codec:v", "-vcodec", "-c:v:0"].contains(&word.as_str());
        let is_ours = !wishes.encoder_args.iter().any(names_encoder);
        let heeds_quality = is_ours && options.encode_with(encoder, wishes.quality.unwrap_or(DEFAULT_QUALITY));
        if wishes.quality.is_some() && !heeds_quality && *container != Y4M {
            let encoder = if is_ours { encoder } else { "an encoder that --encoder-args names" };
            options.losses.push(format!("--quality does nothing for {encoder}"));
        }
        options.pixels(clip, encoder)?;
        // These can only count frames, so some are repeated or dropped to keep the time.
        if matches!(encoder, "mpeg4" | "wrapped_avframe") {
            options.add(&format!("-fps_mode cfr -r {}/{}", clip.rate[0], clip.rate[1]));
        } else {
            options.add(&format!("-fps_mode passthrough -enc_time_base:v {}:{}", clip.tick[0], clip.tick[1]));
        }
        let side_data = source.filter(|_| is_hdr(clip)).map(Probe::side_data).transpose()?.unwrap_or_default();
        options.hdr(&side_data, is_ours && encoder == "libx265");
        if let Some(source) = source {
            options.copy_from(source, container, wishes.strip);
        }
        if matches!(container.muxer, "mp4" | "mov") {
            options.add(if is_ours && encoder == "libx265" {
                "-movflags +faststart -tag:v hvc1"
            } else {
                "-movflags +faststart"
            });
        }
        options.add(&format!("-f {}", container.muxer));
        options.words.extend(wishes.encoder_args.iter().cloned());
        Ok(options)
    }

    /// For our own words only: a user's text may have spaces.
    fn add(&mut self, words: &str) {
        self.words.extend(words.split(' ').map(String::from));
    }

    /// Tells whether the quality counts.
    fn encode_with(&mut self, encoder: &str, quality: u8) -> bool {
        let between = |best: f32, worst: f32| (best + (worst - best) * f32::from(100 - quality) / 99.0).round();
        let (settings, heeds_quality) = match encoder {
            "libx264" | "libx265" => (format!("-crf {}", between(10.0, 51.0)), true),
            "libvpx-vp9" => (format!("-crf {} -b:v 0 -row-mt 1 -cpu-used 2", between(12.0, 63.0)), true),
            "mpeg4" => (format!("-q:v {}", between(1.0, 16.0)), true),
            "prores_ks" => ("-profile:v 4444".into(), false),
            "ffv1" => ("-level 3".into(), false),
            _ => ("-strict -1".into(), false),
        };
        self.add(&format!("-c:v {encoder} {settings}"));
        heeds_quality
    }

    /// The encoder's layout of pixels, and the tags that say what they mean.
    fn pixels(&mut self, clip: &Clip, encoder: &str) -> Result<()> {
        let Raw { width, height, pixels, bits } = clip.raw;
        let keeps_alpha = pixels == Pixels::Rgba && matches!(encoder, "ffv1" | "prores_ks" | "libvpx-vp9");
        if pixels == Pixels::Rgba && !keeps_alpha {
            self.losses.push("any transparency is lost in this kind of file. .mov, .mkv and .webm keep it".into());
        }
        let wanted = match (encoder, pixels) {
            ("wrapped_avframe", Pixels::Rgb | Pixels::Rgba) => Chroma::Full,
            ("mpeg4", _) | (_, Pixels::Rgb | Pixels::Rgba | Pixels::Yuv(Chroma::None)) => Chroma::QuarterLeft,
            (_, Pixels::Yuv(chroma)) => chroma,
        };
        let [across, down] = wanted.block().unwrap_or([1, 1]);
        let is_odd = encoder.starts_with("libx26") && (width % across, height % down) != (0, 0);
        if is_odd {
            self.losses
                .push(format!("{width}x{height} has an odd side, so it is stored as 4:4:4, which some players lack"));
        }
        let chroma = if is_odd { Chroma::Full } else { wanted };
        let most_bits = match encoder {
            "mpeg4" => 8,
            "libvpx-vp9" if keeps_alpha => 8,
            "wrapped_avframe" | "ffv1" => 16,
            _ => 10,
        };
        if bits > most_bits && (most_bits == 8 || matches!(pixels, Pixels::Yuv(_))) {
            self.losses.push(format!("{encoder} is given {most_bits} bits a sample, where the source has more"));
        }
        let format = match encoder {
            "ffv1" => if bits == 8 { "bgra" } else { "gbrap16le" }.into(),
            "prores_ks" => "yuva444p10le".into(),
            _ if keeps_alpha => "yuva420p".into(),
            _ => Raw { pixels: Pixels::Yuv(chroma), bits: bits.min(most_bits), ..clip.raw }.names().0,
        };

        // MPEG-4 part 2 is written with no tags.
        let (scaler, clip) = match encoder {
            "mpeg4" => (clip.scaler(&clip.untagged())?, &clip.untagged()),
            _ => (clip.scaler(clip)?, clip),
        };
        let is_yuv = encoder != "ffv1";
        let tags = [
            ("range", "color_range", Some(clip.range()).filter(|_| is_yuv)),
            ("colorspace", "colorspace", clip.space.as_deref().filter(|_| is_yuv)),
            ("color_primaries", "color_primaries", clip.primaries.as_deref()),
            ("color_trc", "color_trc", clip.transfer.as_deref()),
        ];
        let [wide, high] = clip.aspect.unwrap_or([0, 1]);
        let mut filters = format!("scale={scaler},format={format},setsar={wide}/{high}:max=65535");
        // Some versions of ffmpeg take tags from the frames, and others from the options.
        for (of_frames, option, value) in tags {
            let Some(value) = value else { continue };
            filters += &format!(",setparams={of_frames}={value}");
            let value = match (option, value) {
                ("color_trc", "bt470m") => "gamma22",
                ("color_trc", "bt470bg") => "gamma28",
                _ => value,
            };
            self.add(&format!("-{option} {value}"));
        }
        self.add(&format!("-filter:v {filters}"));
        match pixels {
            Pixels::Yuv(Chroma::QuarterCentred) => self.add("-chroma_sample_location center"),
            Pixels::Yuv(Chroma::QuarterTopLeft) => self.add("-chroma_sample_location topleft"),
            Pixels::Yuv(Chroma::QuarterLeft) => self.add("-chroma_sample_location left"),
            _ => {}
        }
        Ok(())
    }

    /// The mastering display and the light levels, which x265 writes into the stream.
    fn hdr(&mut self, side_data: &[Value], is_x265: bool) {
        let mut parameters = Vec::new();
        if let Some(display) =
            side_data.iter().find(|data| data["red_x"].is_string() && data["max_luminance"].is_string())
        {
            let pair = |names: [String; 2], unit: f64| {
                let [a, b] =
                    names.map(|name| (display[name].as_str().and_then(ratio).map_or(0.0, quotient) * unit).round());
                format!("({a},{b})")
            };
            let [green, blue, red, white] = ["green", "blue", "red", "white_point"]
                .map(|colour| pair(["x", "y"].map(|axis| format!("{colour}_{axis}")), 50_000.0));
            let light = pair(["max_luminance", "min_luminance"].map(String::from), 10_000.0);
            parameters.push(format!("master-display=G{green}B{blue}R{red}WP{white}L{light}"));
        }
        let levels = side_data.iter().find_map(|data| data["max_content"].as_u64().zip(data["max_average"].as_u64()));
        parameters.extend(levels.map(|(content, average)| format!("max-cll={content},{average}")));
        if is_x265 {
            parameters.push("log-level=error".into());
            self.add(&format!("-x265-params {}", parameters.join(":")));
        } else if !parameters.is_empty() {
            self.losses.push("HDR's mastering display and light levels are kept only with the default libx265".into());
        }
        let mut kinds = side_data.iter().filter_map(|data| data["side_data_type"].as_str());
        if kinds.any(|kind| ["DOVI", "Dolby", "Dynamic"].iter().any(|word| kind.contains(word))) {
            self.losses.push("the metadata of Dolby Vision or HDR10+ cannot be kept".into());
        }
    }

    fn copy_from(&mut self, source: &Probe, container: &Container, strip: bool) {
        let mut count = 1;
        for (index, stream) in source.streams().iter().enumerate().filter(|&(index, _)| index != source.index) {
            let [kind, codec] = ["codec_type", "codec_name"].map(|name| stream[name].as_str().unwrap_or("unknown"));
            let encoder = match kind {
                "audio" if container.sound.copied.contains(&codec) => Some("copy"),
                "audio" => container.sound.encoder,
                "subtitle" if container.subtitles.copied.contains(&codec) => Some("copy"),
                "subtitle" => container.subtitles.encoder.filter(|_| TEXT_SUBTITLES.contains(&codec)),
                "attachment" if *container == MATROSKA => Some("copy"),
                // MP4's chapters show as a stream too.
                "data" if stream["codec_tag_string"] == "text" && source.has_chapters() => continue,
                _ => None,
            };
            let Some(encoder) = encoder else {
                self.losses.push(format!("stream {index} of the source ({kind}, {codec}) cannot be kept"));
                continue;
            };
            self.add(&format!("-map 1:{index} -c:{count} {encoder}"));
            if kind == "audio" && encoder != "copy" {
                log::info!("{}: its {codec} sound is encoded again with {encoder}", source.path.display());
            }
            if matches!(encoder, "aac" | "libopus") {
                self.add(&format!("-b:{count} {}k", 96 * stream["channels"].as_u64().unwrap_or(2)));
            }
            count += 1;
        }
        if source.has_chapters() && !container.has_chapters {
            self.losses.push("this kind of file holds no chapters".into());
        }
        self.add(if strip {
            "-map_metadata:g -1 -metadata:s creation_time= -map_chapters 1"
        } else {
            "-map_metadata:g 1:g -map_chapters 1"
        });
    }
}

fn is_hdr(clip: &Clip) -> bool {
    matches!(clip.transfer.as_deref(), Some("smpte2084" | "arib-std-b67"))
}

fn choose_encoder(clip: &Clip, container: &Container) -> Result<&'static str> {
    if *container == Y4M {
        return Ok("wrapped_avframe");
    }
    let alpha = container.alpha_encoder.filter(|_| clip.raw.pixels == Pixels::Rgba);
    // Players take more than 8 bits in HEVC, and seldom in H.264.
    let deep =
        container.encoders.iter().copied().find(|&name| name == "libx265" && (clip.raw.bits > 8 || is_hdr(clip)));
    let listed = String::from_utf8_lossy(&output_of(ffmpeg().arg("-encoders"))?.0).into_owned();
    let mut wanted = alpha.into_iter().chain(deep).chain(container.encoders.iter().copied());
    let found = wanted.find(|name| listed.contains(&format!(" {name} ")));
    found.with_context(|| format!("this ffmpeg has no {} encoder", container.encoders.join(" or ")))
}
