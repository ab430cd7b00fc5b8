//! Frames that are submitted, and collected later.

use fragconv::imaging::{Edge, Effect};
use fragconv::{
    Assume, Conv, Device, DeviceOptions, Engine, ErrorKind, Model, Optimize, Picture, Precision, Profile, Samples,
    Session, Tensor,
};

use crate::net::{Net, Random};
use crate::rig::on;

/// As the driver is, and with the pixel buffers of a GPU, where there are fences and where there are none.
fn devices() -> impl Iterator<Item = Device> {
    let gpu = || DeviceOptions::new().assume(Assume::Gpu);
    let all = [DeviceOptions::new(), gpu(), gpu().profile(Profile::Gl30), gpu().profile(Profile::Es30)];
    all.into_iter().map(|options| Device::open_with(&options).unwrap())
}

#[test]
fn frames_of_any_size_are_collected_in_any_order() {
    let effect = Effect::filter(&"unsharp".parse().unwrap(), Edge::Clamp);
    let sizes = [[13, 17], [13, 17], [13, 17], [9, 30], [9, 30]];
    let frames = (1..).zip(sizes).map(|(seed, [height, width])| [Random(seed).tensor(&[1, 3, height, width])]);
    let frames: Vec<_> = frames.collect();
    for device in devices() {
        let all = [on(Engine::Fragment), on(Engine::Fragment).tile(8), on(Engine::Classic), on(Engine::Compute)];
        for options in all.iter().take(if device.supports(Engine::Compute).is_ok() { 4 } else { 3 }) {
            let mut session = Session::with_options(&device, effect.model(), options).unwrap();
            let pending: Vec<_> = frames.iter().map(|[frame]| session.submit(&[frame.into()]).unwrap()).collect();
            drop(session.submit(&[(&frames[0][0]).into()]).unwrap());
            let expected: Vec<_> = frames.iter().map(|frame| session.run(frame).unwrap()).collect();
            drop(session);
            for (pending, expected) in pending.into_iter().zip(expected).rev() {
                assert!(pending.is_ready().unwrap(), "a later run has waited for it");
                assert_eq!(pending.collect().unwrap(), expected, "{options:?}");
            }
        }
    }
}

#[test]
fn a_stream_of_pictures_reuses_a_few_buffers() {
    let effect = Effect::filter(&"identity".parse().unwrap(), Edge::Clamp);
    let grey = |level: u8| Picture::new(9, 7, 1, Samples::U8((0..63).map(|at| at + level).collect())).unwrap();
    for device in devices() {
        let mut session = Session::new(&device, effect.model()).unwrap();
        let (mut last, mut objects) = (effect.submit(&mut session, &grey(0)).unwrap(), Vec::new());
        for level in 1..20 {
            let next = effect.submit(&mut session, &grey(level)).unwrap();
            assert!(std::mem::replace(&mut last, next).collect().unwrap() == grey(level - 1));
            objects.push(device.live_objects());
        }
        assert_eq!(objects[4], objects[18]);
    }
}

#[test]
fn a_fault_is_told_of_the_frame_that_has_it() {
    let mut net = Net::new();
    let (weights, factor) = (net.floats(&Tensor::new([4, 4, 1, 1], vec![1.0; 16]).unwrap()), net.scalar(1e-3));
    let first = net.node("Conv", &["x", &weights], &[]);
    let second = net.node("Conv", &[&first, &weights], &[]);
    let output = net.node("Mul", &[&second, &factor], &[]);
    for device in devices() {
        let options = on(Engine::Fragment).precision(Precision::F16);
        let mut session = Session::with_options(&device, &net.model(&[&output]), &options).unwrap();
        let [before, overflowing, after] = [1.0, 30_000.0, 2.0]
            .map(|value| session.submit(&[(&Tensor::new([1, 4, 2, 2], vec![value; 16]).unwrap()).into()]).unwrap());
        assert!((after.collect().unwrap()[0].data()[0] - 0.032).abs() < 1e-5);
        assert_eq!(overflowing.collect().unwrap_err().kind(), ErrorKind::Numeric);
        assert!((before.collect().unwrap()[0].data()[0] - 0.016).abs() < 1e-5);
    }
}

#[test]
fn one_copy_brings_back_many_channels_in_their_order() {
    let model = Model::conv(Conv::new(Random(1).tensor(&[96, 4, 1, 1])));
    let device = Device::open_with(&DeviceOptions::new().assume(Assume::Gpu).profile(Profile::Es30)).unwrap();
    let mut sessions = [Engine::Fragment, Engine::Cpu]
        .map(|engine| Session::with_options(&device, &model, &on(engine).optimize(Optimize::Startup)).unwrap());
    // Planes that lie side by side, below each other, and in several runs.
    for shape in [[1, 4, 3, 2], [2, 4, 9, 11], [1, 4, 128, 130]] {
        let input = [Random(2).tensor(&shape)];
        let [found, wanted] = sessions.each_mut().map(|session| session.run(&input).unwrap().remove(0));
        assert!(
            found.data().iter().zip(wanted.data()).all(|(found, wanted)| (found - wanted).abs() < 1e-4),
            "{shape:?}"
        );
    }
}
