//! What a video's frames are, and how they are to be shown.

use anyhow::{Result, bail};
use fragconv::imaging::{Chroma, Matrix, Yuv};

use super::raw::{Pixels, Raw};
use crate::files::ffmpeg::{Probe, ratio};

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
    pub interlaced: bool,
}

pub const USUAL_RATE: [u32; 2] = [25, 1];

impl Clip {
    /// The frames that ffmpeg is to make of a file: as they are coded, if they are plain YUV, and else RGB.
    pub fn of(probe: &Probe) -> Result<Self> {
        let (video, format) = (probe.video(), probe.pixel_format()?);
        let text = |name: &str| video[name].as_str().filter(|text| !matches!(*text, "unknown" | "reserved" | "gbr"));
        let has = |flag: &str| format["flags"][flag] == 1;
        let depth = format["components"][0]["bit_depth"].as_u64().unwrap_or(8);
        let shifts = ["log2_chroma_w", "log2_chroma_h"].map(|name| format[name].as_u64().unwrap_or(0));
        let pixels = match (shifts, text("chroma_location")) {
            _ if has("alpha") || has_side_alpha(probe) => Pixels::Rgba,
            _ if has("rgb") || has("palette") || format["nb_components"] == 1 => Pixels::Rgb,
            ([0, 0], _) => Pixels::Yuv(Chroma::Full),
            ([1 | 2, 0], _) if !probe.is_turned => Pixels::Yuv(Chroma::HalfWidth),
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
        let interlaced = matches!(text("field_order"), Some("tt" | "bb" | "tb" | "bt"));
        // The first is the finest grid that all frames lie on. It may count fields, or the ticks of a jittery clock.
        let most = mean.map_or(f64::MAX, |mean| (1.5 * quotient(mean)).max(if interlaced { 0.0 } else { 61.0 }));
        let steady = steady.filter(|&steady| quotient(steady) < most);
        let rate = steady.or(mean).unwrap_or(USUAL_RATE);
        let mut aspect = text("sample_aspect_ratio").and_then(ratio);
        aspect.iter_mut().filter(|_| probe.is_turned).for_each(|both| both.reverse());
        Ok(Self {
            raw: Raw { width: probe.size[0], height: probe.size[1], pixels, bits },
            full_range: text("color_range") == Some("pc") && !has("rgb"),
            space: text("color_space").map(Into::into),
            primaries: text("color_primaries").map(Into::into),
            transfer: text("color_transfer").map(Into::into),
            rate,
            tick: text("time_base").and_then(ratio).unwrap_or([rate[1], rate[0]]),
            aspect,
            interlaced,
        })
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

    /// The options for ffmpeg's scaler that lead to the matrix and the range of `to`, and round well.
    pub fn scaler(&self, to: &Self) -> Result<String> {
        let ([from_matrix, to_matrix], [from_range, to_range]) =
            ([self.matrix()?.1, to.matrix()?.1], [self.range(), to.range()]);
        Ok(format!(
            "in_color_matrix={from_matrix}:out_color_matrix={to_matrix}:in_range={from_range}:out_range={to_range}:\
             flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp"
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
    pub fn resized(&self, [width, height]: [usize; 2]) -> Self {
        let mut resized = Self { raw: Raw { width, height, ..self.raw }, ..self.clone() };
        if resized.space() != self.space() || !matches!(self.raw.pixels, Pixels::Yuv(_)) {
            resized.space = Some(self.space().into());
        }
        resized
    }
}

/// VP8 and VP9 keep alpha beside the frames, where only libvpx looks for it.
pub fn has_side_alpha(probe: &Probe) -> bool {
    ["alpha_mode", "ALPHA_MODE"].iter().any(|name| probe.video()["tags"][name] == "1")
        && matches!(probe.video()["codec_name"].as_str(), Some("vp8" | "vp9"))
}

pub fn quotient([above, below]: [u32; 2]) -> f64 {
    f64::from(above) / f64::from(below)
}
