//! `conv`, `run` and `info` as people call them, rightly and wrongly.

mod output;

use fragconv::Tensor;

use crate::drivers::NO_EGL;
use crate::media::{Folder, assert_says, messages};
use crate::net::Net;
use crate::operators::fixture;
use crate::rig::{npy, npy_with, read_npy};

pub const CONV: &str = "conv -i x.npy --weights w.npy -o y.npy";

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(shape, values.to_vec()).unwrap()
}

/// A picture of 1 to 6 in two rows, and a kernel that takes ten times a pixel from its right neighbour.
pub fn with_layer() -> Folder {
    let folder = Folder::new();
    folder.write("x.npy", npy(&tensor(&[1, 1, 2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])));
    folder.write("w.npy", npy(&tensor(&[1, 1, 1, 2], &[-10.0, 1.0])));
    folder
}

fn convolved() -> Tensor {
    tensor(&[1, 1, 2, 3], &[-8.0, -17.0, -30.0, -35.0, -44.0, -60.0])
}

#[test]
fn conv_applies_its_flags() {
    let folder = with_layer();
    folder.write("b.npy", npy(&tensor(&[1], &[20.0])));
    for (flags, want) in [
        ("", convolved()),
        ("--verify --tile 1 --precision f16 --engine classic", convolved()),
        ("--bias b.npy --relu --pad 0", tensor(&[1, 1, 2, 2], &[12.0, 3.0, 0.0, 0.0])),
        ("--stride 2,1 --dilation 1,2 --pad 0,1,0,0", tensor(&[1, 1, 1, 2], &[2.0, -7.0])),
    ] {
        assert_eq!(folder.run(&format!("{CONV} -q {flags}")), "");
        assert_eq!(read_npy(&folder.read("y.npy")), want, "{flags}");
    }
}

#[test]
fn arrays_are_read_as_numpy_saves_them() {
    let folder = with_layer();
    let of = |bytes: fn(u8) -> Vec<u8>| (1..=6).flat_map(bytes).collect::<Vec<_>>();
    for (kind, fortran, shape, data) in [
        ("<f8", "False", "1, 1, 2, 3", of(|value| f64::from(value).to_le_bytes().into())),
        (">f4", "False", "1, 1, 2, 3", of(|value| f32::from(value).to_be_bytes().into())),
        ("<f2", "False", "1, 1, 2, 3", of(|value| half::f16::from(value).to_le_bytes().into())),
        ("<i8", "False", "1, 2, 3", of(|value| i64::from(value).to_le_bytes().into())),
        ("|u1", "False", "2, 3", of(|value| vec![value])),
        ("|i1", "True", "1, 1, 2, 3", vec![1, 4, 2, 5, 3, 6]),
    ] {
        folder.write("x.npy", npy_with(&format!("'{kind}', 'fortran_order': {fortran}, 'shape': ({shape})"), &data));
        folder.run(&format!("{CONV} --engine cpu"));
        assert_eq!(read_npy(&folder.read("y.npy")), convolved(), "{kind}");
    }
}

#[test]
fn a_bad_array_is_named_and_nothing_is_written() {
    let folder = with_layer();
    let array = |kind, shape| npy_with(&format!("{kind}, 'fortran_order': False, 'shape': ({shape})"), &[0; 64]);
    for (file, words) in [
        (array("'<f4'", "1, 1, 9, 9"), "cut off"),
        (array("'<f4'", "1, 1, 4294967296, 4294967296"), "x.npy"),
        (array("'<c8'", "1, 1, 2, 2"), "not supported"),
        (array("[('a', '<f4')]", "1, 1, 2, 2"), "records"),
        (array("'<f4'", "1, 2, 2, 2"), "the weights expect 1 input channels, but the input has 2"),
        (array("'<f4'", "1, 1, 0, 2"), "no pixels"),
        (array("'<f4'", "4,"), "[4]"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"1,2,3\n".to_vec(), "not a NumPy .npy file"),
        (Vec::new(), "not a NumPy .npy file"),
    ] {
        folder.write("x.npy", file);
        assert_says(&folder.fail(1, &format!("{CONV} --engine cpu")), words);
        assert_eq!(folder.list("."), ["w.npy", "x.npy"]);
    }
}

#[test]
fn a_wrong_call_exits_with_2_and_a_failure_with_1() {
    let folder = with_layer();
    let mut net = Net::new();
    let output = net.node("Relu", &["x"], &[]);
    folder.write("m.onnx", net.file(&[&output]));
    folder.write("fixed.onnx", fixture("legacy.onnx"));
    for (status, call, words) in [
        (2, "conv -i x.npy -o y.npy", "--weights"),
        (2, &format!("{CONV} --stride 0"), "--stride"),
        (2, &format!("{CONV} --pad 1,2,3"), "--pad"),
        (2, &format!("{CONV} --tile 0"), "--tile"),
        (2, &format!("{CONV} --engine vulkan"), "fragment"),
        (1, &format!("{CONV} --groups 2"), "2 groups"),
        (1, &format!("{CONV} --bias w.npy"), "bias"),
        (1, &format!("{CONV} --pad 0 --dilation 5"), "spans 6 pixels"),
        (1, &format!("{CONV} --device 99"), "no device 99"),
        (1, &format!("{CONV} --engine compute --profile gl3.3"), "Try --engine fragment"),
        (1, "conv -i none.npy --weights w.npy -o y.npy", "none.npy"),
        (1, "conv -i x.npy --weights w.npy -o none/y.npy --engine cpu", "none/y.npy"),
        (2, "run m.onnx -o y.npy", "\"x\""),
        (2, "run m.onnx -i x.npy -i x.npy -o y.npy", "2 inputs"),
        (2, "run m.onnx -i z=x.npy -o y.npy", "no input named \"z\""),
        (1, "run none.onnx -i x.npy -o y.npy", "none.onnx"),
        (1, "run fixed.onnx -i x.npy -o y.npy --engine cpu", "[1, 6, 4, 6]"),
        (1, "info x.npy", "not an ONNX model"),
        (2, "info --profile gl2.1", "gl3.0"),
    ] {
        assert_says(&folder.fail(status, call), words);
        assert!(!folder.path("y.npy").exists(), "{call}");
    }
}

#[test]
fn without_a_driver_the_cpu_runs_with_a_warning_unless_an_engine_was_named() {
    let folder = with_layer();
    let without_driver = |status, words: &str| {
        let mut command = folder.command(words);
        messages(status, &command.envs([NO_EGL]).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").output().unwrap())
    };
    for call in [&format!("{CONV} --engine fragment"), &format!("{CONV} --profile gl3.0"), "info"] {
        assert_says(&without_driver(1, call), "apt install");
        assert!(!folder.path("y.npy").exists());
    }
    let warning = without_driver(0, CONV);
    ["warning: no OpenGL context", "apt install", "cpu engine"].iter().for_each(|words| assert_says(&warning, words));
    assert_eq!(read_npy(&folder.read("y.npy")), convolved());
    assert_eq!(without_driver(0, &format!("{CONV} --engine cpu")), "");
}

#[test]
fn info_describes_the_driver_and_a_model() {
    let folder = Folder::new();
    let json = |words| -> serde_json::Value {
        serde_json::from_slice(&folder.command(words).output().unwrap().stdout).unwrap()
    };
    let driver = json("info --json --profile gl3.1");
    assert_eq!((&driver["glsl"], &driver["texture_size"]), (&"140".into(), &1024.into()));
    let available = driver["engines"].as_array().unwrap().iter().filter(|engine| engine["available"] == true);
    assert_eq!(available.map(|engine| &engine["name"]).collect::<Vec<_>>(), ["fragment", "classic", "cpu"]);

    folder.write("m.onnx", include_bytes!("../../models/fragconv-x2.onnx"));
    let model = json("info m.onnx --json");
    assert_eq!((&model["inputs"][0]["name"], &model["operators"]["Conv"]), (&"luma".into(), &13.into()));
    assert_eq!(model["estimate"]["multiply_adds"], 256 * 256 * (25 * 16 + 9 * (11 * 16 * 16 + 16 * 4)));
}
