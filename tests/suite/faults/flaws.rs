//! Drivers that claim what they cannot do.

use fragconv::{Device, Engine, ErrorKind, Kernel, Precision, Reduction, Remedy, Tensor, selftest};

use super::wrappers::{FLAWS, Fault, Flaw, inject, with_flaws};
use super::{assert_sound, session, two_layers};
use crate::convolution::layer;
use crate::net::Attribute::Int;
use crate::net::{Net, Random};
use crate::rig::{Case, on};

/// The first failure among the self-test's checks whose names have `words`.
fn self_test(device: &Device, words: &str) -> Option<String> {
    let checks = selftest::checks(device).unwrap();
    let chosen: Vec<_> = checks.iter().filter(|check| check.name().contains(words)).collect();
    assert!(!chosen.is_empty());
    chosen.iter().find_map(|check| Some(format!("{}: {}", check.name(), check.run().err()?)))
}

#[test]
fn a_feature_that_fails_its_trial_is_done_without() {
    // The sum takes several passes, and the map is large enough for several targets.
    let case = layer("partial sums", [1, 2, 14, 16], [4, 2, 13, 7], &[]);
    for (flaw, words, feature, tolerance) in [
        (Flaw::NoBlending, "do not blend", "float-blending", 2e-5),
        (Flaw::BooleanCounts, "counts are inexact", "", 2e-5),
        (Flaw::NoCounts, "queries tell nothing", "float-blending", 2e-5),
        (Flaw::BlankRectangles, "rectangle textures", "rectangle-textures", 2e-5),
        (Flaw::TwoTargets, "draw buffer", "", 2e-5),
        (Flaw::HalfArrays, "lose digits", "float32-targets", 1e-2),
    ] {
        with_flaws(&[flaw], |device| {
            let info = device.info();
            assert!(info.workarounds[0].contains(words) && !info.features.contains(&feature.to_owned()), "{info:?}");
            for engine in [Engine::Fragment, Engine::Classic] {
                let outputs = session(device, &case, on(engine)).run(case.inputs()).unwrap();
                case.assert_near(&outputs, tolerance, &format!("{flaw:?} on {engine}"));
            }
            assert_eq!(self_test(device, "fragment: 16-bit"), None, "{flaw:?}");
        });
    }
    with_flaws(&[], |device| assert_eq!(device.info().workarounds, [""; 0]));
}

#[test]
fn draws_that_stop_are_an_error_with_or_without_counts() {
    let case = two_layers(5);
    for counts in [&[][..], &[Flaw::NoCounts]] {
        // At once, and in the midst of the trials.
        for after in [0, 1, 4, 9] {
            with_flaws(&[counts, &[Flaw::StopsDrawing(after)]].concat(), |device| {
                let error = session(device, &case, on(Engine::Fragment)).run(case.inputs()).unwrap_err();
                assert!(error.to_string().contains("draws nothing") && device.info().workarounds.is_empty(), "{error}");
            });
        }
        with_flaws(counts, |device| {
            for options in [on(Engine::Fragment), on(Engine::Classic), on(Engine::Fragment).precision(Precision::F16)] {
                let mut session = session(device, &case, options);
                FLAWS.set(counts.to_vec());
                inject(Fault::None);
                session.run(case.inputs()).unwrap();
                for after in 0..super::PASSES.get() - usize::from(counts.is_empty()) {
                    FLAWS.set([counts, &[Flaw::StopsDrawing(after)]].concat());
                    inject(Fault::None);
                    assert_eq!(session.run(case.inputs()).unwrap_err().kind(), ErrorKind::Driver, "after {after}");
                }
            }
            FLAWS.set(counts.to_vec());
            assert_sound(&mut session(device, &case, on(Engine::Fragment)), &case, Fault::None);
        });
    }
}

#[test]
fn a_kernel_that_discards_or_reduces_notices_that_draws_have_stopped() {
    with_flaws(&[], |device| {
        let source =
            "uniform sampler2D x; out float y; void main() { y = texture(x, vec2(0.5)).r; if (y > 1.0) discard; }";
        let mut kernel = Kernel::new(device, source).unwrap();
        kernel.set_input("x", &Tensor::zeros([8, 8]).unwrap()).unwrap();
        kernel.run(1).unwrap();
        FLAWS.set(vec![Flaw::StopsDrawing(0)]);
        assert_eq!(kernel.reduce("y", Reduction::Sum).unwrap_err().kind(), ErrorKind::Driver);
        kernel.run(1).unwrap();
        assert_eq!(kernel.read("y").unwrap_err().kind(), ErrorKind::Driver);
    });
}

#[test]
fn the_self_test_names_what_has_no_workaround() {
    for (flaw, words) in [
        (Flaw::HalfTextures, "do not read and compute 32-bit floats exactly"),
        (Flaw::StopsDrawing(0), "draws nothing"),
        (Flaw::ShortUploads, "values differ from the CPU's"),
    ] {
        with_flaws(&[flaw], |device| {
            let failure = self_test(device, "fragment: 1x1").expect("it went unnoticed");
            assert!(failure.contains(words), "{failure}");
        });
    }
}

#[test]
fn a_whole_quotient_or_root_is_whole_where_division_is_rough() {
    let mut random = Random(3);
    let [factors, divisors] = [4000, 4000].map(|most| Vec::from_iter((0..600).map(|_| random.within(1, most) as f32)));
    let products = factors.iter().zip(&divisors).zip([1.0, -1.0].iter().cycle()).map(|((a, b), sign)| a * b * sign);
    let input = Tensor::new([1, 1, 20, 30], products.collect()).unwrap();
    let mut net = Net::new();
    let [factors, divisors] = [factors, divisors].map(|list| net.floats(&Tensor::new([20, 30], list).unwrap()));
    let (quotient, seven) = (net.node("Div", &["x", &divisors], &[]), net.scalar(7.0));
    let [whole, whole_divisors] = ["x", &divisors].map(|x| net.node("Cast", &[x], &[("to", Int(7))]));
    let turned = net.node("Transpose", &[&quotient], &[]);
    let size = net.node("Abs", &[&quotient], &[]);
    let square = net.node("Mul", &[&size, &size], &[]);
    let (root, sevenths) = (net.node("Sqrt", &[&square], &[]), net.node("Div", &["x", &seven], &[]));
    let outputs = [
        net.node("Floor", &[&turned], &[]),
        net.node("Ceil", &[&sevenths], &[]),
        net.node("Cast", &[&quotient], &[("to", Int(6))]),
        net.node("Mod", &[&quotient, &seven], &[("fmod", Int(1))]),
        net.node("Equal", &[&root, &factors], &[]),
        net.node("Div", &[&whole, &whole_divisors], &[]),
        net.node("QuantizeLinear", &[&size, &seven], &[]),
    ];
    let case = Case { name: net.text.clone(), model: net.model(&outputs.each_ref().map(String::as_str)), input };
    let unrounded = Case::new("a quotient alone", &net, &quotient, case.input.clone());
    for units in [-2, 2] {
        with_flaws(&[Flaw::RoughDivision(units)], |device| {
            let run = |case: &Case| session(device, case, on(Engine::Fragment)).run(case.inputs()).unwrap();
            assert!(run(&unrounded) != unrounded.oracle());
            assert!(run(&case) == case.oracle());
            assert_eq!(self_test(device, "fragment: rounding"), None);
        });
    }
}

#[test]
fn a_driver_with_only_half_floats_refuses_what_needs_all_bits() {
    let mut net = Net::new();
    let (weights, half) = (net.floats(&Random(1).tensor(&[2, 2, 1, 1])), net.scalar(0.5));
    let (sums, sizes) = (net.node("Conv", &["x", &weights], &[]), net.node("Abs", &["x"], &[]));
    let (turned, grid) = (net.node("Transpose", &[&sizes], &[]), net.node("Tanh", &["x"], &[]));
    let outputs = [
        net.node("Greater", &[&sums, &half], &[]),
        net.node("Floor", &[&turned], &[]),
        net.node("ArgMax", &[&sums], &[]),
        net.node("GridSample", &["x", &grid], &[]),
    ];
    with_flaws(&[Flaw::HalfArrays], |device| {
        for output in &outputs {
            let case = Case::new("", &net, output, Random(2).tensor(&[1, 2, 3, 2]));
            let outcome = session(device, &case, on(Engine::Fragment)).run(case.inputs());
            // A rounding that is fused with its upload's only reader stores nothing before it.
            assert!(
                outcome
                    .as_ref()
                    .map_or_else(|error| error.remedy() == Some(Remedy::CpuEngine), |got| *got == case.oracle())
            );
            assert!(outcome.is_err() || output.starts_with("Floor"), "{output}");
        }
        assert_eq!(self_test(device, "fragment: rounding").or(self_test(device, "fragment: functions")), None);
    });
}
