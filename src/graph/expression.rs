//! Element-wise arithmetic on values, written as it would be in a shader: `x * (x * 1.7).sigmoid()`.

use super::value::Value;
use crate::data::op::{Binary, Unary};

/// A tree, which [`Builder::eval`](super::Builder::eval) turns into nodes. What is read twice must be a value first.
#[derive(Debug)]
pub enum Expr {
    Value(Value),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    /// The same ones and zeros, as booleans.
    Truth(Box<Expr>),
}

impl From<&Value> for Expr {
    fn from(value: &Value) -> Self {
        Self::Value(value.clone())
    }
}

impl From<f32> for Expr {
    fn from(number: f32) -> Self {
        Self::Value(Value::scalar(number))
    }
}

/// Unlike a float, this leaves integers integers.
impl From<usize> for Expr {
    fn from(number: usize) -> Self {
        Self::Value(Value::integer(number as f64))
    }
}

macro_rules! functions {
    ($this:ty; $($unary:ident: $of_one:ident),*; $($binary:ident: $of_two:ident),*) => {
        $(pub fn $unary(self: $this) -> Expr { self.apply(Unary::$of_one) })*
        $(pub fn $binary(self: $this, other: impl Into<Expr>) -> Expr { self.with(Binary::$of_two, other) })*
    };
}

/// Gives an expression and a borrowed value the same functions and operators.
macro_rules! arithmetic {
    ($kind:ty, $this:ty, $($op:ident $method:ident),*) => {
        impl $kind {
            functions!(
                $this;
                abs: Abs, exp: Exp, log: Log, sqrt: Sqrt, floor: Floor, trunc: Trunc, round: Round, relu: Relu, tanh: Tanh;
                min: Min, max: Max, pow: Pow, mask: Mask
            );

            pub fn apply(self: $this, op: Unary) -> Expr {
                Expr::Unary(op, Box::new(self.into()))
            }

            pub fn with(self: $this, op: Binary, other: impl Into<Expr>) -> Expr {
                Expr::Binary(op, Box::new([self.into(), other.into()]))
            }

            pub fn clamp(self: $this, low: f32, high: f32) -> Expr {
                self.max(low).min(high)
            }

            pub fn less(self: $this, other: impl Into<Expr>) -> Expr {
                Expr::Truth(self.with(Binary::Less, other).into())
            }

            pub fn equal(self: $this, other: impl Into<Expr>) -> Expr {
                Expr::Truth(self.with(Binary::Equal, other).into())
            }
        }

        $(impl<T: Into<Expr>> std::ops::$op<T> for $this {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.with(Binary::$op, other)
            }
        })*
    };
}

arithmetic!(Expr, Expr, Add add, Sub sub, Mul mul, Div div);
arithmetic!(Value, &Value, Add add, Sub sub, Mul mul, Div div);

impl Value {
    /// `chosen` where this boolean holds, and `other` elsewhere.
    pub fn choose(&self, chosen: &Value, other: &Value) -> Expr {
        chosen.mask(self) + other.mask(self.equal(0))
    }
}
