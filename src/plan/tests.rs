//! What plans must be like, checked with no driver and against the weakest limits of every level.

use super::{Action, Block, Choices, Download, Memo, Plan, Settings, Variant, candidates, lower};
use crate::data::caps::Caps;
use crate::data::error::Result;
use crate::data::op::{Binary, Op, Unary};
use crate::data::options::{Engine, Precision, Profile};
use crate::data::policy::{Budget, Policy, Renderer};
use crate::data::program::{Mode, Name, Uniform};
use crate::data::texture::{Format, TextureKind};
use crate::graph::{Builder, Fusion, Graph, PadMode, Padding, Reduction, Schedule, Sliding, TileLimits, Value};

pub type Build = fn(&mut Builder, &Value) -> Result<Value>;

pub fn graph_of(shape: &[usize], build: Build, engine: Engine) -> Graph {
    let mut builder = Builder::default();
    let input = builder.input(0, shape, false).unwrap();
    let output = build(&mut builder, &input).unwrap();
    builder.finish(&[output], Fusion::of(engine)).unwrap()
}

fn plan_of(graph: &Graph, engine: Engine, precision: Precision, caps: &Caps) -> Plan {
    let choices = Choices::defaults(graph, &Settings { precision, ..Settings::new(caps, engine) });
    let settings = Settings { precision, ..Settings::new(caps, engine) };
    lower(graph, &settings, &choices, &mut Memo::new(caps)).unwrap()
}

fn plan(shape: &[usize], build: Build, engine: Engine) -> Plan {
    plan_of(&graph_of(shape, build, engine), engine, Precision::F32, &Caps::weakest(Profile::Gl33))
}

pub fn halves(shape: &[usize]) -> Value {
    Value::from_floats(shape, vec![0.5; shape.iter().product()])
}

pub fn conv(b: &mut Builder, x: &Value, outputs: usize, side: usize) -> Result<Value> {
    b.conv(x, &halves(&[outputs, x.shape()[1], side, side]), None, 1, &Sliding::padded(Padding::SameUpper))
}

/// The operator of each pass.
fn passes(shape: &[usize], build: Build) -> Vec<&'static str> {
    let plan = plan(shape, build, Engine::Fragment);
    let steps = plan.steps.iter().filter(|step| matches!(step.action, Action::Pass(_)));
    steps.map(|step| plan.layers[step.layer].operator).collect()
}

#[test]
fn padding_normalisation_activation_and_residual_join_their_convolution() {
    let block: Build = |b, x| {
        let padded = b.pad(x, 3, [1, 1], PadMode::Constant(0.0))?;
        let sums = b.conv(&padded, &halves(&[4, 4, 1, 3]), None, 1, &Sliding::padded(Padding::Explicit(vec![])))?;
        let centred = b.binary(Binary::Sub, &sums, &halves(&[4, 1, 1]))?;
        let scaled = b.binary(Binary::Mul, &centred, &halves(&[4, 1, 1]))?;
        let joined = b.binary(Binary::Add, &scaled, x)?;
        b.unary(Unary::Relu, &joined)
    };
    assert_eq!(passes(&[1, 4, 16, 16], block), ["conv"]);
    // The scale and the offset went into the weights, which leaves the residual as the only operand.
    let graph = graph_of(&[1, 4, 16, 16], block, Engine::Fragment);
    assert!(matches!(&graph.nodes[..], [_, conv] if conv.operands.len() == 1 && matches!(conv.op, Op::Conv(_))));
}

#[test]
fn a_repeated_edge_joins_a_convolution_that_has_no_zero_padding() {
    let valid: Build = |b, x| {
        let padded = b.pad(x, 3, [2, 1], PadMode::Edge)?;
        b.conv(&padded, &halves(&[4, 4, 3, 3]), None, 1, &Sliding::padded(Padding::Explicit(vec![])))
    };
    let same: Build = |b, x| b.pad(x, 3, [2, 1], PadMode::Edge).and_then(|padded| conv(b, &padded, 4, 3));
    assert_eq!(passes(&[1, 4, 64, 64], valid), ["conv"]);
    assert_eq!(passes(&[1, 4, 64, 64], same), ["remap", "conv"]);
}

#[test]
fn an_element_wise_chain_is_one_pass_and_constants_are_none() {
    let swish: Build = |b, x| {
        let root = b.unary(Unary::Sqrt, &halves(&[8, 1, 1]))?;
        let scaled = b.binary(Binary::Mul, x, &root)?;
        let gate = b.unary(Unary::Sigmoid, &scaled)?;
        b.binary(Binary::Mul, &scaled, &gate)
    };
    assert_eq!(passes(&[1, 8, 16, 16], swish), ["map"]);
}

#[test]
fn shuffles_spelled_as_reshape_and_transpose_are_one_pass() {
    let pixels: Build = |b, x| {
        let split = b.reshape(x, &[1, 2, 2, 2, 16, 16])?;
        let moved = b.transpose(&split, &[0, 1, 4, 2, 5, 3])?;
        b.reshape(&moved, &[1, 2, 32, 32])
    };
    let channels: Build = |b, x| {
        let split = b.reshape(x, &[1, 2, 4, 16, 16])?;
        let moved = b.transpose(&split, &[0, 2, 1, 3, 4])?;
        b.reshape(&moved, &[1, 8, 16, 16])
    };
    assert_eq!([pixels, channels].map(|shuffle| passes(&[1, 8, 16, 16], shuffle)), [["remap"]; 2]);
}

#[test]
fn attention_scales_its_heads_as_it_moves_them_and_divides_after_its_product() {
    let attention: Build = |b, x| {
        let split = b.reshape(x, &[1, 9, 2, 8])?;
        let (queries, keys) = (b.transpose(&split, &[0, 2, 1, 3])?, b.transpose(&split, &[0, 2, 3, 1])?);
        let scaled = b.binary(Binary::Mul, &keys, &Value::scalar(0.25))?;
        let scores = b.matmul(&queries, &scaled)?;
        let shares = b.softmax(&scores, &[3])?;
        b.matmul(&shares, &queries)
    };
    let expected = ["remap", "remap", "matmul", "resample", "map", "resample", "remap", "matmul"];
    assert_eq!(passes(&[1, 9, 16], attention), expected);
}

#[test]
fn channels_last_costs_no_pass() {
    let nhwc: Build = |b, x| {
        let planes = b.transpose(x, &[0, 3, 1, 2])?;
        let sums = conv(b, &planes, 4, 1)?;
        b.transpose(&sums, &[0, 2, 3, 1])
    };
    assert_eq!(passes(&[1, 16, 16, 3], nhwc), ["conv"]);
}

#[test]
fn a_deep_network_reuses_its_textures() {
    let deep: Build = |b, x| (0..20).try_fold(x.clone(), |x, _| conv(b, &x, 4, 3));
    assert!(plan(&[1, 4, 64, 64], deep, Engine::Fragment).textures.len() <= 3);
    // Layers that take several passes add one for their partial sums, or two where those cannot blend.
    let wide: Build = |b, x| (0..20).try_fold(x.clone(), |x, _| conv(b, &x, 32, 3));
    assert!(plan(&[1, 32, 64, 64], wide, Engine::Fragment).textures.len() <= 5);
}

#[test]
fn classic_draws_640_quads_and_copies_576_times_for_64_to_64_channels() {
    let plan = plan(&[1, 64, 128, 128], |b, x| conv(b, x, 64, 3), Engine::Classic);
    let copies = plan.steps.iter().filter(|step| matches!(step.action, Action::Copy { .. }));
    assert_eq!((plan.passes().count(), copies.count()), (640, 576));
    assert!(plan.passes().all(|pass| pass.mode == Mode::Quad && pass.setup.samplers.len() == 8));
    assert!(plan.textures.iter().all(|spec| (spec.kind, spec.format) == (TextureKind::Rectangle, Format::R32F)));
}

/// Inverted residual blocks, as in MobileNet.
const MOBILE: Build = |b, x| {
    let sliding = |stride| Sliding { strides: vec![stride; 2], ..Sliding::padded(Padding::SameUpper) };
    let mut x = b.conv(x, &halves(&[16, 3, 3, 3]), None, 1, &sliding(2))?;
    for (outputs, side, stride) in [(24, 3, 2), (24, 3, 1), (40, 5, 2), (40, 5, 1), (80, 3, 2), (80, 3, 1)] {
        let channels = 4 * x.shape()[1];
        x = conv(b, &x, channels, 1)?;
        x = b.conv(&x, &halves(&[channels, 1, side, side]), None, channels, &sliding(stride))?;
        x = conv(b, &x, outputs, 1)?;
    }
    Ok(x)
};

#[test]
fn a_mobile_network_of_19_layers_takes_few_passes_on_every_gpu() {
    let graph = graph_of(&[1, 3, 288, 512], MOBILE, Engine::Fragment);
    for budget in Budget::all() {
        let policy = Policy { renderer: Renderer::Gpu(budget), ..Policy::GPU };
        let caps = Caps { policy, ..Caps::weakest(Profile::Gl43) };
        let passes = |engine, precision| plan_of(&graph, engine, precision, &caps).passes().count();
        let draws = passes(Engine::Fragment, Precision::F32);
        assert!(draws <= 60, "{draws} with {budget:?}");
        assert_eq!(passes(Engine::Fragment, Precision::F16), draws);
        assert!(budget.shared_sums == 0 || passes(Engine::Compute, Precision::F32) == 19, "{budget:?}");
    }
}

#[test]
fn a_deep_network_is_cut_where_little_crosses() {
    let dense_blocks: Build = |b, x| {
        (0..40).try_fold(conv(b, x, 16, 3)?, |x, _| {
            let grown = conv(b, &x, 32, 3)?;
            let joined = b.concat(&[x, grown], 1)?;
            conv(b, &joined, 16, 3)
        })
    };
    let (graph, limits) =
        (graph_of(&[1, 3, 600, 800], dense_blocks, Engine::Fragment), TileLimits { bytes: 1 << 20, side: 4096 });
    let schedule = Schedule::new(&graph, None, limits);
    assert!(schedule.segments.len() > 2 && schedule.peak_bytes() <= 8 << 20);
    assert!(schedule.segments.iter().all(|it| matches!(&it.graph.outputs[..], [output] if output.whole[1] == 16)));
    assert!(!schedule.reads_later(1, 1) && schedule.reads_later(1, 2));
}

const DEMANDING: [([usize; 4], Build); 5] = [
    ([1, 24, 700, 900], |b, x| conv(b, x, 8, 3).and_then(|x| conv(b, &x, 4, 9))),
    ([1, 2, 40, 40], |b, x| conv(b, x, 2, 101)),
    ([1, 5000, 6, 6], |b, x| conv(b, x, 5, 3)),
    ([1, 1, 2, 150_000], |b, x| b.transpose_matrices(x).and_then(|turned| b.matmul(x, &turned))),
    ([2, 5, 1500, 3000], |b, x| {
        let (sums, mean) = (conv(b, x, 5, 1)?, b.reduce(x, &[2, 3], Reduction::Mean)?);
        let centred = b.binary(Binary::Sub, &sums, &mean)?;
        let joined = b.concat(&[vec![centred; 20], vec![sums]].concat(), 1)?;
        b.softmax(&joined, &[1])
    }),
];

fn assert_within_limits(plan: &Plan, caps: &Caps) {
    for spec in &plan.textures {
        assert!(spec.width.max(spec.height) <= caps.texture_size && spec.layers <= caps.array_layers, "{spec:?}");
        assert!(caps.rectangle_textures || spec.kind != TextureKind::Rectangle);
    }
    for pass in plan.passes() {
        let (target, area) = (plan.textures[pass.target], pass.area);
        assert!(pass.reads().all(|texture| texture != pass.target), "a pass samples its own target");
        assert!(area.x + area.width <= target.width && area.y + area.height <= target.height);
        assert!(pass.array_layers.end <= target.layers && pass.setup.samplers.len() <= 16);
        assert!(matches!(pass.mode, Mode::Dispatch(_)) || pass.array_layers.len() <= caps.draw_buffers);
        assert!(caps.float_blending || pass.mode != Mode::Blend);
        assert!(pass.work() <= caps.policy.most_work, "{} does {} in one pass", pass.setup.shader.name, pass.work());
        // Every iteration of a loop fetches, and llvmpipe ends loops after 65,535 iterations in all.
        assert!(pass.cost.fetches <= 1 << 15, "{} fetches {} times", pass.setup.shader.name, pass.cost.fetches);
        if let Some(Block { values, floats, is_storage: false }) = &pass.block {
            assert!(floats.end <= values.len());
            assert!(4 * floats.len() <= caps.block_bytes && 4 * floats.start % caps.block_alignment == 0);
        }
        let vectors =
            |(_, uniform): &(Name, Uniform)| if let Uniform::Vec4s(all) = uniform { all.len() / 4 } else { 1 };
        assert!(pass.setup.uniforms.iter().chain(&pass.uniforms).map(vectors).sum::<usize>() <= caps.uniform_vectors);
    }
}

/// Nothing reads what a dispatch has stored, and no dispatch stores into what has been read, without a barrier.
fn assert_ordered(plan: &Plan) {
    let (mut stored, mut read) = (Vec::new(), Vec::new());
    for step in &plan.steps {
        match &step.action {
            Action::Barrier => (stored, read) = (Vec::new(), Vec::new()),
            Action::Pass(pass) => {
                assert!(pass.reads().all(|texture| !stored.contains(&texture)));
                if matches!(pass.mode, Mode::Dispatch(_)) {
                    assert!(!read.contains(&pass.target));
                    stored.push(pass.target);
                }
                read.extend(pass.reads());
            }
            Action::Upload { to: piece, .. } | Action::Download(Download { from: piece, .. }) => {
                assert!(!stored.contains(&piece.texture()));
            }
            _ => assert!(stored.is_empty()),
        }
    }
    assert!(stored.is_empty(), "the next run would race with this one");
}

#[test]
fn plans_keep_to_the_weakest_driver_of_every_level() {
    for (shape, build) in DEMANDING {
        for &engine in Engine::ALL.iter().filter(|&&engine| engine != Engine::Cpu) {
            let graph = graph_of(&shape, build, engine);
            for caps in Profile::ALL.iter().map(|&profile| Caps::weakest(profile)) {
                for &precision in Precision::ALL.iter().filter(|_| caps.supports(engine).is_ok()) {
                    println!("{shape:?} on {engine}, {}, {precision}", caps.level);
                    let plan = plan_of(&graph, engine, precision, &caps);
                    assert_within_limits(&plan, &caps);
                    assert_ordered(&plan);
                }
            }
        }
    }
}

#[test]
fn stages_keep_to_the_weakest_driver_of_every_level() {
    for shape in [[1, 512, 24, 24], [1, 32, 90, 4000], [3, 32, 1500, 1500]] {
        let graph = graph_of(&shape, |b, x| conv(b, x, 68, 3), Engine::Fragment);
        let (node, conv) = graph.convs().next().unwrap();
        for (profile, engine) in
            [(Profile::Gl30, Engine::Fragment), (Profile::Es30, Engine::Fragment), (Profile::Es31, Engine::Compute)]
        {
            let caps = Caps::weakest(profile);
            let mut variants = candidates(conv, node.dims, engine, &caps);
            // Literals make thousands of passes for the largest picture, and nothing that the second lacks.
            variants.retain(|variant| matches!(variant, Variant::Staged(staged) if !staged.literals || shape[0] == 1));
            assert!(!variants.is_empty());
            for variant in variants {
                let (precision, choices) = (Precision::F16, Choices::by(&graph, |_, _| variant));
                let settings = Settings { precision, ..Settings::new(&caps, engine) };
                let plan = lower(&graph, &settings, &choices, &mut Memo::new(&caps)).unwrap();
                assert_within_limits(&plan, &caps);
                assert_ordered(&plan);
            }
        }
    }
}

#[test]
fn layers_with_equal_weights_get_the_variants_of_their_own_sizes_in_every_tile() {
    let twice: Build = |b, x| {
        let large = conv(b, x, 4, 3)?;
        let means = b.reduce(&large, &[3], Reduction::Mean)?;
        conv(b, &means, 4, 3)
    };
    let graph = graph_of(&[1, 4, 16, 16], twice, Engine::Fragment);
    let choices = Choices::defaults(&graph, &Settings::new(&Caps::weakest(Profile::Gl33), Engine::Fragment));
    let tiling = crate::graph::Tiling::choose(&graph, Some(4), crate::graph::TileLimits { side: 99, bytes: u64::MAX });
    assert!(tiling.count() > 1);
    for graph in [tiling.tile(&graph, 0), graph] {
        let pixels = graph.convs().map(|(node, conv)| choices.of(node, conv).blocking().cell != [1, 1]);
        assert_eq!(pixels.collect::<Vec<_>>(), [true, false]);
    }
}
