//! `run` on several inputs, with state, on inner tensors, and in declared types.

use fragconv::Tensor;

use crate::media::{Folder, assert_says, messages};
use crate::net::Attribute::Int;
use crate::net::Net;
use crate::rig::{npy, npy_with, read_npy};

fn array(value: f32) -> Vec<u8> {
    npy(&Tensor::new([1], vec![value]).unwrap())
}

/// `sum.onnx` adds `x` and `state`, and `neg.onnx` negates `x`.
fn with_models() -> Folder {
    let (folder, mut sum, mut neg) = (Folder::new(), Net::new(), Net::new());
    sum.declare(11, "state", 1);
    sum.named("sum", "Add", &["x", "state"], &[]);
    neg.named("y", "Neg", &["x"], &[]);
    folder.write("sum.onnx", sum.file(&["sum"]));
    folder.write("neg.onnx", neg.file(&["y"]));
    [(1, 1.0), (2, 10.0), (10, 100.0)]
        .iter()
        .for_each(|&(name, value)| folder.write(&format!("in/f{name}.npy"), array(value)));
    folder
}

fn values(folder: &Folder, place: &str) -> Vec<f32> {
    [1, 2, 10].iter().map(|name| read_npy(&folder.read(&format!("{place}{name}.npy"))).data()[0]).collect()
}

#[test]
fn a_folder_or_several_files_run_in_turn() {
    let folder = with_models();
    assert_eq!(messages(0, &folder.shell("fragconv run neg.onnx -i in/*.npy -o 'a/n{}.npy' --engine cpu")), "");
    assert_eq!(values(&folder, "a/nf"), [-1.0, -10.0, -100.0]);
    folder.run("run sum.onnx -i in -i in -o b --engine cpu");
    assert_eq!(values(&folder, "b/f"), [2.0, 20.0, 200.0]);
    assert_says(&folder.fail(2, "run neg.onnx -i in -o in --engine cpu"), "would replace the input");
    folder.write("in/f0.npy", "damaged");
    assert_says(&folder.fail(1, "run neg.onnx -i in -o c --engine cpu"), "1 of 4 inputs failed");
    assert_eq!(values(&folder, "c/f"), [-1.0, -10.0, -100.0]);
}

#[test]
fn feedback_carries_state_in_the_order_of_the_numbers() {
    let folder = with_models();
    folder.write("start.npy", array(0.5));
    folder.run("run sum.onnx -i in -i start.npy -o out --feedback sum=state");
    assert_eq!(values(&folder, "out/f"), [1.5, 11.5, 111.5]);
    assert_says(&folder.fail(2, "run sum.onnx -i in --feedback sum=none"), "no input named");
}

#[test]
fn arrays_stream_through_pipes() {
    let folder = with_models();
    let twice = "cat in/f1.npy in/f2.npy | fragconv run neg.onnx -i - -o - --engine cpu | fragconv run neg.onnx -i - --engine cpu -o";
    messages(0, &folder.shell(&format!("{twice} out/")));
    assert_eq!(read_npy(&folder.read("out/000001.npy")).data(), [10.0]);
    assert_says(&messages(2, &folder.shell(&format!("{twice} y.npy"))), "several arrays");
    assert!(!folder.path("y.npy").exists());
}

#[test]
fn an_inner_tensor_needs_only_what_leads_to_it_and_keeps_its_type() {
    let (folder, mut net) = (with_models(), Net::new());
    net.named("/inner/whole", "Cast", &["x"], &[("to", Int(6))]);
    net.declare(13, "/inner/whole", 6);
    let last = net.node("Det", &["/inner/whole"], &[]);
    folder.write("m.onnx", net.file(&[&last]));
    assert_says(&folder.fail(1, "run m.onnx -i in/f2.npy -o y.npy --engine cpu"), "(Det)");
    folder.run("run m.onnx -i in/f2.npy -o /inner/whole=y.npy --keep-types --engine cpu");
    assert_eq!(npyz::NpyFile::new(&folder.read("y.npy")[..]).unwrap().into_vec::<i32>().unwrap(), [10]);
    assert_says(&folder.fail(1, "run m.onnx -i in/f2.npy -o none=y.npy --engine cpu"), "no tensor named \"none\"");
}

#[test]
fn an_array_is_refused_from_its_header_or_for_a_rounded_integer() {
    let (folder, mut net) = (with_models(), Net::new());
    folder.write("big.npy", npy_with("'|u1', 'fortran_order': False, 'shape': (32768, 32769)", &[]));
    std::fs::File::options().write(true).open(folder.path("big.npy")).unwrap().set_len(2 << 30).unwrap();
    let output = folder.shell("ulimit -v 200000; fragconv run neg.onnx -i big.npy --engine cpu");
    assert_says(&messages(1, &output), "past the limit");

    net.declare(11, "count", 7);
    folder.write("m.onnx", net.file(&["count"]));
    folder.write("odd.npy", npy_with("'<i8', 'fortran_order': False, 'shape': (1,)", &16_777_217i64.to_le_bytes()));
    assert_says(&folder.fail(1, "run m.onnx -i odd.npy -i odd.npy --engine cpu"), "16777217");
}
