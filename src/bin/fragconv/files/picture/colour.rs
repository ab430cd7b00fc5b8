//! From the colours that files store to RGB.

use anyhow::Result;
use moxcms::{ColorProfile, DataColorSpace, Layout, TransformOptions};

/// A CMYK profile. It turns ink, from none at 0, into sRGB.
pub struct Inks {
    profile: ColorProfile,
    /// The light that full ink still reflects. It is shown as black, as viewers do; the crate would leave it grey.
    darkest: f32,
}

impl Inks {
    /// `None` for a profile of another colour space, or one that cannot be applied.
    pub fn of(profile: &[u8]) -> Option<Self> {
        let profile = ColorProfile::new_from_slice(profile).ok()?;
        let inks =
            Some(Self { profile, darkest: 0.0 }).filter(|inks| inks.profile.color_space == DataColorSpace::Cmyk)?;
        let green = inks.rgb8(&[255; 4]).ok()?[1].min(128);
        Some(Self { darkest: linear(f32::from(green) / 255.0), ..inks })
    }

    pub fn rgb8(&self, cmyk: &[u8]) -> Result<Vec<u8>> {
        let (mut rgb, srgb) = (vec![0; cmyk.len() / 4 * 3], ColorProfile::new_srgb());
        // The crate lays out CMYK as it does RGBA.
        let transform =
            self.profile.create_transform_8bit(Layout::Rgba, &srgb, Layout::Rgb, TransformOptions::default())?;
        transform.transform(cmyk, &mut rgb)?;
        let deepened = self.deepened(255);
        rgb.iter_mut().for_each(|sample| *sample = deepened[usize::from(*sample)] as u8);
        Ok(rgb)
    }

    pub fn rgb16(&self, cmyk: &[u16]) -> Result<Vec<u16>> {
        let (mut rgb, srgb) = (vec![0; cmyk.len() / 4 * 3], ColorProfile::new_srgb());
        let transform =
            self.profile.create_transform_16bit(Layout::Rgba, &srgb, Layout::Rgb, TransformOptions::default())?;
        transform.transform(cmyk, &mut rgb)?;
        let deepened = self.deepened(u16::MAX);
        rgb.iter_mut().for_each(|sample| *sample = deepened[usize::from(*sample)]);
        Ok(rgb)
    }

    /// Each sample up to `white`, with the black point compensated.
    fn deepened(&self, white: u16) -> Vec<u16> {
        let light = |sample| (linear(f32::from(sample) / f32::from(white)) - self.darkest) / (1.0 - self.darkest);
        (0..=white).map(|sample| (coded(light(sample)) * f32::from(white)).round() as u16).collect()
    }
}

/// sRGB's curve, one way and the other.
pub fn linear(coded: f32) -> f32 {
    if coded <= 0.04045 { coded / 12.92 } else { ((coded + 0.055) / 1.055).powf(2.4) }
}

pub fn coded(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// Each pixel without its alpha.
pub fn colours_mut(samples: &mut [f32], channels: usize) -> impl Iterator<Item = &mut [f32]> {
    samples.chunks_exact_mut(channels).map(move |pixel| &mut pixel[..channels - 1 + channels % 2])
}

/// JPEG's conversion from Y, Cb and Cr.
pub fn rgb_of(pixel: [u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue].map(|chroma| (luma + chroma).round() as u8)
}
