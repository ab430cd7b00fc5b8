//! Integers, indices and comparisons are exact in any storage, or else an error.

use fragconv::{Engine, ErrorKind, Precision, Session, Tensor};

use crate::media::assert_says;
use crate::net::Attribute::Int;
use crate::net::{Net, Random};
use crate::rig::{Case, Rig, on};

const TO_INTEGER: &[(&str, crate::net::Attribute)] = &[("to", Int(7))];

fn list(values: &[f32]) -> Tensor {
    Tensor::new([1, values.len()], values.to_vec()).unwrap()
}

/// Holds both engines, with 16-bit storage, to `want` bit for bit.
#[track_caller]
fn assert_gives(rig: &Rig, net: &Net, output: &str, input: Tensor, want: &[f32]) {
    let case = Case::new("exact", net, output, input);
    for engine in [Engine::Cpu, Engine::Fragment] {
        assert_eq!(rig.run(&case, &on(engine).precision(Precision::F16))[0].data(), want, "{engine}: {}", case.name);
    }
}

#[test]
fn indices_keep_their_bits_in_f16() {
    let (rig, mut net) = (Rig::open(None), Net::new());
    let computed = net.node("Neg", &["x"], &[]);
    let index = net.node("ArgMax", &[&computed], &[("axis", Int(1))]);
    assert_gives(&rig, &net, &index, list(&[-0.1, -0.7, -0.70001, -0.3]), &[2.0]);

    let mut net = Net::new();
    let index = net.node("ArgMax", &["x"], &[("axis", Int(3))]);
    let moved = net.node("Concat", &[&index, &index], &[("axis", Int(1))]);
    let moved = net.node("Cast", &[&moved], &[("to", Int(1))]);
    let moved = net.node("Concat", &[&moved, &moved], &[("axis", Int(1))]);
    let mut input = Tensor::zeros([1, 2, 1, 4100]).unwrap();
    (input.data_mut()[2049], input.data_mut()[8199]) = (0.7, 0.1);
    assert_gives(&rig, &net, &moved, input, &[2049.0, 4099.0].repeat(4));
}

#[test]
fn powers_remainders_and_quotients_are_exact() {
    let rig = Rig::open(None);
    let check = |op, attributes: &[_], left: &[f32], right: &[f32], want: &[f32]| {
        let mut net = Net::new();
        let right = net.floats(&list(right));
        let result = net.node(op, &["x", &right], attributes);
        assert_gives(&rig, &net, &result, list(left), want);
    };
    let powers = [f32::INFINITY, 125.0, -8.0, 1.0, 0.25, 14_348_907.0];
    check("Pow", &[], &[0.0, 5.0, -2.0, 0.0, 2.0, 3.0], &[-3.0, 3.0, 3.0, 0.0, -2.0, 15.0], &powers);
    let mut random = Random(1);
    let [left, right] = [1e6, 7.0].map(|scale| Vec::from_iter(random.tensor(&[64]).data().iter().map(|x| x * scale)));
    let (left, right) = ([&left[..], &[0.5, 8.0, 6.0, 1e30]].concat(), [&right[..], &[0.1, 2.0, 6.0, 3e-5]].concat());
    let rests: Vec<_> = left.iter().zip(&right).map(|(a, b)| a % b).collect();
    check("Mod", &[("fmod", Int(1))], &left, &right, &rests);

    let mut net = Net::new();
    let (whole, divisors) = (net.node("Cast", &["x"], TO_INTEGER), net.ints(&[3, 7, -41, 1]));
    let quotient = net.node("Div", &[&whole, &divisors], &[]);
    let dividends = list(&[16_777_215.0, -16_777_214.0, 16_777_200.0, 16_777_215.0]);
    assert_gives(&rig, &net, &quotient, dividends, &[5_592_405.0, -2_396_744.0, -409_200.0, 16_777_215.0]);
}

#[test]
fn narrow_integers_wrap_around() {
    let mut net = Net::new();
    let bytes = net.node("Cast", &["x"], &[("to", Int(2))]);
    let sum = net.node("Add", &[&bytes, &bytes], &[]);
    let signed = net.node("Cast", &[&sum], &[("to", Int(3))]);
    assert_gives(&Rig::open(None), &net, &signed, list(&[200.0, 100.0, 3.0]), &[-112.0, -56.0, 6.0]);
}

#[test]
fn a_range_is_exact_past_what_a_float_holds() {
    let mut net = Net::new();
    let [start, end, step] = [16_777_217, 16_777_220, 1].map(|number| net.ints(&[number]));
    let range = net.node("Range", &[&start, &end, &step], &[]);
    let steps = net.node("Sub", &[&range, &start], &[]);
    assert_gives(&Rig::open(None), &net, &steps, list(&[0.0]), &[0.0, 1.0, 2.0]);
    assert_says(&Session::on_cpu(&net.model(&[&range])).run(&[list(&[0.0])]).unwrap_err().to_string(), "16777217");
}

#[test]
fn opset_6_compares_from_an_axis() {
    let mut net = Net { opset: 6, ..Net::new() };
    let bounds = net.floats(&Tensor::new([2], vec![1.5, 3.5]).unwrap());
    let greater = net.node("Greater", &["x", &bounds], &[("broadcast", Int(1)), ("axis", Int(0))]);
    let input = Tensor::new([2, 2], vec![1.0, 2.0, 3.0, 4.0]).unwrap();
    assert_gives(&Rig::open(None), &net, &greater, input, &[0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn a_rounded_integer_or_a_stray_index_is_an_error() {
    let (rig, mut net) = (Rig::open(None), Net::new());
    let (whole, table) =
        (net.node("Cast", &["x"], TO_INTEGER), net.floats(&Tensor::new([3], vec![5.0, 6.0, 7.0]).unwrap()));
    let (square, picked) = (net.node("Mul", &[&whole, &whole], &[]), net.node("Gather", &[&table, &whole], &[]));
    for engine in [Engine::Cpu, Engine::Fragment] {
        for (output, sound, bad, words) in [(&square, 9.0, 4097.0, "exact only below"), (&picked, 5.0, 3.0, "index 3")]
        {
            let mut session = rig.session(&net.model(&[output]), &on(engine));
            assert_says(&session.run(&[list(&[1.0, bad])]).unwrap_err().to_string(), words);
            assert_eq!(session.run(&[list(&[1.0, -3.0])]).unwrap()[0].data()[1], sound);
        }
    }
    net.declare(11, "count", 7);
    let mut session = Session::on_cpu(&net.model(&["count"]));
    assert_eq!(session.run(&[list(&[0.0]), list(&[2e7])]).unwrap_err().kind(), ErrorKind::TooLarge);
}
