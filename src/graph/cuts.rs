//! Where to cut a deep network into segments of a few layers.
//!
//! A tile's halo grows with every layer, until it is most of the tile. Each segment starts again with no halo, at the
//! price of reading back whatever crosses the cut.

use super::Graph;
use super::tile::bytes;
use crate::data::op::Op;

/// For each node whose result is read back, the segment that it ends, if there are about `count` of like length.
pub fn ends(graph: &Graph, count: usize) -> Vec<Option<usize>> {
    let (nodes, last_reader) = (&graph.nodes, &graph.last_readers());
    let is_drawn = |node: usize| !matches!(nodes[node].op, Op::Input { .. } | Op::Constant(_));
    let crossing = |cut: usize| (0..=cut).filter(move |&node| is_drawn(node) && last_reader[node] > cut);
    let (mut ends, mut segment) = (vec![None; nodes.len()], 0);
    for index in 1..count {
        let [first, last] = [2 * index - 1, 2 * index + 1].map(|halves| halves * nodes.len() / (2 * count));
        let cuts = (first..last).filter(|&cut| is_drawn(cut) && last_reader[cut] > cut);
        if let Some(cut) = cuts.min_by_key(|&cut| crossing(cut).map(|node| bytes(&nodes[node])).sum::<u64>()) {
            crossing(cut).for_each(|node| _ = ends[node].get_or_insert(segment));
            segment += 1;
        }
    }
    ends
}
