//! Holds every variant to the oracle, on seeded random layers and under every profile that allows it.

use std::collections::HashSet;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::layers::{KINDS, Kind, PLAIN, constant, variants};
use super::problem::Problem;
use crate::data::caps::Caps;
use crate::data::op::Op;
use crate::data::options::{Engine, Profile};
use crate::data::policy::{Budget, Policy, Renderer};
use crate::data::program::Mode;
use crate::driver::{self, Gl};
use crate::graph::{Builder, Fusion};
use crate::plan::{Choices, Order, Piece, Plan, Settings, Variant, budgeted, winograd_rows};

/// The same kind of layer, with other channels, sizes and steps.
fn varied(kind: Kind, runner: &mut TestRunner) -> Kind {
    let most = if kind.kernel == [3, 3] { 1 } else { 2usize };
    let steps = || prop::array::uniform2(1..=most);
    let geometry =
        (1..=most, 0..=2usize, 15..=19usize, 35..=39usize, steps(), steps(), prop::array::uniform4(0..=2usize));
    let (batch, more, height, width, stride, dilation, pads) = geometry.new_tree(runner).unwrap().current();
    let [inputs, outputs] =
        [kind.input[1], kind.outputs].map(|count| if count > 4 && kind.groups == 1 { count + more } else { count });
    Kind { input: [batch, inputs, height, width], outputs, stride, dilation, pads, ..kind }
}

#[track_caller]
fn solve(
    problem: &Problem,
    variant: Variant,
    engine: Engine,
    (gl, caps): (&Rc<Gl>, &Caps),
    dump: Option<&std::path::Path>,
) -> Plan {
    let settings = Settings::new(caps, engine);
    let plan = problem.solve(gl, &settings, &Choices::by(&problem.graph, |_, _| variant), dump);
    plan.unwrap_or_else(|error| panic!("{variant:?} on {:?}: {error}", problem.graph.convs().next()))
}

fn holds_to_the_oracle(profile: Option<Profile>, engine: Engine, policy: Option<Policy>) {
    let gl = driver::open(None, profile).unwrap();
    let caps = &Caps { policy: policy.unwrap_or(gl.caps.policy), ..gl.caps.clone() };
    let (dump, mut runner) = (tempfile::tempdir().unwrap(), TestRunner::deterministic());
    let (mut tried, mut orders, mut modes) = (HashSet::new(), HashSet::new(), Vec::new());
    for kind in &KINDS[..5] {
        let problem = Problem::new(varied(*kind, &mut runner).graph(engine).unwrap()).unwrap();
        for variant in variants(&problem.graph, engine, caps) {
            modes.extend(
                solve(&problem, variant, engine, (&gl, caps), Some(dump.path())).passes().map(|pass| pass.mode),
            );
            tried.insert((variant.method(), variant.blocking().weights.name()));
            orders.insert(variant.order());
        }
    }
    for method in ["direct", "wide", "Winograd", "staged"].into_iter().filter(|_| policy.is_none()) {
        assert!(tried.contains(&(method, "literal")), "{method} was not tried");
    }
    assert!(tried.contains(&("direct", "texture")) && tried.contains(&("staged", "texture")));
    assert_eq!(tried.contains(&("direct", "block")), caps.block_bytes > 0);
    assert_eq!(tried.contains(&("Winograd", "block")), caps.block_bytes > 0 && policy.is_some());
    assert_eq!(tried.iter().any(|(method, _)| *method == "shared"), engine == Engine::Compute);
    assert!(orders.contains(&Order::ByTap) && orders.contains(&Order::ByChannel) == policy.is_none());
    assert_eq!(modes.contains(&Mode::Blend), caps.float_blending && engine == Engine::Fragment);

    // On other systems the validator is not installed.
    if cfg!(target_os = "linux") {
        let files = std::fs::read_dir(dump.path()).unwrap().map(|entry| entry.unwrap().path());
        let verdict =
            std::process::Command::new("glslangValidator").args(files).output().expect("glslang-tools is installed");
        assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stdout));
    }
}

macro_rules! variant_tests {
    ($($name:ident: $profile:expr, $engine:ident, $policy:expr;)*) => {$(
        #[test]
        fn $name() {
            holds_to_the_oracle($profile, Engine::$engine, $policy);
        }
    )*};
}

variant_tests! {
    fragment_variants: None, Fragment, None;
    fragment_variants_on_gl30: Some(Profile::Gl30), Fragment, None;
    fragment_variants_on_gl31: Some(Profile::Gl31), Fragment, None;
    fragment_variants_on_gl33: Some(Profile::Gl33), Fragment, None;
    fragment_variants_on_gl43: Some(Profile::Gl43), Fragment, None;
    fragment_variants_on_es30: Some(Profile::Es30), Fragment, None;
    fragment_variants_on_es31: Some(Profile::Es31), Fragment, None;
    compute_variants_on_gl43: Some(Profile::Gl43), Compute, None;
    compute_variants_on_es31: Some(Profile::Es31), Compute, None;
    fragment_variants_for_a_gpu_on_gl30: Some(Profile::Gl30), Fragment, Some(Policy::GPU);
    fragment_variants_for_a_gpu_on_es30: Some(Profile::Es30), Fragment, Some(Policy::GPU);
    compute_variants_for_a_gpu: None, Compute, Some(Policy::GPU);
}

/// What each family of GPUs makes of a large picture and of a small one.
#[test]
fn every_family_sums_rightly() {
    let (gl, mut tried) = (driver::open(None, None).unwrap(), HashSet::new());
    let kinds =
        [Kind { input: [1, 10, 9, 19], outputs: 24, ..PLAIN }, Kind { input: [1, 24, 9, 19], outputs: 32, ..KINDS[4] }];
    for (kind, engine) in kinds.into_iter().flat_map(|kind| [(kind, Engine::Fragment), (kind, Engine::Compute)]) {
        let problem = Problem::new(kind.graph(engine).unwrap()).unwrap();
        let (node, conv) = problem.graph.convs().next().unwrap();
        for budget in Budget::all() {
            let caps = Caps { policy: Policy { renderer: Renderer::Gpu(budget), ..Policy::GPU }, ..gl.caps.clone() };
            let direct = [node.dims, [1, 1, 1024, 1024]].map(|dims| budgeted(conv, dims, engine, &caps, budget));
            for variant in direct.into_iter().chain(winograd_rows(conv, [1, 1, 1024, 1024], engine, &caps, budget)) {
                if tried.insert((kind.kernel, variant, budget.keeps_addresses)) {
                    solve(&problem, variant, engine, (&gl, &caps), None);
                }
            }
        }
    }
}

/// Several bands with spare rows, and a last range that is not full; also in the layouts made for a GPU.
#[test]
fn stages_join_their_bands_and_group_ranges() {
    let gl = driver::open(None, None).unwrap();
    let kind = Kind { input: [2, 5, 89, 98], outputs: 69, pads: [1; 4], ..PLAIN };
    let problem = Problem::new(kind.graph(Engine::Fragment).unwrap()).unwrap();
    let like_a_gpu = Caps { policy: Policy::GPU, texture_size: 512, ..gl.caps.clone() };
    for (engine, caps) in
        [(Engine::Fragment, &gl.caps), (Engine::Fragment, &like_a_gpu), (Engine::Compute, &like_a_gpu)]
    {
        let mut variants = variants(&problem.graph, engine, &gl.caps);
        variants.retain(|variant| matches!(variant, Variant::Staged(_)));
        assert_eq!(variants.len(), 2);
        for variant in variants.into_iter().take(if engine == Engine::Compute { 1 } else { 2 }) {
            let plan = solve(&problem, variant, engine, (&gl, caps), None);
            let spreads = plan.passes().filter(|pass| pass.setup.shader.name == "staged_spread");
            assert!(spreads.filter(|pass| pass.array_layers.start == 0).count() > 1, "{variant:?} ran in one band");
        }
    }
}

/// Stacks that lie side by side: all of a large tensor's, and a few of a tiny one's with spare ones at the end.
#[test]
fn stacks_lie_side_by_side() {
    let gl = driver::open(None, None).unwrap();
    let like_a_gpu = Caps { policy: Policy::GPU, ..gl.caps.clone() };
    for (input, outputs, kernel) in
        [([1, 6, 75, 83], 30, 1), ([1, 6, 75, 83], 26, 2), ([1, 9, 1, 1], 37, 1), ([3, 9, 1, 2], 37, 1)]
    {
        let kind = Kind { input, outputs, kernel: [kernel; 2], pads: [0; 4], ..PLAIN };
        let problem = Problem::new(kind.graph(Engine::Fragment).unwrap()).unwrap();
        for caps in [&gl.caps, &like_a_gpu].into_iter().take(if input[2] == 1 { 2 } else { 1 }) {
            let variant = variants(&problem.graph, Engine::Fragment, caps)[0];
            let plan = solve(&problem, variant, Engine::Fragment, (&gl, caps), None);
            let Piece::Packed { layout, .. } = plan.layers.last().unwrap().result[0] else { panic!("it is packed") };
            let widths: Vec<_> = plan.passes().map(|pass| pass.area.width).collect();
            assert!(matches!(widths[..], [width] if width > layout.width || input[0] > 1), "{input:?}: {widths:?}");
        }
    }
}

/// Odd numbers of row groups, cells and iterations, with a constant and with a computed second matrix.
#[test]
fn pairs_and_single_invocations_multiply_matrices() {
    let gl = driver::open(None, None).unwrap();
    let settings = |policy| {
        let caps = Caps { policy, ..gl.caps.clone() };
        Settings::new(&caps, Engine::Fragment)
    };
    for (shape, columns) in [([2, 19, 20], 36), ([3, 9, 21], 10), ([1, 70, 44], 20), ([2, 12, 16], 16)] {
        let mut b = Builder::default();
        let x = b.input(0, &shape, false).unwrap();
        let mut product = b.matmul(&x, &constant(&[shape[2], columns])).unwrap();
        product = b.matmul(&product, &constant(&[columns, shape[2]])).unwrap();
        let turned = b.transpose_matrices(&x).unwrap();
        product = b.matmul(&product, &turned).unwrap();
        let product = b.eval(&product * 0.01).unwrap();
        let problem = Problem::new(b.finish(&[product], Fusion::Any).unwrap()).unwrap();
        problem.solve(&gl, &settings(Policy::GPU), &Choices::default(), None).unwrap();
        let plan = problem.solve(&gl, &settings(gl.caps.policy), &Choices::default(), None).unwrap();
        let pairs = plan.passes().filter(|pass| pass.setup.shader.name == "matmul_split_k").count();
        assert!(pairs >= 2 || !gl.caps.policy.is_llvmpipe(), "{shape:?}: {pairs}");
    }
}

#[test]
fn every_method_can_repeat_the_edge() {
    let (gl, mut tried) = (driver::open(None, None).unwrap(), HashSet::new());
    for kind in &KINDS[..2] {
        let kind = Kind { input: [1, kind.input[1], 9, 11], stride: [1, 1], pads: [2, 6, 3, 7], ..*kind };
        let mut graph = kind.graph(Engine::Compute).unwrap();
        for node in &mut graph.nodes {
            if let Op::Conv(conv) = &mut node.op {
                conv.repeats_edge = true;
            }
        }
        let problem = Problem::new(graph).unwrap();
        for variant in variants(&problem.graph, Engine::Compute, &gl.caps) {
            if tried.insert(variant.method()) {
                solve(&problem, variant, Engine::Compute, (&gl, &gl.caps), None);
            }
        }
    }
    assert_eq!(tried.len(), 5);
}

#[test]
fn threads_take_turns_on_the_driver_that_needs_it() {
    let gl = driver::open(None, None).unwrap();
    let (opened, entered) = (std::sync::Barrier::new(2), std::sync::atomic::AtomicBool::new(false));
    let has_entered = || entered.load(std::sync::atomic::Ordering::SeqCst);
    let needs_turns = gl.caps.renderer.starts_with("llvmpipe") && gl.version.contains("Mesa 22.");
    std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            let gl = driver::open(None, None).unwrap();
            (0..2).for_each(|_| _ = opened.wait());
            let _entered = gl.enter().unwrap();
            entered.store(true, std::sync::atomic::Ordering::SeqCst);
        });
        opened.wait();
        let _entered = gl.enter().unwrap();
        opened.wait();
        if needs_turns {
            std::thread::sleep(std::time::Duration::from_millis(100))
        } else {
            other.join().unwrap()
        }
        assert_eq!(has_entered(), !needs_turns);
    });
    assert!(has_entered());
}
