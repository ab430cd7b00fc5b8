//! The models in `fixtures/defaults`, which must give the right result with no flag.

use image::imageops::{FilterType, resize};

use crate::media::{Folder, assert_says, worst};
use crate::rig::read_npy;

pub fn with_case(name: &str) -> Folder {
    let folder = Folder::new();
    for entry in std::fs::read_dir(format!("{}/fixtures/defaults/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        let entry = entry.unwrap();
        folder.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    folder
}

#[test]
fn pictures_are_right_in_any_range_and_at_any_size() {
    let ranges = ["range-255", "range-uint8", "range-signed-output"];
    for case in ranges.into_iter().chain(["windows-global-pool", "windows-instance-norm", "windows-attention"]) {
        let folder = with_case(case);
        let run = ranges.contains(&case).then_some("run net.onnx -i in.png");
        for command in run.into_iter().chain(["upscale in.png --model net.onnx"]) {
            let messages = folder.run(&format!("{command} -o out.png"));
            assert!(!messages.contains("windows"), "{messages}");
            let [out, right] = ["out.png", "right.png"].map(|name| folder.open(name));
            assert!(worst(out.as_bytes(), right.as_bytes()) <= 1, "{case}: {command}");
        }
    }
}

#[test]
fn exr_gets_the_range_that_the_model_takes() {
    let folder = with_case("range-255");
    folder.run("run net.onnx -i in.png -o found.exr");
    folder.run("run net.onnx -i in.png -o given.exr --range 0..255");
    assert!(folder.open("found.exr") == folder.open("given.exr"));
}

#[test]
fn a_mask_is_that_of_the_whole_picture_stretched() {
    let folder = with_case("windows-mask");
    assert_says(&folder.run("upscale in.png --model net.onnx -o out.png"), "stretched to 16x16");
    folder.save("small.png", resize(&folder.open("in.png").into_rgb8(), 16, 16, FilterType::Triangle));
    folder.run("upscale small.png --model net.onnx -o mask.png");
    let wanted = resize(&folder.open("mask.png").into_luma8(), 40, 24, FilterType::Triangle);
    assert!(worst(folder.open("out.png").as_bytes(), &wanted) <= 2);
}

#[test]
fn a_classifier_is_not_run_as_a_batch_of_four() {
    let folder = with_case("fixed-size-classifier");
    assert_says(&folder.fail(1, "run net.onnx -i in.npy -o out.npy"), "the model is made for [1, 1, 28, 28]");
    assert!(!folder.path("out.npy").exists());
}

#[test]
fn arrays_are_right() {
    for (case, flags) in [
        ("conv-one-huge-value", ""),
        ("conv-nan-and-infinity", "-i input_1.npy"),
        ("floor", "--engine cpu"),
        ("floor", "--verify"),
        ("attention-one-way", "-i input_1.npy -i input_2.npy"),
        ("quantise-zeros", "-o got_1.npy -o got_2.npy"),
    ] {
        let folder = with_case(case);
        folder.run(&format!("run model.onnx -i input_0.npy -o got_0.npy {flags}"));
        for name in folder.list("").iter().filter(|name| name.starts_with("output")) {
            let [got, right] = [&name.replace("output", "got"), name].map(|name| read_npy(&folder.read(name)));
            let is_near = |(got, right): (&f32, &f32)| (got - right).abs() <= 2e-4 + 1e-3 * right.abs();
            assert!(got.shape() == right.shape() && got.data().iter().zip(right.data()).all(is_near), "{case} {name}");
        }
    }
}
