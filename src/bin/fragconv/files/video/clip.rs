//! What a video's frames are, and how they are to be shown.

use anyhow::{Result, bail};
use fragconv::imaging::{Chroma, Matrix, Yuv};
use serde_json::Value;

use super::notes::{Notes, has_alpha_layer};
use super::raw::{Pixels, Raw};
use super::shape::{Shape, size_of};
use crate::files::ffmpeg::{Probe, quotient, ratio};

#[derive(Clone, Debug)]
pub struct Clip {
    pub raw: Raw,
    pub full_range: bool,
    /// ffmpeg's names for the matrix, the primaries and the transfer curve, where they are known.
    pub space: Option<String>,
    pub primaries: Option<String>,
    pub transfer: Option<String>,
    /// Frames a second, and the second's fraction that times are counted in.
    pub rate: [u32; 2],
    pub tick: [u32; 2],
    /// A pixel's width to its height.
    pub aspect: Option<[u32; 2]>,
    /// The field that is said to come first, if any frame is flagged as interlaced: 0 for the top one.
    pub first_field: Option<usize>,
    /// Whether some part has another matrix or range.
    pub colours_vary: bool,
    pub notes: Notes,
}

#[derive(Clone, Copy)]
pub enum Side {
    Width,
    Height,
}

pub const USUAL_RATE: [u32; 2] = [25, 1];
/// What makes ffmpeg's scaler keep detail, and round well.
pub const SCALER_FLAGS: &str = "flags=lanczos+accurate_rnd+full_chroma_int+full_chroma_inp";

impl Clip {
    /// The frames that ffmpeg is to make of a file: as they are coded, if they are plain YUV, and else RGB.
    pub fn of(probe: &Probe) -> Result<(Self, Shape)> {
        let (video, format, frames) = (probe.video(), probe.pixel_format()?, probe.key_frames()?);
        // Where parts differ, the others follow the one that shows the most detail.
        let fineness = |frame: &&Value| {
            let ([width, height], aspect) = size_of(frame);
            (width * height, (1000.0 / aspect.map_or(1.0, quotient)) as u64)
        };
        let main = frames.iter().rev().max_by_key(fineness).unwrap_or(video);
        let shape = Shape::of(probe, main, &frames)?;
        let colours_vary =
            frames.iter().any(|frame| ["color_space", "color_range"].iter().any(|name| frame[name] != main[name]));
        let text = |name: &str| {
            let owners = if colours_vary && name.starts_with("color_") { [main, main] } else { [video, main] };
            owners
                .iter()
                .filter_map(|owner| owner[name].as_str())
                .find(|text| !matches!(*text, "unknown" | "reserved" | "gbr"))
        };
        let has = |flag: &str| format["flags"][flag] == 1;
        let depth = format["components"][0]["bit_depth"].as_u64().unwrap_or(8);
        let shifts = ["log2_chroma_w", "log2_chroma_h"].map(|name| format[name].as_u64().unwrap_or(0));
        let pixels = match (shifts, text("chroma_location")) {
            _ if has("alpha") || has_alpha_layer(main) || has_side_alpha(probe) => Pixels::Rgba,
            _ if has("rgb") || has("palette") || format["nb_components"] == 1 => Pixels::Rgb,
            ([0, 0], _) => Pixels::Yuv(Chroma::Full),
            ([1 | 2, 0], _) if !shape.transposed => Pixels::Yuv(Chroma::HalfWidth),
            ([0, _] | [_, 0], _) => Pixels::Yuv(Chroma::Full),
            (_, Some("center")) => Pixels::Yuv(Chroma::QuarterCentred),
            (_, Some("topleft")) => Pixels::Yuv(Chroma::QuarterTopLeft),
            _ => Pixels::Yuv(Chroma::QuarterLeft),
        };
        let bits = match (pixels, depth) {
            (_, ..=8) => 8,
            (Pixels::Yuv(_), ..=10) => 10,
            (Pixels::Yuv(_), ..=12) => 12,
            _ => 16,
        };
        let [steady, mean] = ["r_frame_rate", "avg_frame_rate"].map(|name| text(name).and_then(ratio));
        let first_field = match (frames.iter().find(|frame| frame["interlaced_frame"] == 1), text("field_order")) {
            (Some(frame), _) => Some(usize::from(frame["top_field_first"] != 1)),
            (_, Some("tt" | "tb")) => Some(0),
            (_, Some("bb" | "bt")) => Some(1),
            _ => None,
        };
        // The first is the finest grid that all frames lie on. It may count fields, or the ticks of a jittery clock.
        let most =
            mean.map_or(f64::MAX, |mean| (1.5 * quotient(mean)).max(if first_field.is_some() { 0.0 } else { 61.0 }));
        let steady = steady.filter(|&steady| quotient(steady) < most);
        let rate = steady.or(mean).unwrap_or(USUAL_RATE);
        let ([width, height], aspect) = shape.shown();
        let clip = Self {
            raw: Raw { width, height, pixels, bits },
            full_range: text("color_range") == Some("pc") && !has("rgb"),
            space: text("color_space").map(Into::into),
            primaries: text("color_primaries").map(Into::into),
            transfer: text("color_transfer").map(Into::into),
            rate,
            tick: text("time_base").and_then(ratio).unwrap_or([rate[1], rate[0]]),
            aspect,
            first_field,
            colours_vary,
            notes: Notes::of(probe, &frames, &shape),
        };
        Ok((clip, shape))
    }

    /// The tagged matrix, or else the one that players take for this size.
    pub fn space(&self) -> &str {
        let is_high_definition = self.raw.width >= 1280 || self.raw.height > 576;
        self.space.as_deref().unwrap_or(if is_high_definition { "bt709" } else { "smpte170m" })
    }

    /// The matrix, and the name that ffmpeg's scaler has for it.
    pub fn matrix(&self) -> Result<(Matrix, &'static str)> {
        Ok(match self.space() {
            "smpte170m" | "bt470bg" | "fcc" => (Matrix::Bt601, "bt601"),
            "bt709" | "smpte240m" => (Matrix::Bt709, "bt709"),
            "bt2020nc" | "bt2020c" => (Matrix::Bt2020, "bt2020"),
            other => bail!("its colour matrix is {other}, and those that are read are BT.601, BT.709 and BT.2020"),
        })
    }

    /// The options that tell ffmpeg's scaler that these are the frames that go `in`, or `out`.
    pub fn scaler(&self, end: &str) -> Result<String> {
        let siting = self.raw.siting().map(|(_, [x, y])| format!(":{end}_h_chr_pos={x}:{end}_v_chr_pos={y}"));
        Ok(format!(
            "{end}_color_matrix={}:{end}_range={}{}",
            self.matrix()?.1,
            self.range(),
            siting.unwrap_or_default()
        ))
    }

    /// What players take a video of this size for if it has no tags.
    pub fn untagged(&self) -> Self {
        Self { space: None, full_range: false, ..self.clone() }
    }

    pub fn range(&self) -> &'static str {
        if self.full_range { "pc" } else { "tv" }
    }

    /// `None` for frames that are RGB.
    pub fn yuv(&self) -> Result<Option<Yuv>> {
        let Pixels::Yuv(chroma) = self.raw.pixels else { return Ok(None) };
        Ok(Some(Yuv::new(chroma, self.raw.bits, self.full_range)?.matrix(self.matrix()?.0)))
    }

    /// The same frames at another size. The matrix is named if players would now take another.
    pub fn resized(&self, size: [usize; 2]) -> Self {
        let mut resized = Self { raw: self.raw.resized(size), ..self.clone() };
        resized.notes.projection.iter_mut().for_each(|it| it.scale(size[1] as f64 / self.raw.height as f64));
        if resized.space() != self.space() || !matches!(self.raw.pixels, Pixels::Yuv(_)) {
            resized.space = Some(self.space().into());
        }
        resized
    }

    /// The same picture in square pixels. The side that changes becomes even.
    pub fn with_square_pixels(&self, fixed: Side) -> Self {
        let Some(aspect) = self.aspect.map(quotient).filter(|&aspect| aspect != 1.0) else { return self.clone() };
        let (Raw { width, height, .. }, even) = (self.raw, |side: f64| (2.0 * (side / 2.0).round().max(1.0)) as usize);
        let size = match fixed {
            Side::Width => [width, even(height as f64 / aspect)],
            Side::Height => [even(width as f64 * aspect), height],
        };
        Self { aspect: Some([1, 1]), ..self.resized(size) }
    }
}

/// VP8 and VP9 keep alpha beside the frames, where only libvpx looks for it.
pub fn has_side_alpha(probe: &Probe) -> bool {
    ["alpha_mode", "ALPHA_MODE"].iter().any(|name| probe.video()["tags"][name] == "1")
        && matches!(probe.video()["codec_name"].as_str(), Some("vp8" | "vp9"))
}
