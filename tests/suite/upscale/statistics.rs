//! Networks with statistics of the whole picture are tiled in several segments.

use fragconv::{Engine, Picture, Samples, Tensor};

use crate::media::{cat, worst};
use crate::net::Attribute::{Int, Ints};
use crate::net::{Net, Random};
use crate::rig::{Case, Rig, on};

/// An upscaler with a squeeze-and-excitation block, and perhaps instance normalisation after it.
fn upscaler(channels: usize, normalises: bool, shape: [usize; 4]) -> Case {
    let (mut random, mut net) = (Random(5), Net::new());
    let mut conv = |net: &mut Net, x: &str, [outputs, inputs, side]: [usize; 3]| {
        let weights = net.floats(&random.tensor(&[outputs, inputs, side, side]));
        net.node("Conv", &[x, &weights], &[("pads", Ints(vec![side as i64 / 2; 4]))])
    };
    let features = conv(&mut net, "x", [channels, 3, 3]);
    let means = net.node("GlobalAveragePool", &[&features], &[]);
    let gates = conv(&mut net, &means, [channels, channels, 1]);
    let gates = net.node("Sigmoid", &[&gates], &[]);
    let mut gated = net.node("Mul", &[&features, &gates], &[]);
    if normalises {
        let scale = net.floats(&Random(6).tensor(&[channels]));
        gated = net.node("InstanceNormalization", &[&gated, &scale, &scale], &[]);
    }
    let pixels = conv(&mut net, &gated, [12, channels, 3]);
    let output = net.node("DepthToSpace", &[&pixels], &[("blocksize", Int(2))]);
    Case::new("squeeze and excitation", &net, &output, random.tensor(&shape))
}

#[test]
fn tiles_agree_with_the_whole() {
    let (rig, case) = (Rig::open(None), upscaler(4, true, [1, 3, 140, 30]));
    for engine in [Engine::Fragment, Engine::Classic] {
        let tiled = on(engine).tile(16);
        assert!(rig.session(&case.model, &tiled).estimate(case.inputs()).unwrap().tiles > 18);
        rig.check(&case, &tiled);
    }
    // Bytes go in, and the statistics between the segments are floats all the same.
    let picture = Picture::new(30, 20, 3, Samples::U8(cat(30, 20).into_raw())).unwrap();
    let results = [on(Engine::Fragment), on(Engine::Fragment).tile(16)]
        .map(|options| rig.session(&case.model, &options).run_picture(&picture).unwrap().into_samples());
    let [Samples::U8(whole), Samples::U8(tiled)] = &results else { panic!("bytes come back") };
    assert!(worst(whole, tiled) <= 1);
}

#[test]
fn full_hd_stays_within_the_budget() {
    let (rig, case) = (Rig::open(None), upscaler(64, false, [1, 3, 1, 1]));
    let frame = Tensor::zeros([1, 3, 1080, 1920]).unwrap();
    let estimate = rig.session(&case.model, &on(Engine::Fragment)).estimate(&[frame]).unwrap();
    assert!(estimate.gpu_bytes < 150 << 20, "{estimate:?}");
}
