//! The sizes that a network takes are worked out from its graph.

use fragconv::Tensor;

use crate::media::{Folder, assert_says, cat, worst};
use crate::net::Attribute::{Int, Ints};
use crate::net::Net;

fn with(net: &Net, output: &str, [width, height]: [u32; 2]) -> Folder {
    let folder = Folder::new();
    folder.write("m.onnx", net.file(&[output]));
    folder.save("in.png", cat(width, height));
    folder
}

#[track_caller]
fn assert_keeps_the_picture(folder: &Folder, words: &str) {
    assert_says(&folder.run("upscale in.png --model m.onnx -o out.png -v"), words);
    assert!(worst(folder.open("out.png").as_bytes(), folder.open("in.png").as_bytes()) <= 1);
}

#[test]
fn any_multiple_is_found() {
    for block in [5, 7, 12, 56] {
        let mut net = Net::new();
        let deep = net.node("SpaceToDepth", &["x"], &[("blocksize", Int(block))]);
        let output = net.node("DepthToSpace", &[&deep], &[("blocksize", Int(block))]);
        assert_keeps_the_picture(&with(&net, &output, [37, 21]), &format!("in steps of {block}\n"));
    }
}

#[test]
fn unpadded_layers_may_shift_the_sides_that_work() {
    let mut net = Net::new();
    let middles = (0..3 * 16).map(|at| f32::from(at % 16 == 5)).collect();
    let weights = net.floats(&Tensor::new([3, 1, 4, 4], middles).unwrap());
    let pads = ("pads", Ints(vec![0, 0, 1, 1]));
    let trimmed = net.node("Conv", &["x", &weights], &[("group", Int(3)), pads]);
    let deep = net.node("SpaceToDepth", &[&trimmed], &[("blocksize", Int(4))]);
    let output = net.node("DepthToSpace", &[&deep], &[("blocksize", Int(4))]);
    assert_keeps_the_picture(&with(&net, &output, [37, 21]), "trims 1 pixels a side, and takes sizes in steps of 4");
}

#[test]
fn attention_over_all_pixels_runs_at_a_free_size() {
    let mut net = Net::new();
    let (flat, shape) = (net.ints(&[1, 3, -1]), net.node("Shape", &["x"], &[]));
    let keys = net.node("Reshape", &["x", &flat], &[]);
    let queries = net.node("Transpose", &[&keys], &[("perm", Ints(vec![0, 2, 1]))]);
    let scores = net.node("MatMul", &[&queries, &keys], &[]);
    let weights = net.node("Softmax", &[&scores], &[("axis", Int(1))]);
    let mixed = net.node("MatMul", &[&keys, &weights], &[]);
    let mixed = net.node("Reshape", &[&mixed, &shape], &[]);
    let output = net.node("Mean", &[&mixed, "x"], &[]);
    let folder = with(&net, &output, [19, 11]);
    folder.run("upscale in.png --model m.onnx -o out.png");
    folder.run("run m.onnx -i in.png -o whole.png --engine cpu");
    assert!(worst(folder.open("out.png").as_bytes(), folder.open("whole.png").as_bytes()) <= 1);
}

#[test]
fn a_refusal_gives_the_rule_and_no_trial_size() {
    let mut net = Net::new();
    let output = net.node("AveragePool", &["x"], &[("kernel_shape", Ints(vec![2, 2])), ("strides", Ints(vec![2, 2]))]);
    let messages = with(&net, &output, [8, 8]).fail(1, "upscale in.png --model m.onnx -o out.png");
    assert_says(&messages, "its result is 0.5 times as wide and 0.5 times as high");
}
