//! The kinds of model that people bring, on the photos and clips that they have.

use std::os::unix::fs::symlink;

use fragconv::Tensor;
use image::{Rgb, RgbImage};

use crate::media::{Folder, assert_says, cat, messages, worst};
use crate::net::Attribute::{Graph, Int, Ints, Text};
use crate::net::{Message, Net};
use crate::rig::{npy, read_npy};

const WAYS: [&str; 4] = ["--engine fragment", "--engine compute", "--engine cpu", "--profile es3.0"];

/// A folder that holds a case's files.
pub fn with_case(name: &str) -> Folder {
    let folder = Folder::new();
    messages(0, &folder.shell(&format!("cp -r '{}/fixtures/brought/{name}/.' .", env!("CARGO_MANIFEST_DIR"))));
    folder
}

#[track_caller]
fn assert_runs(folder: &Folder, model: &str) {
    let count = |stem: &str| folder.list("").iter().filter(|name| name.starts_with(stem)).count();
    let inputs: String = (0..count("input_")).map(|index| format!(" -i input_{index}.npy")).collect();
    let outputs: String = (0..count("output_")).map(|index| format!(" -o got_{index}.npy")).collect();
    for way in WAYS {
        folder.run(&format!("run {model} {inputs} {outputs} {way}"));
        for index in 0..count("output_") {
            let [got, right] = ["got", "output"].map(|stem| read_npy(&folder.read(&format!("{stem}_{index}.npy"))));
            assert_eq!(got.shape(), right.shape());
            let is_near = |(got, right): (&f32, &f32)| (got - right).abs() <= 2e-4 + 1e-3 * right.abs();
            assert!(got.data().iter().zip(right.data()).all(is_near), "{way}: {got:?}, not {right:?}");
        }
    }
}

#[test]
fn computed_weights_sequences_loops_and_volumes_run() {
    let names = "modulated-conv modulated-conv-transpose sequence-chunk sequence-unbind loop-fixed-count \
        loop-until-settled scan conv-3d conv-transpose-3d";
    names.split(' ').for_each(|name| assert_runs(&with_case(name), "model.onnx"));
}

#[test]
fn linked_weights_are_read_only_from_where_the_model_lies() {
    let folder = with_case("linked-external-data");
    folder.write("snapshot/other", folder.read("blobs/weights"));
    folder.write("elsewhere/weights", folder.read("blobs/weights"));
    let link = |target: &str, name: &str| {
        std::fs::remove_file(folder.path(name)).unwrap_or(());
        symlink(target, folder.path(name)).unwrap();
    };
    link("../blobs/graph", "snapshot/model.onnx");
    link("../blobs/weights", "snapshot/model.onnx_data");
    assert_runs(&folder, "snapshot/model.onnx");
    link("../elsewhere/weights", "snapshot/model.onnx_data");
    assert_says(&folder.fail(1, "info snapshot/model.onnx --engine cpu"), "inside the model's folder");
    link("../blobs/weights", "snapshot/model.onnx_data");
    std::fs::remove_file(folder.path("snapshot/model.onnx")).unwrap();
    folder.write("snapshot/model.onnx", folder.read("blobs/graph"));
    assert_says(&folder.fail(1, "info snapshot/model.onnx --engine cpu"), "inside the model's folder");
}

#[test]
fn an_endless_loop_ends_at_the_limit() {
    let (folder, mut net, port) = (Folder::new(), Net::new(), |name: &str| Message::default().bytes(1, name));
    let body = ["i", "go", "now"].iter().fold(Message::default(), |body, name| body.bytes(11, port(name)));
    let body = body.bytes(12, port("go")).bytes(12, port("now"));
    let result = net.node("Loop", &["", "", "x"], &[("body", Graph(body.0))]);
    folder.write("m.onnx", net.file(&[&result]));
    folder.write("x.npy", npy(&Tensor::zeros([1]).unwrap()));
    assert_says(&folder.fail(1, "run m.onnx -i x.npy --engine cpu"), "limit of 10000 turns");
}

#[test]
fn a_histogram_takes_passes_by_the_logarithm_of_its_fullest_bin() {
    let (mut net, count) = (Net::new(), 4096);
    let (bins, indices) = (net.floats(&Tensor::zeros([2]).unwrap()), net.ints(&[1, 1, 1, 0].repeat(count / 4)));
    let sums = net.node("ScatterElements", &[&bins, &indices, "x"], &[("reduction", Text("add"))]);
    let (rig, ones) = (crate::rig::Rig::open(None), [Tensor::new([count], vec![1.0; count]).unwrap()]);
    let mut session = rig.session(&net.model(&[&sums]), &Default::default());
    assert!(session.estimate(&ones).unwrap().draws < 40);
    assert_eq!(session.run(&ones).unwrap()[0].data(), [1024.0, 3072.0]);
}

#[test]
fn networks_with_alpha_or_a_computed_branch_work_on_pictures() {
    for (folder, way) in ["rgba-upscaler", "if-computed"].map(with_case).iter().flat_map(|it| WAYS.map(|way| (it, way)))
    {
        folder.run(&format!("upscale in.png --model net.onnx -o out.png {way}"));
        assert!(worst(folder.open("out.png").as_bytes(), folder.open("right.png").as_bytes()) <= 2, "{way}");
    }
    let folder = with_case("rgba-upscaler");
    folder.save("grey.png", folder.open("in.png").into_luma8());
    folder.run("upscale grey.png --model net.onnx -o out.png --engine cpu");
    assert_eq!(folder.open("out.png").color(), image::ColorType::L8);
}

#[test]
fn networks_for_video_see_their_neighbours_and_their_state() {
    for name in ["video-frames-as-channels", "video-frames-on-an-axis", "video-recurrent"] {
        let folder = with_case(name);
        let upscale = WAYS.iter().chain(&["--tile 7", "--engine classic --tile 9"]);
        let calls = upscale.map(|way| format!("upscale in.y4m --model net.onnx {way}"));
        for call in calls.chain(["run net.onnx -i in.y4m".into()]) {
            folder.run(&format!("{call} -o out.y4m"));
            assert!(worst(&folder.read("out.y4m"), &folder.read("right.y4m")) <= 2, "{name}: {call}");
        }
    }
}

#[test]
fn state_is_neither_uploaded_nor_read_back() {
    let network = fragconv::Model::from_bytes(&with_case("video-recurrent").read("net.onnx")).unwrap();
    let feedback = fragconv::imaging::FrameModel::feedback_by_name(&network);
    let model = fragconv::imaging::FrameModel::new(&network, &feedback, &[0]).unwrap();
    let (rig, frame) = (crate::rig::Rig::open(None), [crate::net::Random(1).tensor(&[1, 3, 6, 8])]);
    let mut session = rig.session(model.model(), &Default::default());
    session.run(&frame).unwrap();
    let (state, mut transfers) = (session.state().unwrap(), Vec::new());
    let note = |step: &mut fragconv::trace::Step| {
        transfers.extend(Some(format!("{:?}", step.kind())).filter(|kind| kind != "Pass"));
        Ok::<_, fragconv::Error>(())
    };
    let second = session.trace(&frame, note).unwrap();
    assert_eq!(transfers.len(), 2, "{transfers:?}");
    session.set_state(state);
    assert_eq!(session.run(&frame).unwrap(), second);
}

/// It takes only multiples of 8, and gives its input times the input `gain`.
fn with_detector() -> Folder {
    let (folder, mut net) = (Folder::new(), Net::new());
    net.declare(11, "gain", 1);
    let small = net.node("SpaceToDepth", &["x"], &[("blocksize", Int(8))]);
    let again = net.node("DepthToSpace", &[&small], &[("blocksize", Int(8))]);
    let result = net.node("Mul", &[&again, "gain"], &[]);
    folder.write("m.onnx", net.file(&[&result]));
    folder.save("in.png", cat(21, 10));
    folder
}

#[test]
fn a_photo_is_padded_to_the_multiple_that_a_model_needs() {
    let folder = with_detector();
    let told = folder.run("run m.onnx -i in.png --set gain=1 -o out.png --engine cpu");
    assert_says(&told, "padded at the right and the bottom from 21x10 to the model's 24x16");
    assert!(folder.open("out.png") == folder.open("in.png"));
    for (fit, words) in [("stretch", "x * 1.3125, y * 0.625"), ("pad", "to 16x8, and padded"), ("crop", "(x + 9) * ")] {
        let told =
            folder.run(&format!("run m.onnx -i in.png --set gain=2 --size 16x16 --fit {fit} -o out.npy --engine cpu"));
        assert_says(&told, words);
        assert_eq!(read_npy(&folder.read("out.npy")).shape(), [1, 3, 16, 16]);
    }
    assert_says(&folder.fail(2, "run m.onnx -i in.png --set lift=1"), "no input named \"lift\"");
}

#[test]
fn a_video_becomes_arrays_or_a_video_with_its_sound() {
    let folder = with_detector();
    let clip = "-f lavfi -i testsrc=s=36x20:r=5:d=2 -f lavfi -i sine=d=2 -pix_fmt yuv420p in.mp4";
    messages(0, &folder.shell(&format!("ffmpeg -v error {clip}")));
    folder.run("run m.onnx -i in.mp4 --set gain=1 -o frames/ --start 1 --engine cpu");
    assert_eq!(folder.list("frames").len(), 5);
    folder.run("run m.onnx -i in.mp4 --set gain=1 -o out.mkv --engine cpu");
    let probed = folder
        .shell("ffprobe -v error -count_frames -show_entries stream=codec_type,width,nb_read_frames -of csv out.mkv");
    assert_says(&String::from_utf8_lossy(&probed.stdout), "stream,video,36,10\nstream,audio");
    assert_says(&folder.fail(2, "run m.onnx -i in.mp4 --set gain=1 -o one.npy"), "the input is a video");
    assert_says(&folder.fail(2, "run m.onnx -i in.png --set gain=1 -o out.mp4"), "only of a video");
}

#[test]
fn a_cut_outs_edge_follows_the_picture() {
    // The mask is what is red, in blocks of 8 pixels. The picture's edge lies inside one.
    let (folder, mut net) = (Folder::new(), Net::new());
    let (red, blue) = (Rgb([255, 40, 0]), Rgb([0, 200, 255]));
    let weights = net.floats(&Tensor::new([1, 3, 1, 1], vec![1.0, 0.0, 0.0]).unwrap());
    let mask = net.node("Conv", &["x", &weights], &[]);
    let mask = net.node("AveragePool", &[&mask], &[("kernel_shape", Ints(vec![8, 8])), ("strides", Ints(vec![8, 8]))]);
    folder.write("m.onnx", net.file(&[&mask]));
    folder.save("in.png", RgbImage::from_fn(64, 16, |x, _| if x < 29 { red } else { blue }));
    folder.save("wall.png", RgbImage::from_pixel(5, 9, Rgb([9, 99, 9])));
    let run = |flags: &str| {
        folder.run(&format!("run m.onnx -i in.png -o out.png --range 0..1 --output-range 0..1 {flags}"));
        folder.open("out.png").into_rgba8()
    };
    let cut = run("--cutout");
    assert_eq!([cut[(28, 8)].0, cut[(29, 8)].0], [[255, 40, 0, 255], [0, 200, 255, 0]]);
    let mask = run("--match-input --engine cpu");
    assert!(mask[(28, 8)][0] > 200 && mask[(29, 8)][0] < 55);
    for (background, colour) in [("#123456", [0x12, 0x34, 0x56]), ("wall.png", [9, 99, 9]), ("blur", blue.0)] {
        let out = run(&format!("--background {background} --engine cpu"));
        assert!(worst(&out[(28, 8)].0[..3], &red.0) <= 1 && worst(&out[(29, 8)].0[..3], &colour) <= 1, "{background}");
    }
    assert_says(&folder.fail(2, "run m.onnx -i in.png -o out.png --background mauve"), "#RRGGBB");
}
