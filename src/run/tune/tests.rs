//! Holds every variant to the oracle, under every profile that allows it.

use std::collections::HashSet;
use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::data::caps::Caps;
use crate::data::op::{Binary, Op, Unary};
use crate::data::options::{Engine, Profile};
use crate::data::policy::{Order, Policy};
use crate::data::program::Mode;
use crate::driver;
use crate::graph::{Builder, Fusion, Padding, Sliding, Value};
use crate::plan::{Plan, Portion, Weights};
use crate::run::cpu;

/// Input channels, output channels, groups and kernel: each aims at one fast path.
type Kind = (usize, usize, usize, [usize; 2]);

fn kinds() -> Vec<BoxedStrategy<Kind>> {
    vec![
        (9..=11usize, 5..=7usize).prop_map(|(inputs, outputs)| (inputs, outputs, 1, [3, 3])).boxed(),
        (5..=10usize, 1..=2usize, 5..=6usize)
            .prop_map(|(outputs, rows, columns)| (1, outputs, 1, [rows, columns]))
            .boxed(),
        (9..=11usize, 1..=3usize).prop_map(|(inputs, rows)| (inputs, 1, 1, [rows, 2])).boxed(),
        (2..=4usize).prop_map(|channels| (channels, channels, channels, [3, 2])).boxed(),
        (9..=12usize, 33..=38usize).prop_map(|(inputs, outputs)| (inputs, outputs, 1, [1, 1])).boxed(),
    ]
}

/// A layer with a bias, a residual and an activation, on a batch of pictures that no cell size divides.
fn random_layer(kind: Kind, runner: &mut TestRunner) -> Graph {
    let plain = kind.3 == [3, 3];
    let steps = || prop::collection::vec(1..=if plain { 1 } else { 2usize }, 2);
    let geometry = (
        1..=if plain { 1 } else { 2usize },
        15..=19usize,
        35..=39usize,
        steps(),
        steps(),
        prop::collection::vec(0..=2usize, 4),
    );
    let (batch, height, width, strides, dilations, pads) = geometry.new_tree(runner).unwrap().current();
    layer(kind, [batch, height, width], &Sliding { strides, dilations, padding: Padding::Explicit(pads) })
}

fn layer((inputs, outputs, groups, kernel): Kind, [batch, height, width]: [usize; 3], sliding: &Sliding) -> Graph {
    let constant = |shape: &[usize]| Value::from_floats(shape, noise(shape.iter().product()));
    let mut b = Builder::default();
    let x = b.input(0, &[batch, inputs, height, width], false).unwrap();
    let weights = constant(&[outputs, inputs / groups, kernel[0], kernel[1]]);
    let sums = b.conv(&x, &weights, Some(&constant(&[outputs])), groups, sliding).unwrap();
    let added = b.binary(Binary::Add, &sums, &constant(sums.shape())).unwrap();
    let result = b.unary(Unary::Relu, &added).unwrap();
    b.finish(&[result], Fusion::Any).unwrap()
}

/// A layer, its input and the oracle's result.
struct Problem {
    graph: Graph,
    input: Vec<f32>,
    expected: Vec<f32>,
}

impl Problem {
    fn new(graph: Graph) -> Self {
        let input = noise(graph.nodes[0].dims.iter().product());
        let mut expected = vec![0.0; graph.outputs[0].whole.iter().product()];
        cpu::run(&graph, &[Source::F32(&input)], &mut [Sink::F32(&mut expected)]).unwrap();
        Self { graph, input, expected }
    }

    fn conv(&self) -> &Conv {
        self.graph.convs().next().unwrap().1
    }

    /// Those of a large picture, and the staged ones of a layer with many channels.
    fn variants(&self, engine: Engine, caps: &Caps) -> Vec<Variant> {
        let of = |conv: &Conv| candidates(conv, [1, conv.outputs, 256, 256], engine, caps);
        let mut staged = of(&Conv { inputs: 32, outputs: 32, ..self.conv().clone() });
        staged.retain(|variant| matches!(variant, Variant::Staged(_)));
        // A GPU is offered F(2x2, 3x3) with a uniform block too.
        let mut on_a_gpu = candidates(self.conv(), [1, 4, 8, 8], engine, &Caps { policy: Policy::GPU, ..caps.clone() });
        on_a_gpu.retain(|variant| matches!(variant, Variant::Winograd { .. }));
        [of(self.conv()), staged, on_a_gpu].concat()
    }

    fn solve(&self, variant: Variant, engine: Engine, caps: &Caps, executor: &mut Executor) -> Plan {
        let choices = Choices::by(&self.graph, |_, _| variant);
        let settings = Settings { caps: caps.clone(), engine, precision: Precision::F32, byte_input: false };
        let plan = lower(&self.graph, &settings, &choices, &mut Memo::new(caps)).unwrap();
        let mut output = vec![f32::NAN; self.expected.len()];
        executor.prepare(&plan).unwrap();
        executor.run(&plan, &[Source::F32(&self.input)], &mut [Sink::F32(&mut output)], &mut |_, _, _| Ok(())).unwrap();
        let right = output.iter().zip(&self.expected).all(|(got, want)| (got - want).abs() < 1e-4);
        assert!(right, "{variant:?} is wrong for {:?} at {:?}", self.conv(), self.graph.outputs[0].whole);
        plan
    }
}

fn holds_to_the_oracle(profile: Option<Profile>, engine: Engine) -> HashSet<(&'static str, &'static str)> {
    let device = driver::open(None, profile).unwrap();
    let (gl, caps) = (&device, &device.caps);
    let _entered = gl.enter().unwrap();
    let dump = tempfile::tempdir().unwrap();
    let mut executor = Executor::new(gl, Programs::new(gl, &Cache::default(), Some(dump.path().into()))).unwrap();
    let (mut runner, mut tried, mut modes) = (TestRunner::deterministic(), HashSet::new(), Vec::new());
    let (mut templates, mut orders) = (HashSet::new(), HashSet::new());
    for kind in kinds() {
        let problem = Problem::new(random_layer(kind.new_tree(&mut runner).unwrap().current(), &mut runner));
        let variants = problem.variants(engine, caps);
        if problem.conv().outputs == 1 {
            // One tap a pass makes partial sums, which are blended or else passed to and fro.
            let short =
                Variant::Direct(Portion { taps: 1, weights: Weights::Texture, ..variants[0].portion() }, Order::ByTap);
            let taller = Problem::new(layer((9, 1, 1, [2, 2]), [1, 7, 9], &Sliding::padded(Padding::SameUpper)));
            for caps in [caps, &Caps { float_blending: false, ..caps.clone() }] {
                modes.extend(taller.solve(short, engine, caps, &mut executor).passes().map(|pass| pass.mode));
            }
        }
        for variant in variants {
            let plan = problem.solve(variant, engine, caps, &mut executor);
            tried.insert((variant.method(), variant.portion().weights.name()));
            orders.insert(variant.order());
            templates.extend(plan.passes().map(|pass| pass.setup.shader.name.clone()));
            modes.extend(plan.passes().map(|pass| pass.mode));
        }
    }
    assert_eq!(templates.contains("shared"), engine == Engine::Compute);
    assert!(orders.contains(&Order::ByTap) && orders.contains(&caps.policy.order));
    assert_eq!(modes.contains(&Mode::Blend), caps.float_blending && engine == Engine::Fragment);

    let files: Vec<_> = std::fs::read_dir(dump.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    let verdict = Command::new("glslangValidator").args(&files).output().expect("glslang-tools is installed");
    assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stdout));
    tried
}

macro_rules! variant_tests {
    ($($name:ident: $profile:expr, $engine:ident, $has_blocks:literal;)*) => {$(
        #[test]
        fn $name() {
            let tried = holds_to_the_oracle($profile, Engine::$engine);
            for method in ["direct", "wide", "Winograd", "staged"] {
                assert!(tried.contains(&(method, "literal")), "{method:?} was not tried");
            }
            assert!(tried.contains(&("direct", "texture")));
            assert!(tried.contains(&("staged", "texture")));
            assert_eq!(tried.contains(&("direct", "block")), $has_blocks);
        }
    )*};
}

variant_tests! {
    fragment_variants: None, Fragment, true;
    fragment_variants_on_gl30: Some(Profile::Gl30), Fragment, false;
    fragment_variants_on_gl31: Some(Profile::Gl31), Fragment, true;
    fragment_variants_on_gl33: Some(Profile::Gl33), Fragment, true;
    fragment_variants_on_gl43: Some(Profile::Gl43), Fragment, true;
    fragment_variants_on_es30: Some(Profile::Es30), Fragment, true;
    fragment_variants_on_es31: Some(Profile::Es31), Fragment, true;
    compute_variants_on_gl43: Some(Profile::Gl43), Compute, true;
    compute_variants_on_es31: Some(Profile::Es31), Compute, true;
}

/// Two bands with spare rows, and more output groups than are held at once; also in the layouts made for a GPU.
#[test]
fn stages_join_their_bands_and_bundles() {
    let device = driver::open(None, None).unwrap();
    let _entered = device.enter().unwrap();
    let mut executor = Executor::new(&device, Programs::new(&device, &Cache::default(), None)).unwrap();
    let problem = Problem::new(layer((5, 69, 1, [3, 3]), [2, 89, 98], &Sliding::padded(Padding::SameUpper)));
    let real = &device.caps;
    let like_a_gpu = Caps { policy: Policy::GPU, texture_size: 1024, ..real.clone() };
    for (engine, caps) in [(Engine::Fragment, real), (Engine::Fragment, &like_a_gpu), (Engine::Compute, &like_a_gpu)] {
        let mut variants = problem.variants(engine, caps);
        variants.retain(|variant| matches!(variant, Variant::Staged(_)));
        assert_eq!(variants.len(), 2);
        for variant in variants.into_iter().take(if engine == Engine::Compute { 1 } else { 2 }) {
            let plan = problem.solve(variant, engine, caps, &mut executor);
            let spreads = plan.passes().filter(|pass| pass.setup.shader.name == "staged_spread");
            assert!(spreads.filter(|pass| pass.layers.start == 0).count() > 1, "{variant:?} ran in one band");
        }
    }
}

#[test]
fn a_staged_sample_compiles_few_programs() {
    let caps = Caps::weakest(Profile::Gl33);
    let graph = layer((64, 64, 1, [3, 3]), [1, 128, 128], &Sliding::padded(Padding::SameUpper));
    let (conv, dims) = sample::of(graph.convs().next().unwrap().1, [1, 64, 128, 128], &Policy::SOFTWARE);
    let variant = *candidates(&conv, dims, Engine::Fragment, &caps).last().unwrap();
    assert_eq!(variant.literals(&conv), 36 * 64 * 64);
    let conv = sample::quick_to_compile(&conv, &variant);
    let (engine, choices) = (Engine::Fragment, Choices::by(&sample::graph(&conv, dims), |_, _| variant));
    let settings = Settings { caps: caps.clone(), engine, precision: Precision::F32, byte_input: false };
    let plan = lower(&sample::graph(&conv, dims), &settings, &choices, &mut Memo::new(&caps)).unwrap();
    let shaders = plan.passes().map(|pass| &pass.setup.shader).filter(|shader| shader.name == "staged_multiply");
    assert_eq!(shaders.map(|shader| shader.id).collect::<HashSet<_>>().len(), 5);
}

#[test]
fn every_method_can_repeat_the_edge() {
    let device = driver::open(None, None).unwrap();
    let _entered = device.enter().unwrap();
    let mut executor = Executor::new(&device, Programs::new(&device, &Cache::default(), None)).unwrap();
    let mut tried = HashSet::new();
    for kind in [(9, 5, 1, [3, 3]), (1, 5, 1, [2, 5])] {
        let mut graph = layer(kind, [1, 9, 11], &Sliding::padded(Padding::Explicit(vec![2, 6, 3, 7])));
        for node in &mut graph.nodes {
            if let Op::Conv(conv) = &mut node.op {
                conv.repeats_edge = true;
            }
        }
        let problem = Problem::new(graph);
        for variant in problem.variants(Engine::Compute, &device.caps) {
            if tried.insert(variant.method()) {
                problem.solve(variant, Engine::Compute, &device.caps, &mut executor);
            }
        }
    }
    assert_eq!(tried.len(), 5);
}

#[test]
fn a_sample_of_a_small_feature_map_keeps_many_outputs() {
    let graph = layer((8, 200, 1, [1, 1]), [1, 13, 13], &Sliding::padded(Padding::SameUpper));
    let outputs = |side| sample::of(graph.convs().next().unwrap().1, [1, 200, side, side], &Policy::SOFTWARE).0.outputs;
    assert_eq!([13, 40, 300].map(outputs), [128, 128, 32]);
}
