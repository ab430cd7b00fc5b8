//! Gathering: reading a tensor at indices that may be computed.

use super::builder::Builder;
use super::rearrange::stored_shape;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Dims, Op, dims_of};
use crate::data::tensor::element_count;

impl Builder {
    /// Makes a tensor of `dims` from values of `x`, with the coordinates given for some axes. All have four axes.
    pub(super) fn fetch(&mut self, x: &Value, coordinates: [Option<&Value>; 4], dims: Dims) -> Result<Value> {
        ensure!(x.count() > 0 || element_count(&dims)? == 0, Invalid, "{:?} has no values to read", x.shape);
        let inputs: Vec<_> = [x].into_iter().chain(coordinates.into_iter().flatten()).collect();
        let axes = coordinates.map(|coordinates| coordinates.is_some());
        Ok(self.emit(Op::Fetch { axes }, &inputs, &dims)?.with_element(x.element))
    }

    /// Checks indices into an axis of this length, and makes the negative ones count from its start.
    pub fn index_from_start(&mut self, indices: &Value, length: usize) -> Result<Value> {
        let indices = indices.as_index();
        self.require_index(&indices, length)?;
        self.wrap_negative(&indices, length)
    }

    pub fn wrap_negative(&mut self, indices: &Value, length: usize) -> Result<Value> {
        self.eval(indices.with(Binary::Less, 0) * length + indices)
    }

    /// Replaces `axis` by the axes of `indices`.
    pub fn gather(&mut self, x: &Value, axis: usize, indices: &Value) -> Result<Value> {
        let mut shape = x.shape.clone();
        shape[axis] = indices.count();
        let indices = self.index_from_start(indices, x.shape[axis])?;
        let gathered = if indices.is_constant() {
            let picks = indices.numbers("")?;
            self.select(x, axis, picks.len(), 0.0, |at| Some(picks[at] as usize))?
        } else {
            let mut along = vec![1; x.rank()];
            along[axis] = indices.count();
            let along = self.reshape(&indices, &along)?;
            self.fetch_along(x, axis, &along, &shape)?
        };
        self.reshape(&gathered, &[&x.shape[..axis], indices.shape(), &x.shape[axis + 1..]].concat())
    }

    /// For each of `indices`, the value at its own position, except that the index is the coordinate along `axis`.
    pub fn gather_elements(&mut self, x: &Value, axis: usize, indices: &Value) -> Result<Value> {
        let others = || (0..x.rank()).filter(|&other| other != axis);
        let fits = indices.rank() == x.rank() && others().all(|other| indices.shape[other] <= x.shape[other]);
        ensure!(fits, Invalid, "the indices {:?} do not fit the input {:?}", indices.shape, x.shape);
        let x = others().try_fold(x.clone(), |x, other| self.slice(&x, other, 0..indices.shape[other]))?;
        let indices = self.index_from_start(indices, x.shape[axis])?;
        self.fetch_along(&x, axis, &indices, &indices.shape)
    }

    /// `indices` have the rank of `x`, and broadcast to `shape`.
    pub(super) fn fetch_along(&mut self, x: &Value, axis: usize, indices: &Value, shape: &[usize]) -> Result<Value> {
        let stored = |shape: &[usize]| dims_of(&stored_shape(shape, axis).0);
        let (source, indices) = (self.reshape(x, &stored(&x.shape))?, self.reshape(indices, &stored(&indices.shape))?);
        let mut coordinates = [None; 4];
        coordinates[stored_shape(shape, axis).1] = Some(&indices);
        let fetched = self.fetch(&source, coordinates, stored(shape))?;
        self.reshape(&fetched, shape)
    }

    /// The last axis of `indices` holds positions in the axes of `x` that follow the first `shared` of both.
    pub fn gather_positions(&mut self, x: &Value, indices: &Value, shared: usize) -> Result<Value> {
        let depth = indices.shape.last().copied().unwrap_or(0);
        let fits = shared < indices.rank()
            && (1..=x.rank().saturating_sub(shared)).contains(&depth)
            && x.shape[..shared] == indices.shape[..shared];
        ensure!(fits, Invalid, "the indices {:?} do not fit the input {:?}", indices.shape, x.shape);
        let (indexed, inner) = x.shape[shared..].split_at(depth);
        let offsets = self.offsets(indices, indexed)?;
        let [batch, rows, count, columns] =
            [&x.shape[..shared], indexed, &offsets.shape[shared..], inner].map(|axes| axes.iter().product());
        let (source, at) =
            (self.reshape(x, &[batch, 1, rows, columns])?, self.reshape(&offsets, &[batch, 1, count, 1])?);
        let fetched = self.fetch(&source, [None, None, Some(&at), None], [batch, 1, count, columns])?;
        self.reshape(&fetched, &[&offsets.shape, inner].concat())
    }

    /// The row-major offset of each position in `shape` that the last axis of `positions` holds.
    pub fn offsets(&mut self, positions: &Value, shape: &[usize]) -> Result<Value> {
        shape.iter().enumerate().try_fold(Value::integer(0.0), |offsets, (axis, &length)| {
            let coordinates = self.entry(positions, positions.rank() - 1, axis)?;
            let coordinates = self.index_from_start(&coordinates, length)?;
            self.eval(&offsets * length + &coordinates)
        })
    }
}
