//! Matrix products.

use super::builder::Builder;
use super::convolve::{Padding, Sliding};
use super::rearrange::broadcast_shape;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Op, dims_of};

/// The longest sum in one shader's loop.
const MAX_TERMS: usize = 2048;

impl Builder {
    /// NumPy's `matmul`.
    pub fn matmul(&mut self, a: &Value, b: &Value) -> Result<Value> {
        ensure!(
            a.rank() > 0 && b.rank() > 0,
            Invalid,
            "{:?} and {:?} cannot be multiplied as matrices",
            a.shape,
            b.shape
        );
        let left = self.with_rank(a, 2)?;
        let right = if b.rank() == 1 { self.reshape(b, &[b.count(), 1])? } else { b.clone() };
        let (left_batch, right_batch) = (&left.shape[..left.rank() - 2], &right.shape[..right.rank() - 2]);
        let (rows, inner, columns) =
            (left.shape[left.rank() - 2], left.shape[left.rank() - 1], right.shape[right.rank() - 1]);
        let given = right.shape[right.rank() - 2];
        ensure!(inner == given, Invalid, "{:?} has {inner} columns, but {:?} has {given} rows", a.shape, b.shape);
        let batch = broadcast_shape(left_batch, right_batch)?;
        let mut shape = batch.clone();
        shape.extend((a.rank() > 1).then_some(rows));
        shape.extend((b.rank() > 1).then_some(columns));

        if left.count() == 0 || right.count() == 0 {
            return self.expand(&Value::scalar(0.0), &shape);
        }
        if right.is_constant() && right_batch.is_empty() && !has_rows_as_channels(a) {
            let weights = self.transpose_matrices(&right)?;
            let product = self.linear(a, &weights)?;
            return self.reshape(&product, &shape);
        }
        let mut stack = |x: &Value, [rows, columns]: [usize; 2]| {
            let repeated = self.expand(x, &[&batch[..], &[rows, columns]].concat())?;
            self.reshape(&repeated, &[batch.iter().product(), rows, 1, columns])
        };
        let (left, right) = match right.count() == inner * columns {
            // One matrix serves every row, wherever that lies.
            true if has_rows_as_channels(a) => {
                (self.reshape(a, &dims_of(&a.shape))?, self.reshape(&right, &[1, inner, 1, columns])?)
            }
            true => (stack(&left, [rows, inner])?, self.reshape(&right, &[1, inner, 1, columns])?),
            false => (stack(&left, [rows, inner])?, stack(&right, [inner, columns])?),
        };
        let product = self.stacked_products(&left, &right, 0..inner)?;
        self.reshape(&product, &shape)
    }

    /// `x` times the transpose of the matrix `weights`. With known weights, that is a 1x1 convolution of one pixel
    /// a row.
    pub fn linear(&mut self, x: &Value, weights: &Value) -> Result<Value> {
        let (columns, inner) = (weights.shape[0], weights.shape[1]);
        if !weights.is_constant() || weights.count() == 0 || x.shape.last() != Some(&inner) || has_rows_as_channels(x) {
            let right = self.transpose_matrices(weights)?;
            return self.matmul(x, &right);
        }
        let pixels = self.reshape(x, &[x.count() / inner, inner, 1, 1])?;
        let kernels = self.reshape(weights, &[columns, inner, 1, 1])?;
        let product = self.conv(&pixels, &kernels, None, 1, &Sliding::padded(Padding::Explicit(vec![])))?;
        let shape = [&x.shape[..x.rank() - 1], &[columns]].concat();
        Ok(self.reshape(&product, &shape)?.with_element(if weights.is_integer() { x.element } else { weights.element }))
    }

    /// Swaps the last two axes, which `x` must have.
    pub fn transpose_matrices(&mut self, x: &Value) -> Result<Value> {
        let mut order: Vec<_> = (0..x.rank()).collect();
        order.swap(x.rank() - 2, x.rank() - 1);
        self.transpose(x, &order)
    }

    fn stacked_products(&mut self, left: &Value, right: &Value, terms: std::ops::Range<usize>) -> Result<Value> {
        if terms.len() > MAX_TERMS {
            let middle = terms.start + terms.len() / 2;
            let first = self.stacked_products(left, right, terms.start..middle)?;
            let second = self.stacked_products(left, right, middle..terms.end)?;
            return self.binary(Binary::Add, &first, &second);
        }
        let (left, right) = (self.slice(left, 3, terms.clone())?, self.slice(right, 1, terms)?);
        self.emit(Op::MatMul, &[&left, &right], &[left.shape[0], left.shape[1], left.shape[2], right.shape[3]])
    }
}

/// As a transformer's tokens are stored. A product can take those as they lie, four to a texel.
fn has_rows_as_channels(x: &Value) -> bool {
    x.rank() >= 3 && x.shape[1] >= 4
}
