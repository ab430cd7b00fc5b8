//! Rearrangements as one table of offsets per axis, and how two of them compose into one.

use std::sync::{Arc, OnceLock};

use super::Edge;
use crate::data::error::{Result, ensure};
use crate::data::op::{Dims, Remap, offset_of, strides_of};
use crate::data::tensor::{MAX_AXIS, MAX_RANK, strides};

/// For each coordinate of an axis, its share of the row-major offset into the source; `None` selects the fill value.
pub type Table = Vec<Option<i64>>;

/// A position in a tensor of any rank.
type Digits = [u32; MAX_RANK];

#[derive(Debug)]
pub struct View {
    pub node: usize,
    /// One for each axis, and at least one.
    pub tables: Vec<Table>,
    pub fill: f32,
    /// Of the step that made it, which its node takes whoever reads it first.
    pub name: Option<Arc<str>>,
    /// The node that holds this view, once something has read it.
    pub stored: OnceLock<usize>,
}

/// The table that walks `length` steps of `stride`.
pub fn stepping(length: usize, stride: usize) -> Table {
    (0..length).map(|index| Some((index * stride) as i64)).collect()
}

/// The tables that leave a tensor of this shape as it is.
pub fn tables_in_order(shape: &[usize]) -> Vec<Table> {
    let shape = if shape.is_empty() { &[1] } else { shape };
    shape.iter().zip(strides(shape)).map(|(&length, stride)| stepping(length, stride)).collect()
}

fn steps_by(table: &Table, stride: usize) -> bool {
    table.iter().enumerate().all(|(index, &offset)| offset == Some((index * stride) as i64))
}

/// The distance between neighbouring entries, if it is the same throughout.
fn even_step(table: &Table) -> Option<i64> {
    let first = table[0]?;
    let step = table.get(1).map_or(Some(0), |&second| Some(second? - first))?;
    (0..).zip(table).all(|(index, &offset)| offset == Some(first + index * step)).then_some(step)
}

impl View {
    pub fn new(node: usize, tables: Vec<Table>, fill: f32) -> Self {
        Self { node, tables, fill, name: None, stored: OnceLock::new() }
    }

    pub fn in_order(node: usize, shape: &[usize]) -> Self {
        Self::new(node, tables_in_order(shape), 0.0)
    }

    /// The reverse of [`Self::to_remap`].
    pub fn of(remap: &Remap, source: &Edge) -> Self {
        let offset = |share: [u32; 4]| offset_of(share.map(|at| at as usize), source.dims) as i64;
        let tables = remap.shares.iter().map(|shares| shares.iter().map(|share| share.map(offset)).collect());
        Self::new(source.node, tables.collect(), remap.fill)
    }

    fn shape(&self) -> Vec<usize> {
        self.tables.iter().map(Vec::len).collect()
    }

    pub fn has_fill(&self) -> bool {
        self.tables.iter().flatten().any(Option::is_none)
    }

    fn walks(&self, shape: &[usize], strides: &[usize]) -> bool {
        self.shape() == shape && self.tables.iter().zip(strides).all(|(table, &stride)| steps_by(table, stride))
    }

    /// Whether this is all `count` values of the source in their own order.
    pub fn is_in_order(&self, count: usize) -> bool {
        let shape = self.shape();
        shape.iter().product::<usize>() == count && self.walks(&shape, &strides(&shape))
    }

    pub fn moves_channels_last(&self, [n, c, h, w]: Dims) -> bool {
        self.walks(&[n, h, w, c], &[c * h * w, w, 1, h * w])
    }

    pub fn moves_channels_first(&self, dims: Dims) -> bool {
        self.walks(&dims, &strides_of(dims, true))
    }

    /// The one view that rearranges this one by `outer`, if tables per axis can describe it.
    pub fn then(&self, outer: &[Table], fill: f32) -> Option<Self> {
        let outer_fills = outer.iter().flatten().any(Option::is_none);
        if outer_fills && self.has_fill() && fill.to_bits() != self.fill.to_bits() {
            return None;
        }
        let (shares, carries) = split(outer, &self.shape());
        if carries {
            return None;
        }
        let mut tables: Vec<Table> =
            outer.iter().map(|table| table.iter().map(|offset| offset.and(Some(0))).collect()).collect();
        for (axis, inner) in self.tables.iter().enumerate() {
            let moves = |&outer_axis: &usize| shares[outer_axis].iter().flatten().any(|digits| digits[axis] != 0);
            let mut movers = (0..outer.len()).filter(moves);
            // One outer axis can look up any table. Further ones only add up if its entries are evenly spaced.
            let owner = movers.next().unwrap_or(0);
            for (offset, digits) in tables[owner].iter_mut().zip(&shares[owner]) {
                *offset = offset.zip(digits.and_then(|digits| inner[digits[axis] as usize])).map(|(a, b)| a + b);
            }
            for mover in movers {
                let step = even_step(inner)?;
                for (offset, digits) in tables[mover].iter_mut().zip(&shares[mover]) {
                    *offset = offset.zip(*digits).map(|(offset, digits)| offset + step * i64::from(digits[axis]));
                }
            }
        }
        Some(Self::new(self.node, tables, if outer_fills { fill } else { self.fill }))
    }

    /// The four-axis operator that reads a node of size `source`.
    pub fn to_remap(&self, source: Dims) -> Result<Remap> {
        let unit = || stepping(1, 0);
        let tables = match &self.tables[..] {
            [] => [unit(), unit(), unit(), unit()],
            [c] => [unit(), c.clone(), unit(), unit()],
            [n, c] => [n.clone(), c.clone(), unit(), unit()],
            [n, c, middle @ .., w] => [n.clone(), c.clone(), middle.iter().fold(unit(), merge), w.clone()],
        };
        let rows = source[2].max(tables[2].len());
        ensure!(rows <= MAX_AXIS, TooLarge, "a tensor's middle axes hold {rows} rows, past the limit of {MAX_AXIS}");
        let (shares, carries) = split(&tables, &source);
        let narrow = |digits: &Option<Digits>| digits.map(|digits| [digits[0], digits[1], digits[2], digits[3]]);
        let shares = std::array::from_fn(|axis| shares[axis].iter().map(narrow).collect());
        Ok(Remap { shares, carries, fill: self.fill })
    }
}

/// The table of two neighbouring axes taken as one.
fn merge(outer: Table, inner: &Table) -> Table {
    outer.iter().flat_map(|&a| inner.iter().map(move |&b| Some(a? + b?))).collect()
}

/// Turns shares of an offset into shares of a position in `shape`, and says whether their sums can carry.
fn split(tables: &[Table], shape: &[usize]) -> (Vec<Vec<Option<Digits>>>, bool) {
    let digits_of = |offset: i64| {
        let (mut digits, mut rest) = ([0; MAX_RANK], offset.max(0) as usize);
        for (digit, &length) in digits.iter_mut().zip(shape).rev() {
            (*digit, rest) = ((rest % length.max(1)) as u32, rest / length.max(1));
        }
        digits
    };
    // Each table counts from its own least entry. Together those are one real position, which the first axis takes.
    let least: Vec<i64> = tables.iter().map(|table| table.iter().flatten().copied().min().unwrap_or(0)).collect();
    let base = digits_of(least.iter().sum());
    let mut reach = [0; MAX_RANK];
    let mut shares = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let share = |offset: i64| -> Digits {
            let digits = digits_of(offset - least[index]);
            std::array::from_fn(|axis| digits[axis] + if index == 0 { base[axis] } else { 0 })
        };
        let table: Vec<_> = table.iter().map(|offset| offset.map(share)).collect();
        for (axis, reach) in reach.iter_mut().enumerate() {
            *reach += table.iter().flatten().map(|digits| digits[axis] as usize).max().unwrap_or(0);
        }
        shares.push(table);
    }
    (shares, reach.iter().zip(shape).any(|(reach, length)| reach >= length))
}
