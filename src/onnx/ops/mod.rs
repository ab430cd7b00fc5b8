//! What each ONNX operator means, in terms of the graph builder. One family to a file.

mod arithmetic;
mod layers;
mod logic;
mod movement;
mod resize;
mod shapes;

use super::attributes::Attributes;
use crate::data::error::{Result, bail, ensure, error};
use crate::graph::{Builder, Value};

/// Adds one node to a graph.
pub type Lower = Box<dyn Fn(&mut Builder, &Inputs) -> Result<Vec<Value>> + Send + Sync>;

pub struct Operator {
    pub name: &'static str,
    /// How many leading inputs may depend on the picture. The CPU must know the rest.
    pub data_inputs: usize,
    /// How many outputs are supported.
    pub outputs: usize,
    pub parse: fn(&mut Attributes) -> Result<Lower>,
}

const ANY: usize = usize::MAX;

const fn operator(name: &'static str, data_inputs: usize, parse: fn(&mut Attributes) -> Result<Lower>) -> Operator {
    Operator { name, data_inputs, outputs: 1, parse }
}

fn all() -> impl Iterator<Item = &'static Operator> {
    [
        arithmetic::OPERATORS,
        layers::OPERATORS,
        logic::OPERATORS,
        movement::OPERATORS,
        resize::OPERATORS,
        shapes::OPERATORS,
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

/// A node's inputs by position. Optional ones can be left out.
pub struct Inputs(pub Vec<Option<Value>>);

impl Inputs {
    fn optional(&self, slot: usize) -> Option<&Value> {
        self.0.get(slot)?.as_ref()
    }

    fn get(&self, slot: usize) -> Result<&Value> {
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
fn axis_in(axis: i64, rank: usize) -> Result<usize> {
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
