//! A network's graph at many sizes, which must differ in nothing else.

use crate::data::error::{Result, bail};
use crate::data::op::Op;
use crate::graph::{Builder, Fusion, Graph, Node};
use crate::imaging::Bare;

const SIZES: usize = 24;

pub struct Outline {
    /// The largest first.
    graphs: Vec<Graph>,
}

impl Outline {
    pub fn new(network: &Bare) -> Result<Self> {
        // Steps of a prime leave every remainder that a stride can have. The sides never share a small factor, so
        // a network that pads to a multiple always has some padding to do.
        let size = |index: usize| [523 - 13 * index, 538 - 11 * index];
        let graphs = (0..SIZES).map(|index| graph_for(network, size(index))).collect::<Result<Vec<_>>>()?;
        for other in &graphs[1..] {
            let differs = |&(index, node): &(usize, &Node)| !other.nodes.get(index).is_some_and(|it| alike(node, it));
            if let Some((_, node)) = graphs[0].nodes.iter().enumerate().find(differs) {
                bail!(
                    Unsupported,
                    "node {:?} cannot be exported: what it does depends on the picture's size",
                    node.name
                );
            }
        }
        Ok(Self { graphs })
    }

    pub fn graph(&self) -> &Graph {
        &self.graphs[0]
    }

    /// One node at each size.
    pub fn versions(&self, index: usize) -> impl Iterator<Item = &Node> {
        self.graphs.iter().map(move |graph| &graph.nodes[index])
    }

    /// The rows, or for `axis` 1 the columns, of one node at each size.
    pub fn lengths(&self, index: usize, axis: usize) -> impl Iterator<Item = i64> {
        self.versions(index).map(move |node| node.dims[2 + axis] as i64)
    }

    pub fn multiply_adds_a_pixel(&self) -> u64 {
        let [_, _, rows, columns] = self.graph().nodes[0].dims;
        self.graph().multiply_adds().div_ceil((rows * columns) as u64)
    }
}

/// For the first rows and columns from `size` on that the network takes.
pub fn graph_for(network: &Bare, size: [usize; 2]) -> Result<Graph> {
    let ([rows, columns], mut builder) = (size.map(|side| network.margins.side_for(side)), Builder::default());
    let input = builder.input(0, &[1, network.channels, rows, columns], false)?;
    let output = network.model.apply(&mut builder, &[input])?;
    let output = builder.stored(&output[0])?;
    builder.finish(&[output], Fusion::Any)
}

/// Tables aside, whose rules are checked when they are found.
fn alike(a: &Node, b: &Node) -> bool {
    let same_operator = match (&a.op, &b.op) {
        (Op::Conv(a), Op::Conv(b)) => a == b,
        (Op::Constant(a), Op::Constant(b)) => a == b,
        (a, b) => a.name() == b.name(),
    };
    let same_edges = a.edges().map(|edge| edge.node).eq(b.edges().map(|edge| edge.node));
    same_operator && same_edges && a.formula == b.formula && a.dims[..2] == b.dims[..2]
}
