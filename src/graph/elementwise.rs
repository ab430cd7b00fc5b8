//! Element-wise operators. Each makes a node of one step; `fuse` joins them later.

use std::sync::Arc;

use super::builder::Builder;
use super::expression::Expr;
use super::rearrange::broadcast_shape;
use super::value::{Source, Value};
use crate::data::error::Result;
use crate::data::op::{Binary, Formula, Op, Term, Unary};
use crate::data::tensor::{ElementType, MAX_AXIS};

impl Builder {
    pub fn eval(&mut self, x: impl Into<Expr>) -> Result<Value> {
        match x.into() {
            Expr::Value(value) => Ok(value),
            Expr::Unary(op, x) => self.eval(*x).and_then(|x| self.unary(op, &x)),
            Expr::Binary(op, both) => {
                let [a, b] = both.map(|side| self.eval(side));
                self.binary(op, &a?, &b?)
            }
            Expr::Truth(x) => Ok(self.eval(*x)?.as_bool()),
        }
    }

    pub fn unary(&mut self, op: Unary, x: &Value) -> Result<Value> {
        if matches!(op, Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round) {
            self.quotients.extend(as_lengths(x).iter());
        }
        self.emit_with(Op::Map, &[], Formula(vec![Term::Operand(0), Term::Unary(op, 0)]), &[x], &x.shape)
    }

    /// Broadcasts as NumPy does.
    pub fn binary(&mut self, op: Binary, a: &Value, b: &Value) -> Result<Value> {
        let shape = broadcast_shape(&a.shape, &b.shape)?;
        let folds = a.is_constant() && b.is_constant();
        if op == Binary::Remainder {
            self.quotients.extend(as_lengths(a).iter().zip(as_lengths(b).iter().cycle()).map(|(a, b)| a / b));
        }
        let (mut terms, mut operands) = (Vec::new(), Vec::new());
        for value in [a, b] {
            if !folds && let Some(scalar) = literal(op, value)? {
                terms.push(Term::Scalar(scalar));
            } else {
                terms.push(Term::Operand(operands.len()));
                operands.push(self.aligned(value, &shape)?);
            }
        }
        terms.push(Term::Binary(op, 0, 1));
        let result = self.emit_with(Op::Map, &[], Formula(terms), &operands.iter().collect::<Vec<_>>(), &shape)?;
        let integer = a.is_integer() && (b.is_integer() || op == Binary::Pow);
        let result = match op {
            Binary::Pow if integer && !b.is_integer() && !folds => {
                // A shader's root can fall just short of the whole number that it should be.
                self.eval((&result + (&result * 2e-6).clamp(-0.5, 0.5)).trunc())?
            }
            Binary::Div | Binary::Pow if integer => self.unary(Unary::Trunc, &result)?,
            _ => result,
        };
        Ok(result.with_element(if integer { a.element } else { ElementType::F32 }))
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

/// The values of a constant that is short enough to be a shape, and else none.
fn as_lengths(x: &Value) -> Arc<Vec<f64>> {
    if x.rank() <= 1 && x.count() <= 4 { x.numbers("").unwrap_or_default() } else { Arc::default() }
}

/// The number that stands for an operand of `op` in a shader's text, if one can.
fn literal(op: Binary, value: &Value) -> Result<Option<f32>> {
    let (Source::Constant(constant), 1) = (&value.source, value.count()) else { return Ok(None) };
    let (rounded, far) = (constant.floats()[0], 2.0 * MAX_AXIS as f32);
    // A bound far past any integer in a shader has the same effect when it is rounded.
    let is_bound = match op {
        Binary::Less | Binary::Equal => rounded.abs() > far,
        Binary::Min => rounded > far,
        Binary::Max => rounded < -far,
        _ => false,
    };
    let scalar = if is_bound { rounded } else { constant.for_shader()?[0] };
    Ok(scalar.is_finite().then_some(scalar))
}
