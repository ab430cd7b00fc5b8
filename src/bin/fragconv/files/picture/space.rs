//! Which colours a picture's samples stand for, however its file says so: by a profile, by PNG's chunks, by the code
//! points of ITU-T H.273 or by chromaticities.

use anyhow::Result;
use moxcms::{
    Chromaticity, CicpColorPrimaries, CicpProfile, ColorPrimaries, ColorProfile, DataColorSpace, Layout, Matrix3d,
    MatrixCoefficients, ProfileText, ToneReprCurve, TransferCharacteristics as Transfer, TransformOptions,
    WHITE_POINT_D50, adaption_matrix_d,
};

use super::Chunk;
use super::colour::{colours_mut, linear};

/// The x and y of white, red, green and blue.
pub type Chromaticities = [[f32; 2]; 4];

pub const REC_709: Chromaticities = [[0.3127, 0.329], [0.64, 0.33], [0.3, 0.6], [0.15, 0.06]];
/// In cd/m², by ITU-R BT.2408.
const HDR_WHITE: f64 = 203.0;

/// An RGB space. A grey one is held as sRGB's primaries with its curve.
#[derive(Clone)]
pub struct Space(ColorProfile);

impl Space {
    pub fn srgb() -> Self {
        let mut profile = ColorProfile::new_srgb();
        (profile.cicp, profile.copyright, profile.media_white_point) = (None, None, Some(profile.white_point));
        profile.description = Some(ProfileText::PlainString("As the source file".into()));
        Self(profile).with_primaries(REC_709)
    }

    pub fn linear(chromaticities: Chromaticities) -> Self {
        Self::srgb().with_primaries(chromaticities).with_curve(ToneReprCurve::Parametric(vec![1.0]))
    }

    /// By PNG's order of precedence. `None` if nothing is said, or nothing that can be applied.
    pub fn of(profile: Option<&[u8]>, chunks: &[Chunk]) -> Option<Self> {
        let chunk = |name: &[u8; 4]| chunks.iter().find(|(kind, _)| kind == name).map(|(_, data)| data);
        let numbers = |name| -> Option<Vec<f32>> {
            Some(chunk(name)?.as_chunks().0.iter().map(|&bytes| u32::from_be_bytes(bytes) as f32 / 1e5).collect())
        };
        if let Some(space) = Self::of_code_points(chunks) {
            return Some(space);
        }
        if let Some(profile) = profile {
            return Self::of_profile(profile);
        }
        if chunk(b"sRGB").is_some() {
            return Some(Self::srgb());
        }
        let gamma = numbers(b"gAMA").and_then(|gamma| gamma.first().copied()).filter(|&gamma| gamma > 0.0);
        let primaries = numbers(b"cHRM").and_then(|all| Chromaticities::try_from(all.as_chunks().0).ok());
        let space = (gamma.is_some() || primaries.is_some())
            .then(|| Self::srgb().with_primaries(primaries.unwrap_or(REC_709)))?;
        // Writers give 1/2.2 for sRGB, and browsers take it so.
        let gamma = gamma.filter(|gamma| (gamma - 0.45455).abs() > 0.005 || !space.has_srgb_primaries());
        Some(
            gamma
                .into_iter()
                .fold(space, |space, gamma| space.with_curve(ToneReprCurve::Parametric(vec![1.0 / gamma]))),
        )
    }

    /// What a cICP chunk says.
    pub fn of_code_points(chunks: &[Chunk]) -> Option<Self> {
        let &[primaries, transfer, _, full_range] = &chunks.iter().find(|(kind, _)| kind == b"cICP")?.1[..] else {
            return None;
        };
        Some(Self::of_codes(primaries.try_into().ok()?, transfer.try_into().ok()?, full_range != 0))
    }

    fn of_codes(primaries: CicpColorPrimaries, transfer: Transfer, full_range: bool) -> Self {
        use Transfer::{Bt601, Bt709, Bt202010bit, Bt202012bit, Reserved, Srgb, Unspecified};
        let white = match primaries {
            CicpColorPrimaries::Bt470M | CicpColorPrimaries::GenericFilm => [0.310, 0.316],
            CicpColorPrimaries::Xyz => [1.0 / 3.0; 2],
            CicpColorPrimaries::Smpte431 => [0.314, 0.351],
            _ => REC_709[0],
        };
        let corners =
            ColorPrimaries::try_from(primaries).map(|all| [all.red, all.green, all.blue].map(|at| [at.x, at.y]));
        let space =
            Self::srgb().with_primaries(corners.map_or(REC_709, |[red, green, blue]| [white, red, green, blue]));
        // Viewers show pictures that name a camera's curve with sRGB's.
        let is_plain = matches!(transfer, Reserved | Unspecified | Bt709 | Bt601 | Bt202010bit | Bt202012bit | Srgb);
        if is_plain && full_range {
            return space;
        }
        let light = |at: u16| {
            let value = f64::from(at) / 1023.0;
            let value = if full_range { value } else { ((value * 255.0 - 16.0) / 219.0).clamp(0.0, 1.0) };
            match hdr_peak(transfer).map(|peak| transfer.linearize(value) * peak) {
                // For viewers that do not read the code points.
                Some(light) => f64::from(tone_mapped(light as f32)),
                None => if is_plain { Srgb } else { transfer }.linearize(value),
            }
        };
        let curve = (0..1024).map(|at| (light(at) * 65_535.0).round() as u16).collect();
        let mut space = space.with_curve(ToneReprCurve::Lut(curve));
        space.0.cicp = hdr_peak(transfer).map(|_| CicpProfile {
            color_primaries: primaries,
            transfer_characteristics: transfer,
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range,
        });
        space
    }

    fn of_profile(bytes: &[u8]) -> Option<Self> {
        let mut profile = ColorProfile::new_from_slice(bytes).ok()?;
        match (
            profile.cicp.take().filter(|cicp| hdr_peak(cicp.transfer_characteristics).is_some()),
            profile.color_space,
        ) {
            (Some(cicp), _) => Some(Self::of_codes(cicp.color_primaries, cicp.transfer_characteristics, true)),
            (_, DataColorSpace::Gray) => Some(Self::srgb().with_curve(profile.gray_trc?)),
            (_, DataColorSpace::Rgb) => Some(Self(profile)),
            _ => None,
        }
    }

    fn with_primaries(mut self, chromaticities: Chromaticities) -> Self {
        let [white, red, green, blue] = chromaticities.map(|[x, y]| Chromaticity::new(x, y));
        // Unlike the crate's own conversion, this takes a primary whose y is 0.
        let [red, green, blue] =
            [red, green, blue].map(|at| moxcms::Xyzd::new(at.x.into(), at.y.into(), (1.0 - at.x - at.y).into()));
        let mut profile = self.0.clone();
        profile.update_rgb_colorimetry_triplet(white.to_xyyb(), red, green, blue);
        profile.chromatic_adaptation = Some(adaption_matrix_d(white.to_xyyb().to_xyz(), WHITE_POINT_D50.to_xyz()));
        // Primaries that span no space are passed over, as viewers do.
        if profile.colorant_matrix().determinant().is_some_and(|volume| volume.is_finite() && volume.abs() > 1e-6) {
            self.0 = profile;
        }
        self
    }

    fn with_curve(mut self, curve: ToneReprCurve) -> Self {
        (self.0.red_trc, self.0.green_trc, self.0.blue_trc) = (Some(curve.clone()), Some(curve.clone()), Some(curve));
        self
    }

    /// The same primaries with sRGB's curve.
    pub fn coded(self) -> Self {
        self.with_curve(Self::srgb().0.red_trc.expect("sRGB has a curve"))
    }

    /// An ICC profile that says the same, unless this space is one of tables.
    pub fn profile(&self, grey: bool) -> Option<Vec<u8>> {
        let mut profile = Some(self.0.clone()).filter(ColorProfile::is_matrix_shaper)?;
        if grey {
            let plain = ColorProfile::new_gray_with_gamma(1.0);
            (profile.color_space, profile.gray_trc, profile.cicp) = (plain.color_space, profile.green_trc.take(), None);
            (profile.red_trc, profile.blue_trc) = (None, None);
            [profile.red_colorant, profile.green_colorant, profile.blue_colorant] = [plain.red_colorant; 3];
        }
        let mut bytes = profile.encode().ok()?;
        // The crate writes the time of day, and the same call is to give the same file.
        bytes[24..36].copy_from_slice([2024_u16, 1, 1, 0, 0, 0].map(u16::to_be_bytes).as_flattened());
        Some(bytes)
    }

    fn follows(&self, curve: impl Fn(f32) -> f32) -> bool {
        let follows = |own: &Option<ToneReprCurve>| {
            let own = own.as_ref().and_then(|own| own.make_linear_evaluator().ok());
            own.is_some_and(|own| {
                [0.1, 0.3, 0.5, 0.8].iter().all(|&at| (own.evaluate_value(at) - curve(at)).abs() < 3e-4)
            })
        };
        self.0.is_matrix_shaper() && [&self.0.red_trc, &self.0.green_trc, &self.0.blue_trc].into_iter().all(follows)
    }

    pub fn is_linear(&self) -> bool {
        self.follows(|value| value)
    }

    pub fn is_srgb(&self) -> bool {
        self.follows(linear) && self.has_srgb_primaries()
    }

    fn to_srgb(&self) -> Matrix3d {
        self.0.transform_matrix(&Self::srgb().0)
    }

    fn has_srgb_primaries(&self) -> bool {
        let (found, same) = (self.to_srgb().v, Matrix3d::IDENTITY.v);
        found.as_flattened().iter().zip(same.as_flattened()).all(|(found, same)| (found - same).abs() < 2e-3)
    }

    /// Turns samples into linear light in sRGB's primaries, with white at 1. Colours outside that gamut get a negative
    /// channel. Unless `highlights` are wanted, those of HDR roll off below white.
    pub fn make_linear_srgb(&self, samples: &mut [f32], channels: usize, highlights: bool) -> Result<()> {
        if !self.0.is_matrix_shaper() {
            self.look_up(samples, channels)?;
            return Self::srgb().make_linear_srgb(samples, channels, highlights);
        }
        let hdr = self.0.cicp.and_then(|cicp| Some(cicp).zip(hdr_peak(cicp.transfer_characteristics)));
        if let Some((CicpProfile { transfer_characteristics: transfer, full_range, .. }, peak)) = hdr {
            for value in colours_mut(samples, channels).flatten() {
                let full = if full_range { *value } else { (*value * 255.0 - 16.0) / 219.0 };
                *value = (transfer.linearize(full.clamp(0.0, 1.0).into()) * peak) as f32;
            }
        } else if !self.is_linear() {
            let curves = [&self.0.red_trc, &self.0.green_trc, &self.0.blue_trc].into_iter().flatten();
            let curves = curves.map(ToneReprCurve::make_linear_evaluator).collect::<Result<Vec<_>, _>>()?;
            for (value, curve) in colours_mut(samples, channels).flat_map(|pixel| pixel.iter_mut().zip(&curves)) {
                // A filter can leave 0..1, where a profile ends.
                let size = value.abs();
                *value = if size > 1.0 { linear(size) } else { curve.evaluate_value(size) }.copysign(*value);
            }
        }
        if hdr.is_some() && !highlights {
            for pixel in colours_mut(samples, channels) {
                let brightest = pixel.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
                pixel.iter_mut().for_each(|value| *value *= tone_mapped(brightest) / brightest);
            }
        }
        if channels >= 3 && !self.has_srgb_primaries() {
            let matrix = self.to_srgb().to_f32().v;
            for pixel in colours_mut(samples, channels) {
                let mixed = matrix.map(|row| row[0] * pixel[0] + row[1] * pixel[1] + row[2] * pixel[2]);
                pixel.copy_from_slice(&mixed);
            }
        }
        Ok(())
    }

    /// To sRGB, through a profile's tables.
    fn look_up(&self, samples: &mut [f32], channels: usize) -> Result<()> {
        let from: Vec<_> =
            colours_mut(samples, channels).flat_map(|pixel| [0, 1, 2].map(|at| pixel[at % pixel.len()])).collect();
        let (mut to, options) = (vec![0.0; from.len()], TransformOptions::default());
        self.0.create_transform_f32(Layout::Rgb, &Self::srgb().0, Layout::Rgb, options)?.transform(&from, &mut to)?;
        colours_mut(samples, channels)
            .zip(to.chunks(3))
            .for_each(|(pixel, to)| pixel.copy_from_slice(&to[..pixel.len()]));
        Ok(())
    }
}

/// How many times as bright as white an HDR curve's top is.
fn hdr_peak(transfer: Transfer) -> Option<f64> {
    match transfer {
        Transfer::Smpte2084 => Some(10_000.0 / HDR_WHITE),
        Transfer::Hlg => Some(1000.0 / HDR_WHITE),
        _ => None,
    }
}

/// Reinhard's curve, by which 1000 cd/m² become white.
fn tone_mapped(light: f32) -> f32 {
    let peak = (1000.0 / HDR_WHITE) as f32;
    (light * (1.0 + light / (peak * peak)) / (1.0 + light)).min(1.0)
}
