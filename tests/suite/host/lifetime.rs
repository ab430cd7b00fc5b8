//! Nothing piles up, and threads leave each other alone.

use std::num::NonZeroU32;

use fragconv::glow::{self, HasContext};
use fragconv::{Conv, Device, Kernel, Model, Session, Tensor};

use super::context::{Host, alone_on};
use super::{assert_close, network, noise, on_cpu, planes};

/// What a leak of half a kilobyte a run, or of twenty-five a cycle, would pass.
const SLACK_KB: usize = 4096;

/// The driver's own count of objects, and the process's resident memory in kilobytes.
fn footprint(host: &Host) -> (usize, usize) {
    let gl = &host.gl;
    let objects = (1..50_000).filter_map(NonZeroU32::new).flat_map(|name| unsafe {
        [
            gl.is_texture(glow::NativeTexture(name)),
            gl.is_buffer(glow::NativeBuffer(name)),
            gl.is_framebuffer(glow::NativeFramebuffer(name)),
            gl.is_program(glow::NativeProgram(name)),
            gl.is_shader(glow::NativeShader(name)),
        ]
    });
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    (objects.filter(|&live| live).count(), resident)
}

/// Holds what `times` more rounds leave behind to what the first few did.
fn stays_flat(host: &Host, device: &Device, times: usize, mut round: impl FnMut()) {
    (0..times / 10).for_each(|_| round());
    let (ours, (objects, memory)) = (device.live_objects(), footprint(host));
    (0..times).for_each(|_| round());
    let after = footprint(host);
    eprintln!("{times} rounds: {objects} objects and {memory} kB, then {} and {} kB", after.0, after.1);
    assert_eq!((device.live_objects(), after.0), (ours, objects));
    assert!(after.1 < memory + SLACK_KB);
}

fn doubling() -> Model {
    Model::conv(Conv::new(Tensor::new([1, 1, 1, 1], vec![2.0]).unwrap()))
}

#[test]
fn ten_thousand_runs_leave_nothing_behind() {
    alone_on("4.5 core", |host| {
        let device = host.device();
        let [mut tensors, mut textures] = [0, 1].map(|_| Session::new(&device, &doubling()).unwrap());
        let [from, to] = [0, 1].map(|_| host.texture(glow::TEXTURE_2D, glow::RGBA8, [4, 4], None).described());
        let input = [Tensor::new([1, 2], vec![1.0, 2.0]).unwrap()];
        stays_flat(host, &device, 10_000, || {
            textures.run_texture(&from.channels(1), &to).unwrap();
            assert_eq!(tensors.run(&input).unwrap()[0].data(), [2.0, 4.0]);
        });
    });
}

#[test]
fn two_hundred_loads_and_drops_leave_nothing_behind() {
    alone_on("4.5 core", |host| {
        let (device, input) = (host.device(), [Tensor::new([1, 2], vec![1.0, 2.0]).unwrap()]);
        stays_flat(host, &device, 200, || {
            let mut session = Session::new(&device, &doubling()).unwrap();
            assert_eq!(session.run(&input).unwrap()[0].data(), [2.0, 4.0]);
            let mut kernel = Kernel::new(&device, "out float y; void main() { y = 3.0; }").unwrap();
            kernel.set_size(1, 1).and_then(|()| kernel.run(1)).unwrap();
            assert_eq!(kernel.read("y").unwrap().data(), [3.0]);
        });
        assert_eq!(device.live_objects(), 0);
    });
}

#[test]
fn eight_threads_with_a_device_each_are_all_right() {
    let (model, ready) = (&network(3, 4, 2), &std::sync::Barrier::new(8));
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                ready.wait();
                let mut session = Session::new(&Device::open().unwrap(), model).unwrap();
                for round in 0..10 {
                    let size = [9 + thread, 7 + round];
                    let input = planes(&noise(4 * size[0] * size[1], thread), 3, size);
                    let expected = on_cpu(model, &input);
                    assert_close(session.run(&[input]).unwrap()[0].data(), expected.data(), 1e-4);
                }
            });
        }
    });
}

/// Taking one of these away would break programs. That a device stays on its thread is shown in its documentation.
#[test]
fn what_holds_no_gl_objects_crosses_threads() {
    fn shared<T: Send + Sync + Clone + std::fmt::Debug + 'static>() {}
    shared::<(Model, Conv, Tensor, fragconv::Picture, fragconv::imaging::Effect, fragconv::Error)>();
    shared::<(fragconv::Options, fragconv::DeviceOptions, fragconv::DeviceInfo, fragconv::HostTexture)>();
}
