//! Makes a result show its source's colours in any format: by the same tags, by a profile, or by conversion.

use anyhow::Result;
use fragconv::{Picture, Samples};

use super::colour::{coded, colours_mut};
use super::space::Space;
use super::{Format, Metadata, floats, with_samples};

/// The picture to store in `format`, and the profile that goes with it.
pub fn recolour(
    picture: Picture,
    profile: Option<&[u8]>,
    metadata: &Metadata,
    format: Format,
    losses: &mut Vec<String>,
) -> Result<(Picture, Option<Vec<u8>>)> {
    let (chunks, channels) = (&metadata.colour_chunks, picture.channels());
    let is_float = matches!(picture.samples(), Samples::F32(_));
    let holds_profile = !matches!(format, Format::Gif | Format::Exr);
    let grey = channels < 3 && !matches!(format, Format::Webp | Format::Bmp);
    // A profile describes one kind of samples, which its header names.
    let stored = if grey { "GRAY" } else { "RGB" };
    let described = profile.and_then(|profile| profile.get(16..20)).unwrap_or_default().trim_ascii();
    let fitting = profile.filter(|_| holds_profile && described == stored.as_bytes()).map(<[u8]>::to_vec);

    let space = Space::of(profile, chunks);
    if space.is_none() && profile.is_some() && fitting.is_none() {
        losses.push(if holds_profile {
            format!(
                "the colour profile is for {} and the result is {stored}, so it is left out",
                described.escape_ascii()
            )
        } else {
            format!("{} is written without the colour profile, which cannot be applied", format.name())
        });
    }
    // Floats that no tag describes are plain numbers.
    let Some(space) = space.or_else(|| (format == Format::Exr && !is_float).then(Space::srgb)) else {
        return Ok((picture, fitting));
    };
    let in_linear_srgb = |highlights| {
        let mut samples = floats(&picture);
        space.make_linear_srgb(&mut samples, channels, highlights).map(|()| samples)
    };
    if format == Format::Exr {
        // An EXR's own chromaticities are written again.
        let converted = metadata.layers.is_none().then(|| in_linear_srgb(true)).transpose()?;
        return Ok((converted.map(|samples| with_samples(&picture, Samples::F32(samples))).unwrap_or(picture), None));
    }
    // Integers are too coarse for linear light.
    let needs_curve = is_float && format != Format::Tiff && space.is_linear();
    if !needs_curve {
        let is_overruled = format != Format::Png && Space::of_code_points(chunks).is_some();
        if fitting.is_some() && !is_overruled || format == Format::Png && profile.is_none() {
            return Ok((picture, fitting));
        }
        let made = space.profile(grey).filter(|_| holds_profile && !space.is_srgb());
        if made.is_some() || space.is_srgb() {
            return Ok((picture, made));
        }
    }
    let (mut samples, mut profile) = (in_linear_srgb(false)?, None);
    let is_outside = |(new, old): (&f32, f32)| *new < -2e-3 && old >= 0.0;
    if samples.iter().zip(floats(&picture)).any(is_outside) {
        if needs_curve && holds_profile {
            (samples, profile) = (floats(&picture), space.coded().profile(grey));
        } else {
            losses
                .push(format!("{} holds sRGB alone, so stronger colours are cut to it. PNG keeps them", format.name()));
        }
    }
    colours_mut(&mut samples, channels).flatten().for_each(|value| *value = coded(*value));
    let samples = match picture.samples() {
        Samples::U8(_) => Samples::U8(samples.iter().map(|value| (value * 255.0).round() as u8).collect()),
        Samples::U16(_) => Samples::U16(samples.iter().map(|value| (value * 65_535.0).round() as u16).collect()),
        _ => Samples::F32(samples),
    };
    Ok((with_samples(&picture, samples), profile))
}
