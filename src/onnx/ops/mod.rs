//! What each ONNX operator means, in terms of the graph builder. One family to a file.

mod arithmetic;
mod attention;
mod bits;
mod detection;
mod einsum;
mod functions;
mod fused;
mod indexing;
mod layers;
mod logic;
mod movement;
mod normalisation;
mod quantised;
mod recurrent;
mod resize;
mod sequences;
mod shapes;
mod warping;

pub use self::arithmetic::within_type;
use super::attributes::Attributes;
use crate::data::error::{Result, bail, ensure, error};
use crate::graph::{Builder, Expr, Value};

/// Adds one node to a graph.
pub type Lower = Box<dyn Fn(&mut Builder, &Inputs) -> Result<Vec<Value>> + Send + Sync>;

type Parse = fn(&mut Attributes) -> Result<Lower>;

pub struct Operator {
    /// After its domain and a full stop, unless that is ONNX's own.
    pub name: &'static str,
    /// The roles of the leading inputs, if they are not all data.
    roles: &'static [Role],
    /// How many leading inputs may depend on the picture. The CPU must know the rest.
    data_inputs: usize,
    /// How many outputs are supported.
    pub outputs: usize,
    pub kind: Kind,
    /// On integers, its results can be larger than its inputs.
    pub grows: bool,
    /// `None` for those that are made of subgraphs.
    pub parse: Option<Parse>,
}

/// What an operator does with one input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Data,
    /// Data that is, or may be, a sequence.
    Sequence,
    /// Shaders can read these indices, but known ones make a cheaper pass.
    Index,
    /// The CPU must know the values.
    Known,
    /// Only the shape or the type counts.
    Unread,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// It has a convolution or a matrix product, so it never takes the picture to the CPU.
    Product,
    /// The size of its result depends on the data, so the CPU computes it.
    Sizing,
}

const ANY: usize = usize::MAX;

const fn operator(name: &'static str, data_inputs: usize, parse: Parse) -> Operator {
    Operator { name, roles: &[], data_inputs, outputs: 1, kind: Kind::Plain, grows: false, parse: Some(parse) }
}

impl Operator {
    pub fn role(&self, slot: usize) -> Role {
        self.roles.get(slot).copied().unwrap_or(if slot < self.data_inputs { Role::Data } else { Role::Known })
    }

    const fn roles(self, roles: &'static [Role]) -> Self {
        Self { roles, ..self }
    }

    const fn outputs(self, outputs: usize) -> Self {
        Self { outputs, ..self }
    }

    const fn product(self) -> Self {
        Self { kind: Kind::Product, ..self }
    }

    const fn growing(self) -> Self {
        Self { grows: true, ..self }
    }
}

const IF: Operator =
    Operator { name: "If", roles: &[], data_inputs: 0, outputs: ANY, kind: Kind::Plain, grows: false, parse: None };
const LOOP: Operator = Operator { name: "Loop", roles: &[Role::Known; 2], data_inputs: ANY, ..IF };
const SCAN: Operator = Operator { name: "Scan", data_inputs: ANY, ..IF };

fn all() -> impl Iterator<Item = &'static Operator> {
    [
        &[IF, LOOP, SCAN],
        arithmetic::OPERATORS,
        attention::OPERATORS,
        bits::OPERATORS,
        detection::OPERATORS,
        einsum::OPERATORS,
        functions::OPERATORS,
        fused::OPERATORS,
        indexing::OPERATORS,
        layers::OPERATORS,
        logic::OPERATORS,
        movement::OPERATORS,
        normalisation::OPERATORS,
        quantised::OPERATORS,
        recurrent::OPERATORS,
        resize::OPERATORS,
        sequences::OPERATORS,
        shapes::OPERATORS,
        warping::OPERATORS,
    ]
    .into_iter()
    .flatten()
}

pub fn find(name: &str) -> Option<&'static Operator> {
    all().find(|operator| operator.name == name)
}

/// For the usual operator, which has one output.
fn lower(lower: impl Fn(&mut Builder, &Inputs) -> Result<Value> + Send + Sync + 'static) -> Result<Lower> {
    Ok(Box::new(move |builder, inputs| Ok(vec![lower(builder, inputs)?])))
}

/// For an element-wise operator of one input.
fn map(function: impl Fn(&Value) -> Expr + Send + Sync + 'static) -> Result<Lower> {
    lower(move |builder, inputs| builder.eval(function(inputs.get(0)?)))
}

/// Applies another operator's one output to these inputs.
fn apply(lower: &Lower, builder: &mut Builder, inputs: &[Option<&Value>]) -> Result<Value> {
    Ok(lower(builder, &Inputs(inputs.iter().map(|input| input.cloned()).collect()))?.swap_remove(0))
}

/// `x` plus an input that may be left out.
fn plus(builder: &mut Builder, x: impl Into<Expr>, addend: Option<&Value>) -> Result<Value> {
    builder.eval(addend.into_iter().fold(x.into(), |x, addend| x + addend))
}

/// A node's inputs by position. Optional ones can be left out.
pub struct Inputs(pub Vec<Option<Value>>);

impl Inputs {
    pub fn optional(&self, slot: usize) -> Option<&Value> {
        self.0.get(slot)?.as_ref()
    }

    pub fn get(&self, slot: usize) -> Result<&Value> {
        self.optional(slot).ok_or_else(|| error!(Invalid, "input {} is missing", slot + 1))
    }

    /// All inputs, of which there is at least one.
    fn all(&self) -> Result<Vec<Value>> {
        (0..self.0.len().max(1)).map(|slot| self.get(slot).cloned()).collect()
    }

    /// A list that is an attribute in older opsets and an input in newer ones.
    fn integers(&self, slot: usize, attribute: &Option<Vec<i64>>, what: &str) -> Result<Option<Vec<i64>>> {
        Ok(self.optional(slot).map(|value| value.integers(what)).transpose()?.or_else(|| attribute.clone()))
    }
}

/// Resolves an axis that may count from the end.
pub fn axis_in(axis: i64, rank: usize) -> Result<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(resolved) if resolved < rank => Ok(resolved),
        _ => bail!(Invalid, "there is no axis {axis} among {rank}"),
    }
}

/// Resolves a list of distinct axes. No list means all of them.
fn axes_in(axes: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    let Some(axes) = axes else { return Ok((0..rank).collect()) };
    let mut resolved = Vec::new();
    for &axis in &axes {
        let axis = axis_in(axis, rank)?;
        ensure!(!resolved.contains(&axis), Invalid, "the axis {axis} is listed twice");
        resolved.push(axis);
    }
    Ok(resolved)
}

/// The shape of `x` with `axes` left out, or with `keep` at a length of one.
fn reduced_shape(x: &Value, axes: &[usize], keep: bool) -> Vec<usize> {
    let length = |(axis, &length): (usize, &usize)| if axes.contains(&axis) { keep.then_some(1) } else { Some(length) };
    x.shape().iter().enumerate().filter_map(length).collect()
}

/// Reshapes `x` so that it broadcasts against a tensor of `rank` axes from `axis` on, not from the end.
fn from_axis(builder: &mut Builder, x: &Value, axis: usize, rank: usize) -> Result<Value> {
    builder.reshape(x, &[x.shape(), &vec![1; rank.saturating_sub(axis + x.rank())]].concat())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    /// The page's table of operators names each in its first column.
    #[test]
    fn the_docs_list_exactly_the_operators_that_there_are() {
        let page = include_str!("../../../docs/operators.md");
        let table = page.split("\n## ").find(|section| section.starts_with("Operators")).unwrap();
        let cells = table.lines().filter(|line| line.starts_with("| `")).filter_map(|line| line.split('|').nth(1));
        let listed: BTreeSet<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert_eq!(listed, super::all().map(|operator| operator.name).collect());
    }
}
