//! Exact tiling.
//!
//! A tile is a rectangle of the output. Walking the graph backwards, each node is asked which rectangle of its
//! inputs that takes, and is then cut down to just what its readers asked for. The halo so follows strides, pixel
//! shuffles and resizes by itself, and padding stays at the true edges of the picture.

use super::{Edge, Graph, Node, Output};
use crate::data::op::{Op, Remap, Resample, Tap, Window};

/// Tiles that are chosen automatically are no smaller than this many input pixels a side.
const SMALLEST_SIDE: usize = 16;
/// How much repeated work in the halos is accepted to stay within the limits.
const MAX_OVERHEAD: f64 = 4.0;

/// What one tile must fit in.
#[derive(Debug, Clone, Copy)]
pub struct TileLimits {
    /// The longest side of any tensor.
    pub side: usize,
    /// The bytes of all tensors that are alive at once.
    pub bytes: u64,
}

/// A division of a graph's outputs into rows and columns of tiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiling([usize; 2]);

impl TileLimits {
    /// What tensors may take, until a GPU turns out to have less.
    pub const DEFAULT: Self = Self { side: usize::MAX, bytes: 64 << 20 };
}

impl Tiling {
    const WHOLE: Self = Self([1, 1]);

    /// The fewest tiles that are at most `side` input pixels each way and fit `limits`. A graph whose every output
    /// pixel depends on the whole input, as after global pooling, stays whole.
    pub fn choose(graph: &Graph, side: Option<usize>, limits: TileLimits) -> Self {
        let inputs = graph.nodes.iter().filter(|node| matches!(node.op, Op::Input { .. }));
        let size = inputs.fold([1, 1], |size, node| [size[0].max(node.dims[2]), size[1].max(node.dims[3])]);
        // More tiles than the outputs have rows or columns would be empty.
        let most = [2, 3].map(|axis| graph.output_edges().map(|edge| edge.dims[axis]).max().unwrap_or(1));
        let asked = side.map_or(Self::WHOLE, |side| Self([0, 1].map(|axis| size[axis].div_ceil(side).min(most[axis]))));
        let mut best =
            if asked != Self::WHOLE && area(&asked.tile(graph, 0)) < area(graph) { asked } else { Self::WHOLE };
        let mut tile = best.middle(graph);
        loop {
            let too_long = |axis: usize| tile.nodes.iter().any(|node| node.dims[2 + axis] > limits.side);
            let sides = [0, 1].map(|axis| if best.0[axis] < most[axis] { size[axis] / best.0[axis] } else { 0 });
            let axis = match (too_long(0), too_long(1)) {
                (false, false) if tile.peak_bytes() <= limits.bytes => return best,
                (true, false) => 0,
                (false, true) => 1,
                _ => usize::from(sides[1] > sides[0]),
            };
            let mut finer = best;
            finer.0[axis] = most[axis].min(best.0[axis] + best.0[axis].div_ceil(8));
            let smaller = finer.middle(graph);
            let overhead = area(&smaller) * finer.count() as f64 / area(graph);
            if sides[axis] <= SMALLEST_SIDE || overhead > MAX_OVERHEAD {
                // Tiles that save little only repeat work.
                return if tile.peak_bytes() * 3 <= graph.peak_bytes() * 2 || side.is_some() {
                    best
                } else {
                    Self::WHOLE
                };
            }
            (best, tile) = (finer, smaller);
        }
    }

    pub fn count(self) -> usize {
        self.0[0] * self.0[1]
    }

    /// A tile with a halo on as many sides as any has.
    pub fn middle(self, graph: &Graph) -> Graph {
        self.tile(graph, self.0[0] / 2 * self.0[1] + self.0[1] / 2)
    }

    /// The graph that computes the tile with this index, counted row by row.
    pub fn tile(self, graph: &Graph, index: usize) -> Graph {
        if self == Self::WHOLE {
            return graph.clone();
        }
        let place = [index / self.0[1], index % self.0[1]];
        let share = |edge: Edge| -> Option<Window> {
            let bound = |axis: usize, at: usize| {
                (edge.dims[2 + axis] as u64 * at as u64).div_ceil(self.0[axis] as u64) as usize
            };
            let window = [0, 1].map(|axis| bound(axis, place[axis])..bound(axis, place[axis] + 1));
            window.iter().all(|range| !range.is_empty()).then_some(window)
        };
        let mut needed: Vec<Option<Window>> = vec![None; graph.nodes.len()];
        let mut outputs = graph.outputs.clone();
        for Output { edge, .. } in &mut outputs {
            *edge = edge.and_then(|edge| Some(ask(&mut needed, edge, share(edge)?)));
        }
        let mut nodes: Vec<Node> = Vec::with_capacity(graph.nodes.len());
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            nodes.push(match needed[index].clone() {
                Some(window) if !matches!(node.op, Op::Constant(_)) => cut(node, &window, &mut needed),
                _ => node.clone(),
            });
        }
        nodes.reverse();
        // Edges were asked for in the untiled tensors' coordinates, and now count from the corners of the cut ones.
        let corners: Vec<_> = nodes.iter().map(|node| node.origin).collect();
        let output_edges = outputs.iter_mut().filter_map(|output| output.edge.as_mut());
        for edge in nodes.iter_mut().flat_map(Node::edges_mut).chain(output_edges) {
            edge.origin = [0, 1].map(|axis| edge.origin[axis].saturating_sub(corners[edge.node][axis]));
        }
        let mut tile = Graph { nodes, outputs };
        tile.prune();
        tile
    }
}

pub(super) fn bytes(node: &Node) -> u64 {
    let [n, c, h, w] = node.dims.map(|length| length as u64);
    let channels = if c == 1 { 1 } else { c.next_multiple_of(4) };
    if matches!(node.op, Op::Constant(_)) { 0 } else { 4 * n * channels * h * w }
}

/// A measure of a graph's work.
pub(super) fn area(graph: &Graph) -> f64 {
    graph.nodes.iter().map(bytes).sum::<u64>() as f64
}

impl Graph {
    /// The most bytes of tensors that are alive at once.
    pub fn peak_bytes(&self) -> u64 {
        let (mut alive, mut peak) = (0, 0);
        for (node, released) in self.nodes.iter().zip(self.releases()) {
            alive += bytes(node);
            peak = peak.max(alive);
            alive -= released.into_iter().map(|node| bytes(&self.nodes[node])).sum::<u64>();
        }
        peak
    }
}

/// Notes that `window` of the edge's node is needed, and returns the edge that reads just that.
fn ask(needed: &mut [Option<Window>], edge: Edge, window: Window) -> Edge {
    let known = needed[edge.node].take().unwrap_or(window.clone());
    needed[edge.node] =
        Some([0, 1].map(|axis| known[axis].start.min(window[axis].start)..known[axis].end.max(window[axis].end)));
    edge.narrowed(&window)
}

/// The node that computes only `window` of `node`.
fn cut(node: &Node, window: &Window, needed: &mut [Option<Window>]) -> Node {
    let whole = |edge: &Edge| [0..edge.dims[2], 0..edge.dims[3]];
    let broadcast = |edge: Edge| [0, 1].map(|axis| if edge.dims[2 + axis] == 1 { 0..1 } else { window[axis].clone() });
    let (op, reads): (Op, Vec<Option<Window>>) = match &node.op {
        Op::Conv(conv) => {
            let (conv, read) = conv.cut(window, node.inputs[0].dims);
            (Op::Conv(conv), vec![Some(read)])
        }
        Op::Remap(remap) => {
            let (remap, read) = cut_remap(remap, window);
            (Op::Remap(remap), vec![Some(read.unwrap_or_else(|| whole(&node.inputs[0])))])
        }
        Op::Resample(resample) if resample.axis >= 2 => {
            let (resample, read) = cut_resample(resample, window);
            (Op::Resample(resample), vec![Some(read)])
        }
        &Op::Concat { axis } if axis >= 2 => {
            let mut start = 0;
            let part = |edge: &Edge| {
                let (mut read, length) = (window.clone(), edge.dims[axis]);
                let within = |at: usize| at.saturating_sub(start).min(length);
                read[axis - 2] = within(window[axis - 2].start)..within(window[axis - 2].end);
                start += length;
                (!read[axis - 2].is_empty()).then_some(read)
            };
            (node.op.clone(), node.inputs.iter().map(part).collect())
        }
        Op::MatMul => {
            let inner = 0..node.inputs[0].dims[3];
            (Op::MatMul, vec![Some([window[0].clone(), inner]), Some([0..1, window[1].clone()])])
        }
        &Op::Fetch { axes } => {
            let source = whole(&node.inputs[0]);
            let read = [0, 1].map(|axis| if axes[2 + axis] { source[axis].clone() } else { window[axis].clone() });
            let coordinates = node.inputs[1..].iter().map(|&edge| broadcast(edge));
            (node.op.clone(), [read].into_iter().chain(coordinates).map(Some).collect())
        }
        // These read each pixel where they write it.
        op @ (Op::Input { .. } | Op::Constant(_) | Op::Map | Op::Resample(_) | Op::Concat { .. }) => {
            (op.clone(), vec![Some(window.clone()); node.inputs.len()])
        }
    };
    let inputs = node.inputs.iter().zip(reads).filter_map(|(&edge, read)| Some(ask(needed, edge, read?))).collect();
    Node {
        name: node.name.clone(),
        op,
        inputs,
        formula: node.formula.clone(),
        operands: node.operands.iter().map(|&edge| ask(needed, edge, broadcast(edge))).collect(),
        dims: [node.dims[0], node.dims[1], window[0].len(), window[1].len()],
        origin: [window[0].start, window[1].start],
        untiled: node.untiled,
        exact: node.exact,
        sensitive: node.sensitive,
    }
}

/// Also returns what is read, unless that is all of the source.
fn cut_remap(remap: &Remap, window: &Window) -> (Remap, Option<Window>) {
    let [batch, channels, rows, columns] = &remap.shares;
    let mut shares =
        [batch.clone(), channels.clone(), rows[window[0].clone()].to_vec(), columns[window[1].clone()].to_vec()];
    let read = (!remap.carries).then(|| {
        [2, 3].map(|source_axis| {
            let mut read = 0..1;
            for table in &mut shares {
                let values = || table.iter().flatten().map(|share| share[source_axis]);
                let (least, most) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
                table.iter_mut().flatten().for_each(|share| share[source_axis] -= least);
                read = read.start + least as usize..read.end + most as usize;
            }
            read
        })
    });
    (Remap { shares, ..*remap }, read)
}

fn cut_resample(resample: &Resample, window: &Window) -> (Resample, Window) {
    let along = &window[resample.axis - 2];
    let taps = &resample.taps[along.start * resample.width..along.end * resample.width];
    let (least, most) =
        taps.iter().fold((u32::MAX, 0), |(least, most), tap| (least.min(tap.index), most.max(tap.index)));
    let mut read = window.clone();
    read[resample.axis - 2] = least as usize..most as usize + 1;
    (Resample { taps: taps.iter().map(|&tap| Tap { index: tap.index - least, ..tap }).collect(), ..*resample }, read)
}
