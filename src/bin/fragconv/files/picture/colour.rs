//! From the colours that files store to RGB.

use anyhow::Result;
use moxcms::{ColorProfile, DataColorSpace, Layout, RenderingIntent, TransformOptions};

/// A CMYK profile. It turns ink, from none at 0, into sRGB.
pub struct Inks(ColorProfile);

impl Inks {
    /// `None` for a profile of another colour space, or one that cannot be applied.
    pub fn of(profile: &[u8]) -> Option<Self> {
        let inks = Self(ColorProfile::new_from_slice(profile).ok()?);
        (inks.0.color_space == DataColorSpace::Cmyk && inks.rgb8(&[0; 4]).is_ok()).then_some(inks)
    }

    pub fn rgb8(&self, cmyk: &[u8]) -> Result<Vec<u8>> {
        let mut rgb = vec![0; cmyk.len() / 4 * 3];
        // The crate lays out CMYK as it does RGBA.
        let transform =
            self.0.create_transform_8bit(Layout::Rgba, &ColorProfile::new_srgb(), Layout::Rgb, options())?;
        transform.transform(cmyk, &mut rgb)?;
        Ok(rgb)
    }

    pub fn rgb16(&self, cmyk: &[u16]) -> Result<Vec<u16>> {
        let mut rgb = vec![0; cmyk.len() / 4 * 3];
        let transform =
            self.0.create_transform_16bit(Layout::Rgba, &ColorProfile::new_srgb(), Layout::Rgb, options())?;
        transform.transform(cmyk, &mut rgb)?;
        Ok(rgb)
    }
}

fn options() -> TransformOptions {
    TransformOptions { rendering_intent: RenderingIntent::Perceptual, ..TransformOptions::default() }
}

/// JPEG's conversion from Y, Cb and Cr.
pub fn rgb_of(pixel: [u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue].map(|chroma| (luma + chroma).round() as u8)
}
