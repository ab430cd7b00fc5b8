//! Holds every method of convolution to the oracle value by value, on inputs with outliers, NaN and infinity.

use std::collections::HashSet;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::layers::{KINDS, Kind, PLAIN, constant, variants};
use super::problem::{Problem, compare};
use crate::api::device::Device;
use crate::api::model::Model;
use crate::api::session::Session;
use crate::data::caps::Counts;
use crate::data::memory::Source;
use crate::data::op::{Binary, Unary};
use crate::data::options::{Engine, Options, Precision};
use crate::data::policy::Policy;
use crate::data::port::Port;
use crate::data::tensor::{Tensor, noise};
use crate::driver::{self};
use crate::graph::{Builder, Fusion, Graph, Padding, Sliding};
use crate::plan::{Choices, Memo, Settings, lower};
use crate::run::exec::Executor;
use crate::run::verify::{Expected, Oracle};

/// Noise in which a few values, or a run of them, are odd in one way.
fn spoilt(count: usize, round: usize, runner: &mut TestRunner) -> Vec<f32> {
    let places = (prop::collection::vec(0..count, 1..4), 1.0f32..8.0, prop::sample::select(vec![1, 1, count / 3]));
    let (mut values, (starts, digits, length)) = (noise(count), places.new_tree(runner).unwrap().current());
    let factors = [10f32.powf(digits), f32::NAN, -1e30, f32::INFINITY, 0.0, 10f32.powf(digits / 2.0)];
    for start in starts {
        values.iter_mut().skip(start).take(length).for_each(|value| *value *= factors[round % factors.len()]);
    }
    values
}

fn transposed(engine: Engine) -> Graph {
    let (mut b, sliding) = (Builder::default(), Sliding { strides: vec![2, 2], ..Sliding::padded(Padding::SameUpper) });
    let x = b.input(0, &[1, 5, 7, 9], false).unwrap();
    let y = b.conv_transpose(&x, (&constant(&[5, 2, 3, 3]), None), 1, &sliding, &[], &[]).unwrap();
    b.finish(&[y], Fusion::of(engine)).unwrap()
}

/// Returns the methods that were tried.
fn sums_only_its_own_terms(engine: Engine) -> HashSet<&'static str> {
    let (gl, mut runner, mut methods) =
        (driver::open(None, None).unwrap(), TestRunner::deterministic(), HashSet::new());
    let settings = Settings::new(&gl.caps, engine);
    let deep = Kind { input: [1, 13, 9, 13], ..PLAIN };
    let kinds = [deep, Kind { stride: [2, 2], ..deep }, KINDS[1], KINDS[2], KINDS[3], KINDS[5]];
    let _entered = gl.enter().unwrap();
    for graph in kinds.map(|kind| kind.graph(engine).unwrap()).into_iter().chain([transposed(engine)]) {
        let (problem, mut tried) = (Problem::new(graph.clone()).unwrap(), HashSet::new());
        let (node, conv) = graph.convs().next().unwrap();
        let (count, room) = (node.inputs[0].dims.iter().product(), vec![0.0; graph.outputs[0].whole.iter().product()]);
        let inputs = Vec::from_iter((0..12).map(|round| spoilt(count, round, &mut runner)).chain([noise(count)]));
        let expected = inputs.iter().map(|input| {
            let mut expected = [Expected { values: room.clone(), errors: room.clone() }];
            Oracle::new(graph.clone(), &[Source::F32(input)], 1e-4).run(1, &mut expected).map(|()| expected).unwrap()
        });
        let expected: Vec<_> = expected.flatten().collect();
        let mut variants = variants(&graph, engine, &gl.caps);
        variants.retain(|variant| tried.insert(variant.method()));
        for variant in variants {
            let choices = Choices::by(&graph, |_, _| variant);
            let plan = lower(&graph, &settings, &choices, &mut Memo::new(&gl.caps)).unwrap();
            let mut executor = Executor::uncached(&gl).unwrap();
            for (round, (input, expected)) in inputs.iter().zip(&expected).enumerate() {
                let what = format!("{variant} in round {round} of {conv:?}");
                match problem.run(&mut executor, &plan, input) {
                    Ok(got) => {
                        let miss = expected.misses(&got).next().map(|at| (at, got[at], expected.values[at]));
                        assert_eq!(miss, None, "{what}");
                    }
                    // A session then runs the plain sum.
                    Err(error) => {
                        let is_outlier = error.to_string().contains("far larger than their neighbours");
                        assert!(variant.transforms() && is_outlier && round < 12, "{what}");
                    }
                }
            }
            methods.insert(variant.method());
        }
    }
    methods
}

#[test]
fn in_fragment_shaders() {
    let methods = sums_only_its_own_terms(Engine::Fragment);
    assert!(["direct", "wide", "Winograd", "staged"].iter().all(|method| methods.contains(method)), "{methods:?}");
}

#[test]
fn in_compute_shaders() {
    assert_eq!(sums_only_its_own_terms(Engine::Compute), ["direct", "wide", "shared", "Winograd", "staged"].into());
}

#[test]
fn in_the_textbook_engines() {
    assert_eq!(sums_only_its_own_terms(Engine::ComputeNaive), ["naive"].into());
    sums_only_its_own_terms(Engine::Classic);
}

/// With no look for outliers. Only an infinity, which the method would turn into NaN, leads to the plain sum.
#[test]
fn in_16_bits_a_geforce_gets_winograd_s_method_by_default() {
    let port = |name| vec![Port::new(name, None)];
    let model = Model::from_recipe(port("x"), port("y"), |b, inputs| {
        let layer = |b: &mut Builder, x, outputs| {
            let sums = b.conv(x, &constant(&[outputs, 8, 3, 3]), None, 1, &Sliding::padded(Padding::SameUpper))?;
            b.unary(Unary::Tanh, &sums)
        };
        let hidden = layer(b, &inputs[0], 8)?;
        let residual = b.binary(Binary::Add, &hidden, &inputs[0])?;
        Ok(vec![layer(b, &residual, 6)?])
    });
    for (counts, odd) in [Counts::Exact, Counts::Any].into_iter().flat_map(|it| [(it, 3e4), (it, f32::INFINITY)]) {
        let mut gl = driver::open(None, None).unwrap();
        let caps = &mut Rc::get_mut(&mut gl).unwrap().caps;
        (caps.policy, caps.counts) = (Policy::of_gpu("RTX"), counts);
        let options = Options::new().precision(Precision::F16).cache(false);
        let mut session = Session::with_options(&Device { gl }, &model, &options).unwrap();
        let mut input = [Tensor::new([1, 8, 91, 93], noise(8 * 91 * 93)).unwrap()];
        input[0].data_mut()[500] = odd;
        let (got, expected) = (session.run(&input).unwrap(), Session::on_cpu(&model).run(&input).unwrap());
        compare(got[0].data(), expected[0].data(), false).unwrap();
        assert_eq!(session.runner.uses_winograd(), odd.is_finite(), "{counts:?}");
    }
}
