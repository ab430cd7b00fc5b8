//! Element-wise operators. Each makes a node of one step; `fuse` joins them later.

use super::builder::{Builder, Value};
use super::rearrange::broadcast_shape;
use crate::data::error::Result;
use crate::data::op::{Binary, Formula, Op, Term, Unary};

impl Builder {
    pub fn unary(&mut self, op: Unary, x: &Value) -> Result<Value> {
        self.emit_with(Op::Map, &[], Formula(vec![Term::Operand(0), Term::Unary(op, 0)]), &[x], &x.shape)
    }

    /// Broadcasts as NumPy does.
    pub fn binary(&mut self, op: Binary, a: &Value, b: &Value) -> Result<Value> {
        let shape = broadcast_shape(&a.shape, &b.shape)?;
        let folds = a.is_constant() && b.is_constant();
        if op == Binary::Div && a.integer && b.integer && !folds {
            return self.integer_quotient(a, b);
        }
        let (mut terms, mut operands) = (Vec::new(), Vec::new());
        for value in [a, b] {
            if !folds
                && value.is_constant()
                && value.count() == 1
                && let [scalar] = value.floats("")?[..]
                && scalar.is_finite()
            {
                terms.push(Term::Scalar(scalar));
            } else {
                terms.push(Term::Operand(operands.len()));
                operands.push(self.aligned(value, &shape)?);
            }
        }
        terms.push(Term::Binary(op, 0, 1));
        let result = self.emit_with(Op::Map, &[], Formula(terms), &operands.iter().collect::<Vec<_>>(), &shape)?;
        let integer = a.integer && (b.integer || op == Binary::Pow);
        match op {
            Binary::Pow if integer && !folds => {
                // A shader's power can fall just short of the whole number that it should be.
                let raised = self.scalar(Binary::Mul, &result, 1.000_002)?;
                self.truncate(&raised)
            }
            Binary::Div | Binary::Pow if integer => self.truncate(&result),
            _ => Ok(result.with_integer(integer)),
        }
    }

    /// A shader's division is not exact, so half a unit more in the dividend keeps 6 / 3 from truncating to 1.
    fn integer_quotient(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let half = self.clamp(a, -0.5, 0.5)?;
        let dividend = self.binary(Binary::Add, a, &half)?;
        let quotient = self.binary(Binary::Div, &dividend, b)?;
        self.truncate(&quotient)
    }

    /// `x` and a number.
    pub fn scalar(&mut self, op: Binary, x: &Value, scalar: f32) -> Result<Value> {
        self.binary(op, x, &Value::scalar(scalar))
    }

    /// `x * scale + offset`.
    pub fn affine(&mut self, x: &Value, scale: f32, offset: f32) -> Result<Value> {
        let scaled = self.scalar(Binary::Mul, x, scale)?;
        self.scalar(Binary::Add, &scaled, offset)
    }

    pub fn clamp(&mut self, x: &Value, low: f32, high: f32) -> Result<Value> {
        let raised = self.scalar(Binary::Max, x, low)?;
        self.scalar(Binary::Min, &raised, high)
    }

    /// Rounds towards zero, to an integer.
    pub fn truncate(&mut self, x: &Value) -> Result<Value> {
        Ok(self.unary(Unary::Trunc, x)?.with_integer(true))
    }

    /// `x` under a shape whose four stored axes each match those of `shape` or have length one.
    fn aligned(&mut self, x: &Value, shape: &[usize]) -> Result<Value> {
        let x = self.with_rank(x, shape.len())?;
        let middle = 2..shape.len().saturating_sub(1);
        if middle.len() < 2 || x.shape[middle.clone()].iter().all(|&length| length == 1) {
            return Ok(x);
        }
        // The middle axes are stored as one, which cannot repeat in part.
        let mut wider = x.shape.clone();
        wider[middle.clone()].copy_from_slice(&shape[middle]);
        self.expand(&x, &wider)
    }
}
