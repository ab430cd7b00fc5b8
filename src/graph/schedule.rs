//! A schedule: the segments that a graph is run in, each tile by tile.
//!
//! Most graphs are one segment. But a statistic of the whole picture, as in global pooling, would make every tile read
//! all of it. The first step of such a reduction is local and its result is small, so that ends a segment. The result is
//! read back, and is one more input of the segments that follow. A deep network is [cut](super::cuts) in the same way.

use super::tile::{area, bytes};
use super::{Edge, Graph, Node, Output, TileLimits, Tiling, cuts};
use crate::data::op::Op;

/// A step of a reduction shortens its axis at least this many times, which ordinary pooling does not.
const LEAST_SHORTENING: usize = 8;
/// Every segment starts again from the picture. For each time that the work is done, a graph may take this many tiles'
/// memory before segments are the better choice.
const TILES_FOR_EACH_REPEAT: f64 = 2.0;
/// A network whose halos repeat more of its work than this is deep. Its tiles may take so many times the memory.
const DEEP_OVERHEAD: f64 = 1.5;
const DEEP_ROOM: u64 = 8;
/// Reading a byte back and uploading it again takes about as long as computing this many.
const TRANSFER_COST: f64 = 16.0;

#[derive(Debug)]
pub struct Segment {
    pub graph: Graph,
    pub tiling: Tiling,
}

#[derive(Debug, Default)]
pub struct Schedule {
    /// The last gives the graph's outputs.
    pub segments: Vec<Segment>,
    /// How many inputs are the graph's own. The outputs of the segments follow them, in order.
    pub inputs: usize,
}

/// One tile of one segment.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub schedule: &'a Schedule,
    pub segment: usize,
    pub index: usize,
}

impl Tile<'_> {
    pub fn graph(&self) -> Graph {
        let Segment { graph, tiling } = &self.schedule.segments[self.segment];
        tiling.tile(graph, self.index)
    }

    pub fn gives_results(&self) -> bool {
        self.segment + 1 == self.schedule.segments.len()
    }
}

impl Schedule {
    /// The arguments are [`Tiling::choose`]'s.
    pub fn new(graph: &Graph, side: Option<usize>, limits: TileLimits) -> Self {
        Self::split(graph, side, limits).unwrap_or_else(|| {
            let in_one = Self::in_one(graph, side, limits);
            let is_deep = in_one.work() > DEEP_OVERHEAD * area(graph) || in_one.peak_bytes() > DEEP_ROOM * limits.bytes;
            (is_deep && side.is_none()).then(|| Self::cut(graph, limits)).flatten().unwrap_or(in_one)
        })
    }

    /// For a deep network, the least work that fits.
    fn cut(graph: &Graph, limits: TileLimits) -> Option<Self> {
        let limits = TileLimits { bytes: DEEP_ROOM * limits.bytes, ..limits };
        let counts = (0..6).map(|power| 1 << power).filter(|count| 4 * count <= graph.nodes.len());
        let schedules = counts.map(|count| Self::of(graph, parts(graph, &cuts::ends(graph, count)), None, limits));
        schedules.filter(|schedule| schedule.peak_bytes() <= limits.bytes).min_by_key(|schedule| schedule.work() as u64)
    }

    /// In the measure of [`area`].
    fn work(&self) -> f64 {
        let tiles =
            self.segments.iter().zip(self.typical_tiles()).map(|(it, tile)| area(&tile) * it.tiling.count() as f64);
        let earlier = self.segments.iter().rev().skip(1).map(|segment| &segment.graph);
        let kept = earlier.flat_map(|graph| graph.output_edges().map(|edge| bytes(&graph.nodes[edge.node]) as f64));
        tiles.sum::<f64>() + TRANSFER_COST * kept.sum::<f64>()
    }

    /// Whether a segment after this one reads the input with this index.
    pub fn reads_later(&self, segment: usize, input: usize) -> bool {
        let mut later = self.segments[segment + 1..].iter().flat_map(|segment| &segment.graph.nodes);
        later.any(|node| matches!(node.op, Op::Input { index, .. } if index == input))
    }

    /// Nothing is read back on the way.
    pub fn in_one(graph: &Graph, side: Option<usize>, limits: TileLimits) -> Self {
        Self::of(graph, vec![graph.clone()], side, limits)
    }

    fn of(whole: &Graph, graphs: Vec<Graph>, side: Option<usize>, limits: TileLimits) -> Self {
        let segment = |graph: Graph| Segment { tiling: Tiling::choose(&graph, side, limits), graph };
        Self { segments: graphs.into_iter().map(segment).collect(), inputs: input_count(whole) }
    }

    /// `None` if the graph has no statistics of the whole picture, or is better run as it is.
    fn split(graph: &Graph, side: Option<usize>, limits: TileLimits) -> Option<Self> {
        let graphs = Some(parts(graph, &ends(graph))).filter(|graphs| graphs.len() > 1)?;
        let (repeats, whole) = (graphs.iter().map(area).sum::<f64>() / area(graph), graph.peak_bytes());
        if side.is_none() && whole as f64 <= limits.bytes as f64 * TILES_FOR_EACH_REPEAT * repeats {
            return None;
        }
        let schedule = Self::of(graph, graphs, side, limits);
        let is_tiled = schedule.tile_count() > schedule.segments.len();
        (schedule.peak_bytes() * 3 <= whole * 2 || (side.is_some() && is_tiled)).then_some(schedule)
    }

    pub fn tiles_of(&self, segment: usize) -> impl Iterator<Item = Tile<'_>> {
        (0..self.segments[segment].tiling.count()).map(move |index| Tile { schedule: self, segment, index })
    }

    pub fn tiles(&self) -> impl Iterator<Item = Tile<'_>> {
        (0..self.segments.len()).flat_map(|segment| self.tiles_of(segment))
    }

    pub fn tile_count(&self) -> usize {
        self.segments.iter().map(|segment| segment.tiling.count()).sum()
    }

    /// A tile of each segment that is as large as any.
    pub fn typical_tiles(&self) -> impl Iterator<Item = Graph> {
        self.segments.iter().map(|segment| segment.tiling.middle(&segment.graph))
    }

    /// The most bytes of tensors that are alive at once.
    pub fn peak_bytes(&self) -> u64 {
        self.typical_tiles().map(|tile| tile.peak_bytes()).max().unwrap_or(0)
    }
}

fn input_count(graph: &Graph) -> usize {
    let count = |node: &Node| if let Op::Input { index, .. } = node.op { index + 1 } else { 0 };
    graph.nodes.iter().map(count).max().unwrap_or(0)
}

/// For each node whose result is read back, the segment that it ends. Those are the first step of each reduction, and
/// what comes of it once it is one pixel, so that no tile has to finish the reduction again.
fn ends(graph: &Graph) -> Vec<Option<usize>> {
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
    // How many segments must be over before a node's result can be read.
    let (mut needs, mut ends) = (vec![0; count], vec![None; count]);
    for (index, node) in graph.nodes.iter().enumerate() {
        let segment = node.edges().map(|edge| needs[edge.node]).max().unwrap_or(0);
        let starts = reduces[index] && !reduces[node.inputs[0].node];
        let kept = starts || (segment > 0 && is_pixel(node) && feeds_picture[index]);
        (needs[index], ends[index]) = (segment + usize::from(kept), kept.then_some(segment));
    }
    ends
}

/// The graph of each segment, given the one that each node `ends`.
fn parts(graph: &Graph, ends: &[Option<usize>]) -> Vec<Graph> {
    let (mut kept, mut graphs) = (Vec::new(), Vec::new());
    for segment in 0..ends.iter().flatten().max().map_or(0, |last| last + 1) {
        let nodes: Vec<_> = (0..ends.len()).filter(|&node| ends[node] == Some(segment)).collect();
        let whole = |&node: &usize| Output::of(Edge { node, origin: [0, 0], dims: graph.nodes[node].dims });
        graphs.push(part(graph, nodes.iter().map(whole).collect(), &kept));
        kept.extend(nodes);
    }
    graphs.push(part(graph, graph.outputs.clone(), &kept));
    graphs
}

/// What `outputs` need of the graph, where the `kept` nodes are further inputs.
fn part(graph: &Graph, outputs: Vec<Output>, kept: &[usize]) -> Graph {
    let mut part = Graph { outputs, ..graph.clone() };
    for (index, &at) in (input_count(graph)..).zip(kept) {
        // Only what was drawn can be read back, so an output is computed again.
        if part.output_edges().all(|edge| edge.node != at) {
            part.nodes[at].become_input(index);
        }
    }
    part.prune();
    part
}
