//! Drivers that misbehave.

mod flaws;
mod wrappers;

use fragconv::{Device, Engine, Error, ErrorKind, Optimize, Options, Session};

use self::wrappers::{DELAY, Fault, Flaw, PASSES, REFUSALS, inject, with_device, with_flaws};
use crate::net::Attribute::Ints;
use crate::net::{Net, Random};
use crate::rig::{Case, on};

/// Two convolutions, named "first" and "second".
fn two_layers(side: usize) -> Case {
    let (mut random, mut net) = (Random(6), Net::new());
    for (name, input, weights) in [("first", "x", [2, 8, 3, 3]), ("second", "first", [1, 2, 3, 3])] {
        let weights = net.floats(&random.tensor(&weights));
        net.named(name, "Conv", &[input, &weights], &[("pads", Ints(vec![1; 4]))]);
    }
    Case::new("two layers", &net, "second", random.tensor(&[1, 8, side, side]))
}

fn session(device: &Device, case: &Case, options: Options) -> Session {
    Session::with_options(device, &case.model, &options.cache(false)).unwrap()
}

/// Returns how many passes the run took.
#[track_caller]
fn assert_sound(session: &mut Session, case: &Case, fault: Fault) -> usize {
    inject(fault);
    case.assert_near(&session.run(case.inputs()).unwrap(), 2e-5, &case.name);
    PASSES.get()
}

#[track_caller]
fn failure(session: &mut Session, case: &Case, fault: Fault, kind: ErrorKind, words: &str) -> Error {
    inject(fault);
    let error = session.run(case.inputs()).expect_err(&format!("{fault:?} went unnoticed"));
    inject(Fault::None);
    assert!(error.kind() == kind && error.to_string().contains(words), "{fault:?}: {error:?}");
    error
}

const ENGINES: [Engine; 4] = [Engine::Fragment, Engine::Classic, Engine::Compute, Engine::ComputeNaive];

#[test]
fn any_dropped_draw_or_dispatch_is_noticed() {
    for flaws in [&[][..], &[Flaw::BooleanCounts], &[Flaw::NoCounts]] {
        with_flaws(flaws, |device| {
            let case = two_layers(5);
            for engine in ENGINES {
                let mut session = session(device, &case, on(engine));
                // The textures now hold the right values, so a dropped pass would not even show in the result.
                let passes = assert_sound(&mut session, &case, Fault::None);
                assert!(passes >= 2);
                for pass in 0..passes {
                    // Without counts a draw gets a second try, so the drop of only one is made good.
                    if flaws == [Flaw::NoCounts] && matches!(engine, Engine::Fragment | Engine::Classic) {
                        assert_eq!(assert_sound(&mut session, &case, Fault::Drop(pass)), passes + 1);
                    } else {
                        failure(&mut session, &case, Fault::Drop(pass), ErrorKind::Driver, "the driver dropped");
                    }
                    assert_sound(&mut session, &case, Fault::None);
                }
            }
        });
    }
}

#[test]
fn a_lost_context_is_an_error() {
    with_device(|device| {
        let case = two_layers(5);
        for engine in ENGINES {
            failure(&mut session(device, &case, on(engine)), &case, Fault::Lose(1), ErrorKind::Driver, "was lost");
        }
        assert_eq!(device.live_objects(), 0);
    });
}

#[test]
fn a_lack_of_memory_is_met_with_smaller_tiles_or_an_error() {
    with_device(|device| {
        let case = two_layers(200);
        let mut session = session(device, &case, on(Engine::Fragment));
        failure(&mut session, &case, Fault::Memory(0), ErrorKind::OutOfMemory, "ran out of memory");
        assert_sound(&mut session, &case, Fault::Memory(3000));
        assert!(session.estimate(case.inputs()).unwrap().tiles > 1);
        drop(session);

        let mut session = self::session(device, &case, on(Engine::Fragment));
        REFUSALS.set(0);
        assert_sound(&mut session, &case, Fault::Memory(30_000));
        assert!(REFUSALS.get() > 0);
        drop(session);
        assert_eq!(device.live_objects(), 0);
    });
}

#[test]
fn a_refused_shader_or_framebuffer_is_an_error_that_can_be_got_over() {
    with_device(|device| {
        let case = two_layers(5);
        for engine in ENGINES {
            let mut session = session(device, &case, on(engine));
            let error = failure(&mut session, &case, Fault::Compile, ErrorKind::Compile, "could not compile");
            assert!(error.to_string().contains("layer \"first\"") && error.to_string().contains("syntax"), "{error}");
            failure(&mut session, &case, Fault::Framebuffer, ErrorKind::Unsupported, "framebuffer is incomplete");
            assert_sound(&mut session, &case, Fault::None);
        }
        assert_eq!(device.live_objects(), 0);
    });
}

#[test]
fn verifying_names_the_first_layer_that_is_wrong() {
    with_device(|device| {
        let case = two_layers(5);
        for engine in ENGINES {
            let verifying = || session(device, &case, on(engine).verify(true));
            let passes = assert_sound(&mut verifying(), &case, Fault::None);
            failure(&mut verifying(), &case, Fault::Misplace(0), ErrorKind::Numeric, "layer \"first\"");
            // The classic engine's layers share a program, whose uniforms are set only once.
            if engine != Engine::Classic {
                failure(&mut verifying(), &case, Fault::Misplace(passes - 1), ErrorKind::Numeric, "layer \"second\"");
            }
        }
    });
}

#[test]
fn tuning_picks_the_faster_candidate_unless_it_is_wrong() {
    with_device(|device| {
        let case = two_layers(5);
        for (fault, picks_blocks) in [(Fault::SlowTextures, true), (Fault::SlowTexturesAndEmptyBlocks, false)] {
            let mut session = session(
                device,
                &case,
                on(Engine::Fragment).optimize(Optimize::Throughput).tuning_time(std::time::Duration::MAX),
            );
            assert_sound(&mut session, &case, fault);
            let mut blocks = Vec::new();
            let watched = session.trace(case.inputs(), |step| {
                blocks.extend(step.shader().map(|text| text.contains("uniform Weights")));
                Ok::<_, Error>(())
            });
            assert_eq!((watched.is_ok(), blocks), (true, vec![picks_blocks; 2]), "{fault:?}");
        }
    });
}

#[test]
fn a_stopwatch_books_a_stall_to_the_layer_that_had_it() {
    with_device(|device| {
        let (case, stopwatch) = (two_layers(5), fragconv::timing::Stopwatch::new(device).unwrap());
        let mut session = session(device, &case, on(Engine::Fragment));
        assert_eq!(assert_sound(&mut session, &case, Fault::None), 2);
        for (pass, name) in ["first", "second"].into_iter().enumerate() {
            inject(Fault::Stall(pass));
            let timing = stopwatch.time(&mut session, case.inputs()).unwrap();
            assert_eq!(timing.layers[pass].name, name);
            assert!(timing.layers[pass].gpu >= DELAY && timing.gpu >= DELAY, "{timing:?}");
        }
    });
}

#[test]
fn a_reset_is_an_error_then_and_ever_after() {
    with_device(|device| {
        let case = two_layers(5);
        let mut session = session(device, &case, on(Engine::Fragment));
        failure(&mut session, &case, Fault::Reset(1), ErrorKind::Driver, "the GPU was reset");
        failure(&mut session, &case, Fault::None, ErrorKind::Driver, "the GPU was reset");
    });
}

#[test]
fn a_shader_that_is_refused_or_not_drawn_gives_way_to_a_smaller_one() {
    with_device(|device| {
        let case = two_layers(9);
        for fault in [Fault::RefuseLarge, Fault::BlankLarge] {
            let mut session = session(device, &case, on(Engine::Fragment));
            assert_sound(&mut session, &case, fault);
            // It does not try the large one again.
            assert_eq!(assert_sound(&mut session, &case, fault), session.estimate(case.inputs()).unwrap().draws);
        }
    });
}

#[test]
fn compiling_reports_each_program_even_if_nothing_is_drawn() {
    with_flaws(&[Flaw::StopsDrawing(0)], |device| {
        let case = two_layers(9);
        for fault in [Fault::None, Fault::RefuseLarge] {
            inject(fault);
            let programs = session(device, &case, on(Engine::Fragment)).compile(case.inputs()).unwrap();
            let told: Vec<_> =
                programs.iter().map(|program| (program.layer.as_str(), program.refusal.is_some())).collect();
            assert_eq!(told, ["first", "second"].map(|layer| (layer, fault == Fault::RefuseLarge)));
        }
    });
}
