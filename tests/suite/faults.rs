//! Drivers that misbehave. The device is given wrappers around some of GL's functions, which fail on demand.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::time::Duration;

use fragconv::{Device, DeviceOptions, Engine, Error, ErrorKind, Optimize, Options, Session};
use glutin::api::egl;
use glutin::config::{ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder};
use glutin::prelude::*;

use crate::net::Attribute::Ints;
use crate::net::{Net, Random};
use crate::rig::{Case, assert_close, on};

const DELAY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// The draw or dispatch after this many does nothing.
    Drop(usize),
    /// The draw or dispatch after this many loses the context.
    Lose(usize),
    /// The passes after this many get wrong uniforms, and so read their input one row too far down.
    Misplace(usize),
    /// Array textures of more texels than this cannot be allocated.
    Memory(i32),
    /// Draws take a twentieth of a second, except those that have their weights in a uniform block.
    SlowTextures,
    /// The same, and uniform blocks hold zeros.
    SlowTexturesAndEmptyBlocks,
    /// This draw takes a twentieth of a second.
    Stall(usize),
    Framebuffer,
    Compile,
}

thread_local! {
    static FAULT: Cell<Fault> = const { Cell::new(Fault::None) };
    /// The draws and dispatches since the fault was set.
    static PASSES: Cell<usize> = const { Cell::new(0) };
    /// What `glGetError` gives next, and how many allocations were refused.
    static ERROR: Cell<u32> = const { Cell::new(0) };
    static REFUSALS: Cell<usize> = const { Cell::new(0) };
    /// A uniform block was bound since the last draw.
    static HAS_BLOCK: Cell<bool> = const { Cell::new(false) };
    static REAL: RefCell<HashMap<String, *const c_void>> = RefCell::default();
}

fn inject(fault: Fault) {
    FAULT.set(fault);
    PASSES.set(0);
}

/// Counts a pass, and says whether it runs.
fn pass_runs() -> bool {
    let index = PASSES.replace(PASSES.get() + 1);
    FAULT.get() != Fault::Drop(index) && !is_lost()
}

fn is_lost() -> bool {
    matches!(FAULT.get(), Fault::Lose(after) if PASSES.get() > after)
}

/// Defines `wrapper`, which finds the stand-in for a function. In each body, the name means the driver's function.
macro_rules! wrappers {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {
        #[allow(non_snake_case)]
        fn wrapper(name: &str) -> Option<*const c_void> {
            $(if name == stringify!($name) {
                extern "system" fn stand_in($($argument: $kind),*) $(-> $result)? {
                    let real = REAL.with_borrow(|real| real[stringify!($name)]);
                    let $name = unsafe {
                        std::mem::transmute::<*const c_void, extern "system" fn($($kind),*) $(-> $result)?>(real)
                    };
                    $body
                }
                return Some(stand_in as *const c_void);
            })*
            None
        }
    };
}

wrappers! {
    fn glDrawArrays(mode: u32, first: i32, count: i32) {
        let slow = !HAS_BLOCK.take() && matches!(FAULT.get(), Fault::SlowTextures | Fault::SlowTexturesAndEmptyBlocks);
        if slow || FAULT.get() == Fault::Stall(PASSES.get()) {
            std::thread::sleep(DELAY);
        }
        if pass_runs() {
            glDrawArrays(mode, first, count);
        }
    }
    fn glBindBufferRange(target: u32, index: u32, buffer: u32, offset: isize, size: isize) {
        HAS_BLOCK.set(target == glow::UNIFORM_BUFFER);
        glBindBufferRange(target, index, buffer, offset, size);
    }
    fn glBufferData(target: u32, size: isize, data: *const u8, usage: u32) {
        let (zeros, empty) = (vec![0; size as usize], FAULT.get() == Fault::SlowTexturesAndEmptyBlocks);
        glBufferData(target, size, if empty && target == glow::UNIFORM_BUFFER { zeros.as_ptr() } else { data }, usage);
    }
    fn glDispatchCompute(x: u32, y: u32, z: u32) {
        if pass_runs() {
            glDispatchCompute(x, y, z);
        }
    }
    fn glUniform2iv(location: i32, count: i32, values: *const [i32; 2]) {
        let [x, y] = unsafe { *values };
        let moved = matches!(FAULT.get(), Fault::Misplace(after) if PASSES.get() >= after);
        glUniform2iv(location, count, if moved { &[x, y + 1] } else { values });
    }
    fn glGetError() -> u32 {
        match ERROR.take() {
            _ if is_lost() => glow::CONTEXT_LOST,
            glow::NO_ERROR => glGetError(),
            error => error,
        }
    }
    fn glTexStorage3D(target: u32, levels: i32, format: u32, width: i32, height: i32, layers: i32) {
        if matches!(FAULT.get(), Fault::Memory(most) if width * height * layers > most) {
            ERROR.set(glow::OUT_OF_MEMORY);
            REFUSALS.set(REFUSALS.get() + 1);
        } else {
            glTexStorage3D(target, levels, format, width, height, layers);
        }
    }
    fn glCheckFramebufferStatus(target: u32) -> u32 {
        if FAULT.get() == Fault::Framebuffer { glow::FRAMEBUFFER_UNSUPPORTED } else { glCheckFramebufferStatus(target) }
    }
    fn glShaderSource(shader: u32, count: i32, texts: *const *const c_char, lengths: *const i32) {
        match FAULT.get() {
            Fault::Compile => glShaderSource(shader, 1, &c"no such shader".as_ptr(), std::ptr::null()),
            _ => glShaderSource(shader, count, texts, lengths),
        }
    }
}

/// Runs `test` with a device in a context whose functions are wrapped.
fn with_device(test: impl FnOnce(&Device)) {
    let device = egl::device::Device::query_devices().unwrap().next().expect("there is no EGL device");
    let display = unsafe { egl::display::Display::with_device(&device, None) }.unwrap();
    let template = ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).build();
    let config = unsafe { display.find_configs(template) }.unwrap().next().unwrap();
    let attributes = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(None)).build(None);
    let _context = unsafe { display.create_context(&config, &attributes) }.unwrap().make_current_surfaceless().unwrap();
    let load = |name: &CStr| {
        let (name, real) = (name.to_str().unwrap(), display.get_proc_address(name));
        REAL.with_borrow_mut(|known| known.insert(name.to_owned(), real));
        wrapper(name).unwrap_or(real)
    };
    let context = Arc::new(unsafe { glow::Context::from_loader_function_cstr(load) });
    test(&unsafe { Device::from_glow(context, &DeviceOptions::new()) }.unwrap());
}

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
    assert_close(&session.run(case.inputs()).unwrap(), &case.oracle(), 2e-5, &case.name);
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
    with_device(|device| {
        let case = two_layers(5);
        for engine in ENGINES {
            let mut session = session(device, &case, on(engine));
            // The textures now hold the right values, so a dropped pass would not even show in the result.
            let passes = assert_sound(&mut session, &case, Fault::None);
            assert!(passes >= 2);
            for pass in 0..passes {
                failure(&mut session, &case, Fault::Drop(pass), ErrorKind::Driver, "the driver dropped");
                assert_sound(&mut session, &case, Fault::None);
            }
        }
    });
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
            let mut session = session(device, &case, on(Engine::Fragment).optimize(Optimize::Throughput));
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
