//! A network's mask at the size of the picture that it was made from: by itself, as that picture's alpha, or to change its
//! background.

use std::path::Path;

use anyhow::{Context, Result};
use fragconv::imaging::Matte;
use fragconv::{Session, Tensor};

use super::pixels::{Origin, Values};
use crate::files::picture::{self, floats};
use crate::support::errors::usage;

const COLOURS: [(&str, u32); 11] = [
    ("black", 0x000000),
    ("white", 0xffffff),
    ("grey", 0x808080),
    ("gray", 0x808080),
    ("red", 0xff0000),
    ("green", 0x00ff00),
    ("blue", 0x0000ff),
    ("yellow", 0xffff00),
    ("cyan", 0x00ffff),
    ("magenta", 0xff00ff),
    ("orange", 0xffa500),
];

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Pictures")]
pub struct MaskArgs {
    /// Bring an output picture to the size of the input. A mask's edges then follow the picture's
    #[arg(long)]
    match_input: bool,

    /// Write the input picture with the output, a mask, as its alpha
    #[arg(long)]
    cutout: bool,

    /// Write that cut-out in front of a colour such as white or #00b140, a picture, or its own surroundings blurred
    #[arg(long, value_name = "COLOUR|PICTURE|blur")]
    pub background: Option<std::path::PathBuf>,
}

fn colour(text: &str) -> Option<[f32; 3]> {
    let digits = text.strip_prefix('#').unwrap_or(text);
    let digits: String =
        if digits.len() == 3 { digits.chars().flat_map(|digit| [digit; 2]).collect() } else { digits.into() };
    let named = COLOURS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, code)| code);
    let is_code = digits.len() == 6 && digits.chars().all(|digit| digit.is_ascii_hexdigit());
    let [_, rgb @ ..] = named.or_else(|| u32::from_str_radix(&digits, 16).ok().filter(|_| is_code))?.to_be_bytes();
    Some(rgb.map(|level| f32::from(level) / 255.0))
}

fn background(given: &Path) -> Result<Matte> {
    if given == "blur" {
        return Ok(Matte::Blur);
    }
    if let Some(rgb) = given.to_str().and_then(colour) {
        return Ok(Matte::Over(Tensor::new([1, 1, 3], rgb.to_vec())?));
    }
    if given.extension().is_none() && !given.exists() {
        let names = COLOURS.map(|(name, _)| name).join(", ");
        return Err(usage(format!("--background takes a picture, blur, #RRGGBB or one of {names}, not {given:?}")));
    }
    let image = picture::into_image(picture::read(given)?.picture).into_rgb32f();
    Ok(Matte::Over(Tensor::new([image.height() as usize, image.width() as usize, 3], image.into_raw())?))
}

impl MaskArgs {
    /// `None` if no flag was given.
    pub fn matte(&self) -> Result<Option<Matte>> {
        let plain = self.cutout.then_some(Matte::Cutout).or(self.match_input.then_some(Matte::Mask));
        Ok(self.background.as_deref().map(background).transpose().context("the background")?.or(plain))
    }
}

/// An output as a picture: without what was padding, and made into the `matte` in its session, if there is one.
pub fn finished(values: Values, origin: Option<&Origin>, matte: Option<(&Matte, &mut Session)>) -> Result<Values> {
    let Some(origin) = origin else { return Ok(values) };
    let (samples, [width, height]) =
        origin.placement.take_back(values.samples, [values.width, values.height], matte.is_some());
    let Some((matte, session)) = matte else { return Ok(Values { samples, width, height, ..values }) };
    let (mask, picture) = (Tensor::new([1, height, width, values.channels], samples)?, &origin.photo.picture);
    let (width, height) = (picture.width(), picture.height());
    let result =
        session.run(&[Tensor::new([1, height, width, picture.channels()], floats(picture))?, mask])?.swap_remove(0);
    let channels = result.shape()[3];
    // A grey picture's profile does not suit it in front of a colour.
    let is_map = if let Matte::Mask = matte { values.is_map } else { (channels < 3) != (picture.channels() < 3) };
    Ok(Values { samples: result.into_data(), width, height, channels, is_map })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_has_a_name_or_a_code() {
        assert_eq!(["Red", "#f00", "ff0000", "#FF0000"].map(colour), [Some([1.0, 0.0, 0.0]); 4]);
        assert_eq!(["", "#ff00", "+f0000", "red.png"].map(colour), [None; 4]);
    }
}
