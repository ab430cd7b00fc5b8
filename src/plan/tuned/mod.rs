//! Convolutions on packed tensors: the fragment and compute engines, and the naive compute shader beside them.
//!
//! A layer runs as one [`Variant`], which `choices` picks. `weights` packs its weights for that, `unrolled` says in what order a shader uses
//! them, and `direct` or `staged` plans the passes.

mod budgeted;
mod choices;
mod direct;
mod shared;
mod staged;
mod unrolled;
mod weights;

pub use self::budgeted::budgeted;
#[cfg(test)]
pub use self::budgeted::winograd_rows;
pub use self::choices::{Choices, all_candidates, candidates, kind_of};
use self::weights::PackedWeights;
pub use self::weights::{WeightStore, weights_key};
use super::Piece;
use super::planner::Planner;
use super::variant::Variant;
use crate::data::error::Result;
use crate::data::op::Conv;
use crate::data::texture::Format;
use crate::graph::Node;

impl Planner<'_> {
    pub fn tuned(
        &mut self,
        node: &Node,
        conv: &Conv,
        variant: Variant,
        weights: &PackedWeights,
        format: Format,
    ) -> Result<Piece> {
        self.plan.layers.last_mut().into_iter().for_each(|layer| layer.variant = Some((kind_of(conv), variant)));
        if variant.transforms() && !self.settings.trusts(variant, format) {
            self.check_outliers(node, conv)?;
        }
        match variant {
            Variant::Staged(staged) => self.staged(node, conv, staged, weights, format),
            Variant::Naive | Variant::Direct(..) | Variant::Wide(..) | Variant::Shared(..) | Variant::Winograd(_) => {
                self.direct(node, conv, variant, weights, format)
            }
        }
    }
}
