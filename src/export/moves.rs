//! The rule behind one axis of a `Remap`: a crop, a stride, a shuffle or a nearest resize, and then padding.

use super::line::{Line, MAX_PERIOD};
use crate::imaging::Edge;

/// A table at one size: for each output coordinate, the source's coordinate and a share of its channel.
pub struct Table {
    pub source: i64,
    pub entries: Vec<Option<(i64, usize)>>,
}

pub struct Moves {
    /// From a coordinate without the padding to the source's. `None` stretches the source to the output's length.
    line: Option<Line>,
    /// The shares of the channel, which repeat.
    pub channels: Vec<usize>,
    padding: Option<Padding>,
}

#[derive(Clone, Copy)]
struct Padding {
    edge: Edge,
    before: i64,
    /// From the source's length to that of what is padded.
    length: Line,
}

impl Moves {
    /// The rule that gives all of `tables`, the first of which is the longest.
    pub fn find(tables: &[Table]) -> Option<Self> {
        let stretched = Self { line: None, channels: vec![0], padding: None };
        Self::guesses(tables).into_iter().flatten().chain([stretched]).find(|rule| {
            let gives = |table: &Table| (0..).zip(&table.entries).all(|(at, &entry)| rule.entry(at, table) == entry);
            tables.iter().all(gives)
        })
    }

    /// The middle of a table shows the pattern, and where that ends the padding starts.
    fn guesses(tables: &[Table]) -> Option<Vec<Self>> {
        let all = &tables[0].entries;
        let middle = (all.len() / 4..all.len() * 3 / 4).map(|at| Some((at as i64, all[at]?)));
        let middle = middle.collect::<Option<Vec<_>>>()?;
        let line = Line::through(&Vec::from_iter(middle.iter().map(|&(at, (from, _))| (at, from))))?;
        let repeats = |&period: &usize| middle.iter().zip(middle.iter().skip(period)).all(|(a, b)| a.1.1 == b.1.1);
        let period = (1..=MAX_PERIOD as usize).take(middle.len()).find(repeats)?;
        let channel = |at: i64| middle[(at - middle[0].0).rem_euclid(period as i64) as usize].1.1;

        let breaks = |table: &Table, at: i64| table.entries[at as usize] != Some((line.at(at), channel(at)));
        let before = (0..middle[0].0).rfind(|&at| breaks(&tables[0], at)).map_or(0, |at| at + 1);
        let length = |table: &Table| {
            let all = table.entries.len() as i64;
            (table.source, (before..all).find(|&at| breaks(table, at)).unwrap_or(all) - before)
        };
        let length = Line::through(&Vec::from_iter(tables.iter().map(length)));
        let line = Some(Line { plus: line.plus + line.times * before, ..line });
        let channels: Vec<_> = (before..).take(period).map(channel).collect();
        let padded = [Edge::Zero, Edge::Clamp, Edge::Mirror, Edge::Wrap]
            .map(|edge| Some(Padding { edge, before, length: length? }));
        Some(
            [None]
                .into_iter()
                .chain(padded)
                .map(|padding| Self { line, channels: channels.clone(), padding })
                .collect(),
        )
    }

    fn entry(&self, mut at: i64, table: &Table) -> Option<(i64, usize)> {
        if let Some(Padding { edge, before, length }) = self.padding {
            let (outside, last) = (at - before, (length.at(table.source) - 1).max(0));
            at = match edge {
                Edge::Zero => Some(outside).filter(|at| (0..=last).contains(at))?,
                Edge::Clamp => outside.clamp(0, last),
                Edge::Mirror => last - (outside.abs() % (2 * last).max(1) - last).abs(),
                Edge::Wrap => outside.rem_euclid(last + 1),
            };
        }
        let from = self.line.map_or(at * table.source / table.entries.len() as i64, |line| line.at(at));
        Some((from, self.channels[at as usize % self.channels.len()]))
    }

    pub fn fills(&self) -> bool {
        self.padding.is_some_and(|padding| padding.edge == Edge::Zero)
    }

    pub fn stretches(&self) -> bool {
        self.line.is_none()
    }

    /// The same as `entry`: statements that move `from` along `axis`, and set `phase` and `inside`.
    pub fn glsl(&self, axis: &str) -> Vec<String> {
        let (from, mut lines) = (format!("from.{axis}"), Vec::new());
        if let Some(Padding { edge, before, length }) = self.padding {
            let (at, last) = (format!("at.{axis} - {before}"), format!("last_{axis}"));
            lines.push(format!("int {last} = {} - 1;", length.glsl(&format!("source.{axis}"))));
            lines.push(match edge {
                Edge::Zero | Edge::Clamp => format!("{from} = clamp({at}, 0, {last});"),
                Edge::Mirror => format!("{from} = {last} - abs(abs({at}) % max(2 * {last}, 1) - {last});"),
                Edge::Wrap => format!("{from} = (at.{axis} + {before} * {last}) % ({last} + 1);"),
            });
            lines.extend(self.fills().then(|| format!("inside = inside && {from} == {at};")));
        }
        lines.extend((self.channels.len() > 1).then(|| format!("phase.{axis} = {from} % {};", self.channels.len())));
        let moved = self.line.map_or(format!("{from} * source.{axis} / size.{axis}"), |line| line.glsl(&from));
        lines.extend((moved != from).then(|| format!("{from} = {moved};")));
        lines
    }
}
