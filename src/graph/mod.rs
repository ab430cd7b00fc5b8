//! A network for one set of input shapes: a list of four-axis nodes, each reading only earlier ones.
//!
//! [`Builder`] makes one from operators of any rank, folding constants as it goes. `fuse` then merges nodes,
//! `schedule` splits the graph into segments, and `tile` cuts out the part that one rectangle of the output needs.

mod builder;
mod checks;
mod convolve;
mod cuts;
mod elementwise;
mod expression;
mod fetch;
mod fuse;
mod matmul;
mod read_back;
mod rearrange;
mod reduce;
mod resize;
mod sample;
mod scatter;
mod schedule;
mod sensitive;
mod sort;
mod state;
mod tile;
mod value;
mod view;

use std::sync::Arc;

pub use builder::{Builder, Progress};
pub use checks::Check;
pub use convolve::{Padding, Sliding};
pub use expression::Expr;
pub use fuse::Fusion;
pub use rearrange::{PadMode, four_axes};
pub use reduce::{Divisor, Pool, Reduction};
pub use resize::{Coordinates, Interpolation, Resize, ResizeAxis, Rounding};
pub use sample::{Outside, Regions, Sampling, Smoothing};
pub use schedule::{Schedule, Tile};
pub use tile::{TileLimits, Tiling};
pub use value::{Constant, Value};

use crate::data::op::{Conv, Dims, Formula, Op, Window, strides_of};
use crate::data::program::Rule;

/// The rectangle of a node's result that another node reads: all of it, except in a tile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub node: usize,
    pub origin: [usize; 2],
    pub dims: Dims,
}

impl Edge {
    /// The edge that reads only `window` of what this one does.
    pub fn narrowed(&self, window: &Window) -> Self {
        let origin = [0, 1].map(|axis| self.origin[axis] + window[axis].start);
        Self { node: self.node, origin, dims: [self.dims[0], self.dims[1], window[0].len(), window[1].len()] }
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    /// The user's text. It goes into messages and reports, never into GLSL.
    pub name: Arc<str>,
    pub op: Op,
    pub inputs: Vec<Edge>,
    pub formula: Formula,
    pub operands: Vec<Edge>,
    pub dims: Dims,
    /// Where this result lies in the untiled one, and the size of that.
    pub origin: [usize; 2],
    pub untiled: Dims,
    /// The result is integers, which 16 bits would round.
    pub exact: bool,
    /// The result's last bits can decide an integer, a comparison or a position.
    pub sensitive: bool,
}

impl Node {
    /// One that is whole, and has no formula.
    pub fn new(name: Arc<str>, op: Op, inputs: Vec<Edge>, dims: Dims) -> Self {
        let (formula, operands, origin) = Default::default();
        Self { name, op, inputs, formula, operands, dims, origin, untiled: dims, exact: false, sensitive: false }
    }

    /// Whether a slightly different sum makes only a slightly different result.
    pub fn bears_rounding(&self) -> bool {
        !self.sensitive && !self.formula.jumps()
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.inputs.iter().chain(&self.operands)
    }

    /// For a node whose result has been read back.
    fn become_input(&mut self, index: usize) {
        self.op = Op::Input { index, strides: strides_of(self.dims, false) };
        (self.inputs, self.operands, self.formula) = Default::default();
    }

    fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.inputs.iter_mut().chain(&mut self.operands)
    }

    pub fn multiply_adds(&self) -> u64 {
        let per_value = match &self.op {
            Op::Conv(conv) => conv.inputs_per_group() * conv.taps(),
            Op::MatMul => self.inputs[0].dims[3],
            Op::Input { .. }
            | Op::Constant(_)
            | Op::Map
            | Op::Remap(_)
            | Op::Resample(_)
            | Op::Concat { .. }
            | Op::Fetch { .. } => 0,
        };
        self.dims.iter().fold(per_value as u64, |count, &axis| count.saturating_mul(axis as u64))
    }
}

#[derive(Debug, Clone)]
pub struct Output {
    pub shape: Vec<usize>,
    /// `None` if the output is empty, or a tile has no part in it.
    pub edge: Option<Edge>,
    /// The untiled size of the node that `edge` reads.
    pub whole: Dims,
    /// The caller's tensor holds that node's values with the channel as the innermost axis.
    pub channels_last: bool,
    /// It is not read back. A draw holds it to this rule instead.
    pub rule: Option<Rule>,
}

impl Output {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// All that `edge` reads, as it is stored.
    pub fn of(edge: Edge) -> Self {
        Self { shape: edge.dims.into(), edge: Some(edge), whole: edge.dims, channels_last: false, rule: None }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub outputs: Vec<Output>,
}

impl Graph {
    pub fn multiply_adds(&self) -> u64 {
        self.nodes.iter().map(Node::multiply_adds).fold(0, u64::saturating_add)
    }

    pub fn convs(&self) -> impl Iterator<Item = (&Node, &Conv)> {
        self.nodes.iter().filter_map(|node| match &node.op {
            Op::Conv(conv) => Some((node, conv)),
            _ => None,
        })
    }

    pub fn output_edges(&self) -> impl Iterator<Item = &Edge> {
        self.outputs.iter().filter_map(|output| output.edge.as_ref())
    }

    /// For each node, the nodes whose results are needed no more once it has run.
    pub fn releases(&self) -> Vec<Vec<usize>> {
        let mut releases = vec![Vec::new(); self.nodes.len()];
        self.last_readers().into_iter().enumerate().for_each(|(node, reader)| releases[reader].push(node));
        releases
    }

    /// For each node, the last that reads it, or else itself.
    fn last_readers(&self) -> Vec<usize> {
        let mut last_readers: Vec<usize> = (0..self.nodes.len()).collect();
        for (index, node) in self.nodes.iter().enumerate() {
            node.edges().for_each(|edge| last_readers[edge.node] = index);
        }
        last_readers
    }

    fn simplified(mut self, fusion: Fusion) -> Self {
        self.prune();
        sensitive::mark(&mut self);
        sensitive::divide_means_last(&mut self);
        fuse::fuse(&mut self, fusion);
        self.prune();
        // A node that rounds may now have more operands.
        sensitive::mark(&mut self);
        self
    }

    /// For each node, how many nodes and outputs read it.
    fn reads(&self) -> Vec<usize> {
        let mut reads = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(Node::edges).chain(self.output_edges()).for_each(|edge| reads[edge.node] += 1);
        reads
    }

    /// For each node, whether an output depends on it.
    fn needed(&self) -> Vec<bool> {
        let mut live = vec![false; self.nodes.len()];
        self.output_edges().for_each(|edge| live[edge.node] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if live[index] {
                node.edges().for_each(|edge| live[edge.node] = true);
            }
        }
        live
    }

    /// Drops the nodes that no output depends on.
    fn prune(&mut self) {
        let live = self.needed();
        let mut moved_to = vec![0; live.len()];
        for (index, mut node) in std::mem::take(&mut self.nodes).into_iter().enumerate().filter(|&(at, _)| live[at]) {
            node.edges_mut().for_each(|edge| edge.node = moved_to[edge.node]);
            moved_to[index] = self.nodes.len();
            self.nodes.push(node);
        }
        for edge in self.outputs.iter_mut().filter_map(|output| output.edge.as_mut()) {
            edge.node = moved_to[edge.node];
        }
    }
}
