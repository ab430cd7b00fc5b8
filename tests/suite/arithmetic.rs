//! Rounding, NaN and outliers give what ONNX's step-by-step arithmetic in 32 bits gives.

use fragconv::selftest::Reference;
use fragconv::{Engine, Session, Tensor};

use crate::net::Attribute::{Float, Int, Ints};
use crate::net::{Message, Net, Random};
use crate::rig::{Case, Rig, on};

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(shape, values.to_vec()).unwrap()
}

#[test]
fn one_odd_value_spoils_no_result_that_does_not_see_it() {
    let (rig, mut random, mut net) = (Rig::open(None), Random(1), Net::new());
    let weights = net.floats(&random.tensor(&[48, 48, 3, 3]));
    let sums = net.node("Conv", &["x", &weights], &[("pads", Ints(vec![1; 4]))]);
    let mut case = Case::new("deep", &net, &sums, random.tensor(&[1, 48, 12, 24]));
    let options = on(Engine::Fragment);
    for (odd, options) in
        [(1e6, options.clone()), (f32::NAN, options.clone().tile(12)), (f32::INFINITY, options.verify(true))]
    {
        let mut session = rig.session(&case.model, &options);
        for value in [0.5, odd] {
            case.input.data_mut()[1000] = value;
            let pending = session.submit(&[(&case.input).into()]).unwrap();
            case.assert_near(&pending.collect().unwrap(), 2e-5, &format!("{value}"));
            // Winograd's method is kept for as long as the data allow it.
            let programs = session.estimate(case.inputs()).unwrap().programs;
            assert!(
                !rig.device.info().software
                    || std::env::var(crate::rig::ASSUME).is_ok()
                    || (programs > 4) == (value == 0.5)
            );
        }
    }
}

#[test]
fn a_reference_holds_each_value_to_its_own_terms() {
    let mut net = Net::new();
    let weights = net.floats(&tensor(&[1, 1, 2], &[1.0, -1.0]));
    let differences = net.node("Conv", &["x", &weights], &[]);
    let input = tensor(&[1, 1, 6], &[1e3, 1e3, 2.0, 1.0, f32::NAN, 0.0]);
    let reference = Reference::new(&net.model(&[&differences]), &[input], 1e-3).unwrap();
    let check = |values: [f32; 4]| reference.check(&[tensor(&[1, 1, 5], &[&values[..], &[f32::NAN]].concat())]);
    assert_eq!(check([0.5, 998.0, 1.0, f32::NAN]), Ok(0.5));
    for (at, wrong) in [(0, f32::NAN), (0, 1.5), (2, 1.01), (3, 0.0), (3, f32::INFINITY)] {
        let mut values = [0.0, 998.0, 1.0, f32::NAN];
        values[at] = wrong;
        assert_eq!(check(values).unwrap_err().place, [0, at]);
    }
    assert!(reference.check(&[tensor(&[1], &[0.0])]).is_err());
}

#[test]
fn each_step_is_rounded_on_every_engine_and_verifying_agrees() {
    let (rig, mut net) = (Rig::open(None), Net::new());
    let [factor, seven, third] = [0.7, 7.0, 1.0 / 3.0].map(|value| net.scalar(value));
    let ones = net.floats(&tensor(&[1, 1, 3, 7], &[1.0; 21]));
    let (sums, others) = (net.node("Conv", &["x", &ones], &[]), net.node("Conv", &["x", &ones], &[]));
    let steps = [
        net.node("Mul", &["x", &factor], &[]),
        net.node("Div", &[&sums, &seven], &[]),
        net.node("Mul", &[&others, &third], &[]),
        net.node("AveragePool", &["x"], &[("kernel_shape", Ints(vec![3, 7]))]),
        net.node("ReduceMean", &["x"], &[]),
    ];
    let floors = steps.map(|step| net.node("Floor", &[&step], &[]));
    let model = net.model(&floors.each_ref().map(String::as_str));
    for options in [on(Engine::Cpu), on(Engine::Fragment).verify(true)] {
        let mut session = rig.session(&model, &options);
        for value in [10.0, 30.0, 41.0, 47.0, 55.0, 61.0, 83.0] {
            let results = session.run(&[tensor(&[1, 1, 3, 7], &[value; 21])]).unwrap();
            let firsts: Vec<_> = results.iter().map(|result| result.data()[0]).collect();
            let want = [value * 0.7, 3.0 * value, 21.0 * value * (1.0 / 3.0), value, value].map(f32::floor);
            assert_eq!(firsts, want, "{options:?}");
        }
    }
}

#[test]
fn verifying_passes_a_sum_that_may_round_either_way() {
    let (rig, mut net) = (Rig::open(None), Net::new());
    // Tenths do not add up exactly, and the order of a sum decides on which side of a whole number it ends.
    let weights = net.floats(&tensor(&[4, 4, 3, 3], &[0.1; 144]));
    let sums = net.node("Conv", &["x", &weights], &[]);
    let floors = net.node("Floor", &[&sums], &[]);
    let digits = Random(4).list(1600, 0, 9).into_iter().map(|digit| digit as f32);
    let case = Case::new("", &net, &floors, Tensor::new([1, 4, 20, 20], digits.collect()).unwrap());
    assert!(rig.run(&case, &on(Engine::Fragment).verify(true)) != case.oracle());
}

#[test]
fn every_function_passes_on_nan_and_meets_infinity() {
    let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, 1.0, -1.0, 0.5, -2.5];
    let (rig, mut net) = (Rig::open(None), Net::new());
    let unary = "Abs Neg Sign Exp Log Sqrt Reciprocal Floor Ceil Round Erf Sin Cos Atan Sinh Asinh Relu LeakyRelu Sigmoid Tanh \
                 HardSigmoid Elu Softplus Softsign IsNaN IsInf";
    let (others, pair) = (net.floats(&tensor(&[8, 1], &odd)), [("kernel_shape", Ints(vec![1, 2]))]);
    let mut outputs: Vec<_> = unary.split(' ').map(|op| net.node(op, &["x"], &[])).collect();
    outputs.extend(["Pow", "Min", "Max", "Div", "PRelu", "Less"].map(|op| net.node(op, &["x", &others], &[])));
    let [root, six] = [0.5, 6.0].map(|value| net.scalar(value));
    outputs.extend([net.node("Pow", &["x", &six], &[]), net.node("Clip", &["x", &root, &six], &[])]);
    outputs.push(net.node("MaxPool", &["x"], &pair));
    let input = tensor(&[1, 1, 8, 8], &odd.repeat(8));
    let failures = outputs.iter().filter_map(|output| {
        let case = Case::new("", &net, output, input.clone());
        let got = rig.run(&case, &on(Engine::Fragment));
        let at = Reference::new(&case.model, case.inputs(), 2e-5).unwrap().check(&got).err()?.place[1];
        Some(format!("{output} of {} and {} is {}", odd[at % 8], odd[at / 8], got[0].data()[at]))
    });
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_lone_query_sees_every_key_and_others_only_those_up_to_their_own() {
    let mut net = Net::new();
    let (keys, values) =
        (net.floats(&tensor(&[1, 3, 1], &[0.0; 3])), net.floats(&tensor(&[1, 3, 1], &[3.0, 6.0, 12.0])));
    let one_way = [("num_heads", Int(1)), ("unidirectional", Int(1))];
    let mixed = net.node("com.microsoft.MultiHeadAttention", &["x", &keys, &values], &one_way);
    let mut session = Session::on_cpu(&net.model(&[&mixed]));
    assert_eq!(session.run(&[tensor(&[1, 1, 1], &[1.0])]).unwrap()[0].data(), [7.0]);
    assert_eq!(session.run(&[tensor(&[1, 2, 1], &[1.0; 2])]).unwrap()[0].data(), [3.0, 4.5]);
}

#[test]
fn zeros_are_quantised_at_a_scale_of_one() {
    let mut net = Net::new();
    let node = Net::message(&["bytes", "scale", "zero"], "DynamicQuantizeLinear", &["x"], &[]);
    net.graph = net.graph.bytes(1, node);
    let case =
        Case { name: String::new(), model: net.model(&["bytes", "scale", "zero"]), input: tensor(&[2], &[0.0; 2]) };
    for results in [case.oracle(), Rig::open(None).run(&case, &on(Engine::Fragment))] {
        assert_eq!(Vec::from_iter(results.iter().map(Tensor::data)), [&[0.0, 0.0][..], &[1.0], &[0.0]]);
    }
}

#[test]
fn a_normalisation_takes_its_epsilon_and_no_axes_mean_all() {
    let mut net = Net { opset: 29, ..Net::new() };
    let result = net.node("MeanVarianceNormalization", &["x"], &[("axes", Ints(vec![])), ("epsilon", Float(3.0))]);
    assert_eq!(Case::new("", &net, &result, tensor(&[1, 2], &[1.0, 3.0])).oracle()[0].data(), [-0.25, 0.25]);
}

#[test]
fn an_integer_product_takes_its_scales_in_either_order() {
    let mut net = Net::new();
    let left = net.node("Cast", &["x"], &[("to", Int(2))]);
    let right = net.constant(&[2, 2], Message::default().ints(2, &[2]).bytes(9, [1, 0, 0, 1]));
    let (one, by_column) = (net.scalar(2.0), net.floats(&tensor(&[2], &[1.0, 10.0])));
    for scales in [[&one, &by_column], [&by_column, &one]] {
        let product = net.node("com.microsoft.MatMulIntegerToFloat", &[&left, &right, scales[0], scales[1]], &[]);
        let case = Case::new("", &net, &product, tensor(&[2, 2], &[1.0, 2.0, 3.0, 4.0]));
        assert_eq!(case.oracle()[0].data(), [2.0, 40.0, 6.0, 80.0]);
    }
}
