//! Models that are run in several segments work wherever others do.

use crate::media::{Folder, assert_says, cat, worst};
use crate::net::Attribute::{Int, Ints};
use crate::net::Net;
use crate::rig::Rig;

/// Halves a picture and turns its bright values black, as PyTorch exports `x[x > 0.25] = 0`.
pub fn with_data_dependent_size() -> (Net, String) {
    let mut net = Net::new();
    let (half, limit, axes) = (net.scalar(0.5), net.scalar(0.25), net.ints(&[1]));
    let halved = net.node("Mul", &["x", &half], &[]);
    let bright = net.node("Greater", &[&halved, &limit], &[]);
    let places = net.node("NonZero", &[&bright], &[]);
    let places = net.node("Transpose", &[&places], &[("perm", Ints(vec![1, 0]))]);
    let sums = net.node("ReduceSum", &[&places, &axes], &[("keepdims", Int(0))]);
    let sums = net.node("Cast", &[&sums], &[("to", Int(1))]);
    let zeros = net.node("Sub", &[&sums, &sums], &[]);
    let output = net.node("ScatterND", &[&halved, &places, &zeros], &[]);
    (net, output)
}

/// Averages each pixel with the picture's mean.
pub fn with_global_pooling() -> (Net, String) {
    let mut net = Net::new();
    let mean = net.node("GlobalAveragePool", &["x"], &[]);
    let output = net.node("Mean", &["x", &mean], &[]);
    (net, output)
}

fn folder_with((net, output): (Net, String), [width, height]: [u32; 2]) -> Folder {
    let folder = Folder::new();
    folder.write("m.onnx", net.file(&[&output]));
    folder.save("in.png", cat(width, height));
    folder
}

fn info(folder: &Folder, words: &str) -> serde_json::Value {
    let output = folder.command(&format!("info m.onnx --json {words}")).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn a_size_from_the_data_works_on_pictures() {
    let folder = folder_with(with_data_dependent_size(), [9, 7]);
    let wanted = Vec::from_iter(cat(9, 7).iter().map(|&value| if value > 127 { 0 } else { value / 2 }));
    assert!(wanted.contains(&0) && wanted.iter().any(|&value| value > 0));
    for engine in Rig::open(None).engines().iter().map(ToString::to_string).chain(["cpu".into()]) {
        let flags = format!("--model m.onnx --range 0..1 --output-range 0..1 --engine {engine} -v");
        assert_says(&folder.run(&format!("upscale in.png -o out.png {flags}")), "(NonZero)");
        assert!(worst(folder.open("out.png").as_bytes(), &wanted) <= 1, "{engine}");
    }
    folder.run("explain m.onnx -i in.png -o page.html");
    assert_says(&String::from_utf8_lossy(&folder.read("page.html")), "ScatterND");
}

#[test]
fn a_statistic_is_gathered_in_tiles_on_every_engine() {
    let folder = folder_with(with_global_pooling(), [150, 20]);
    folder.run("run m.onnx -i in.png -o whole.png --engine cpu");
    for engine in Rig::open(None).engines().iter().map(ToString::to_string).chain(["cpu".into()]) {
        let tiles = &info(&folder, &format!("-i in.png --tile 64 --engine {engine}"))["estimate"]["tiles"];
        assert!(tiles.as_u64() > Some(3), "{engine}: {tiles}");
        folder.run(&format!("run m.onnx -i in.png -o out.png --tile 64 --engine {engine}"));
        assert!(worst(folder.open("out.png").as_bytes(), folder.open("whole.png").as_bytes()) <= 1, "{engine}");
    }
}

#[test]
fn the_programs_of_every_segment_are_compiled() {
    let detector = Folder::new();
    for (name, fixture) in [("m.onnx", "detecting.onnx"), ("in.npy", "input.npy")] {
        detector.write(
            name,
            std::fs::read(format!("{}/fixtures/operators/{fixture}", env!("CARGO_MANIFEST_DIR"))).unwrap(),
        );
    }
    for (folder, words) in
        [(detector, "-i in.npy"), (folder_with(with_global_pooling(), [150, 20]), "-i in.png --tile 64")]
    {
        let info = info(&folder, &format!("{words} --compile"));
        let compiled = info["programs"].as_array().unwrap().len();
        assert!(compiled > 1 && info["estimate"]["programs"] == compiled, "{compiled}: {}", info["estimate"]);
    }
}
