//! What a picture file says beside its pixels and its profile, held so that any format can take it over.

mod attached;
mod companion;
mod exif;
mod foreign;
pub mod iptc;
mod layers;
mod properties;
mod read;
mod regions;
mod xml;
mod xmp;

use image::metadata::Orientation;
use img_parts::Bytes;

pub use self::attached::Attachments;
pub use self::companion::{Companion, Role};
pub use self::exif::{DESCRIPTIVE, Exif, MOST_NOTE_OFFSET};
pub use self::layers::{Layers, blob};
use self::properties::properties;
use self::regions::Move;
use self::regions::swaps_sides;
pub use self::xmp::Xmp;
use super::{Chunk, Format, through_image};

pub const JPEG_XMP: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
pub const JPEG_EXTENDED_XMP: &[u8] = b"http://ns.adobe.com/xmp/extension/\0";
pub const PNG_XMP: &str = "XML:com.adobe.xmp";
pub const INCHES_A_METRE: f64 = 1.0 / 0.0254;
pub const GAIN_MAP: &str = "the HDR gain map";
const VIDEO: &str = "the motion photo's video";

#[derive(Clone, Default)]
pub struct Metadata {
    /// That of the file which it was read from.
    pub format: Option<Format>,
    pub exif: Exif,
    xmp: Option<Xmp>,
    /// IPTC's datasets.
    pub iptc: Option<Vec<u8>>,
    /// Pixels to the inch, across and down.
    pub resolution: Option<[f64; 2]>,
    /// PNG's chunks that say which colours the samples stand for.
    pub colour_chunks: Vec<Chunk>,
    /// Keywords and their text, for other formats than the file's own, which gets the next two as they were.
    texts: Vec<(String, String)>,
    /// PNG's chunks of text.
    pub text_chunks: Vec<Chunk>,
    /// JPEG's comments.
    pub comments: Vec<Bytes>,
    pub layers: Option<Layers>,
    pub companions: Vec<Companion>,
    /// Photoshop's resources with the names and the inks of a TIFF's further channels.
    pub channel_resources: Vec<u8>,
    pub video: Option<Bytes>,
    pub is_stripped: bool,
    /// What the file has and no result can: first what is about the picture, then what `strip` would drop anyway.
    pub lost: Vec<&'static str>,
    lost_personal: Vec<&'static str>,
    /// What a JPEG was saved at, by its quantisation tables.
    pub jpeg_quality: Option<u8>,
}

impl Metadata {
    /// Leaves only what it takes to show and print the picture right.
    pub fn strip(&mut self) {
        (self.exif, self.xmp, self.iptc, self.is_stripped) = (Exif::default(), None, None, true);
        (self.texts, self.text_chunks, self.comments, self.video, self.lost_personal) = Default::default();
    }

    /// Keeps the size in print, and the regions, of a picture that goes from one width and height to another.
    pub fn resize(&mut self, from: [usize; 2], to: [usize; 2]) {
        self.resolution = self.resolution.map(|old| [0, 1].map(|axis| old[axis] * to[axis] as f64 / from[axis] as f64));
        if let Some(xmp) = self.xmp.as_mut().filter(|_| from != to) {
            xmp.move_regions(&Move { orientation: Orientation::NoTransforms, from, to });
        }
    }

    /// The same for a picture that is turned or mirrored. Returns its new width and height.
    pub fn turn(&mut self, from: [usize; 2], orientation: Orientation) -> [usize; 2] {
        let mut to = from;
        for map in self.companions.iter_mut().filter(|_| orientation != Orientation::NoTransforms) {
            map.picture = through_image(map.picture.clone(), |image| image.apply_orientation(orientation));
        }
        if swaps_sides(orientation) {
            to.reverse();
            self.resolution.iter_mut().for_each(|both| both.reverse());
        }
        if let Some(xmp) = self.xmp.as_mut().filter(|_| orientation != Orientation::NoTransforms) {
            xmp.move_regions(&Move { orientation, from, to });
        }
        to
    }

    /// The XMP to write in `format`, which takes in the fields, captions and texts that have no other place there.
    pub fn xmp(&self, format: Format) -> Option<Xmp> {
        let iptc = self.iptc.as_deref().filter(|_| !matches!(format, Format::Jpg | Format::Tiff));
        let texts = self.texts.iter().filter(|_| self.format != Some(format));
        let texts = texts.map(|(keyword, text)| match keyword.as_str() {
            "Title" => ("dc:title", text.clone()),
            "Author" => ("dc:creator", text.clone()),
            "Description" => ("dc:description", text.clone()),
            "Copyright" => ("dc:rights", text.clone()),
            "Comment" => ("exif:UserComment", text.clone()),
            _ => ("exif:UserComment", format!("{keyword}: {text}")),
        });
        let fields = if format == Format::Gif { self.exif.all_fields(self.resolution, 0) } else { Vec::new() };
        let fields: Vec<_> = fields.iter().flat_map(|field| properties(field, &fields)).flatten().collect();
        let mut properties: Vec<_> = iptc.into_iter().flat_map(iptc::properties).chain(texts).collect();
        // Cameras and editors give a name or a caption in both.
        let is_new = |field: &&(String, String)| properties.iter().all(|other| other.0 != field.0);
        let fields: Vec<_> = fields.iter().filter(is_new).map(|(name, value)| (name.as_str(), value.clone())).collect();
        properties.extend(fields);
        let mut xmp = self.xmp.clone().or_else(|| (!properties.is_empty()).then(Xmp::empty))?;
        xmp.add(&properties);
        Some(xmp)
    }

    /// A sentence for each thing that is not written in `format`.
    pub fn losses(&self, format: Format) -> Vec<String> {
        let holds_xmp = format != Format::Bmp;
        let fields = &self.exif.fields;
        let has_odd_fields = self.exif.note.is_some() || fields.iter().any(|field| properties(field, fields).is_none());
        let left_out = [
            (!holds_xmp && !self.exif.is_empty(), "the EXIF data"),
            (format == Format::Gif && has_odd_fields, "some of the EXIF data"),
            (!holds_xmp && self.xmp.is_some(), "the XMP data"),
            (!holds_xmp && self.iptc.is_some(), "the IPTC data"),
            (!holds_xmp && self.format != Some(format) && !self.texts.is_empty(), "the text and comments"),
            (format != Format::Jpg && self.video.is_some(), VIDEO),
        ];
        let left_out =
            left_out.into_iter().chain(self.companions.iter().map(|one| (!one.fits(format), one.description())));
        let left_out = left_out.filter(|&(applies, _)| applies).map(|(_, what)| what.to_owned());
        let left_out = left_out.chain(self.layers.iter().flat_map(|layers| layers.losses(format)));
        left_out
            .map(|what| format!("{} is written without {what}", format.name()))
            .chain(self.lost.iter().chain(&self.lost_personal).map(|what| format!("{what} cannot be kept")))
            .collect()
    }

    /// Ends the reading of a file.
    pub fn settled(mut self) -> Self {
        let resolution = self.resolution.or(self.exif.resolution);
        self.resolution = resolution.filter(|both| both.iter().all(|dots| dots.is_finite() && *dots > 0.0));
        self.companions.sort_by_key(|one| one.role);
        let has_gain_map = self.companions.iter().any(|one| one.role == Role::GainMap);
        self.lost.retain(|&what| !(what == GAIN_MAP && has_gain_map || what == VIDEO && self.video.is_some()));
        self.lost.dedup();
        self.lost_personal.dedup();
        self
    }
}
