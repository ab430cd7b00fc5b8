//! Convolution layers that between them reach every variant.

use crate::data::caps::Caps;
use crate::data::error::Result;
use crate::data::op::{Binary, Conv, Unary};
use crate::data::options::Engine;
use crate::data::policy::Budget;
use crate::data::tensor::noise;
use crate::graph::{Builder, Fusion, Graph, Padding, Sliding, Value};
use crate::plan::{Blocking, Order, SMALL_MAP, Variant, Weights, budgeted, candidates};

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// No cell's size divides the height or the width.
    pub input: [usize; 4],
    pub outputs: usize,
    pub groups: usize,
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub pads: [usize; 4],
}

pub const PLAIN: Kind = Kind {
    name: "3x3",
    input: [1, 9, 17, 37],
    outputs: 7,
    groups: 1,
    kernel: [3, 3],
    stride: [1, 1],
    dilation: [1, 1],
    pads: [1, 0, 2, 1],
};

pub const KINDS: [Kind; 8] = [
    PLAIN,
    Kind { name: "2x5 from one channel", input: [2, 1, 15, 35], kernel: [2, 5], stride: [1, 2], ..PLAIN },
    Kind { name: "3x2 to one channel", outputs: 1, kernel: [3, 2], dilation: [2, 1], ..PLAIN },
    Kind { name: "depthwise", input: [1, 3, 17, 37], outputs: 3, groups: 3, kernel: [3, 2], stride: [2, 1], ..PLAIN },
    Kind { name: "1x1", outputs: 35, kernel: [1, 1], ..PLAIN },
    Kind { name: "2x2 in groups", input: [1, 12, 9, 11], outputs: 9, groups: 3, kernel: [2, 2], ..PLAIN },
    Kind {
        name: "2x1 in groups of whole texels",
        input: [1, 16, 9, 11],
        outputs: 24,
        groups: 2,
        kernel: [2, 1],
        ..PLAIN
    },
    Kind { name: "3x3 on a small map", input: [2, 13, 3, 5], ..PLAIN },
];

pub fn constant(shape: &[usize]) -> Value {
    Value::from_floats(shape, noise(shape.iter().product()))
}

impl Kind {
    /// The layer with a bias, a residual and an activation.
    pub fn graph(&self, engine: Engine) -> Result<Graph> {
        let (strides, dilations) = (self.stride.into(), self.dilation.into());
        let sliding = Sliding { strides, dilations, padding: Padding::Explicit(self.pads.into()) };
        let weights = constant(&[self.outputs, self.input[1] / self.groups, self.kernel[0], self.kernel[1]]);
        let mut b = Builder::default();
        b.set_name("layer");
        let x = b.input(0, &self.input, false)?;
        let sums = b.conv(&x, &weights, Some(&constant(&[self.outputs])), self.groups, &sliding)?;
        let added = b.binary(Binary::Add, &sums, &constant(sums.shape()))?;
        let result = b.unary(Unary::Relu, &added)?;
        b.finish(&[result], if engine == Engine::Classic { Fusion::Activations } else { Fusion::Any })
    }
}

/// Those that the graph's layer could get on a large picture or with many channels, and one with partial sums.
pub fn variants(graph: &Graph, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let Some((node, conv)) = graph.convs().next() else { return Vec::new() };
    let mut variants = candidates(conv, node.dims, engine, caps);
    if !matches!(engine, Engine::Fragment | Engine::Compute) {
        variants.truncate(1);
        return variants;
    }
    let on_large = |conv: &Conv| candidates(conv, [1, conv.outputs, 1024, 1024], engine, caps);
    if conv.groups == 1 && node.dims[2] * node.dims[3] >= SMALL_MAP {
        let deep = on_large(&Conv { inputs: 32, outputs: 32, ..conv.clone() });
        let is_staged = |variant: &Variant| matches!(variant, Variant::Staged(_));
        variants.extend(on_large(conv).into_iter().chain(deep.into_iter().filter(is_staged)));
    }
    variants.extend(
        Budget::STEPS_DOWN
            .map(|budget| budgeted(conv, [1, 1, 1024, 1024], engine, caps, budget))
            .iter()
            .filter(|_| conv.kernel == [2, 2]),
    );
    if conv.outputs == 1 {
        variants.push(Variant::Direct(
            Blocking { taps: 1, weights: Weights::Texture, ..variants[0].blocking() },
            Order::ByTap,
        ));
    }
    let mut seen = std::collections::HashSet::new();
    variants.retain(|&variant| seen.insert(variant));
    variants
}
