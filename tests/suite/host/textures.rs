//! From one of the host's textures to another.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use fragconv::glow::{self, HasContext, RGBA8, RGBA16F, RGBA32F, TEXTURE_2D, TEXTURE_RECTANGLE};
use fragconv::imaging::Effect;
use fragconv::{
    Conv, Device, DeviceOptions, Engine, ErrorKind, HostTexture, Kernel, Model, Options, Precision, Session, Tensor,
};

use super::context::{Host, alone_on};
use super::{assert_close, network, noise, on_cpu, planes};
use crate::net::Attribute::Int;
use crate::net::Net;
use crate::segments::{with_data_dependent_size, with_global_pooling};

const SIZE: [usize; 2] = [37, 22];

fn turned_over(texels: &[f32], width: usize, turn: bool) -> Vec<f32> {
    if turn { texels.chunks(4 * width).rev().flatten().copied().collect() } else { texels.to_vec() }
}

/// How a result of one to four channels fills RGBA texels.
fn as_texels(result: &Tensor) -> Vec<f32> {
    let planes: Vec<_> = result.data().chunks(result.shape()[2] * result.shape()[3]).collect();
    let texel = |at: usize| match planes[..] {
        [grey] => [grey[at], grey[at], grey[at], 1.0],
        _ => std::array::from_fn(|lane| planes.get(lane).map_or(f32::from(lane == 3), |plane| plane[at])),
    };
    (0..planes[0].len()).flat_map(texel).collect()
}

fn every_kind_of_texture(host: &Host) {
    let (device, texels) = (host.device(), noise(4 * SIZE[0] * SIZE[1], 3));
    let rectangles = device.info().features.contains(&"rectangle-textures".to_owned());
    let engines = Engine::ALL.iter().filter(|&&engine| engine != Engine::Cpu && device.supports(engine).is_ok());
    for (case, (&engine, tile)) in engines.flat_map(|engine| [(engine, 99), (engine, 12)]).enumerate() {
        let (inputs, outputs) = [(3, 3), (4, 1), (1, 4), (2, 2), (3, 4)][case % 5];
        let model = network(inputs, 5, outputs);
        let expected = as_texels(&on_cpu(&model, &planes(&texels, inputs, SIZE)));
        let mut session = Session::with_options(&device, &model, &Options::new().engine(engine).tile(tile)).unwrap();
        for (variant, formats) in [[RGBA8, RGBA32F], [RGBA32F, RGBA8], [RGBA32F, RGBA16F]].into_iter().enumerate() {
            let target = |end| if rectangles && variant == end { TEXTURE_RECTANGLE } else { TEXTURE_2D };
            let turned = [(case + variant) % 2 == 0, (case + variant) % 3 == 0];
            let from = host.texture(target(0), formats[0], SIZE, Some(&turned_over(&texels, SIZE[0], turned[0])));
            let to = host.texture(target(1), formats[1], SIZE, None);
            let input = from.described().channels(inputs).bottom_up(turned[0]);
            session.run_texture(&input, &to.described().bottom_up(turned[1])).unwrap();
            let tolerance = if formats[1] == RGBA32F { 1e-4 } else { 0.6 / 255.0 };
            assert_close(&turned_over(&host.read(&to), SIZE[0], turned[1]), &expected, tolerance);
        }
    }
}

#[test]
fn every_engine_format_and_orientation_matches_the_cpu() {
    alone_on("4.5 core", every_kind_of_texture);
    alone_on("3.0 es", every_kind_of_texture);
}

#[test]
fn models_in_several_segments_run_between_textures() {
    alone_on("4.5 core", |host| {
        let (device, size) = (host.device(), [150, 12]);
        for (net, output) in [with_data_dependent_size(), with_global_pooling()] {
            let model = net.model(&[&output]);
            let mut session = Session::with_options(&device, &model, &Options::new().tile(64)).unwrap();
            for seed in [3, 4] {
                let texels = noise(4 * size[0] * size[1], seed);
                let [from, to] =
                    [Some(&texels[..]), None].map(|texels| host.texture(TEXTURE_2D, RGBA32F, size, texels));
                session.run_texture(&from.described(), &to.described()).unwrap();
                assert_close(&host.read(&to), &as_texels(&on_cpu(&model, &planes(&texels, 3, size))), 1e-4);
            }
        }
    });
}

thread_local! {
    static COSTLY_CALLS: RefCell<Vec<&'static CStr>> = const { RefCell::new(Vec::new()) };
    static FINISHED: Cell<bool> = const { Cell::new(false) };
}

/// A loader whose functions note each call that allocates, compiles, uploads, reads back or waits.
fn noting(host: &Host, wanted: &CStr) -> *const c_void {
    macro_rules! note {
        ($($name:literal($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
            if wanted == $name {
                static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                unsafe extern "system" fn noted($($argument: $kind),*) $(-> $result)? {
                    COSTLY_CALLS.with_borrow_mut(|calls| calls.push($name));
                    type Real = unsafe extern "system" fn($($kind),*) $(-> $result)?;
                    unsafe { std::mem::transmute::<*mut c_void, Real>(REAL.load(Ordering::Relaxed))($($argument),*) }
                }
                REAL.store(host.address(wanted).cast_mut(), Ordering::Relaxed);
                return noted as *const c_void;
            }
        )*};
    }
    note! {
        c"glGenTextures"(count: i32, names: usize);
        c"glGenFramebuffers"(count: i32, names: usize);
        c"glGenBuffers"(count: i32, names: usize);
        c"glGenQueries"(count: i32, names: usize);
        c"glCreateProgram"() -> u32;
        c"glFinish"();
        c"glGetQueryObjectuiv"(query: u32, name: u32, value: usize);
        c"glMapBufferRange"(target: u32, start: isize, length: isize, access: u32) -> usize;
        c"glReadPixels"(x: i32, y: i32, width: i32, height: i32, format: u32, scalar: u32, to: usize);
    }
    if wanted == c"glClientWaitSync" {
        // A fence is asked with no time to wait, and has passed only if the test has finished the GPU's work.
        extern "system" fn ask(_fence: usize, _flags: u32, nanoseconds: u64) -> u32 {
            assert_eq!(nanoseconds, 0);
            if FINISHED.get() { glow::ALREADY_SIGNALED } else { glow::TIMEOUT_EXPIRED }
        }
        return ask as *const c_void;
    }
    host.address(wanted)
}

#[test]
fn later_frames_only_draw_and_are_right() {
    alone_on("4.5 core", |host| {
        let device = unsafe { Device::from_loader(|name| noting(host, name), &DeviceOptions::new()) }.unwrap();
        let (tiled, upscaler) = (Options::new().tile(10), Effect::upscaler().model().clone());
        let cases = [
            (upscaler, tiled.clone(), 1e-4),
            (network(3, 5, 3), tiled.clone().engine(Engine::Classic), 1e-4),
            (network(3, 5, 3), tiled.engine(Engine::Compute), 1e-4),
            (network(3, 5, 3), Options::new().precision(Precision::F16), 1e-2),
        ];
        for (model, options, tolerance) in cases {
            let mut session = Session::with_options(&device, &model, &options).unwrap();
            let size = session.texture_output_size(&HostTexture::new(1, SIZE[0], SIZE[1])).unwrap();
            for frame in 0..7 {
                // The GPU keeps up at first, and then falls behind.
                FINISHED.set(frame < 4);
                let texels = noise(4 * SIZE[0] * SIZE[1], frame);
                let from = host.texture(TEXTURE_2D, RGBA8, SIZE, Some(&texels));
                let to = host.texture(TEXTURE_2D, RGBA32F, size.into(), None);
                session.run_texture(&from.described(), &to.described()).unwrap();
                let mut calls = COSTLY_CALLS.take();
                assert!(frame > 0 || calls.contains(&c"glGenTextures"));
                // Finished frames' checks are read. Each further frame in flight needs checks of its own.
                let allowed = if frame < 4 {
                    [c"glGetQueryObjectuiv", c"glMapBufferRange"]
                } else {
                    [c"glGenQueries", c"glGenBuffers"]
                };
                calls.retain(|call| !allowed.contains(call));
                assert!(frame < 3 || calls.is_empty(), "{options:?}, frame {frame}: {calls:?}");
                if frame == 3 {
                    assert_close(&host.read(&to), &as_texels(&on_cpu(&model, &planes(&texels, 3, SIZE))), tolerance);
                }
            }
        }
    });
}

#[test]
fn a_fault_in_any_frame_is_reported_once_the_gpu_has_finished_it() {
    let mut net = Net::new();
    let (whole, table) = (net.node("Cast", &["x"], &[("to", Int(7))]), net.floats(&Tensor::zeros([3]).unwrap()));
    let (picked, root) = (net.node("Gather", &[&table, &whole], &[]), net.node("Sqrt", &["x"], &[]));
    let square = net.node("Mul", &[&whole, &whole], &[]);
    let scale = |factor| Model::conv(Conv::new(Tensor::new([3, 3, 3, 3], vec![factor; 81]).unwrap()));
    let cases = [
        (net.model(&[&picked]), 3.0, "outside an axis of length 3"),
        (net.model(&[&root]), -1.0, "not a number"),
        (net.model(&[&square]), 5000.0, "reached 16777216"),
        (scale(1.0).then(&scale(1.0)).unwrap(), 1e5, "65504"),
    ];
    let reports = move |host: &Host| {
        for ((model, bad, words), engine) in
            cases.iter().zip([Engine::Fragment, Engine::Classic, Engine::Compute, Engine::Fragment])
        {
            let engine = if host.device().supports(engine).is_ok() { engine } else { Engine::Fragment };
            let options = Options::new().engine(engine).precision(Precision::F16).tile(20);
            let mut session = Session::with_options(&host.device(), model, &options).unwrap();
            let mut texels = vec![1.0; 4 * SIZE[0] * SIZE[1]];
            let sound = host.texture(TEXTURE_2D, RGBA32F, SIZE, Some(&texels)).described();
            *texels.iter_mut().rev().nth(1).unwrap() = *bad;
            let faulty = host.texture(TEXTURE_2D, RGBA32F, SIZE, Some(&texels)).described();
            let to = host.texture(TEXTURE_2D, RGBA32F, SIZE, None).described();
            let mut frame = |input: &HostTexture| {
                unsafe { host.gl.finish() };
                session.run_texture(input, &to).is_err_and(|error| error.to_string().contains(words))
            };
            let reported = [&faulty, &sound, &sound, &faulty, &sound, &sound, &faulty].map(&mut frame);
            assert_eq!(reported, [true, false, false, false, true, false, false], "{words}");
            assert!(session.finish_frames().unwrap_err().to_string().contains("in an earlier frame"));
            session.finish_frames().unwrap();
        }
    };
    alone_on("4.5 core", &reports);
    alone_on("3.0 compat", &reports);
    alone_on("3.0 es", &reports);
}

#[test]
fn a_kernel_reads_and_writes_textures() {
    alone_on("3.3 core", |host| {
        let device = unsafe { Device::from_loader(|name| noting(host, name), &DeviceOptions::new()) }.unwrap();
        let source = "uniform sampler2D x; out vec2 y;
            void main() { y = vec2(texelFetch(x, ivec2(gl_FragCoord.xy), 0).a, gl_FragCoord.y); }";
        let (mut kernel, texels) = (Kernel::new(&device, source).unwrap(), noise(4 * SIZE[0] * SIZE[1], 4));
        let from = host.texture(TEXTURE_RECTANGLE, RGBA8, SIZE, Some(&texels));
        let to = host.texture(TEXTURE_2D, RGBA32F, SIZE, None);
        for _ in 0..2 {
            COSTLY_CALLS.take();
            kernel.set_input_texture("x", &from.described().bottom_up(true)).unwrap();
            kernel.run(1).unwrap();
            kernel.copy_to_texture("y", &to.described().bottom_up(true)).unwrap();
        }
        assert_eq!(COSTLY_CALLS.take(), [c""; 0]);
        let expected = |(at, texel): (usize, &[f32])| [texel[3], (SIZE[1] - at / SIZE[0]) as f32 - 0.5, 0.0, 1.0];
        assert_close(&host.read(&to), &texels.chunks(4).enumerate().flat_map(expected).collect::<Vec<_>>(), 1e-6);
    });
}

#[test]
fn misuse_is_named() {
    alone_on("4.5 core", |host| {
        let model = network(3, 4, 3);
        let [from, to] = [0, 1].map(|_| host.texture(TEXTURE_2D, RGBA8, [4, 3], Some(&[1.0; 48])).described());
        let [rectangle, small] = [(TEXTURE_RECTANGLE, [4, 3]), (TEXTURE_2D, [2, 2])]
            .map(|(target, size)| host.texture(target, RGBA8, size, None).name.0.get());
        let integers = unsafe {
            let texture = host.gl.create_texture().unwrap();
            host.gl.bind_texture(TEXTURE_2D, Some(texture));
            host.gl.tex_storage_2d(TEXTURE_2D, 1, glow::RGBA8UI, 4, 3);
            texture.0.get()
        };
        let refuses = |mut session: Session, input: HostTexture, output: HostTexture, words: &str| {
            let error = session.run_texture(&input, &output).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
            error.kind()
        };
        for (input, output, words) in [
            (from, from, "both the input and the output"),
            (from, HostTexture::new(small, 2, 2), "the result is 4x3"),
            (from, HostTexture::new(small, 4, 3), "is 2x2, but was given as 4x3"),
            (HostTexture::new(rectangle, 4, 3), to, "not a GL_TEXTURE_2D"),
            (HostTexture::new(0, 4, 3), to, "not the name of a texture"),
            (HostTexture::new(small, 0, 3), to, "no pixels"),
            (HostTexture::new(integers, 4, 3), to, "holds integers"),
            (from.channels(5), to, "1 to 4 channels"),
        ] {
            refuses(Session::new(&host.device(), &model).unwrap(), input, output, words);
        }
        refuses(Session::on_cpu(&model), from, to, "cpu engine");
        refuses(Session::new(&Device::open().unwrap(), &model).unwrap(), from, to, "from_glow");

        let scale = |factor| Model::conv(Conv::new(Tensor::new([3, 3, 3, 3], vec![factor; 81]).unwrap()));
        let (huge, half) = (scale(1e5).then(&scale(1e-7)).unwrap(), Options::new().precision(Precision::F16));
        assert_eq!(
            refuses(Session::with_options(&host.device(), &huge, &half).unwrap(), from, to, "65504"),
            ErrorKind::Numeric
        );
    });
}
