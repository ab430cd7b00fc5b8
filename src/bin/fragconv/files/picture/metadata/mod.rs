//! What a picture file says beside its pixels and its profile, held so that any format can take it over.

mod exif;
mod read;
mod xmp;

use img_parts::Bytes;

pub use self::exif::Exif;
use super::Format;

pub const JPEG_XMP: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
pub const PNG_XMP: &str = "XML:com.adobe.xmp";
pub const INCHES_A_METRE: f64 = 1.0 / 0.0254;

#[derive(Clone, Default)]
pub struct Metadata {
    pub exif: Exif,
    pub xmp: Option<String>,
    /// Pixels to the inch, across and down.
    pub resolution: Option<[f64; 2]>,
    /// PNG's chunks that say which colours the samples stand for.
    pub colour_chunks: Vec<([u8; 4], Bytes)>,
    /// PNG's chunks of text.
    pub text_chunks: Vec<([u8; 4], Bytes)>,
    /// JPEG's comments.
    pub comments: Vec<Bytes>,
    /// What the file has and no result can: first what is about the picture, then what `strip` would drop anyway.
    lost: Vec<&'static str>,
    lost_personal: Vec<&'static str>,
    /// What a JPEG was saved at, by its quantisation tables.
    pub jpeg_quality: Option<u8>,
}

impl Metadata {
    /// Leaves only what it takes to show and print the picture right.
    pub fn strip(&mut self) {
        (self.exif, self.xmp) = (Exif::default(), None);
        self.text_chunks.clear();
        self.comments.clear();
        self.lost_personal.clear();
    }

    /// Keeps the size in print of a picture that goes from one width and height to another.
    pub fn resize(&mut self, from: [usize; 2], to: [usize; 2]) {
        self.resolution = self.resolution.map(|old| [0, 1].map(|axis| old[axis] * to[axis] as f64 / from[axis] as f64));
    }

    /// A sentence for each thing that is not written in `format`.
    pub fn losses(&self, format: Format) -> Vec<String> {
        let holds_tags = matches!(format, Format::Png | Format::Jpg | Format::Webp | Format::Tiff);
        let has_text = |own: Format, count: usize| format != own && count > 0;
        let left_out = [
            (!holds_tags && !self.exif.is_empty(), "the EXIF data"),
            (!holds_tags && self.xmp.is_some(), "the XMP data"),
            (!holds_tags && format != Format::Bmp && self.resolution.is_some(), "the resolution"),
            (has_text(Format::Png, self.text_chunks.len()), "the PNG's text"),
            (has_text(Format::Jpg, self.comments.len()), "the JPEG's comment"),
            (
                format != Format::Png && !self.is_like_srgb(),
                "the PNG's gamma and colour tags, so it may look different",
            ),
        ];
        let left_out = left_out.into_iter().filter(|&(applies, _)| applies);
        let left_out = left_out.map(|(_, what)| format!("{} is written without {what}", format.name()));
        left_out
            .chain(self.lost.iter().chain(&self.lost_personal).map(|what| format!("{what} cannot be kept")))
            .collect()
    }

    /// Whether the picture looks the same with no colour chunks, which viewers take for sRGB.
    fn is_like_srgb(&self) -> bool {
        const PRIMARIES: [u32; 8] = [31_270, 32_900, 64_000, 33_000, 30_000, 60_000, 15_000, 6000];
        let near = |data: &[u8], wanted: &[u32]| {
            data.as_chunks()
                .0
                .iter()
                .zip(wanted)
                .all(|(&bytes, &wanted)| u32::from_be_bytes(bytes).abs_diff(wanted) < 500)
        };
        self.colour_chunks.iter().all(|(kind, data)| match kind {
            b"gAMA" => near(data, &[45_455]),
            b"cHRM" => near(data, &PRIMARIES),
            b"cICP" => data[..] == [1, 13, 0, 1],
            _ => true,
        })
    }
}
