//! What the boxes of AVIF and HEIC hold, in a still picture and an animation alike.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use mp4_atom::{Atom, Colr};

pub use crate::files::boxes::Boxes;

impl Boxes<'_> {
    /// Among a picture's properties: its ICC profile, and its primaries, transfer, matrix and whether its range is full.
    pub fn colour(&self) -> (Option<Vec<u8>>, Option<[u16; 4]>) {
        let (mut icc, mut codes) = (None, None);
        for colour in self.bodies(b"colr").filter_map(|mut body| Colr::decode_body(&mut body).ok()) {
            match colour {
                Colr::Prof { profile } | Colr::Ricc { profile } => _ = icc.get_or_insert(profile),
                Colr::Nclx { colour_primaries, transfer_characteristics, matrix_coefficients, full_range_flag } => {
                    codes.get_or_insert([
                        colour_primaries,
                        transfer_characteristics,
                        matrix_coefficients,
                        full_range_flag.into(),
                    ]);
                }
                _ => {}
            }
        }
        (icc, codes)
    }
}

/// Pictures as their codec wrote them: one, the tiles of a grid, or the frames of an animation.
pub struct Coded<'a> {
    pub codec: [u8; 4],
    /// Those of each tile, or one set for all frames.
    pub properties: Vec<Boxes<'a>>,
    pub pictures: Vec<Cow<'a, [u8]>>,
}

pub fn part(bytes: &[u8], start: u64, length: u64) -> Result<&[u8]> {
    ensure!(start.saturating_add(length) <= bytes.len() as u64, "its data lies past its end");
    Ok(&bytes[start as usize..][..length as usize])
}

/// By the name of an auxiliary picture's kind.
pub fn is_alpha(name: &str) -> bool {
    ["auxiliary:alpha", "hevc:2015:auxid:1"].iter().any(|end| name.trim_end_matches('\0').ends_with(end))
}
