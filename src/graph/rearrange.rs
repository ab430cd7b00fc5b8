//! Operators that move values without changing them.

use std::sync::Arc;

use super::builder::Builder;
use super::value::{Source, Value};
use super::view::{Table, View, stepping, tables_in_order};
use crate::data::error::{Result, bail, ensure};
use crate::data::op::{Op, dims_of};
use crate::data::tensor::{element_count, strides};

/// The most inputs that one concatenating shader samples.
const CONCAT_INPUTS: usize = 4;

/// What lies outside a tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PadMode {
    Constant(f32),
    /// The nearest value.
    Edge,
    /// A mirror image that does not repeat the last value.
    Reflect,
    Wrap,
}

impl Builder {
    /// Rearranges `x` to `shape`. `tables` is only called once the result is known to be within the limits.
    fn remap(&mut self, x: &Value, shape: &[usize], fill: f32, tables: impl FnOnce() -> Vec<Table>) -> Result<Value> {
        let count = element_count(shape)?;
        if count == 0 {
            return Ok(Value::from_floats(shape, vec![]).with_element(x.element));
        }
        if x.is_constant() && count > x.count() {
            self.check_constant(count)?;
        }
        self.reserve_table(shape.iter().sum())?;
        let tables = if shape.is_empty() { tables_in_order(shape) } else { tables() };
        let view = match &x.source {
            Source::Constant(_) => {
                let view = View::new(0, tables, fill);
                if view.is_in_order(x.count()) {
                    return self.reshape(x, shape);
                }
                self.reserve_table(dims_of(shape)[2])?;
                return self.emit(Op::Remap(view.to_remap(dims_of(&x.shape))?), &[x], shape);
            }
            Source::Node(node) => View::new(*node, tables, fill),
            Source::Sequence(_) => bail!(Invalid, "a sequence is not a tensor"),
            Source::View(inner) => match inner.then(&tables, fill) {
                Some(composed) => composed,
                None => View::new(self.edge(x)?.node, tables, fill),
            },
        };
        let source_count = self.nodes[view.node].dims.iter().product();
        if view.is_in_order(source_count) {
            return self
                .reshape(&Value { shape: shape.to_vec(), element: x.element, source: Source::Node(view.node) }, shape);
        }
        match self.plain_input(view.node) {
            Some(index) if count == source_count && view.moves_channels_first(dims_of(shape)) => {
                Ok(self.input(index, shape, true)?.with_element(x.element))
            }
            _ => Ok(Value {
                shape: shape.to_vec(),
                element: x.element,
                source: Source::View(Arc::new(View { name: Some(self.name.clone()), ..view })),
            }),
        }
    }

    pub fn reshape(&mut self, x: &Value, shape: &[usize]) -> Result<Value> {
        let (have, want) = (x.count(), element_count(shape)?);
        ensure!(have == want, Invalid, "{:?} holds {have} values, but {shape:?} holds {want}", x.shape);
        match x.source {
            Source::View(_) if x.shape != shape => self.remap(x, shape, 0.0, || tables_in_order(shape)),
            Source::Node(node)
                if self.nodes[node].dims != dims_of(shape)
                    && let Some(index) = self.plain_input(node) =>
            {
                Ok(self.input(index, shape, false)?.with_element(x.element))
            }
            _ => Ok(Value { shape: shape.to_vec(), ..x.clone() }),
        }
    }

    /// Adds leading axes of length one up to `rank`.
    pub fn with_rank(&mut self, x: &Value, rank: usize) -> Result<Value> {
        self.reshape(x, &[&vec![1; rank.saturating_sub(x.rank())], x.shape()].concat())
    }

    pub fn transpose(&mut self, x: &Value, order: &[usize]) -> Result<Value> {
        let complete = order.len() == x.rank() && (0..x.rank()).all(|axis| order.contains(&axis));
        ensure!(complete, Invalid, "{order:?} is not an order of the axes of {:?}", x.shape);
        let shape: Vec<_> = order.iter().map(|&axis| x.shape[axis]).collect();
        let strides = strides(&x.shape);
        self.remap(x, &shape, 0.0, || order.iter().map(|&axis| stepping(x.shape[axis], strides[axis])).collect())
    }

    /// Makes `axis` of `length` entries, each a copy of the one that `pick` names, or `fill` where it names none.
    pub fn select(
        &mut self,
        x: &Value,
        axis: usize,
        length: usize,
        fill: f32,
        pick: impl Fn(usize) -> Option<usize>,
    ) -> Result<Value> {
        let mut shape = x.shape.clone();
        shape[axis] = length;
        if x.count() == 0 {
            return self.expand(&Value::scalar(fill).with_element(x.element), &shape);
        }
        let stride = strides(&x.shape)[axis];
        self.remap(x, &shape, fill, || {
            let mut tables = tables_in_order(&x.shape);
            tables[axis] = (0..length).map(|at| Some((pick(at)? * stride) as i64)).collect();
            tables
        })
    }

    /// `range` must lie within the axis.
    pub fn slice(&mut self, x: &Value, axis: usize, range: std::ops::Range<usize>) -> Result<Value> {
        self.select(x, axis, range.len(), 0.0, |at| Some(range.start + at))
    }

    /// Cuts `axis` into parts of these lengths.
    pub fn split(&mut self, x: &Value, axis: usize, lengths: &[usize]) -> Result<Vec<Value>> {
        let (size, mut end) = (x.shape[axis], 0);
        let total = lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length));
        ensure!(total == size, Invalid, "{lengths:?} does not split {size} entries");
        let part = |&length: &usize| {
            end += length;
            self.slice(x, axis, end - length..end)
        };
        lengths.iter().map(part).collect()
    }

    /// Adds entries before and after `axis`. A negative amount removes them.
    pub fn pad(&mut self, x: &Value, axis: usize, [before, after]: [i64; 2], mode: PadMode) -> Result<Value> {
        let whole = x.shape[axis] as i64;
        let Ok(length) = usize::try_from(whole.saturating_add(before).saturating_add(after)) else {
            bail!(Invalid, "pads of {before} and {after} remove more than the {whole} entries of axis {axis}");
        };
        // Removing comes first, so the other modes continue what is left.
        let first = before.saturating_neg().max(0);
        let kept = whole.saturating_sub(first).saturating_add(after.min(0));
        let fill = if let PadMode::Constant(fill) = mode { Some(fill) } else { None };
        ensure!(kept > 0 || fill.is_some() || length == 0, Invalid, "axis {axis} has no values to continue");
        self.select(x, axis, length, fill.unwrap_or(0.0), |at| {
            let at = at as i64 - before.max(0);
            let source = match mode {
                PadMode::Constant(_) => (0..kept).contains(&at).then_some(at)?,
                PadMode::Edge => at.clamp(0, kept - 1),
                PadMode::Wrap => at.rem_euclid(kept),
                PadMode::Reflect => {
                    let period = (2 * kept - 2).max(1);
                    at.rem_euclid(period).min(period - at.rem_euclid(period))
                }
            };
            Some((first + source) as usize)
        })
    }

    /// Repeats the axes of length one, to reach `shape`.
    pub fn expand(&mut self, x: &Value, shape: &[usize]) -> Result<Value> {
        let shape = broadcast_shape(&x.shape, shape)?;
        let x = self.with_rank(x, shape.len())?;
        let strides = strides(&x.shape);
        let table = |axis: usize| stepping(shape[axis], if x.shape[axis] == 1 { 0 } else { strides[axis] });
        self.remap(&x, &shape, 0.0, || (0..shape.len()).map(table).collect())
    }

    /// `x` without its `axis`, of which only one entry is kept.
    pub fn entry(&mut self, x: &Value, axis: usize, index: usize) -> Result<Value> {
        let one = self.slice(x, axis, index..index + 1)?;
        self.reshape(&one, &[&x.shape[..axis], &x.shape[axis + 1..]].concat())
    }

    /// Joins `parts` along a new `axis`.
    pub fn stack(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let mut widened = |part: &Value| {
            ensure!(axis <= part.rank(), Invalid, "{:?} cannot get a new axis {axis}", part.shape);
            self.reshape(part, &[&part.shape[..axis], &[1], &part.shape[axis..]].concat())
        };
        let parts = parts.iter().map(&mut widened).collect::<Result<Vec<_>>>()?;
        self.concat(&parts, axis)
    }

    /// The numbers from zero up, along one of `rank` axes.
    pub fn numbers_along(&mut self, length: usize, axis: usize, rank: usize) -> Result<Value> {
        let numbers = self.range(0.0, 1.0, length)?;
        self.reshape(&numbers, &Vec::from_iter((0..rank).map(|at| if at == axis { length } else { 1 })))
    }

    /// Spreads channels over squares of pixels. `channel_first` is the order of PyTorch's pixel shuffle.
    pub fn depth_to_space(&mut self, x: &Value, [by, bx]: [usize; 2], channel_first: bool) -> Result<Value> {
        let [n, channels, h, w] = four_axes(x)?;
        let area = element_count(&[by, bx])?;
        ensure!(area > 0 && channels % area == 0, Invalid, "{channels} channels do not divide into {by}x{bx} squares");
        let c = channels / area;
        let (split, order) = match channel_first {
            true => ([n, c, by, bx, h, w], [0, 1, 4, 2, 5, 3]),
            false => ([n, by, bx, c, h, w], [0, 3, 4, 1, 5, 2]),
        };
        self.shuffle(x, &split, &order, &[n, c, h * by, w * bx])
    }

    pub fn space_to_depth(&mut self, x: &Value, factor: usize, channel_first: bool) -> Result<Value> {
        let [n, c, h, w] = four_axes(x)?;
        [h, w].into_iter().for_each(|side| self.note_quotient(side, factor));
        let divides = element_count(&[factor, factor])? > 0 && h % factor == 0 && w % factor == 0;
        ensure!(divides, Invalid, "{h}x{w} pixels do not divide into squares of {factor}");
        let order = if channel_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
        let (h, w) = (h / factor, w / factor);
        self.shuffle(x, &[n, c, h, factor, w, factor], &order, &[n, c.saturating_mul(factor * factor), h, w])
    }

    /// Reshapes to `split`, transposes by `order` and reshapes to `shape`.
    pub fn shuffle(&mut self, x: &Value, split: &[usize], order: &[usize], shape: &[usize]) -> Result<Value> {
        let split = self.reshape(x, split)?;
        let moved = self.transpose(&split, order)?;
        self.reshape(&moved, shape)
    }

    pub fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let Some(first) = parts.first() else { bail!(Invalid, "there is nothing to concatenate") };
        let mut shape = first.shape.clone();
        shape[axis] = 0;
        for part in parts {
            let fits =
                part.rank() == shape.len() && (0..shape.len()).all(|at| at == axis || part.shape[at] == shape[at]);
            ensure!(fits, Invalid, "{:?} and {:?} cannot be joined along axis {axis}", first.shape, part.shape);
            shape[axis] = shape[axis].saturating_add(part.shape[axis]);
        }
        element_count(&shape)?;
        let mut parts: Vec<_> = parts.iter().filter(|part| part.count() > 0).cloned().collect();
        while parts.len() > CONCAT_INPUTS {
            parts = parts.chunks(CONCAT_INPUTS).map(|chunk| self.concat(chunk, axis)).collect::<Result<_>>()?;
        }
        if let [only] = &parts[..] {
            return Ok(only.clone());
        }
        let parts = parts.iter().map(|part| self.reshape(part, &stored_shape(&part.shape, axis).0));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let (stored, axis) = stored_shape(&shape, axis);
        let joined = self.emit(Op::Concat { axis }, &parts.iter().collect::<Vec<_>>(), &stored)?;
        Ok(self.reshape(&joined, &shape)?.with_element(first.element))
    }
}

/// A shape with the same values in which `axis` is one of the four stored axes, and which one that is.
pub(super) fn stored_shape(shape: &[usize], axis: usize) -> (Vec<usize>, usize) {
    match shape.len() {
        1 => (shape.to_vec(), 1),
        rank if axis < 2 || rank == 4 => (shape.to_vec(), axis),
        rank if axis == rank - 1 => (shape.to_vec(), 3),
        _ => (vec![1, shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()], 2),
    }
}

pub fn four_axes(x: &Value) -> Result<[usize; 4]> {
    x.shape().try_into().or_else(|_| bail!(Invalid, "the input must have 4 axes, but its shape is {:?}", x.shape))
}

/// NumPy's rule: shapes are aligned at their last axis, and an axis of length one repeats.
pub(super) fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let from_end = |shape: &[usize], index: usize| shape.iter().rev().nth(index).copied().unwrap_or(1);
    let axis = |index| match (from_end(a, index), from_end(b, index)) {
        (1, length) | (length, 1) => Ok(length),
        (left, right) if left == right => Ok(left),
        _ => bail!(Invalid, "the shapes {a:?} and {b:?} do not broadcast"),
    };
    (0..a.len().max(b.len())).rev().map(axis).collect()
}
