//! The boxes of MP4, AVIF, HEIC and their kin. Only those that are needed are parsed, so an odd one elsewhere does no harm.

use std::ops::Range;

use anyhow::{Context, Result};
use mp4_atom::{Atom, Co64, Decode, Header, Stco, Stsc};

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

    /// Of a track's table of so many samples: where each chunk starts, and which samples it holds.
    pub fn chunks(&self, samples: usize) -> Result<Vec<(u64, Range<usize>)>> {
        let starts = match self.find::<Stco>()? {
            Some(short) => short.entries.into_iter().map(u64::from).collect(),
            None => self.get::<Co64>()?.entries,
        };
        let (runs, mut next) = (self.get::<Stsc>()?.entries, 0_usize);
        let chunk = |(number, start)| {
            let run =
                runs[..runs.partition_point(|run| run.first_chunk <= number)].last().context("a chunk has no count")?;
            let first = next;
            next = first.saturating_add(run.samples_per_chunk as usize).min(samples);
            Ok((start, first..next))
        };
        (1..).zip(starts).map(chunk).collect()
    }
}

/// A box of less than 4 GB.
pub fn boxed(kind: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat()
}
