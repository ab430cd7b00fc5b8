//! Further pictures that cover the same scene as a file's own, and so are turned and cropped with it.

use fragconv::{Picture, Samples};
use image::imageops::FilterType;

use crate::files::picture::{Format, through_image};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Viewers stretch it to any size. It comes first, where Android looks for it.
    GainMap,
    /// Depth, a matte or the like.
    Map,
    /// One of a TIFF's channels beside colour and alpha.
    Spot,
    /// These two have their type in CIPA's Multi-Picture Format. A preview is made anew from the result.
    View(u32),
    Preview(u32),
}

#[derive(Clone)]
pub struct Companion {
    pub role: Role,
    pub picture: Picture,
    /// What it holds, in a word.
    pub name: String,
    /// These say how it is to be read. The parameters are a gain map's, by ISO 21496-1.
    pub xmp: Option<Vec<u8>>,
    pub parameters: Option<Vec<u8>>,
    pub profile: Option<Vec<u8>>,
}

impl Companion {
    pub fn new(role: Role, name: &str, picture: Picture) -> Self {
        Self { role, picture, name: name.into(), xmp: None, parameters: None, profile: None }
    }

    pub fn mentions(&self, mark: &str) -> bool {
        self.xmp.as_ref().is_some_and(|xmp| String::from_utf8_lossy(xmp).contains(mark))
    }

    /// Whether it is written in `format`, or is not missed there.
    pub fn fits(&self, format: Format) -> bool {
        matches!(self.role, Role::Preview(_)) || matches!(format, Format::Jpg | Format::Tiff | Format::Exr)
    }

    /// For a warning.
    pub fn description(&self) -> &'static str {
        match self.role {
            Role::GainMap => super::GAIN_MAP,
            Role::Map => "the depth map or matte",
            Role::Spot => "the channels beside colour and alpha",
            Role::View(_) | Role::Preview(_) => "the other views",
        }
    }

    /// Floats take the nearest sample, since they are depths and ids, which do not mix.
    pub fn stretched(&self, [width, height]: [usize; 2]) -> Picture {
        let (old, channels) = ([self.picture.width(), self.picture.height()], self.picture.channels());
        let Samples::F32(values) = self.picture.samples() else {
            return through_image(self.picture.clone(), |image| {
                *image = image.resize_exact(width as u32, height as u32, FilterType::CatmullRom);
            });
        };
        let nearest =
            |at: usize, old: usize, new: usize| ((2 * at as u64 + 1) * old as u64 / (2 * new as u64)) as usize;
        let place = |at: usize| nearest(at / width, old[1], height) * old[0] + nearest(at % width, old[0], width);
        let samples = (0..width * height).flat_map(|at| &values[place(at) * channels..][..channels]).copied().collect();
        Picture::new(width, height, channels, Samples::F32(samples)).expect("it has a sample for each")
    }
}
