//! The library's stopwatch. Counts are asserted, and how times relate; never how long they are.

use std::time::Duration;

use fragconv::timing::{Stopwatch, Timing};
use fragconv::{Conv, Device, DeviceOptions, Engine, ErrorKind, Model, Options, Profile, Session, Tensor};

/// From 9 channels to 2, then to 3, on 20x30 pixels.
fn timed(device: &Device, options: &Options) -> (Timing, Session) {
    let conv =
        |shape: [usize; 4]| Model::conv(Conv::new(Tensor::new(shape, vec![0.5; shape.iter().product()]).unwrap()));
    let model = conv([2, 9, 3, 3]).then(&conv([3, 2, 3, 3])).unwrap();
    let mut session = Session::with_options(device, &model, options).unwrap();
    (Stopwatch::new(device).unwrap().time(&mut session, &input()).unwrap(), session)
}

fn input() -> [Tensor; 1] {
    [Tensor::zeros([1, 9, 20, 30]).unwrap()]
}

#[test]
fn the_classic_engine_moves_the_bytes_that_its_passes_imply() {
    let (timing, _) = timed(&Device::open().unwrap(), &Options::new().engine(Engine::Classic));
    let channel = 20 * 30 * 4;
    // Nine inputs take two passes for each output channel, with a copy in between.
    let layers: Vec<_> = timing.layers.iter().map(|layer| (layer.passes, layer.multiply_adds)).collect();
    assert_eq!(layers, [(4, 600 * 9 * 9 * 2), (3, 600 * 9 * 2 * 3)]);
    assert_eq!([timing.uploaded_bytes, timing.read_back_bytes], [9 * channel, 3 * channel]);
    assert_eq!([timing.written_bytes, timing.copied_bytes], [7 * channel, 2 * channel]);
}

#[test]
fn layers_account_for_every_pass_and_all_the_gpu_time_in_tiles_too() {
    let device = Device::open().unwrap();
    for engine in [Engine::Fragment, Engine::Compute] {
        let (whole, _) = timed(&device, &Options::new().engine(engine));
        let (tiled, mut session) = timed(&device, &Options::new().engine(engine).tile(8));
        let estimate = session.estimate(&input()).unwrap();
        assert!(estimate.tiles > 1);
        assert_eq!(tiled.layers.len(), whole.layers.len());
        assert_eq!(tiled.layers.iter().map(|layer| layer.passes).sum::<usize>(), estimate.draws + estimate.dispatches);
        assert_eq!(tiled.layers.iter().map(|layer| layer.gpu).sum::<Duration>(), tiled.gpu);
        assert!([tiled.upload, tiled.gpu, tiled.readback].iter().all(|time| !time.is_zero()));
        assert!(tiled.uploaded_bytes > whole.uploaded_bytes, "halos go up more than once");
        assert_eq!(tiled.read_back_bytes, whole.read_back_bytes);
    }
}

#[test]
fn ceilings_are_measured_at_every_level_and_leave_nothing_behind() {
    for (profile, engine) in [
        (Profile::Gl30, Engine::Fragment),
        (Profile::Es30, Engine::Classic),
        (Profile::Gl43, Engine::ComputeNaive),
        (Profile::Es31, Engine::Compute),
    ] {
        let device = Device::open_with(&DeviceOptions::new().profile(profile)).unwrap();
        let ceilings = Stopwatch::new(&device).unwrap().ceilings(engine).unwrap();
        // No machine is outside these bounds, but a rate in other units or of no work would be.
        assert!((1e7..1e15).contains(&ceilings.multiply_adds_per_second), "{profile}: {ceilings:?}");
        assert!((1e6..1e14).contains(&ceilings.bytes_per_second), "{profile}: {ceilings:?}");
        assert_eq!(device.live_objects(), 0);
    }
}

#[test]
fn a_stopwatch_refuses_what_is_not_on_its_device() {
    let device = Device::open_with(&DeviceOptions::new().profile(Profile::Gl33)).unwrap();
    let (stopwatch, model) = (Stopwatch::new(&device).unwrap(), Model::upscaler());
    for mut session in [Session::on_cpu(&model), Session::new(&Device::open().unwrap(), &model).unwrap()] {
        let error = stopwatch.time(&mut session, &[Tensor::zeros([1, 1, 8, 8]).unwrap()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    assert_eq!(stopwatch.ceilings(Engine::Cpu).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(stopwatch.ceilings(Engine::Compute).unwrap_err().kind(), ErrorKind::Unsupported);
}
