//! Faces and other regions that XMP marks, as the Metadata Working Group, Microsoft and IPTC spell them.

use image::metadata::Orientation;

use super::xml::{Element, local};

/// How a picture's pixels have moved: turned, and taken from one width and height to another.
pub struct Move {
    pub orientation: Orientation,
    pub from: [usize; 2],
    pub to: [usize; 2],
}

pub fn swaps_sides(orientation: Orientation) -> bool {
    orientation.to_exif() > 4
}

impl Move {
    pub fn apply(&self, element: &mut Element, mut within: &'static str, mut in_pixels: bool) {
        let known = ["AppliedToDimensions", "Area", "RegionInfo", "RegionBoundary"];
        within = known.into_iter().find(|&name| name == local(&element.name)).unwrap_or(within);
        for unit in ["unit", "rbUnit"] {
            in_pixels = element.field(unit).map_or(in_pixels, |unit| unit.trim() == "pixel");
        }
        let mut change = |names: [&str; 4], is_centred, in_pixels| {
            let old = names.map(|name| element.field(name).and_then(|text| text.trim().parse().ok()).unwrap_or(0.0));
            for (name, new) in names.into_iter().zip(self.rectangle(old, is_centred, in_pixels)) {
                element.field(name).into_iter().for_each(|text| *text = new.clone());
            }
        };
        match within {
            "AppliedToDimensions" => change(["x", "y", "w", "h"], true, true),
            "Area" => change(["x", "y", "w", "h"], true, in_pixels),
            "RegionBoundary" => {
                change(["rbX", "rbY", "rbW", "rbH"], false, in_pixels);
                if let Some(text) = element.field("rbRx")
                    && let Ok(radius) = text.trim().parse::<f64>()
                {
                    // A circle's radius is measured along the width.
                    let across = if in_pixels { self.to[0] } else { self.from[0] } as f64;
                    *text = number(
                        radius * across / self.from[usize::from(swaps_sides(self.orientation))] as f64,
                        in_pixels,
                    );
                }
            }
            "RegionInfo" if let Some(text) = element.field("Rectangle") => {
                let numbers: Vec<_> = text.split(',').filter_map(|number| number.trim().parse().ok()).collect();
                if let Ok(old) = numbers.try_into() {
                    *text = self.rectangle(old, false, false).join(", ");
                }
            }
            _ => {}
        }
        element.elements().for_each(|child| self.apply(child, within, in_pixels));
    }

    /// Its x, y, width and height. The first two are of its centre, or of its top left corner.
    fn rectangle(&self, old: [f64; 4], is_centred: bool, in_pixels: bool) -> [String; 4] {
        let unit = |size: [usize; 2], at: usize| if in_pixels { size[at % 2] as f64 } else { 1.0 };
        let [mut x, mut y, mut width, mut height] = std::array::from_fn(|at| old[at] / unit(self.from, at));
        if swaps_sides(self.orientation) {
            (x, y, width, height) = (y, x, height, width);
        }
        let mirrored = |at: f64, length: f64| 1.0 - at - if is_centred { 0.0 } else { length };
        if matches!(self.orientation.to_exif(), 2 | 3 | 6 | 7) {
            x = mirrored(x, width);
        }
        if matches!(self.orientation.to_exif(), 3 | 4 | 7 | 8) {
            y = mirrored(y, height);
        }
        std::array::from_fn(|at| number([x, y, width, height][at] * unit(self.to, at), in_pixels))
    }
}

fn number(value: f64, in_pixels: bool) -> String {
    if in_pixels { value.round() } else { (value * 1e9).round() / 1e9 }.to_string()
}
