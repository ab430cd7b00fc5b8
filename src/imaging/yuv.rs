//! Video frames: from coded Y, U and V to RGB around an effect, and back.
//!
//! A frame arrives with each chroma sample repeated over its block. A repeated signal is the true one filtered by
//! `[1, 1]`, so an ordinary convolution can finish any interpolation filter that has `[1, 1]` as a factor.

use super::filters::Filter;
use super::planes;
use super::planes::{Edge, LUMA};
use crate::api::model::Model;
use crate::data::error::{Result, ensure};
use crate::graph::{Builder, Value};

/// How many chroma samples a frame has, and where they lie among the pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Chroma {
    /// Grey: luma alone.
    None,
    /// 4:4:4.
    Full,
    /// 4:2:2, on the left pixel of two.
    HalfWidth,
    /// 4:2:0, in the middle of four pixels, as in JPEG.
    QuarterCentred,
    /// 4:2:0, between the left two of four pixels, as in MPEG-2 and H.264.
    QuarterLeft,
    /// 4:2:0, on the top left pixel of four.
    QuarterTopLeft,
}

/// How much red, green and blue count towards a video's luma.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Matrix {
    /// Standard definition, and JPEG.
    Bt601,
    /// High definition.
    Bt709,
    /// Wide gamut and HDR, with non-constant luminance.
    Bt2020,
}

impl Matrix {
    fn luma(self) -> [f32; 3] {
        match self {
            Self::Bt601 => LUMA,
            Self::Bt709 => [0.2126, 0.7152, 0.0722],
            Self::Bt2020 => [0.2627, 0.678, 0.0593],
        }
    }
}

/// Where a chroma sample lies on one axis.
#[derive(Clone, Copy, PartialEq)]
enum Site {
    EveryPixel,
    OnFirstOfTwo,
    BetweenTwo,
}

impl Chroma {
    /// How many pixels across and down share a chroma sample, or `None` for grey.
    pub fn block(self) -> Option<[usize; 2]> {
        (self != Self::None).then(|| self.sites().map(|site| if site == Site::EveryPixel { 1 } else { 2 }))
    }

    fn sites(self) -> [Site; 2] {
        match self {
            Self::None | Self::Full => [Site::EveryPixel; 2],
            Self::HalfWidth => [Site::OnFirstOfTwo, Site::EveryPixel],
            Self::QuarterCentred => [Site::BetweenTwo; 2],
            Self::QuarterLeft => [Site::OnFirstOfTwo, Site::BetweenTwo],
            Self::QuarterTopLeft => [Site::OnFirstOfTwo; 2],
        }
    }
}

impl Site {
    /// What turns repeated samples into their Catmull-Rom interpolation.
    fn interpolation(self) -> Vec<f32> {
        match self {
            Self::EveryPixel => vec![1.0],
            Self::OnFirstOfTwo => [-1.0, 1.0, 8.0, 8.0, 1.0, -1.0].map(|weight| weight / 16.0).into(),
            Self::BetweenTwo => [-3.0, -6.0, 35.0, 76.0, 35.0, -6.0, -3.0].map(|weight| weight / 128.0).into(),
        }
    }

    /// What leaves a block's sample on its first pixel. Repeated samples that were never interpolated are centred.
    fn gathering(self, interpolated: bool) -> Vec<f32> {
        match self {
            Self::EveryPixel => vec![1.0],
            Self::OnFirstOfTwo if interpolated => vec![0.25, 0.5, 0.25],
            _ => vec![0.5, 0.5],
        }
    }
}

/// How a video codes its frames.
///
/// A frame is a [`Picture`](crate::Picture) of Y, U and V, or of Y alone, with the codes as they are stored: in 8-bit
/// samples for 8 bits, else in the low bits of 16. Going in, every pixel holds the chroma of its block. Coming out,
/// the first pixel of each block does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Yuv {
    chroma: Chroma,
    bits: u8,
    full_range: bool,
    matrix: Matrix,
}

impl Yuv {
    /// Describes a video. In limited range, black is 16 and white is 235 at 8 bits.
    ///
    /// # Errors
    /// If `bits` is not from 8 to 16.
    pub fn new(chroma: Chroma, bits: u8, full_range: bool) -> Result<Self> {
        ensure!((8..=16).contains(&bits), Invalid, "video has 8 to 16 bits a sample, not {bits}");
        Ok(Self { chroma, bits, full_range, matrix: Matrix::Bt601 })
    }

    /// Sets the matrix, which is BT.601 at first. An effect that treats colours differently needs the right one.
    #[must_use]
    pub fn matrix(self, matrix: Matrix) -> Self {
        Self { matrix, ..self }
    }

    /// The model that makes a frame grey or RGB, from 0 to 1. Neither this nor its reverse clips to that range.
    pub fn decoder(self) -> Model {
        planes::recipe(move |graph, frame| self.decode(graph, frame, true))
    }

    /// The model that makes a frame of grey or RGB.
    pub fn encoder(self) -> Model {
        planes::recipe(move |graph, colour| self.encode(graph, colour, true))
    }

    /// Runs `effect`, a model for grey or RGB pictures, on a frame.
    pub(super) fn around(self, graph: &mut Builder, frame: &Value, effect: &Model, resamples: bool) -> Result<Value> {
        // At the same size, chroma is left in blocks, so that an effect which changes nothing is exact.
        let colour = self.decode(graph, frame, resamples)?;
        let colour = planes::apply(graph, effect, &colour)?;
        self.encode(graph, &colour, resamples)
    }

    /// What a sample of Y means, from 0 to 1.
    pub(super) fn luma(self, sample: f32) -> f32 {
        let [Coding { zero, span }, ..] = self.codings();
        (sample - zero) / span
    }

    fn codings(self) -> [Coding; 3] {
        let chroma = self.coding(128.0, 224.0, 0.5);
        [self.coding(16.0, 219.0, 0.0), chroma, chroma]
    }

    // The codings go into the matrices, which makes each conversion one pass.
    fn decode(self, graph: &mut Builder, frame: &Value, interpolates: bool) -> Result<Value> {
        let (codings, [red, green, blue]) = (self.codings(), self.matrix.luma());
        if self.chroma == Chroma::None {
            return graph.eval(planes::rescaled(frame, 1.0 / codings[0].span, -codings[0].zero / codings[0].span));
        }
        let sites = if interpolates { self.chroma.sites() } else { [Site::EveryPixel; 2] };
        let frame = filter_chroma(graph, frame, sites.map(Site::interpolation))?;
        let (u_span, v_span) = (2.0 * (1.0 - blue), 2.0 * (1.0 - red));
        let to_rgb = [[1.0, 0.0, v_span], [1.0, -u_span * blue / green, -v_span * red / green], [1.0, u_span, 0.0]];
        let decoding = to_rgb.map(|row| [0, 1, 2].map(|channel| row[channel] / codings[channel].span));
        let black = decoding.map(|row| -(0..3).map(|channel| row[channel] * codings[channel].zero).sum::<f32>());
        let rgb = planes::mix(graph, &frame, &decoding)?;
        planes::offset(graph, &rgb, black)
    }

    fn encode(self, graph: &mut Builder, colour: &Value, was_interpolated: bool) -> Result<Value> {
        let (codings, luma @ [red, green, blue]) = (self.codings(), self.matrix.luma());
        let coded = if self.chroma == Chroma::None {
            ensure!(colour.shape()[1] == 1, Invalid, "the result is in colour, which grey video cannot hold");
            graph.eval(planes::rescaled(colour, codings[0].span, codings[0].zero))?
        } else {
            let rgb = if colour.shape()[1] == 1 { graph.concat(&vec![colour.clone(); 3], 1)? } else { colour.clone() };
            let (u_span, v_span) = (2.0 * (1.0 - blue), 2.0 * (1.0 - red));
            let to_yuv = [luma, [-red / u_span, -green / u_span, 0.5], [0.5, -green / v_span, -blue / v_span]];
            let encoding = [0, 1, 2].map(|channel| to_yuv[channel].map(|weight| weight * codings[channel].span));
            let frame = planes::mix(graph, &rgb, &encoding)?;
            let frame = planes::offset(graph, &frame, codings.map(|coding| coding.zero))?;
            filter_chroma(graph, &frame, self.chroma.sites().map(|site| site.gathering(was_interpolated)))?
        };
        graph.eval(coded.clamp(0.0, self.top_code() / self.top_sample()))
    }

    fn top_code(self) -> f32 {
        ((1_u32 << self.bits) - 1) as f32
    }

    fn top_sample(self) -> f32 {
        if self.bits == 8 { 255.0 } else { 65_535.0 }
    }

    /// A channel's coding, from its 8-bit zero and span in limited range, and its zero as a share of the full range.
    fn coding(self, zero: f32, span: f32, full_zero: f32) -> Coding {
        let unit = f32::from(1_u16 << (self.bits - 8));
        let (zero, span) =
            if self.full_range { (full_zero * 256.0 * unit, self.top_code()) } else { (zero * unit, span * unit) };
        Coding { zero: zero / self.top_sample(), span: span / self.top_sample() }
    }
}

/// A sample is `zero + span * value`.
#[derive(Clone, Copy)]
struct Coding {
    zero: f32,
    span: f32,
}

fn filter_chroma(graph: &mut Builder, frame: &Value, [across, down]: [Vec<f32>; 2]) -> Result<Value> {
    match (&across[..], &down[..]) {
        ([_], [_]) => Ok(frame.clone()),
        _ => planes::convolve_from(1, graph, frame, &Filter::product(&across, &down), Edge::Clamp),
    }
}
