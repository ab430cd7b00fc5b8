//! Every GL engine against the oracle: on random convolutions, and on the layers that trip other shader runtimes.

use fragconv::{Engine, Profile};

use crate::net::Attribute::{Int, Ints, Text};
use crate::net::{Attributes, Net, Random};
use crate::rig::{Case, Rig, on};

pub fn random(seed: u64) -> Case {
    let (mut random, mut net) = (Random(seed), Net::new());
    let (groups, inputs, outputs) = match seed % 4 {
        0 => (random.within(2, 10), 1, 1),
        1 => (random.within(2, 4), random.within(1, 5), random.within(1, 5)),
        _ => (1, random.within(1, 17), random.within(1, 13)),
    };
    let (kernel, dilation) = ([0; 2].map(|_| random.within(1, 5)), [0; 2].map(|_| random.pick(&[1, 1, 2, 3])));
    let [height, width] = [0, 1].map(|axis| (kernel[axis] - 1) * dilation[axis] + random.within(1, 24));
    let attributes = [
        ("group", Int(groups as i64)),
        ("strides", Ints([0; 2].map(|_| random.pick(&[1, 1, 2, 3])).into())),
        ("dilations", Ints(dilation.map(|step| step as i64).into())),
        match random.pick(&["", "", "", "SAME_UPPER", "SAME_LOWER", "VALID"]) {
            "" => ("pads", Ints(random.list(4, 0, 4))),
            mode => ("auto_pad", Text(mode)),
        },
    ];
    let weights = net.floats(&random.tensor(&[groups * outputs, inputs, kernel[0], kernel[1]]));
    let bias = net.floats(&random.tensor(&[groups * outputs]));
    let sums = net.node("Conv", &["x", &weights, random.pick(&[&bias, ""])], &attributes);
    let output = net.node(random.pick(&["Identity", "Relu", "LeakyRelu"]), &[&sums], &[]);
    let batch = random.pick(&[1, 1, 2, 3]);
    Case::new(&format!("seed {seed}"), &net, &output, random.tensor(&[batch, groups * inputs, height, width]))
}

pub fn layer(name: &str, input: [usize; 4], weights: [usize; 4], attributes: Attributes) -> Case {
    let (mut random, mut net) = (Random(1), Net::new());
    let (kernels, bias) = (net.floats(&random.tensor(&weights)), net.floats(&random.tensor(&weights[..1])));
    let sums = net.node("Conv", &["x", &kernels, &bias], attributes);
    let output = net.node("LeakyRelu", &[&sums], &[]);
    Case::new(name, &net, &output, random.tensor(&input))
}

pub fn pitfalls() -> Vec<Case> {
    let pads = |pad| ("pads", Ints(vec![pad; 4]));
    let halving = |mode| [("auto_pad", Text(mode)), ("strides", Ints(vec![2, 2]))];
    let dilated = [pads(4), ("group", Int(5)), ("dilations", Ints(vec![4, 4]))];
    vec![
        layer("seven 11x11 kernels", [1, 7, 13, 12], [2, 7, 11, 11], &[pads(5)]),
        layer("weights past the uniforms", [1, 64, 5, 4], [4, 64, 9, 9], &[pads(4)]),
        layer("depthwise and dilated", [1, 5, 9, 11], [5, 1, 3, 3], &dilated),
        layer("an even kernel", [1, 8, 5, 7], [2, 8, 2, 4], &[("pads", Ints(vec![0, 1, 1, 2]))]),
        layer("a group multiplier", [1, 2, 3, 5], [6, 1, 1, 1], &[("group", Int(2))]),
        layer("an activation after three passes", [1, 15, 6, 5], [3, 15, 3, 3], &[pads(1)]),
        layer("the odd pad first", [1, 2, 4, 6], [3, 2, 3, 3], &halving("SAME_LOWER")),
        layer("the odd pad last", [1, 2, 4, 6], [3, 2, 3, 3], &halving("SAME_UPPER")),
        layer("a thin strip", [1, 1, 3672, 1], [1, 1, 3, 3], &[pads(1)]),
        layer("wider than any texture", [1, 1, 1, 32769], [1, 1, 3, 3], &[pads(1)]),
        layer("more channels than layers", [1, 1100, 2, 2], [3, 1100, 1, 1], &[]),
    ]
}

fn matches_the_oracle(engine: Engine, seeds: std::ops::Range<u64>) {
    let rig = Rig::open(None);
    seeds.map(random).chain(pitfalls()).for_each(|case| rig.check(&case, &on(engine)));
}

#[test]
fn fragment_matches_the_oracle() {
    matches_the_oracle(Engine::Fragment, 0..16);
}

#[test]
fn classic_matches_the_oracle() {
    matches_the_oracle(Engine::Classic, 24..36);
}

#[test]
fn compute_matches_the_oracle() {
    matches_the_oracle(Engine::Compute, 40..52);
}

#[test]
fn compute_naive_matches_the_oracle() {
    matches_the_oracle(Engine::ComputeNaive, 56..68);
}

/// llvmpipe ends an invocation's loops after 65,535 turns, and says nothing.
#[test]
fn a_sum_longer_than_a_driver_will_loop_is_whole() {
    let (rig, case) = (Rig::open(None), layer("a long sum", [1, 300_000, 1, 1], [2, 300_000, 1, 1], &[]));
    for engine in [Engine::Fragment, Engine::Compute, Engine::ComputeNaive] {
        rig.check(&case, &on(engine));
    }
}

#[test]
fn classic_splits_a_kernel_that_is_past_the_uniforms() {
    let case = layer("33x31", [1, 1, 3, 4], [1, 1, 33, 31], &[("pads", Ints(vec![16; 4]))]);
    Rig::open(Some(Profile::Gl30)).check(&case, &on(Engine::Classic));
}
