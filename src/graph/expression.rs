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
    ($($unary:ident: $of_one:ident),*; $($binary:ident: $of_two:ident),*) => {
        $(fn $unary(self) -> Expr { self.apply(Unary::$of_one) })*
        $(fn $binary(self, other: impl Into<Expr>) -> Expr { self.with(Binary::$of_two, other) })*
    };
}

pub trait Arithmetic: Into<Expr> {
    functions!(
        abs: Abs, exp: Exp, log: Log, sqrt: Sqrt, floor: Floor, trunc: Trunc, round: Round, relu: Relu, tanh: Tanh;
        min: Min, max: Max, pow: Pow, mask: Mask
    );

    fn apply(self, op: Unary) -> Expr {
        Expr::Unary(op, Box::new(self.into()))
    }

    fn with(self, op: Binary, other: impl Into<Expr>) -> Expr {
        Expr::Binary(op, Box::new([self.into(), other.into()]))
    }

    fn clamp(self, low: f32, high: f32) -> Expr {
        self.max(low).min(high)
    }

    fn less(self, other: impl Into<Expr>) -> Expr {
        Expr::Truth(self.with(Binary::Less, other).into())
    }

    fn equal(self, other: impl Into<Expr>) -> Expr {
        Expr::Truth(self.with(Binary::Equal, other).into())
    }
}

impl Arithmetic for Expr {}
impl Arithmetic for &Value {}

macro_rules! operators {
    ($left:ty: $($op:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> std::ops::$op<T> for $left {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.with(Binary::$op, other)
            }
        }
    )*};
}

operators!(Expr: Add add, Sub sub, Mul mul, Div div);
operators!(&Value: Add add, Sub sub, Mul mul, Div div);

impl Value {
    /// `chosen` where this boolean holds, and `other` elsewhere.
    pub fn choose(&self, chosen: &Value, other: &Value) -> Expr {
        chosen.mask(self) + other.mask(self.equal(0))
    }
}
