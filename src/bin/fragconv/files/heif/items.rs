//! The items of a still picture: what each is, where it lies, and how they refer to each other.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use mp4_atom::{Auxc, Iinf, Iloc, Ipma, Iref, Ispe, ItemInfoEntry, ItemLocation, Pitm, PropertyAssociation, Reference};

use super::boxes::{Boxes, Coded, is_alpha, part};
use crate::files::picture::check_pixels;

/// Far more than the largest grid's boxes take.
const MAX_META_BYTES: usize = 16 << 20;

pub struct Items<'a> {
    file: &'a [u8],
    inline: &'a [u8],
    pub primary: u32,
    pub entries: Vec<ItemInfoEntry>,
    locations: HashMap<u32, ItemLocation>,
    references: Vec<Reference>,
    properties: Boxes<'a>,
    /// For each item, the numbers of its properties, from 1.
    associations: HashMap<u32, Vec<PropertyAssociation>>,
}

/// A picture's tiles, row by row. A plain picture is its only tile.
pub struct Grid<'a> {
    pub tiles: Coded<'a>,
    pub columns: usize,
    pub size: [usize; 2],
}

impl<'a> Items<'a> {
    pub fn of(file: &'a [u8]) -> Result<Self> {
        let meta = Boxes::of(file).inside(b"meta", 4);
        let lists = [b"iloc", b"iinf", b"iref"].map(|kind| meta.body(kind).unwrap_or_default());
        ensure!(lists.iter().all(|list| list.len() <= MAX_META_BYTES), "its list of items is too long");
        // With neither offsets nor lengths, a few bytes could list billions of extents.
        ensure!(lists[0].get(4) != Some(&0), "its items have no place");
        let properties = meta.inside(b"iprp", 0);
        Ok(Self {
            file,
            inline: meta.body(b"idat").unwrap_or_default(),
            primary: meta.get::<Pitm>()?.item_id,
            entries: meta.get::<Iinf>()?.item_infos,
            locations: meta.get::<Iloc>()?.item_locations.into_iter().map(|at| (at.item_id, at)).collect(),
            references: meta.find::<Iref>()?.map(|all| all.references).unwrap_or_default(),
            associations: properties
                .all::<Ipma>()?
                .into_iter()
                .flat_map(|all| all.item_properties)
                .map(|own| (own.item_id, own.associations))
                .collect(),
            properties: properties.inside(b"ipco", 0),
        })
    }

    pub fn kind(&self, item: u32) -> [u8; 4] {
        let kind = self.entries.iter().find(|entry| entry.item_id == item).and_then(|entry| entry.item_type);
        kind.map_or([0; 4], |kind| *kind.as_ref())
    }

    pub fn properties(&self, item: u32) -> Boxes<'a> {
        let numbers = self.associations.get(&item).into_iter().flatten().map(|one| usize::from(one.property_index));
        Boxes(numbers.filter_map(|number| self.properties.0.get(number.checked_sub(1)?)).copied().collect())
    }

    /// Of items that are each derived from the next, in the order in which they apply.
    pub fn all_properties(&self, chain: &[u32]) -> Boxes<'a> {
        Boxes(chain.iter().rev().flat_map(|&item| self.properties(item).0).collect())
    }

    /// The items that this one refers to.
    pub fn targets(&self, item: u32, kind: &[u8; 4]) -> Vec<u32> {
        let own = self.references.iter().filter(|one| one.from_item_id == item && one.reference_type == kind.into());
        own.flat_map(|one| one.to_item_ids.clone()).collect()
    }

    /// This picture's auxiliary ones other than alpha, each with the name of what it holds.
    pub fn auxiliaries(&self, item: u32) -> impl Iterator<Item = (u32, String)> {
        let own = self
            .references
            .iter()
            .filter(move |one| one.reference_type == b"auxl".into() && one.to_item_ids.contains(&item));
        own.filter_map(|one| Some((one.from_item_id, self.properties(one.from_item_id).get::<Auxc>().ok()?.aux_type)))
            .filter(|(_, name)| !is_alpha(name))
    }

    /// The primary item, and the pictures that are neither a part, a thumbnail nor another form of one.
    pub fn pictures(&self) -> Vec<u32> {
        let parts = self.references.iter().flat_map(|one| match one.reference_type.as_ref() {
            b"dimg" => &one.to_item_ids[..],
            b"auxl" | b"thmb" => std::slice::from_ref(&one.from_item_id),
            _ => &[],
        });
        let parts: HashSet<_> = parts.chain([&self.primary]).collect();
        let is_picture = |entry: &&ItemInfoEntry| {
            [b"av01", b"hvc1", b"grid", b"iden"].iter().any(|&kind| entry.item_type == Some(kind.into()))
        };
        let shown = self.entries.iter().filter(is_picture).filter(|entry| !entry.item_not_in_presentation);
        [self.primary]
            .into_iter()
            .chain(shown.map(|entry| entry.item_id).filter(|item| !parts.contains(item)))
            .collect()
    }

    /// From an item to the one with its pixels. An identity only adds properties, and a tone map only a gain map.
    pub fn chain(&self, item: u32) -> Vec<u32> {
        /// An item may be derived from itself.
        const MAX_DEPTH: usize = 8;
        let inner = |&item: &u32| {
            matches!(&self.kind(item), b"tmap" | b"iden").then(|| self.targets(item, b"dimg").first().copied())?
        };
        std::iter::successors(Some(item), inner).take(MAX_DEPTH).filter(|&item| self.kind(item) != *b"tmap").collect()
    }

    pub fn data(&self, item: u32) -> Result<Cow<'a, [u8]>> {
        let at = self.locations.get(&item).context("an item has no data")?;
        ensure!(at.construction_method < 2 && at.data_reference_index == 0, "an item lies in another item or file");
        let (source, mut data) =
            (if at.construction_method == 0 { self.file } else { self.inline }, Cow::<[u8]>::default());
        for extent in &at.extents {
            let start = at.base_offset.saturating_add(extent.offset);
            let length = if extent.length > 0 { extent.length } else { (source.len() as u64).saturating_sub(start) };
            let part = part(source, start, length)?;
            ensure!(
                at.extents.len() == 1 || data.len() + part.len() <= source.len(),
                "an item is longer than the file"
            );
            if data.is_empty() { data = part.into() } else { data.to_mut().extend(part) }
        }
        Ok(data)
    }

    pub fn grid(&self, item: u32) -> Result<Grid<'a>> {
        let (tiles, columns, size) = if self.kind(item) == *b"grid" {
            let (rows, columns, size) = match self.data(item)?[..] {
                [0, flags, rows, columns, a, b, c, d, ..] if flags & 1 == 0 => {
                    (rows, columns, [[0, 0, a, b], [0, 0, c, d]])
                }
                [0, _, rows, columns, a, b, c, d, e, f, g, h, ..] => (rows, columns, [[a, b, c, d], [e, f, g, h]]),
                _ => anyhow::bail!("its grid is of an unknown version"),
            };
            let (tiles, [rows, columns]) =
                (self.targets(item, b"dimg"), [rows, columns].map(|last| usize::from(last) + 1));
            ensure!(tiles.len() == rows * columns, "its grid of {columns}x{rows} has {} tiles", tiles.len());
            (tiles, columns, size.map(u32::from_be_bytes))
        } else {
            (vec![item], 1, self.properties(item).get::<Ispe>().map(|size| [size.width, size.height])?)
        };
        check_pixels(size[0].into(), size[1].into())?;
        Ok(Grid { tiles: self.coded(&tiles)?, columns, size: size.map(|side| side as usize) })
    }

    /// The alpha of the first of these items that has one, or else that of the last one's tiles, which make up `grid`.
    pub fn alpha(&self, items: &[u32], grid: &Grid) -> Result<Option<Grid<'a>>> {
        let all = self.references.iter().filter(|one| one.reference_type == b"auxl".into());
        let all = all
            .filter(|one| self.properties(one.from_item_id).get::<Auxc>().is_ok_and(|kind| is_alpha(&kind.aux_type)));
        let alphas: HashMap<_, _> =
            all.flat_map(|one| one.to_item_ids.iter().map(|&to| (to, one.from_item_id))).collect();
        let (tiles, columns) = match items.iter().find_map(|item| alphas.get(item)) {
            Some(&own) if self.kind(own) == *b"grid" || self.properties(own).body(b"ispe").is_some() => {
                return self.grid(own).map(Some);
            }
            Some(&own) => (Some(vec![own]), 1),
            None => {
                let tiles =
                    items.last().filter(|&&item| self.kind(item) == *b"grid").map(|&item| self.targets(item, b"dimg"));
                (tiles.and_then(|tiles| tiles.iter().map(|tile| alphas.get(tile).copied()).collect()), grid.columns)
            }
        };
        tiles.map(|tiles| Ok(Grid { tiles: self.coded(&tiles)?, columns, size: grid.size })).transpose()
    }

    fn coded(&self, tiles: &[u32]) -> Result<Coded<'a>> {
        let mut copied = 0;
        let data = |&tile: &u32| {
            let data = self.data(tile)?;
            copied += if let Cow::Owned(data) = &data { data.len() } else { 0 };
            ensure!(copied <= self.file.len(), "its tiles are longer than the file");
            Ok(data)
        };
        let pictures = tiles.iter().map(data).collect::<Result<_>>()?;
        let properties = tiles.iter().map(|&tile| self.properties(tile)).collect();
        Ok(Coded { codec: self.kind(tiles[0]), properties, pictures })
    }
}
