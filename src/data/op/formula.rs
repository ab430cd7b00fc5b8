//! Element-wise arithmetic. Every node ends in a formula, so an activation costs no pass of its own.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    Abs,
    Neg,
    Exp,
    Log,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, and halves to the even one.
    Round,
    Sin,
    Cos,
    Atan,
    Relu,
    Sigmoid,
    Tanh,
    Softplus,
    Erf,
    /// One where the value is not zero.
    NonZero,
    IsNan,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// Exact, and with the sign of the first value.
    Remainder,
    Pow,
    Min,
    Max,
    /// The first value, times the second where the first is negative.
    Leaky,
    /// One where the comparison holds, and zero elsewhere.
    Equal,
    Less,
    /// The first value where the second is not zero. Elsewhere it is zero, even for an infinity.
    Mask,
}

/// One step of a formula. Operators refer to earlier terms by index.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Term {
    /// What the node's operator computed.
    Result,
    /// The node's operand with this index, broadcast to the node's size.
    Operand(usize),
    /// Always finite, since old GLSL cannot spell infinity.
    Scalar(f32),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
}

/// Terms in the order of evaluation. The last is the formula's value.
#[derive(Debug, Clone, PartialEq)]
pub struct Formula(pub Vec<Term>);

impl Default for Formula {
    fn default() -> Self {
        Self(vec![Term::Result])
    }
}

impl Formula {
    pub fn is_identity(&self) -> bool {
        self.0 == [Term::Result]
    }

    /// Whether the least change in what it reads can make its value jump.
    pub fn jumps(&self) -> bool {
        self.0.iter().any(|term| {
            matches!(
                term,
                Term::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round | Unary::NonZero, _)
                    | Term::Binary(Binary::Remainder | Binary::Equal | Binary::Less, ..)
            )
        })
    }

    /// Appends `other`, asking `operand` which term stands for each of its operands. Returns the index of its value.
    pub fn append(&mut self, other: &Self, mut operand: impl FnMut(&mut Self, usize) -> usize) -> usize {
        let mut moved: Vec<usize> = Vec::new();
        for &term in &other.0 {
            moved.push(match term {
                Term::Operand(index) => operand(self, index),
                Term::Unary(op, a) => self.push(Term::Unary(op, moved[a])),
                Term::Binary(op, a, b) => self.push(Term::Binary(op, moved[a], moved[b])),
                Term::Result | Term::Scalar(_) => self.push(term),
            });
        }
        moved[moved.len() - 1]
    }

    pub fn push(&mut self, term: Term) -> usize {
        self.0.push(term);
        self.0.len() - 1
    }
}
