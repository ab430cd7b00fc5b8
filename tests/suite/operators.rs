//! The operators against onnxruntime's results (`fixtures/operators/make.py`), and at the edges of their meaning.

use std::collections::BTreeSet;

use fragconv::{Engine, Model, Session, Tensor};

use crate::net::Attribute::{Float, Int, Ints};
use crate::net::{Net, Random};
use crate::rig::{Case, Rig, on, read_npy};

pub const FAMILIES: [&str; 15] = [
    "products",
    "reductions",
    "elementwise",
    "movement",
    "resizing",
    "legacy",
    "exported",
    "functions",
    "indexing",
    "warping",
    "detecting",
    "sequences",
    "optimised",
    "quantised",
    "repeating",
];

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/operators/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn family(name: &str) -> Case {
    let model = Model::from_bytes(&fixture(&format!("{name}.onnx"))).unwrap();
    Case { name: name.to_owned(), model, input: read_npy(&fixture("input.npy")) }
}

fn matches_onnxruntime(run: impl Fn(&Case) -> Vec<Tensor>) {
    for case in FAMILIES.map(family) {
        let mut values = read_npy(&fixture(&format!("{}.npy", case.name))).into_data().into_iter();
        let recorded = case.model.outputs().iter().map(|port| {
            let shape: Vec<_> = port.shape().unwrap().iter().flatten().copied().collect();
            Tensor::new(&*shape, values.by_ref().take(shape.iter().product()).collect()).unwrap()
        });
        let (recorded, got): (Vec<_>, _) = (recorded.collect(), run(&case));
        assert_eq!(values.len(), 0);
        // The oracle knows the size of each value's terms. Its own distance from onnxruntime is part of the error.
        let moved = got.iter().zip(case.oracle()).zip(recorded).map(|((got, mut oracle), recorded)| {
            assert_eq!([got.shape(), recorded.shape()], [oracle.shape(); 2], "{}", case.name);
            let errors =
                got.data().iter().zip(recorded.data()).map(|(got, want)| if got == want { 0.0 } else { got - want });
            oracle.data_mut().iter_mut().zip(errors).for_each(|(value, error)| *value += error);
            oracle
        });
        case.assert_near(&moved.collect::<Vec<_>>(), 2e-5, &case.name);
    }
}

/// Runs every operator, and the graphs that trip other shader runtimes.
pub fn check_all(rig: &Rig, engine: Engine) {
    matches_onnxruntime(|case| rig.run(case, &on(engine)));
    pitfalls().iter().for_each(|case| rig.check(case, &on(engine)));
}

fn case(name: &str, shape: &[usize], build: impl FnOnce(&mut Net, &mut Random) -> String) -> Case {
    let (mut net, mut random) = (Net::new(), Random(2));
    let output = build(&mut net, &mut random);
    Case::new(name, &net, &output, random.tensor(shape))
}

fn pitfalls() -> Vec<Case> {
    vec![
        case("more inputs than texture units", &[1, 3, 2, 5], |net, _| {
            let negated = net.node("Neg", &["x"], &[]);
            net.node("Concat", &["x", &negated].repeat(20), &[("axis", Int(1))])
        }),
        case("a divisor of one value", &[1, 3, 3, 5], |net, random| {
            let divisor = net.floats(&random.tensor(&[1]));
            net.node("Div", &["x", &divisor], &[])
        }),
        case("minus infinity as padding", &[1, 1, 2, 3], |net, _| {
            let (pads, fill) = (net.ints(&[0, 0, 2, 2, 0, 0, 2, 2]), net.scalar(f32::NEG_INFINITY));
            let padded = net.node("Pad", &["x", &pads, &fill], &[]);
            net.node("MaxPool", &[&padded], &[("kernel_shape", Ints(vec![3, 3]))])
        }),
        case("a small variance far from zero", &[1, 5, 16], |net, random| {
            let (offset, scale) = (net.scalar(50.0), net.floats(&random.tensor(&[16])));
            let raised = net.node("Add", &["x", &offset], &[]);
            net.node("LayerNormalization", &[&raised, &scale], &[])
        }),
        case("a softmax with spare lanes", &[1, 5, 3, 3], |net, random| {
            let (shares, weights) = (net.node("Softmax", &["x"], &[("axis", Int(1))]), random.tensor(&[1, 5, 1, 1]));
            let weights = net.floats(&weights);
            net.node("Conv", &[&shares, &weights], &[])
        }),
        case("zero over zero in spare lanes", &[1, 5, 3, 3], |net, random| {
            let (ones, weights) = (net.node("Div", &["x", "x"], &[]), net.floats(&random.tensor(&[1, 5, 1, 1])));
            net.node("Conv", &[&ones, &weights], &[])
        }),
        case("a long reduction", &[1, 1, 300, 300], |net, _| {
            let sizes = net.node("Abs", &["x"], &[]);
            net.node("GlobalAveragePool", &[&sizes], &[])
        }),
        case("large arguments", &[1, 4, 4, 4], |net, _| {
            let factor = net.scalar(300.0);
            let large = net.node("Mul", &["x", &factor], &[]);
            let curves = ["Tanh", "Sigmoid", "Softplus", "Erf", "Elu"].map(|op| net.node(op, &[&large], &[]));
            net.node("Sum", &curves.each_ref().map(String::as_str), &[])
        }),
    ]
}

#[test]
fn the_oracle_matches_onnxruntime() {
    matches_onnxruntime(Case::oracle);
}

#[test]
fn the_classic_engine_shares_the_operators() {
    check_all(&Rig::open(None), Engine::Classic);
}

#[test]
fn every_documented_operator_has_a_fixture() {
    let page = include_str!("../../docs/operators.md");
    let table = page.split("\n## ").find(|section| section.starts_with("Operators")).unwrap();
    let cells = table.lines().filter(|line| line.starts_with("| `")).filter_map(|line| line.split('|').nth(1));
    let documented: BTreeSet<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let cases = FAMILIES.map(family);
    assert_eq!(documented, cases.iter().flat_map(|case| case.model.operators()).map(|(name, _)| name).collect());
}

fn result(net: &Net, output: &str, shape: &[usize], values: &[f32]) -> Tensor {
    Session::on_cpu(&net.model(&[output])).run(&[Tensor::new(shape, values.to_vec()).unwrap()]).unwrap().remove(0)
}

#[test]
fn gemm_takes_any_rank_and_ignores_an_addend_times_zero() {
    let mut net = Net { opset: 29, ..Net::new() };
    let (weights, addend) = (net.floats(&Tensor::new([1, 2], vec![1.0, 10.0]).unwrap()), net.scalar(f32::NAN));
    let attributes = [("transA", Int(1)), ("transB", Int(1)), ("beta", Float(0.0))];
    let product = net.node("Gemm", &["x", &weights, &addend], &attributes);
    assert_eq!(result(&net, &product, &[2], &[1.0, 2.0]), Tensor::new([1], vec![21.0]).unwrap());
    let stacked = result(&net, &product, &[1, 2, 2], &[1.0, 2.0, 3.0, 4.0]);
    assert_eq!(stacked, Tensor::new([1, 2, 1], vec![31.0, 42.0]).unwrap());
}

#[test]
fn arithmetic_between_two_rearrangements_reaches_only_the_earlier_padding() {
    let mut net = Net::new();
    let (pads, ten) = (net.ints(&[0, 1, 0, 0]), net.scalar(10.0));
    let padded = net.node("Pad", &["x", &pads], &[]);
    let raised = net.node("Add", &[&padded, &ten], &[]);
    let turned = net.node("Transpose", &[&raised], &[]);
    assert_eq!(result(&net, &turned, &[2, 2], &[1.0, 2.0, 3.0, 4.0]).data(), [10.0, 10.0, 11.0, 13.0, 12.0, 14.0]);
    let again = net.node("Pad", &[&raised, &pads], &[]);
    assert_eq!(result(&net, &again, &[1, 2], &[1.0, 2.0]).data(), [0.0, 10.0, 11.0, 12.0]);
}

#[test]
fn a_quotient_is_multiplied_rightly_whichever_way_its_divisors_lie() {
    for (shape, expected) in [([1, 4, 1], [2.0, 2.0, 1.5, 1.0]), ([1, 1, 4], [1.875, 3.75, 5.625, 7.5])] {
        let mut net = Net::new();
        let divisors = net.floats(&Tensor::new(shape, vec![2.0, 4.0, 8.0, 16.0]).unwrap());
        let ones = net.floats(&Tensor::new([4, 1], vec![1.0; 4]).unwrap());
        let quotient = net.node("Div", &["x", &divisors], &[]);
        let product = net.node("MatMul", &[&quotient, &ones], &[]);
        let step = if shape[1] == 4 { 1.0 } else { 2.0 };
        let rows: Vec<_> = (1..=4).flat_map(|row| [step * row as f32; 4]).collect();
        assert_eq!(result(&net, &product, &[1, 4, 4], &rows).data(), expected);
    }
}

#[test]
fn padding_an_empty_tensor_gives_the_padding() {
    let mut net = Net::new();
    let (pads, fill) = (net.ints(&[0, 1, 0, 1]), net.scalar(7.0));
    let padded = net.node("Pad", &["x", &pads, &fill], &[]);
    assert_eq!(result(&net, &padded, &[2, 0], &[]), Tensor::new([2, 2], vec![7.0; 4]).unwrap());
}

#[test]
fn opset_6_broadcasts_from_an_axis() {
    let mut net = Net { opset: 6, ..Net::new() };
    let addend = net.floats(&Tensor::new([2], vec![10.0, 20.0]).unwrap());
    let sum = net.node("Add", &["x", &addend], &[("broadcast", Int(1)), ("axis", Int(0))]);
    assert_eq!(result(&net, &sum, &[2, 2], &[1.0, 2.0, 3.0, 4.0]).data(), [11.0, 12.0, 23.0, 24.0]);
}
