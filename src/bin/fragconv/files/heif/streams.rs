//! Joins a picture's colours and alpha, which are coded apart, and says which colours they are.

use anyhow::Result;
use fragconv::Picture;

use super::boxes::{Boxes, Coded};
use super::codec::Stream;
use super::planes::Planes;
use crate::files::picture::{Chunk, Metadata, Space, Stored};

/// The profile, and the chunks with which a PNG says what no profile can: that it is HDR, and how bright.
pub type ColourTags = (Option<Vec<u8>>, Vec<Chunk>);

/// A picture's colours and alpha, ready to be decoded.
pub struct Streams {
    pub colour: Stream,
    pub alpha: Option<Stream>,
    premultiplied: bool,
}

impl Streams {
    /// What `properties` say of the colours overrules what the codec does.
    pub fn new(colour: &Coded, alpha: Option<&Coded>, properties: &Boxes, premultiplied: bool) -> Result<Self> {
        let stream = |coded: &Coded, codes: Option<[u16; 4]>, is_alpha: bool| {
            let mut stream = Stream::of(coded)?;
            // HEVC need not say its range, and alpha's is full.
            stream.codes[3] |= u16::from(is_alpha && coded.codec != *b"av01");
            stream.codes = codes.unwrap_or(stream.codes);
            anyhow::Ok(stream)
        };
        let alpha = alpha.map(|alpha| stream(alpha, None, true)).transpose()?;
        Ok(Self {
            colour: stream(colour, properties.colour().1, false)?,
            premultiplied: premultiplied && alpha.is_some(),
            alpha,
        })
    }

    pub fn picture(&self, colour: &Planes, alpha: Option<&Planes>) -> Result<Picture> {
        let picture =
            colour.picture(self.colour.codes, alpha.zip(self.alpha.as_ref().map(|alpha| alpha.codes[3] == 1)))?;
        let stored =
            Stored { picture, profile: None, premultiplied: self.premultiplied, metadata: Metadata::default() };
        Ok(stored.into_photo()?.picture)
    }

    pub fn colour_tags(&self, properties: &Boxes) -> ColourTags {
        const HDR: [u16; 2] = [16, 18];
        let ([primaries, transfer, ..], profile) = (self.colour.codes, properties.colour().0);
        let primaries = if primaries == 2 { 1 } else { primaries };
        let mut chunks = vec![(*b"cICP", vec![primaries as u8, transfer as u8, 0, 1].into())];
        if !HDR.contains(&transfer) {
            let said = || {
                Space::of_code_points(&chunks).filter(|space| !space.is_srgb())?.profile(self.colour.layout.is_grey())
            };
            return (profile.or_else(said), Vec::new());
        }
        // PNG counts in ten-thousandths of a cd/m², and has red first where the box has it last.
        if let Some(&[a, b, c, d]) = properties.body(b"clli") {
            let levels = [[a, b], [c, d]].map(|level| (u32::from(u16::from_be_bytes(level)) * 10_000).to_be_bytes());
            chunks.push((*b"cLLI", levels.concat().into()));
        }
        if let Some(volume) = properties.body(b"mdcv").filter(|volume| volume.len() == 24) {
            chunks.push((*b"mDCV", [&volume[8..12], &volume[..8], &volume[12..]].concat().into()));
        }
        (profile, chunks)
    }
}
