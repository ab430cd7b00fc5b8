//! The boxes of AVIF and HEIC. Only those that are needed are parsed, so an odd one elsewhere does no harm.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use mp4_atom::{Atom, Colr, Decode, Header};

/// The kinds and bodies of boxes that lie side by side.
#[derive(Clone, Default)]
pub struct Boxes<'a>(pub Vec<([u8; 4], &'a [u8])>);

impl<'a> Boxes<'a> {
    /// Goes as far as there are whole boxes. Phones put other data after them; a cut shows as data that is missing.
    pub fn of(mut bytes: &'a [u8]) -> Self {
        let mut boxes = Vec::new();
        while let Ok(header) = Header::decode(&mut bytes)
            && let Some((body, rest)) = bytes.split_at_checked(header.size.unwrap_or(bytes.len()))
        {
            boxes.push((*header.kind.as_ref(), body));
            bytes = rest;
        }
        Self(boxes)
    }

    pub fn bodies(&self, kind: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(own, _)| own == kind).map(|&(_, body)| body)
    }

    pub fn body(&self, kind: &[u8; 4]) -> Option<&'a [u8]> {
        self.bodies(kind).next()
    }

    /// The boxes in the first of this kind, after `header` bytes of its own.
    pub fn inside(&self, kind: &[u8; 4], header: usize) -> Self {
        Self::of(self.body(kind).and_then(|body| body.get(header..)).unwrap_or_default())
    }

    pub fn all<T: Atom>(&self) -> Result<Vec<T>> {
        Ok(self.bodies(T::KIND.as_ref()).map(|mut body| T::decode_body(&mut body)).collect::<Result<_, _>>()?)
    }

    pub fn find<T: Atom>(&self) -> Result<Option<T>> {
        Ok(self.body(T::KIND.as_ref()).map(|mut body| T::decode_body(&mut body)).transpose()?)
    }

    pub fn get<T: Atom>(&self) -> Result<T> {
        self.find()?.with_context(|| format!("it has no {} box", T::KIND))
    }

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
