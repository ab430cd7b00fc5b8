//! The photograph that the lessons work on, and the pictures that they save.

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage, RgbaImage};

use super::Result;
use super::cpu::{Layer, Plane};

/// The red, green and blue of a photograph, from 0 to 1. Row 0 is the top.
pub fn photograph(width: usize, height: usize) -> Result<Vec<Plane>> {
    let whole = image::load_from_memory(include_bytes!("../../fixtures/cat.png"))?;
    let rgb = whole.resize_to_fill(width as u32, height as u32, FilterType::Triangle).to_rgb32f();
    Ok((0..3).map(|channel| Plane::from_fn(width, height, |x, y| rgb[(x as u32, y as u32)][channel])).collect())
}

/// Sixteen channels such as a network's first layer makes of the photograph.
pub fn features(width: usize, height: usize) -> Result<Vec<Plane>> {
    let mut colours = photograph(width, height)?;
    for plane in &mut colours {
        let mean = plane.values.iter().sum::<f32>() / plane.values.len() as f32;
        plane.values.iter_mut().for_each(|value| *value = (*value - mean) * 4.0);
    }
    Ok(Layer::arbitrary(3, 16, 3).run(&colours))
}

/// Three planes as red, green and blue, with `white` the brightest value.
pub fn colour([red, green, blue]: [&Plane; 3], white: f32) -> RgbImage {
    paint(red, |x, y| [red, green, blue].map(|plane| plane.at(x, y) / white * 255.0))
}

/// A plane in blue below zero, black at zero and orange above, brightest at `limit`.
pub fn signed(plane: &Plane, limit: f32) -> RgbImage {
    const STOPS: [[f32; 3]; 5] =
        [[190., 232., 255.], [44., 123., 212.], [17., 19., 26.], [217., 98., 30.], [255., 232., 170.]];
    paint(plane, |x, y| {
        let position = (plane.at(x, y) / limit).clamp(-1.0, 1.0) * 2.0 + 2.0;
        let stop = (position as usize).min(3);
        [0, 1, 2].map(|c| STOPS[stop][c] + (STOPS[stop + 1][c] - STOPS[stop][c]) * (position - stop as f32))
    })
}

fn paint(plane: &Plane, pixel: impl Fn(usize, usize) -> [f32; 3]) -> RgbImage {
    let rounded = |x: u32, y: u32| Rgb(pixel(x as usize, y as usize).map(|value| value.round() as u8));
    RgbImage::from_fn(plane.width as u32, plane.height as u32, rounded)
}

/// Saves panels of one size side by side, if the command line names a PNG file.
pub fn save_if_asked(panels: &[RgbImage]) -> Result<()> {
    const GAP: u32 = 8;
    let Some(path) = std::env::args_os().nth(1) else { return Ok(()) };
    let (width, height) = panels[0].dimensions();
    let mut sheet = RgbaImage::new((width + GAP) * panels.len() as u32 - GAP, height);
    for (index, panel) in (0..).zip(panels) {
        let panel = image::DynamicImage::from(panel.clone()).to_rgba8();
        imageops::replace(&mut sheet, &panel, index * i64::from(width + GAP), 0);
    }
    Ok(sheet.save(&path).map_err(|error| format!("{}: {error}", path.display()))?)
}
