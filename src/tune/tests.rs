//! Holds every variant to the oracle, under every profile that allows it.

use std::collections::HashSet;
use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::cpu;
use crate::device::{Device, DeviceOptions};
use crate::graph::{Builder, Fusion, Padding, Sliding, Value};
use crate::op::{Binary, Unary};
use crate::options::{Engine, Profile};
use crate::plan::{Method, Mode};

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
fn layer((inputs, outputs, groups, kernel): Kind, runner: &mut TestRunner) -> Graph {
    let plain = kernel == [3, 3];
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
    let constant = |shape: &[usize]| Value::from_floats(shape, noise(shape.iter().product()));
    let mut b = Builder::default();
    let x = b.input(0, &[batch, inputs, height, width], false).unwrap();
    let weights = constant(&[outputs, inputs / groups, kernel[0], kernel[1]]);
    let sliding = Sliding { strides, dilations, padding: Padding::Explicit(pads) };
    let sums = b.conv(&x, &weights, Some(&constant(&[outputs])), groups, &sliding).unwrap();
    let added = b.binary(Binary::Add, &sums, &constant(sums.shape())).unwrap();
    let result = b.unary(Unary::Relu, &added).unwrap();
    b.finish(&[result], Fusion::Any).unwrap()
}

fn holds_to_the_oracle(profile: Option<Profile>, engine: Engine) -> HashSet<(Method, Weights)> {
    let device = Device::open_with(&profile.into_iter().fold(DeviceOptions::new(), DeviceOptions::profile)).unwrap();
    let (gl, caps) = (&device.gl, &device.gl.caps);
    let _entered = gl.enter().unwrap();
    let dump = tempfile::tempdir().unwrap();
    let mut executor = Executor::new(gl, Programs::new(gl, &Cache::default(), Some(dump.path().into()))).unwrap();
    let (mut runner, mut tried, mut modes) = (TestRunner::deterministic(), HashSet::new(), Vec::new());
    let mut templates = HashSet::new();
    for kind in kinds() {
        let graph = layer(kind.new_tree(&mut runner).unwrap().current(), &mut runner);
        let (node, conv) = graph.convs().next().unwrap();
        let input = noise(graph.nodes[0].dims.iter().product());
        let mut expected = vec![0.0; node.dims.iter().product()];
        cpu::run(&graph, &[Source::F32(&input)], &mut [Sink::F32(&mut expected)]).unwrap();

        let mut variants = Variant::candidates(conv, node.dims, engine, caps);
        if conv.outputs == 1 {
            // One input group a pass makes partial sums, which are blended or else passed to and fro.
            let short = Variant { unrolled: 1, ..variants[0] };
            variants.extend([short, Variant { blend: false, ..short }]);
        }
        for variant in variants {
            let choices = Choices::from([(Variant::key(conv), variant)]);
            let settings =
                Settings { caps: caps.clone(), engine, precision: Precision::F32, byte_input: false, choices };
            let plan = Planner::plan(&graph, &settings, &mut Memo::new(caps).unwrap()).unwrap();
            let mut output = vec![f32::NAN; expected.len()];
            executor.prepare(&plan).unwrap();
            executor.run(&plan, &[Source::F32(&input)], &mut [Sink::F32(&mut output)], &mut |_, _, _| Ok(())).unwrap();
            let right = output.iter().zip(&expected).all(|(got, want)| (got - want).abs() < 1e-4);
            assert!(right, "{variant:?} is wrong for {conv:?} at {:?}", node.dims);
            tried.insert((variant.method, variant.weights));
            templates.extend(plan.passes().map(|pass| pass.setup.shader.name));
            modes.extend(plan.passes().map(|pass| pass.mode));
        }
    }
    assert_eq!(templates.contains("shared"), engine == Engine::Compute);
    assert_eq!((templates.contains("conv"), templates.contains("by_channel")), (true, caps.software));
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
            for method in [Method::Direct, Method::Wide, Method::Winograd] {
                assert!(tried.contains(&(method, Weights::Literal)), "{method:?} was not tried");
            }
            assert!(tried.contains(&(Method::Direct, Weights::Texture)));
            assert_eq!(tried.contains(&(Method::Direct, Weights::Block)), $has_blocks);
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
