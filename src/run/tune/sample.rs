//! The small layers on which variants are timed.

use crate::data::error::Result;
use crate::data::hash_of;
use crate::data::op::{Blob, Conv, Dims, Op, strides_of};
use crate::data::policy::Policy;
use crate::data::tensor::noise;
use crate::graph::{Edge, Graph, Node, Output};
use crate::plan::{Choices, Memo, Plan, SMALL_MAP, Settings, Variant, all_candidates, lower, suits_stages};

pub struct Sample {
    /// Under which its record is cached.
    pub name: String,
    conv: Conv,
    /// Of its output.
    pub dims: Dims,
    /// The default is first.
    pub candidates: Vec<Variant>,
}

impl Sample {
    pub fn of(conv: &Conv, dims: Dims, settings: &Settings) -> Self {
        let (conv, dims) = shrunk(conv, dims, &settings.caps.policy);
        let candidates = all_candidates(&conv, dims, settings.engine, &settings.caps);
        let name = format!("record-{:016x}", hash_of(&(&conv, dims, &candidates, settings.engine, settings.precision)));
        Self { name, conv, dims, candidates }
    }

    pub fn quick_to_compile(&self, variant: Variant) -> Conv {
        with_repeats(&self.conv, &variant)
    }

    /// `conv` is the sample's layer, perhaps with other weights.
    pub fn plan(&self, conv: &Conv, variant: Variant, settings: &Settings) -> Result<Plan> {
        let (graph, settings) = (graph(conv, self.dims), Settings { byte_input: false, ..settings.clone() });
        lower(&graph, &settings, &Choices::by(&graph, |_, _| variant), &mut Memo::new(&settings.caps))
    }
}

/// The candidates that a real layer may take over.
pub fn suitable(node: &Node, conv: &Conv, settings: &Settings) -> Vec<Variant> {
    let mut all = all_candidates(conv, node.dims, settings.engine, &settings.caps);
    all.retain(|variant| variant.suits(node, conv));
    all
}

/// A layer that has the same candidates as `conv`, and the size of its output. Few sizes are told apart, so that a
/// new picture size does not start the tuning again.
fn shrunk(conv: &Conv, dims: Dims, policy: &Policy) -> (Conv, Dims) {
    let side = match dims[0] * dims[2] * dims[3] {
        _ if dims[2] * dims[3] < SMALL_MAP => 4,
        ..512 => 16,
        512..2048 => 32,
        _ => policy.sample_side,
    };
    let (inputs, outputs, groups) = match conv.groups {
        // Whether the stages of F(4x4, 3x3) pay depends on the channels.
        1 if conv.kernel == [3, 3] && suits_stages(conv) => {
            let [inputs, outputs] = [conv.inputs, conv.outputs].map(|channels| if channels < 48 { 32 } else { 64 });
            (inputs, outputs, 1)
        }
        // With few taps it takes more inputs for the sum to outweigh the stores, as it does in the real layer.
        1 => (conv.inputs.min((96 / conv.taps()).clamp(12, 64)), conv.outputs.min(32), 1),
        groups => {
            let kept = groups.min(32usize.div_ceil(conv.outputs / groups).max(2));
            (kept * conv.inputs_per_group().min(16), kept * (conv.outputs / groups).min(32), kept)
        }
    };
    // On a small feature map, only many output channels fill a draw, and not every variant draws them together.
    let outputs = if groups == 1 && side <= 32 && conv.outputs > 48 { 128 } else { outputs };
    let (weights, bias) = (noise(outputs * inputs / groups * conv.taps()), noise(outputs));
    let origin = [0, 1].map(|axis| -(((conv.kernel[axis] - 1) * conv.dilation[axis] / 2) as isize));
    // The input of a layer with a long stride is that much larger.
    let [height, width] = conv.stride.map(|stride| side.min((1024 / stride).max(8)));
    (
        Conv {
            weights: Blob::new(weights),
            bias: Blob::new(bias),
            inputs,
            outputs,
            groups,
            origin,
            repeats_edge: false,
            ..conv.clone()
        },
        [1, outputs, height, width],
    )
}

fn graph(conv: &Conv, dims: Dims) -> Graph {
    let input = [1, conv.inputs, dims[2] * conv.stride[0].min(8), dims[3] * conv.stride[1].min(8)];
    let node = |op, inputs, dims| Node::new("sample".into(), op, inputs, dims);
    let edge = |node, dims| Edge { node, origin: [0, 0], dims };
    Graph {
        nodes: vec![
            node(Op::Input { index: 0, strides: strides_of(input, false) }, vec![], input),
            node(Op::Conv(conv.clone()), vec![edge(0, input)], dims),
        ],
        outputs: vec![Output::of(edge(1, dims))],
    }
}

/// The sample with weights that make many passes of `variant` alike. Passes with equal literals are one program.
fn with_repeats(conv: &Conv, variant: &Variant) -> Conv {
    if !variant.blocking().weights.is_literal() {
        return conv.clone();
    }
    // Each range of output channels gets the weights of the first.
    let period = conv.outputs.min(4 * variant.blocking().groups);
    let repeat = |values: &[f32]| {
        let first = &values[..values.len() / conv.outputs * period];
        Blob::new(first.iter().copied().cycle().take(values.len()).collect::<Vec<_>>())
    };
    let weights = match variant {
        // The 36 points of a kernel with four equal corners take only five values.
        Variant::Staged(_) => {
            let corners = |kernel: &[f32]| [1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0].map(|tap| tap * kernel[0]);
            repeat(&conv.weights.chunks(9).flat_map(corners).collect::<Vec<_>>())
        }
        _ => repeat(&conv.weights),
    };
    Conv { weights, bias: repeat(&conv.bias), ..conv.clone() }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::data::caps::Caps;
    use crate::data::options::{Engine, Profile};

    fn layer(inputs: usize, outputs: usize, side: usize) -> Conv {
        let (weights, bias) = (Blob::new(noise(inputs * outputs * side * side)), Blob::new(noise(outputs)));
        let (kernel, stride, dilation) = ([side; 2], [1, 1], [1, 1]);
        Conv {
            weights,
            bias,
            inputs,
            outputs,
            groups: 1,
            kernel,
            stride,
            dilation,
            origin: [0, 0],
            repeats_edge: false,
            zero_filled: false,
        }
    }

    #[test]
    fn a_staged_sample_compiles_few_programs() {
        let caps = Caps { policy: Policy::SOFTWARE, ..Caps::weakest(Profile::Gl33) };
        let (conv, dims) = shrunk(&layer(64, 64, 3), [1, 64, 128, 128], &Policy::SOFTWARE);
        let variant = *all_candidates(&conv, dims, Engine::Fragment, &caps).last().unwrap();
        assert_eq!(variant.literals(&conv), 36 * 64 * 64);
        let conv = with_repeats(&conv, &variant);
        let (engine, choices) = (Engine::Fragment, Choices::by(&graph(&conv, dims), |_, _| variant));
        let settings = Settings::new(&caps, engine);
        let plan = lower(&graph(&conv, dims), &settings, &choices, &mut Memo::new(&caps)).unwrap();
        let shaders = plan.passes().map(|pass| &pass.setup.shader).filter(|shader| shader.name == "staged_multiply");
        assert_eq!(shaders.map(|shader| shader.id).collect::<HashSet<_>>().len(), 5);
    }

    #[test]
    fn an_unknown_gpu_can_be_tuned_to_every_family() {
        let (settings, conv) = (Settings::new(&Caps::weakest(Profile::Gl43), Engine::Fragment), layer(64, 64, 3));
        let node = graph(&conv, [1, 64, 360, 640]).nodes.remove(1);
        for budget in crate::data::policy::Budget::all() {
            let variant = crate::plan::budgeted(&conv, node.dims, settings.engine, &settings.caps, budget);
            assert!(Sample::of(&conv, node.dims, &settings).candidates.contains(&variant), "{variant}");
            assert!(suitable(&node, &conv, &settings).contains(&variant), "{variant}");
        }
    }

    #[test]
    fn exact_sums_are_never_transformed() {
        let (caps, conv) = (Caps { policy: Policy::SOFTWARE, ..Caps::weakest(Profile::Gl33) }, layer(64, 64, 3));
        let settings = Settings::new(&caps, Engine::Fragment);
        for exact in [false, true] {
            let node = Node { sensitive: exact, ..graph(&conv, [1, 64, 128, 128]).nodes[1].clone() };
            assert_eq!(suitable(&node, &conv, &settings).iter().any(Variant::transforms), !exact);
        }
    }

    #[test]
    fn of_two_layers_with_the_same_weights_the_exact_one_keeps_its_direct_default() {
        let (caps, conv) = (Caps { policy: Policy::SOFTWARE, ..Caps::weakest(Profile::Gl33) }, layer(64, 64, 3));
        let mut graph = graph(&conv, [1, 64, 128, 128]);
        graph.nodes.insert(1, Node { sensitive: true, ..graph.nodes[1].clone() });
        let choices = Choices::defaults(&graph, &Settings::new(&caps, Engine::Fragment));
        assert_eq!([1, 2].map(|index| choices.of(&graph.nodes[index], &conv).method()), ["direct", "staged"]);
    }

    #[test]
    fn a_sample_of_a_small_feature_map_keeps_many_outputs() {
        let outputs = |side| shrunk(&layer(8, 200, 1), [1, 200, side, side], &Policy::SOFTWARE).0.outputs;
        assert_eq!([13, 40, 300].map(outputs), [128, 128, 32]);
    }
}
