//! Exact tiling of graphs with statistics of the whole picture, as in global pooling and instance normalisation.
//!
//! The first step of such a reduction is local, so it can be run tile by tile, and its result is small. A sweep does
//! that and keeps the result in main memory. Later sweeps read it as one more input, and the last gives the outputs.

use super::tile::area;
use super::{Edge, Graph, Node, Output, TileLimits, Tiling};
use crate::data::error::Result;
use crate::data::memory::{Sink, Source};
use crate::data::op::{Formula, Op, strides_of};
use crate::data::tensor::zeroed;

/// A step of a reduction shortens its axis at least this many times, which ordinary pooling does not.
const LEAST_SHORTENING: usize = 8;
/// Every sweep starts again from the picture. For each time that the work is done, a graph may take this many tiles'
/// memory before sweeps are the better choice.
const TILES_FOR_EACH_REPEAT: f64 = 2.0;

/// One pass over the picture.
#[derive(Debug)]
pub struct Sweep {
    pub graph: Graph,
    pub tiling: Tiling,
}

/// Graphs that, run in order, give the outputs of one that cannot be tiled.
#[derive(Debug)]
pub struct Sweeps {
    /// How many inputs are the caller's. The results of the sweeps follow them, in order.
    inputs: usize,
    pub all: Vec<Sweep>,
}

impl Sweeps {
    /// `None` if the graph has no such statistics, or is better run as it is. The arguments are [`Tiling::choose`]'s.
    pub fn choose(graph: &Graph, side: Option<usize>, limits: TileLimits) -> Option<Self> {
        let rounds = rounds(graph);
        let last = rounds.iter().flatten().copied().max()?;
        let index_of = |node: &Node| if let Op::Input { index, .. } = node.op { Some(index + 1) } else { None };
        let inputs = graph.nodes.iter().filter_map(index_of).max()?;
        let (mut kept, mut graphs) = (Vec::new(), Vec::new());
        for round in 0..=last {
            let nodes: Vec<_> = (0..rounds.len()).filter(|&node| rounds[node] == Some(round)).collect();
            let outputs =
                nodes.iter().map(|&node| Output::of(Edge { node, origin: [0, 0], dims: graph.nodes[node].dims }));
            graphs.push(part(graph, outputs.collect(), &kept, inputs));
            kept.extend(nodes);
        }
        graphs.push(part(graph, graph.outputs.clone(), &kept, inputs));

        let repeats = graphs.iter().map(area).sum::<f64>() / area(graph);
        let whole = graph.peak_bytes();
        if side.is_none() && whole as f64 <= limits.bytes as f64 * TILES_FOR_EACH_REPEAT * repeats {
            return None;
        }
        let sweep = |graph: Graph| Sweep { tiling: Tiling::choose(&graph, side, limits), graph };
        let sweeps = Self { inputs, all: graphs.into_iter().map(sweep).collect() };
        let saves = |sweep: &Sweep| sweep.tiling.middle(&sweep.graph).peak_bytes() * 3 <= whole * 2;
        let worthwhile = sweeps.all.iter().all(saves) || (side.is_some() && sweeps.tiles() > sweeps.all.len());
        worthwhile.then_some(sweeps)
    }

    pub fn tiles(&self) -> usize {
        self.all.iter().map(|sweep| sweep.tiling.count()).sum()
    }

    /// Has `run` do each sweep, with all that it reads and room for what it gives.
    pub fn run(
        &self,
        sources: &[Source],
        sinks: &mut [Sink],
        mut run: impl FnMut(&Sweep, &[Source], &mut [Sink]) -> Result<()>,
    ) -> Result<()> {
        let mut kept: Vec<Vec<f32>> = Vec::new();
        for (index, sweep) in self.all.iter().enumerate() {
            let known = kept.iter().map(|values| Source::F32(values));
            let sources: Vec<_> = sources[..self.inputs].iter().copied().chain(known).collect();
            if index + 1 == self.all.len() {
                return run(sweep, &sources, sinks);
            }
            let room = sweep.graph.outputs.iter().map(|output| zeroed(output.whole.iter().product()));
            let mut results = room.collect::<Result<Vec<Vec<f32>>>>()?;
            run(sweep, &sources, &mut results.iter_mut().map(|values| Sink::F32(values)).collect::<Vec<_>>())?;
            kept.extend(results);
        }
        Ok(())
    }
}

/// For each node whose result is kept, the sweep that computes it. Those are the first step of each reduction, and
/// what comes of it once it is one pixel, so that no tile has to finish the reduction again.
fn rounds(graph: &Graph) -> Vec<Option<usize>> {
    let is_pixel = |node: &Node| node.dims[2..] == [1, 1];
    let count = graph.nodes.len();
    let (mut reduces, mut feeds_reduction, mut feeds_picture) =
        (vec![false; count], vec![false; count], vec![false; count]);
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if let Op::Resample(step) = &node.op
            && step.axis >= 2
            && (is_pixel(node) || feeds_reduction[index])
        {
            let (before, after) = (node.inputs[0].dims[step.axis], node.dims[step.axis]);
            reduces[index] = after == 1 || after * LEAST_SHORTENING <= before;
            feeds_reduction[node.inputs[0].node] |= reduces[index];
        }
        node.edges().for_each(|edge| feeds_picture[edge.node] |= !is_pixel(node));
    }
    // How many sweeps must be over before a node's result can be read.
    let (mut needs, mut rounds) = (vec![0; count], vec![None; count]);
    for (index, node) in graph.nodes.iter().enumerate() {
        let round = node.edges().map(|edge| needs[edge.node]).max().unwrap_or(0);
        let starts = reduces[index] && !reduces[node.inputs[0].node];
        let kept = starts || (round > 0 && is_pixel(node) && feeds_picture[index]);
        (needs[index], rounds[index]) = (round + usize::from(kept), kept.then_some(round));
    }
    rounds
}

/// What `outputs` need of the graph, where the `kept` nodes are the inputs from `first_index` on.
fn part(graph: &Graph, outputs: Vec<Output>, kept: &[usize], first_index: usize) -> Graph {
    let mut part = Graph { outputs, ..graph.clone() };
    for (index, &at) in (first_index..).zip(kept) {
        // Only what was drawn can be read back, so an output is computed again.
        if part.output_edges().all(|edge| edge.node != at) {
            let node = &mut part.nodes[at];
            node.op = Op::Input { index, strides: strides_of(node.dims, false) };
            (node.inputs, node.operands, node.formula) = (Vec::new(), Vec::new(), Formula::default());
        }
    }
    part.prune();
    part
}
