//! A graph as mpv's passes. Each saves one texture of four channels, since a user shader has one target.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::Serialize;

use super::blends::Blends;
use super::line::Line;
use super::moves::{Moves, Table};
use super::outline::Outline;
use super::terms::{self, Sum, Texture};
use crate::data::error::{Error, Result, ensure, error};
use crate::data::op::{Op, Remap, chunks};
use crate::graph::{Edge, Node};
use crate::imaging::{Bare, Margins};
use crate::plan::formula::statements;

/// With more, mpv shows the picture unshaded and says nothing.
const MAX_BINDS: usize = 15;
/// A statement is a fetch and up to sixteen weights. Longer passes compile disproportionately slowly.
const MAX_STATEMENTS: usize = 128;
const SIDES: [&str; 2] = ["h", "w"];

/// The parameters of one pass in `export/mpv.glsl`.
#[derive(Clone, Default, Serialize)]
pub struct Pass {
    what: &'static str,
    binds: BTreeSet<Texture>,
    /// `None` for the last, whose result replaces the picture.
    saves: Option<Texture>,
    /// Rows and columns, in reverse Polish notation.
    size: [String; 2],
    /// Where its first pixel lies in the node's result.
    start: [isize; 2],
    /// A texture that has the size of what it reads.
    source: Option<Texture>,
    lines: Vec<String>,
    functions: Vec<&'static str>,
}

/// From the rows and the columns of a texture to those of a node.
type Size = [(Texture, Line); 2];

struct Lowering<'a> {
    outline: &'a Outline,
    passes: Vec<Pass>,
    /// For each node, a texture for each of its groups. Constants have none.
    held: Vec<Vec<Texture>>,
}

pub fn lower(outline: &Outline, network: &Bare) -> Result<Vec<Pass>> {
    let mut lowering = Lowering { outline, passes: Vec::new(), held: Vec::new() };
    for (index, node) in outline.graph().nodes.iter().enumerate() {
        let textures = match node.op {
            Op::Input { .. } => Ok(vec![lowering.take_picture(&network.margins)]),
            _ => lowering.node(index, node),
        };
        lowering
            .held
            .push(textures.map_err(|error| error.within(format_args!("node {:?} cannot be exported", node.name)))?);
    }
    let (mut passes, grey) = (lowering.passes, outline.graph().nodes.last().is_some_and(|node| node.dims[1] == 1));
    let last =
        passes.last_mut().ok_or_else(|| error!(Unsupported, "the network's result does not depend on the picture"))?;
    last.size = SIDES.map(|side| format!("HOOKED.{side} {} *", network.scale));
    (last.saves, last.start) = (None, network.margins.start.map(|start| start as isize));
    last.lines.extend(grey.then(|| "result = result.xxxx;".into()));
    if network.channels == 3 {
        last.binds.insert("HOOKED".into());
        last.lines.push("result.a = HOOKED_tex(HOOKED_pos).a;".into());
    }
    Ok(passes)
}

fn unsupported(reason: &str) -> Error {
    error!(Unsupported, "{reason}")
}

impl Lowering<'_> {
    fn push(&mut self, pass: Pass) -> Texture {
        let name = format!("FC{}", self.passes.len());
        self.passes.push(Pass { saves: Some(name.clone()), ..pass });
        name
    }

    /// The video's own texture may be turned, scaled in value or of another kind, so a pass copies it. That or the next
    /// repeats its edge out to a size that the network takes.
    fn take_picture(&mut self, margins: &Margins) -> Texture {
        let &Margins { border, least, step, .. } = margins;
        let pass = |what, size, bound: &str, line: &str| Pass {
            what,
            size,
            binds: [bound.into()].into(),
            lines: vec![line.into()],
            ..Pass::default()
        };
        let whole = SIDES.map(|side| format!("HOOKED.{side}"));
        let copy = self.push(pass("the picture", whole, "HOOKED", "result = HOOKED_tex(HOOKED_pos);"));
        if (border, least, step) == ([0; 2], 1, 1) {
            return copy;
        }
        // A size is rounded only once, so a small texture's size holds the number of steps, plus one.
        let steps = [0, 1].map(|axis| {
            let (side, shortest) = (format!("{copy}.{}", SIDES[axis]), least.saturating_sub(2 * border[axis]));
            let enough = format!("{side} {side} {shortest} < {shortest} {side} - * +");
            Line { times: 1, plus: (2 * border[axis] + 2 * step - 1) as i64 - least as i64, over: step as i64 }
                .polish(&enough)
        });
        let steps = self.push(pass("a ruler", steps, &copy, "// Only its size is used."));
        let line = Line { times: step as i64, plus: least as i64 - step as i64, over: 1 };
        let size = SIDES.map(|side| line.polish(&format!("{steps}.{side}")));
        let padding = pass("the picture's margins", size, &copy, &format!("result = AT({copy}_raw, at);"));
        self.push(Pass { start: border.map(|border| -(border as isize)), source: Some(copy), ..padding })
    }

    fn node(&mut self, index: usize, node: &Node) -> Result<Vec<Texture>> {
        if let Op::Constant(values) = &node.op {
            let is_plain = node.dims == [1, values.len(), 1, 1] && values.iter().all(|value| value.is_finite());
            ensure!(is_plain, Unsupported, "its constant is not one finite number for each channel");
            return Ok(Vec::new());
        }
        ensure!(node.dims[0] == 1, Unsupported, "it makes a batch of the picture");
        let held: Vec<_> = node.inputs.iter().map(|edge| self.held[edge.node].clone()).collect();
        let sources: Vec<_> = held.iter().zip(&node.inputs).map(|(held, edge)| (&held[..], edge.dims[1])).collect();
        ensure!(
            sources.iter().all(|(textures, _)| !textures.is_empty()),
            Unsupported,
            "it reads a constant as a picture"
        );
        let in_groups = sources.iter().rev().skip(1).all(|(_, channels)| channels % 4 == 0);
        if matches!(node.op, Op::Concat { axis: 1 }) && node.formula.is_identity() && in_groups {
            return Ok(sources.iter().flat_map(|(textures, _)| textures.iter().cloned()).collect());
        }
        let (size, groups) = (self.size_of(index)?, chunks(0..node.dims[1], 4));
        let sums = self.sums(index, &sources, &size, groups.clone())?;
        groups.zip(sums).map(|(channels, sum)| self.group(node, channels, sum, &size)).collect()
    }

    fn size_of(&mut self, index: usize) -> Result<Size> {
        let size = self.follow(index, |points| Line::through(points).filter(|line| line.times > 0));
        if let Some(size) = size {
            return Ok(size);
        }
        // A size is rounded only once, so a small texture's size holds the number of steps.
        let stairs = self.follow(index, Line::stairs);
        let stairs = stairs.ok_or_else(|| {
            unsupported("its size does not follow the picture's, as after global pooling or a reshape")
        })?;
        let size = [0, 1].map(|axis| stairs[axis].1[0].polish(&format!("{}.{}", stairs[axis].0, SIDES[axis])));
        let binds = stairs.iter().map(|(texture, _)| texture.clone()).collect();
        let ruler = self.push(Pass { what: "a ruler", size, binds, ..Pass::default() });
        Ok(stairs.map(|(_, [_, length])| (ruler.clone(), length)))
    }

    /// For a node's rows and columns, a texture whose own they follow by a rule that `find` knows.
    fn follow<T>(&self, index: usize, find: impl Fn(&[(i64, i64)]) -> Option<T>) -> Option<[(Texture, T); 2]> {
        let along = |axis: usize| {
            let others = self.outline.graph().nodes[index].edges().map(|edge| edge.node).chain(0..index);
            others.into_iter().find_map(|other| {
                let points: Vec<_> = self.outline.lengths(other, axis).zip(self.outline.lengths(index, axis)).collect();
                Some((self.held[other].first()?.clone(), find(&points)?))
            })
        };
        along(0).zip(along(1)).map(Into::into)
    }

    fn sums(
        &self,
        index: usize,
        sources: &[(&[Texture], usize)],
        size: &Size,
        groups: impl Iterator<Item = Range<usize>>,
    ) -> Result<Vec<Sum>> {
        let [rows, columns] =
            [(0, "y"), (1, "x")].map(|(axis, name)| size[axis].1.glsl(&format!("int({}_size.{name})", size[axis].0)));
        let own_size = format!("ivec2 size = ivec2({columns}, {rows});");
        Ok(match &self.outline.graph().nodes[index].op {
            Op::Conv(conv) => {
                let is_finite = conv.weights.iter().chain(&*conv.bias).all(|weight| weight.is_finite());
                ensure!(is_finite, Unsupported, "some of its weights are not finite");
                groups.map(|channels| terms::of_conv(conv, channels, sources[0].0)).collect()
            }
            Op::Remap(remap) => {
                let moves = self.moves(index, remap, 0).zip(self.moves(index, remap, 1));
                let moves: [_; 2] =
                    moves.ok_or_else(|| unsupported("it is no shuffle, crop, padding or resize"))?.into();
                let sized = |mut sum: Sum| {
                    sum.opening.splice(..0, moves.iter().any(Moves::stretches).then(|| own_size.clone()));
                    sum
                };
                groups.map(|channels| sized(terms::of_remap(remap, &moves, channels, sources[0].0))).collect()
            }
            Op::Resample(resample) => {
                let tables = self.outline.versions(index).filter_map(|node| match &node.op {
                    Op::Resample(table) => Some((table, node.inputs[0].dims[table.axis] as i64)),
                    _ => None,
                });
                let blends = (resample.axis >= 2).then(|| Blends::find(&tables.collect::<Vec<_>>())).flatten();
                let blends = blends.ok_or_else(|| unsupported("it is no pooling or resize that suits every size"))?;
                let opening = Vec::from_iter(matches!(blends, Blends::Stretched { .. }).then_some(own_size));
                let sum = |texture: &Texture| {
                    let lines = blends.glsl(texture, ["y", "x"][resample.axis - 2], resample.combine);
                    Sum { opening: opening.clone(), terms: vec![(texture.clone(), lines)], ..Sum::default() }
                };
                sources[0].0.iter().map(sum).collect()
            }
            Op::Concat { axis: 1 } => groups.map(|channels| terms::of_joined_channels(channels, sources)).collect(),
            Op::Map => groups.map(|_| Sum::default()).collect(),
            Op::Concat { .. } => return Err(unsupported("it joins rows or columns, and not channels")),
            Op::MatMul => return Err(unsupported("it multiplies matrices")),
            Op::Fetch { .. } => return Err(unsupported("it reads at computed positions")),
            Op::Input { .. } | Op::Constant(_) => unreachable!("these have no sums"),
        })
    }

    /// `None` unless rows come from rows, columns from columns, and each channel from the same place at all sizes.
    fn moves(&self, index: usize, remap: &Remap, axis: usize) -> Option<Moves> {
        let table = |node: &Node| {
            let Op::Remap(own) = &node.op else { return None };
            // The one batch entry's share is where the source's rectangle starts.
            let [Some(start @ [0, ..])] = own.shares[0][..] else { return None };
            let entry = |share: &Option<[u32; 4]>| match *share {
                Some(share) => {
                    let channel = share[1] + if axis == 0 { start[1] } else { 0 };
                    (share[3 - axis] == 0)
                        .then_some(Some(((start[2 + axis] + share[2 + axis]).into(), channel as usize)))
                }
                None => Some(None),
            };
            let is_plain = !own.carries && own.fill.is_finite();
            let entries = own.shares[2 + axis].iter().map(entry).collect::<Option<_>>()?;
            (is_plain && own.shares[1] == remap.shares[1])
                .then_some(Table { source: node.inputs[0].dims[2 + axis] as i64, entries })
        };
        Moves::find(&self.outline.versions(index).map(table).collect::<Option<Vec<_>>>()?)
    }

    /// The passes for one group. Each adds some terms to what the one before saved, and the last applies the formula.
    fn group(&mut self, node: &Node, channels: Range<usize>, sum: Sum, size: &Size) -> Result<Texture> {
        let source = node.inputs.first().map(|edge| self.held[edge.node][0].clone());
        let mut empty = Pass {
            what: node.op.name(),
            size: [0, 1].map(|axis| size[axis].1.polish(&format!("{}.{}", size[axis].0, SIDES[axis]))),
            binds: source.iter().chain(size.iter().map(|(texture, _)| texture)).cloned().collect(),
            source,
            lines: sum.opening.clone(),
            ..Pass::default()
        };
        empty.binds.extend(node.operands.iter().filter_map(|edge| self.texture_of(edge, &channels)).cloned());
        let (mut pass, mut first) = (empty.clone(), 0);
        for (index, (texture, lines)) in sum.terms.iter().enumerate() {
            // The very last pass also binds the video, for its alpha.
            let is_full = pass.binds.len() + 1 == MAX_BINDS || (index + 1 - first) * lines.len() > MAX_STATEMENTS;
            if is_full && index > first {
                pass.lines.extend(sum.statements(std::mem::replace(&mut first, index)..index));
                let partial = self.push(std::mem::replace(&mut pass, empty.clone()));
                pass.lines.push(format!("result = FETCH({partial}_raw, at);"));
                pass.binds.insert(partial);
            }
            pass.binds.insert(texture.clone());
        }
        pass.lines.extend(sum.statements(first..sum.terms.len()));
        pass.lines.extend(sum.closing);
        for (index, edge) in node.operands.iter().enumerate() {
            pass.lines.push(format!("vec4 x{index} = {};", self.operand(node, edge, &channels)?));
        }
        let (lines, functions) = statements(node);
        pass.lines.extend(lines);
        Ok(self.push(Pass { functions, ..pass }))
    }

    fn texture_of(&self, operand: &Edge, channels: &Range<usize>) -> Option<&Texture> {
        self.held[operand.node].get(if operand.dims[1] == 1 { 0 } else { channels.start / 4 })
    }

    fn operand(&self, node: &Node, edge: &Edge, channels: &Range<usize>) -> Result<String> {
        if let Op::Constant(values) = &self.outline.graph().nodes[edge.node].op {
            return Ok(terms::vector(channels.clone().map(|channel| values[channel % values.len()])));
        }
        let texture = self.texture_of(edge, channels).filter(|_| edge.dims[2..] == node.dims[2..]);
        let texture = texture.ok_or_else(|| unsupported("it repeats a row or a column"))?;
        Ok(format!("FETCH({texture}_raw, at){}", if edge.dims[1] == 1 { ".xxxx" } else { "" }))
    }
}
