//! Whatever the host has set, results are right and its state is unchanged.

use std::cell::RefCell;

use fragconv::glow::{self, HasContext};
use fragconv::{
    Conv, Device, DeviceOptions, Engine, ErrorKind, Kernel, Model, Options, Precision, Reduction, Session, Tensor,
};
use glutin::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::context::{Host, alone_on};
use super::hostile::{Questions, program, set_state};
use super::{assert_close, network, noise, on_cpu, planes};

const SIZE: [usize; 2] = [13, 9];

/// Its results leave 0 to 1 on both sides, where a clamp would show.
const KERNEL: &str = "uniform sampler2D x; out vec4 a; out float b;
    void main() { a = 8.0 * texelFetch(x, ivec2(gl_FragCoord.xy), 0) - 4.0; b = -a.g; }";

fn survives_hostile_state(host: &Host) {
    let (gl, model, texels) = (&host.gl, network(3, 10, 3), noise(4 * SIZE[0] * SIZE[1], 1));
    let (input, questions, program) = (planes(&texels, 3, SIZE), Questions::find(host), program(gl));
    let expected = on_cpu(&model, &input);
    let engines = [Engine::Fragment, Engine::Classic, Engine::Compute].map(|engine| Options::new().engine(engine));
    let kept: Vec<_> =
        engines.iter().filter_map(|options| Session::with_options(&host.device(), &model, options).ok()).collect();
    let (kept, cases) = (RefCell::new(kept), std::cell::Cell::new(0));
    let kernel = RefCell::new(None);

    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(any::<u16>(), 256), |rolls| {
        let mut rolls = rolls.into_iter();
        let mut dice = |sides: u32| u32::from(rolls.next().unwrap()) % sides;
        let from = host.texture(glow::TEXTURE_2D, glow::RGBA8, SIZE, Some(&texels));
        let to = host.texture(glow::TEXTURE_2D, glow::RGBA32F, SIZE, None);
        set_state(host, program, &mut dice);
        let before = questions.snapshot(host);
        let pending =
            [glow::NO_ERROR, glow::INVALID_ENUM, glow::INVALID_VALUE, glow::INVALID_OPERATION][dice(4) as usize];
        match pending {
            glow::INVALID_ENUM => unsafe { gl.enable(1) },
            glow::INVALID_VALUE => unsafe { gl.scissor(0, 0, -1, -1) },
            glow::INVALID_OPERATION => unsafe { gl.end_transform_feedback() },
            _ => {}
        }

        let case = cases.replace(cases.get() + 1);
        let device = unsafe { Device::from_loader(|name| host.address(name), &DeviceOptions::new()) }?;
        let (mut kept, mut kernel) = (kept.borrow_mut(), kernel.borrow_mut());
        let engine = case % kept.len();
        // Now and then, compiling, allocating and deleting also happen under this state.
        if case % 11 == 10 {
            kept[engine] = Session::with_options(&device, &model, &engines[engine])?;
            *kernel = None;
        }
        let session = &mut kept[engine];
        for _ in 0..2 {
            assert_close(session.run(std::slice::from_ref(&input))?[0].data(), expected.data(), 1e-4);
        }
        (0..2).try_for_each(|_| session.run_texture(&from.described(), &to.described()))?;

        let kernel = kernel.get_or_insert_with(|| Kernel::new(&device, KERNEL).unwrap());
        kernel.set_input("x", &input)?;
        kernel.run(1)?;
        let greens: Vec<_> = texels.chunks(4).map(|texel| 4.0 - 8.0 * texel[1]).collect();
        assert_close(kernel.read("b")?.data(), &greens, 1e-5);
        assert_close(&kernel.reduce("b", Reduction::Sum)?, &[greens.iter().sum()], 1e-3);

        // Failures, from well inside a call.
        assert_eq!(Kernel::new(&device, "out float a; void main() { a = b; }").unwrap_err().kind(), ErrorKind::Compile);
        let missing = fragconv::HostTexture::new(1 << 30, SIZE[0], SIZE[1]);
        assert_eq!(session.run_texture(&from.described(), &missing).unwrap_err().kind(), ErrorKind::Invalid);

        assert_eq!(unsafe { [gl.get_error(), gl.get_error()] }, [pending, glow::NO_ERROR]);
        let after = questions.snapshot(host);
        let changed: Vec<_> = before
            .iter()
            .filter(|(key, value)| after[key] != **value)
            .map(|(key, old)| (key, old, after[key]))
            .collect();
        assert!(changed.is_empty(), "{changed:x?}");

        set_state(host, program, &mut |_| 0);
        assert_close(planes(&host.read(&to), 3, SIZE).data(), expected.data(), 1e-4);
        unsafe {
            gl.bind_texture(glow::TEXTURE_2D, Some(from.name));
            assert_eq!(
                gl.get_tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER) as u32,
                glow::NEAREST_MIPMAP_LINEAR
            );
        }
        Ok(())
    });
    outcome.map_err(|failure| failure.to_string().lines().next().map(str::to_owned)).unwrap();
}

#[test]
fn hostile_state_on_gl_3_0() {
    alone_on("3.0 compat", survives_hostile_state);
}

#[test]
fn hostile_state_on_gl_3_3() {
    alone_on("3.3 core", survives_hostile_state);
}

#[test]
fn hostile_state_on_gl_4_5() {
    alone_on("4.5 core", survives_hostile_state);
    alone_on("4.5 compat", survives_hostile_state);
}

#[test]
fn hostile_state_on_es_3_0() {
    alone_on("3.0 es", survives_hostile_state);
}

/// Mesa gives an address for any name. Drivers on Windows and macOS give none for what they lack, and glow panics then.
#[test]
fn no_function_newer_than_the_driver_is_called() {
    alone_on("3.0 compat", |host| {
        let newer = "EXT OES KHR QueryBuffer i64 TexStorage Binary Barrier ImageTexture Compute Sync";
        let offered = |name: &str| !newer.split(' ').any(|part| name.contains(part));
        let loader =
            |name: &std::ffi::CStr| if offered(name.to_str().unwrap()) { host.address(name) } else { std::ptr::null() };
        let device =
            unsafe { Device::from_loader(loader, &DeviceOptions::new().profile(fragconv::Profile::Gl30)) }.unwrap();
        let (model, input) = (network(3, 10, 3), planes(&noise(4 * SIZE[0] * SIZE[1], 1), 3, SIZE));
        for engine in [Engine::Fragment, Engine::Classic] {
            let mut session = Session::with_options(&device, &model, &Options::new().engine(engine)).unwrap();
            let outputs = session.run(std::slice::from_ref(&input)).unwrap();
            assert_close(outputs[0].data(), on_cpu(&model, &input).data(), 1e-4);
        }
    });
}

#[test]
fn the_hosts_query_and_transform_feedback_go_on() {
    alone_on("4.5 core", |host| unsafe {
        let (gl, model, input) = (&host.gl, network(3, 4, 3), planes(&noise(4 * 13 * 9, 2), 3, SIZE));
        gl.use_program(Some(program(gl)));
        gl.bind_buffer_base(glow::TRANSFORM_FEEDBACK_BUFFER, 0, Some(gl.create_buffer().unwrap()));
        gl.buffer_data_u8_slice(glow::TRANSFORM_FEEDBACK_BUFFER, &[7; 256], glow::DYNAMIC_READ);
        gl.begin_transform_feedback(glow::POINTS);
        gl.begin_query(glow::ANY_SAMPLES_PASSED, gl.create_query().unwrap());

        let run = |options| Session::with_options(&host.device(), &model, &options)?.run(std::slice::from_ref(&input));
        assert_close(run(Options::new()).unwrap()[0].data(), on_cpu(&model, &input).data(), 1e-4);
        let halves = run(Options::new().precision(Precision::F16)).unwrap();
        assert_close(halves[0].data(), on_cpu(&model, &input).data(), 1e-2);

        assert!(!gl.get_parameter_bool(glow::TRANSFORM_FEEDBACK_PAUSED));
        gl.end_query(glow::ANY_SAMPLES_PASSED);
        gl.end_transform_feedback();
        let mut recorded = [0; 256];
        gl.get_buffer_sub_data(glow::TRANSFORM_FEEDBACK_BUFFER, 0, &mut recorded);
        assert_eq!((gl.get_error(), recorded), (glow::NO_ERROR, [7; 256]));
    });
}

#[test]
fn contexts_take_turns_on_one_thread() {
    alone_on("4.5 core", |host| {
        let model = Model::conv(Conv::new(Tensor::new([1, 1, 1, 1], vec![3.0]).unwrap()));
        let run = |session: &mut Session| {
            Ok::<_, fragconv::Error>(session.run(&[Tensor::new([1, 1], vec![2.0])?])?[0].data()[0])
        };
        let mut guest = Session::new(&host.device(), &model).unwrap();
        let mut headless = Session::new(&Device::open().unwrap(), &model).unwrap();
        for _ in 0..2 {
            assert_eq!((run(&mut headless).unwrap(), run(&mut guest).unwrap()), (6.0, 6.0));
        }
        drop(headless);
        assert!(host.context.is_current());

        // Its texture has a name that also means one of the session's in the first context.
        let other = Host::open_kind("core");
        let texture = other.texture(glow::TEXTURE_2D, glow::RGBA8, [1, 1], None);
        assert!(run(&mut guest).unwrap_err().to_string().contains("not current"));
        drop(guest);
        assert!(unsafe { other.gl.is_texture(texture.name) });

        drop(other);
        let options = DeviceOptions::new();
        let refusals = unsafe {
            [Device::from_loader(|name| host.address(name), &options), Device::from_glow(host.gl.clone(), &options)]
        };
        assert!(refusals.into_iter().all(|refusal| refusal.unwrap_err().kind() == ErrorKind::NoDriver));
    });
}
