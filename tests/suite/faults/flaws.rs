//! Drivers that claim what they cannot do.

use fragconv::{Device, Engine, ErrorKind, Kernel, Precision, Reduction, Tensor, selftest};

use super::wrappers::{FLAWS, Fault, Flaw, inject, with_flaws};
use super::{assert_sound, session, two_layers};
use crate::convolution::layer;
use crate::rig::{assert_close, on};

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
                assert_close(&outputs, &case.oracle(), tolerance, &format!("{flaw:?} on {engine}"));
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
