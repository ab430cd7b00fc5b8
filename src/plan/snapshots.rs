//! The plan and the GLSL of typical layers, kept in `fixtures/snapshots` so that a reviewer sees what a change does
//! to them. `INSTA_UPDATE=always cargo test --lib snapshots` accepts a change.

use std::fmt::Write;

use super::tests::{Build, conv, graph_of, halves};
use super::{Action, Choices, Download, Memo, Plan, Settings, Variant, candidates, lower};
use crate::data::caps::Caps;
use crate::data::op::{Binary, Unary};
use crate::data::options::{Engine, Profile};
use crate::data::policy::Policy;
use crate::graph::{Padding, Reduction, Sliding};

/// Picks among a layer's candidates, of which the first is its default.
type Pick = fn(&Variant) -> bool;

const DEFAULT: Pick = |_| true;
const RELU_3X3: Build = |b, x| conv(b, x, 8, 3).and_then(|sums| b.unary(Unary::Relu, &sums));
const DEPTHWISE: Build = |b, x| b.conv(x, &halves(&[8, 1, 3, 3]), None, 8, &Sliding::padded(Padding::SameUpper));
const RESIDUAL_1X1: Build = |b, x| conv(b, x, 32, 1).and_then(|sums| b.binary(Binary::Add, &sums, x));
const POOL_AND_TURN: Build = |b, x| b.reduce(x, &[3], Reduction::Mean).and_then(|x| b.transpose(&x, &[0, 2, 1, 3]));

const LAYERS: [(&str, Engine, [usize; 4], Build, Pick); 11] = [
    ("classic", Engine::Classic, [1, 9, 48, 64], |b, x| conv(b, x, 2, 3), DEFAULT),
    ("naive", Engine::ComputeNaive, [1, 8, 48, 64], RELU_3X3, DEFAULT),
    ("3x3", Engine::Fragment, [1, 8, 96, 128], RELU_3X3, DEFAULT),
    ("3x3-small-map", Engine::Fragment, [1, 8, 4, 4], RELU_3X3, DEFAULT),
    ("5x5-from-grey", Engine::Fragment, [1, 1, 192, 128], |b, x| conv(b, x, 8, 5), DEFAULT),
    ("1x1-residual", Engine::Fragment, [1, 32, 96, 128], RESIDUAL_1X1, DEFAULT),
    ("depthwise", Engine::Compute, [1, 8, 48, 64], DEPTHWISE, DEFAULT),
    ("shared", Engine::Compute, [1, 8, 48, 64], |b, x| conv(b, x, 1, 2), |v| matches!(v, Variant::Shared { .. })),
    ("winograd", Engine::Fragment, [1, 8, 48, 64], |b, x| conv(b, x, 4, 3), |v| matches!(v, Variant::Winograd(_))),
    ("staged", Engine::Fragment, [1, 32, 32, 32], |b, x| conv(b, x, 32, 3), |v| matches!(v, Variant::Staged(_))),
    ("pool-and-turn", Engine::Fragment, [1, 8, 12, 16], POOL_AND_TURN, DEFAULT),
];

fn text_of(plan: &Plan) -> Result<String, std::fmt::Error> {
    let (mut text, mut shaders) = (String::new(), Vec::new());
    plan.textures.iter().enumerate().try_for_each(|(index, spec)| writeln!(text, "texture {index}: {spec:?}"))?;
    for step in &plan.steps {
        match &step.action {
            Action::Upload { to, .. } => writeln!(text, "upload to {}", to.texture()),
            Action::Download(Download { from, .. }) => writeln!(text, "download from {}", from.texture()),
            Action::Pass(pass) => {
                let (shader, reads) = (&pass.setup.shader, pass.reads().collect::<Vec<_>>());
                if !shaders.contains(&&shader.text) {
                    shaders.push(&shader.text);
                }
                let number = shaders.iter().position(|&known| *known == shader.text).unwrap();
                let (mode, target, layers, area) = (pass.mode, pass.target, &pass.array_layers, pass.area);
                writeln!(text, "{mode:?} with shader {number} from {reads:?} to {target}, layers {layers:?}, {area:?}")
            }
            other => writeln!(text, "{other:?}"),
        }?;
    }
    shaders.iter().enumerate().try_for_each(|(index, shader)| write!(text, "\n======== shader {index}\n{shader}"))?;
    Ok(text)
}

#[test]
fn typical_layers_keep_their_plans_and_shaders() {
    let gpu = Caps::weakest(Profile::Gl43);
    let llvmpipe = Caps { software: true, policy: Policy::LLVMPIPE, ..gpu.clone() };
    for (name, engine, shape, build, pick) in LAYERS {
        for (driver, caps) in [("gpu", &gpu), ("llvmpipe", &llvmpipe)] {
            let graph = graph_of(&shape, build, engine);
            let choices = Choices::by(&graph, |node, conv| {
                candidates(conv, node.dims, engine, caps).into_iter().find(pick).unwrap()
            });
            let settings = Settings::new(caps, engine);
            let plan = lower(&graph, &settings, &choices, &mut Memo::new(caps)).unwrap();
            let variants = plan.layers.iter().filter_map(|layer| Some(format!(": {}", layer.variant?.1)));
            let heading = format!("{name} on {shape:?}, {engine} engine{}\n", variants.collect::<String>());
            insta::with_settings!({
                snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/snapshots"),
                prepend_module_to_snapshot => false,
                omit_expression => true,
            }, { insta::assert_snapshot!(format!("{name}.{driver}"), heading + &text_of(&plan).unwrap()) });
        }
    }
}
