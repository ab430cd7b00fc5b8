//! Values of any rank, and how they become four-axis nodes.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::checks::Check;
use super::value::{Constant, Source, Value};
use super::view::View;
use super::{Edge, Graph, Node, Output, checks, fuse};
use crate::cpu;
use crate::cpu::{Element, Operand};
use crate::data::error::{Result, bail, ensure};
use crate::data::op::{Blob, Dims, Formula, Op, Term, dims_of, strides_of};
use crate::data::program::Rule;
use crate::data::tensor::{ElementType, element_count};

/// How many values constant folding may produce for one graph.
const MAX_FOLDED_VALUES: usize = 1 << 28;
/// How many nodes one graph may have before fusion. A recurrent layer makes some for each of its steps.
const MAX_NODES: usize = 1 << 20;
/// How many entries the index tables of one graph may have.
const MAX_TABLE_ENTRIES: usize = 1 << 26;

/// How far one network of a model has been built. Each list has a place for every value in its file.
pub struct Progress {
    pub values: Vec<Option<Value>>,
    /// As constants, those that have been [read back](super::read_back).
    pub read_back: Vec<Option<Value>>,
}

/// What building has stopped for. The graph's outputs are the three lists, one after the other.
pub struct Request {
    pub graph: Graph,
    pub wanted: Vec<(usize, Value)>,
    pub checks: Vec<Check>,
    pub carried: BTreeSet<usize>,
}

/// See [`state`](super::state).
#[derive(Default)]
pub struct State {
    /// The inputs that hold what the last run left, and their shapes. A first run has none.
    pub inputs: Range<usize>,
    pub shapes: Vec<Vec<usize>>,
    /// What this run leaves, in the order in which the model asked for the last.
    pub next: Vec<Option<Value>>,
}

/// Builds a [`Graph`]. The operators are in this module's siblings, one family to a file.
#[derive(Default)]
pub struct Builder {
    pub(super) nodes: Vec<Node>,
    /// What the nodes made from now on are called.
    pub(super) name: Arc<str>,
    checks: Vec<(Value, Check)>,
    pub request: Option<Request>,
    /// Of each network that has been applied; and of those before the last stop that are yet to be applied again.
    pub progress: Vec<Progress>,
    pub resumed: VecDeque<Progress>,
    /// The nodes that hold another node's values under other dims.
    reshaped: HashMap<(usize, Dims), usize>,
    /// Each length that has been divided, before it was rounded. How these grow with a picture tells its multiples.
    pub quotients: Vec<f64>,
    /// A size that was built into the model has been changed to follow the input.
    pub refitted: bool,
    pub(super) state: State,
    /// Of all loops, which are unrolled.
    pub turns: usize,
    folded_values: usize,
    table_entries: usize,
}

impl Builder {
    pub fn set_name(&mut self, name: &str) {
        self.name = name.into();
    }

    /// With `channels_last`, the caller's memory holds axis 1 innermost.
    pub fn input(&mut self, index: usize, shape: &[usize], channels_last: bool) -> Result<Value> {
        element_count(shape)?;
        self.emit(Op::Input { index, strides: strides_of(dims_of(shape), channels_last) }, &[], shape)
    }

    /// The index of the input that `node` is, if that is stored row-major. Uploading can reshape such an input, or
    /// move its channels first, at no cost.
    pub(super) fn plain_input(&self, node: usize) -> Option<usize> {
        match self.nodes[node] {
            // State is not uploaded.
            Node { op: Op::Input { index, .. }, .. } if self.state.inputs.contains(&index) => None,
            Node { op: Op::Input { index, strides }, dims, .. } if strides == strides_of(dims, false) => Some(index),
            _ => None,
        }
    }

    /// `count` evenly spaced numbers. They count as integers, which keeps them exact until the caller knows better.
    pub fn range(&mut self, start: f64, step: f64, count: usize) -> Result<Value> {
        self.reserve_constant(element_count(&[count])?)?;
        let values = (0..count).map(|index| start + index as f64 * step).collect();
        Ok(Value::constant(&[count], Constant::Integers(Arc::new(values))))
    }

    /// The same value, held by a node of exactly its shape.
    pub fn stored(&mut self, value: &Value) -> Result<Value> {
        Ok(Value { source: Source::Node(self.edge(value)?.node), ..value.clone() })
    }

    /// The same value as shaders would have it, so that nothing that reads it is folded or spelled as a literal.
    pub fn uploaded(&mut self, value: &Value) -> Result<Value> {
        if value.is_constant() && value.count() > 0 { self.stored(value) } else { Ok(value.clone()) }
    }

    pub fn note_quotient(&mut self, length: usize, divisor: usize) {
        self.quotients.push(length as f64 / divisor as f64);
    }

    /// Keeps `value` from being stored in 16 bits.
    pub fn keep_exact(&mut self, value: &Value) {
        value.node().into_iter().for_each(|node| self.nodes[node].exact = true);
    }

    /// Fails the run if any of `indices` is outside an axis of this length. Negative ones count from the end.
    pub fn require_index(&mut self, indices: &Value, length: usize) -> Result<()> {
        self.require(indices, Rule::Index(length))
    }

    /// Fails the run if a shader may have rounded the integers `x`.
    pub fn require_exact(&mut self, x: &Value) -> Result<()> {
        if x.is_constant() { Ok(()) } else { self.require_exact_in_shaders(x) }
    }

    /// The same, even for a constant.
    pub fn require_exact_in_shaders(&mut self, x: &Value) -> Result<()> {
        self.require(x, Rule::Exact(x.element.bounds()[0] as i64))
    }

    fn require(&mut self, x: &Value, rule: Rule) -> Result<()> {
        if x.is_constant() {
            return checks::apply(rule, x.numbers("")?.iter().copied());
        }
        self.checks.push((x.clone(), Check { node: self.name.clone(), rule }));
        Ok(())
    }

    /// The values that the graph must also give, and the check for each.
    pub fn take_checks(&mut self) -> (Vec<Value>, Vec<Check>) {
        std::mem::take(&mut self.checks).into_iter().unzip()
    }

    /// Ends the graph, keeping only what `outputs` need.
    pub fn finish(mut self, outputs: &[Value], fusion: fuse::Fusion) -> Result<Graph> {
        let outputs = outputs.iter().map(|value| self.output(value)).collect::<Result<_>>()?;
        Ok(Graph { nodes: self.nodes, outputs }.simplified(fusion))
    }

    pub(super) fn output(&mut self, value: &Value) -> Result<Output> {
        let shape = value.shape.clone();
        if value.count() == 0 {
            return Ok(Output { shape, edge: None, whole: [0; 4], channels_last: false, rule: None });
        }
        // Reading back can reshape, and move the channels last, at no cost.
        let (mut edge, channels_last) = match &value.source {
            Source::Node(node) => (self.edge_to(*node), false),
            Source::View(view) if view.moves_channels_last(self.nodes[view.node].dims) => {
                (self.edge_to(view.node), true)
            }
            _ => (self.edge(value)?, false),
        };
        if matches!(self.nodes[edge.node].op, Op::Input { .. } | Op::Constant(_)) {
            // Only a texture that was drawn to is sure to be readable.
            let copy = self.push(Op::Map, vec![], Formula(vec![Term::Operand(0)]), vec![edge], edge.dims);
            edge = self.edge_to(copy);
        }
        Ok(Output { shape, channels_last, ..Output::of(edge) })
    }

    /// Call before making index tables, so that a model cannot claim memory without bound.
    pub(super) fn reserve_table(&mut self, entries: usize) -> Result<()> {
        self.table_entries = self.table_entries.saturating_add(entries);
        ensure!(
            self.table_entries <= MAX_TABLE_ENTRIES,
            TooLarge,
            "the model's index tables pass the limit of {MAX_TABLE_ENTRIES} entries"
        );
        Ok(())
    }

    /// Call before computing a constant, for the same reason.
    pub fn reserve_constant(&mut self, values: usize) -> Result<()> {
        self.check_constant(values).map(|()| self.folded_values += values)
    }

    pub(super) fn check_constant(&self, values: usize) -> Result<()> {
        ensure!(
            self.folded_values.saturating_add(values) <= MAX_FOLDED_VALUES,
            TooLarge,
            "the model's computed constants pass the limit of {MAX_FOLDED_VALUES} values"
        );
        Ok(())
    }

    pub(super) fn emit(&mut self, op: Op, inputs: &[&Value], shape: &[usize]) -> Result<Value> {
        self.emit_with(op, inputs, Formula::default(), &[], shape)
    }

    /// Adds a node, or computes it now if all that it reads is constant.
    pub(super) fn emit_with(
        &mut self,
        op: Op,
        inputs: &[&Value],
        formula: Formula,
        operands: &[&Value],
        shape: &[usize],
    ) -> Result<Value> {
        let count = element_count(shape)?;
        let read = || inputs.iter().chain(operands);
        let integer = read().next().is_some() && read().all(|value| value.is_integer());
        let element = read().next().filter(|_| integer).map_or(ElementType::F32, |first| first.element);
        if count == 0 {
            return Ok(Value::from_floats(shape, vec![]).with_element(element));
        }
        if !matches!(op, Op::Input { .. }) && read().all(|value| value.is_constant()) {
            self.reserve_constant(count)?;
            let constants = read().filter_map(|value| match &value.source {
                Source::Constant(constant) => Some((constant, dims_of(&value.shape))),
                _ => None,
            });
            let (split, dims) = (inputs.len(), dims_of(shape));
            let folded = if integer {
                let integers = constants.filter_map(|(constant, dims)| match constant {
                    Constant::Integers(values) => Some((values.clone(), dims)),
                    Constant::Floats(_) => None,
                });
                Constant::Integers(fold(&op, &formula, integers.collect(), split, dims))
            } else {
                let floats = constants.map(|(constant, dims)| (constant.floats(), dims));
                Constant::Floats(fold(&op, &formula, floats.collect(), split, dims))
            };
            return Ok(Value { element, ..Value::constant(shape, folded) });
        }
        ensure!(self.nodes.len() < MAX_NODES, TooLarge, "the model takes more than the limit of {MAX_NODES} steps");
        // A reshape need not be carried out for steps that treat every value alike.
        if let (Op::Map, Some(dims)) = (&op, operands.first().and_then(|first| self.stored_dims(first)))
            && operands.iter().all(|value| value.shape == shape && self.stored_dims(value) == Some(dims))
        {
            let operands = operands.iter().filter_map(|value| value.node()).map(|node| self.edge_to(node)).collect();
            let node = self.push(op, vec![], formula, operands, dims);
            return Ok(Value { shape: shape.to_vec(), element, source: Source::Node(node) });
        }
        let inputs = inputs.iter().map(|value| self.edge(value)).collect::<Result<_>>()?;
        let operands = operands.iter().map(|value| self.edge(value)).collect::<Result<_>>()?;
        let node = self.push(op, inputs, formula, operands, dims_of(shape));
        Ok(Value { shape: shape.to_vec(), element, source: Source::Node(node) })
    }

    /// The dims under which a node holds `value` in order, if one does.
    pub(super) fn stored_dims(&self, value: &Value) -> Option<Dims> {
        if let Source::Node(node) = value.source { Some(self.nodes[node].dims) } else { None }
    }

    fn push(&mut self, op: Op, inputs: Vec<Edge>, formula: Formula, operands: Vec<Edge>, dims: Dims) -> usize {
        self.nodes.push(Node { formula, operands, ..Node::new(self.name.clone(), op, inputs, dims) });
        self.nodes.len() - 1
    }

    pub(super) fn edge_to(&self, node: usize) -> Edge {
        Edge { node, origin: [0, 0], dims: self.nodes[node].dims }
    }

    /// A node that holds `value` under its own dims.
    pub(super) fn edge(&mut self, value: &Value) -> Result<Edge> {
        let dims = dims_of(&value.shape);
        let node = match &value.source {
            Source::Constant(values) => {
                self.push(Op::Constant(Blob::new(values.for_shader()?)), vec![], Formula::default(), vec![], dims)
            }
            Source::Node(node) if self.nodes[*node].dims == dims => *node,
            Source::Node(node) => match self.reshaped.get(&(*node, dims)) {
                Some(&reshaped) => reshaped,
                None => {
                    self.reserve_table(dims.iter().sum())?;
                    let reshaped = self.store(&View::in_order(*node, &dims), dims)?;
                    self.reshaped.insert((*node, dims), reshaped);
                    reshaped
                }
            },
            Source::Sequence(_) => bail!(Invalid, "a sequence is not a tensor"),
            Source::View(view) => match view.stored.get() {
                Some(&node) => node,
                None => {
                    // Only now are its middle axes merged into one table.
                    self.reserve_table(dims[2])?;
                    let node = self.store(view, dims)?;
                    *view.stored.get_or_init(|| node)
                }
            },
        };
        Ok(self.edge_to(node))
    }

    fn store(&mut self, view: &View, dims: Dims) -> Result<usize> {
        let source = self.edge_to(view.node);
        let remap = view.to_remap(source.dims)?;
        let node = self.push(Op::Remap(remap), vec![source], Formula::default(), vec![], dims);
        self.nodes[node].name = view.name.clone().unwrap_or_else(|| self.name.clone());
        Ok(node)
    }
}

/// Computes a node whose inputs, and after `split` of them its operands, are all constant.
fn fold<T: Element>(
    op: &Op,
    formula: &Formula,
    read: Vec<(Arc<Vec<T>>, Dims)>,
    split: usize,
    dims: Dims,
) -> Arc<Vec<T>> {
    let read: Vec<_> = read.iter().map(|(values, dims)| Operand::whole(values, *dims)).collect();
    Arc::new(cpu::evaluate(op, &read[..split], formula, &read[split..], dims))
}
