//! Model files that are damaged, hostile or past the limits.

use fragconv::{Model, Session, Tensor};

use crate::media::{Folder, assert_says, messages};
use crate::net::Attribute::{Int, Ints};
use crate::net::{Message, Net, Random};
use crate::operators::{FAMILIES, fixture};
use crate::rig::{npy, read_npy};

/// Runs the folder's `m.onnx` with one second of CPU time and 200 MB of address space.
#[track_caller]
fn assert_refuses_in(folder: &Folder, words: &str) {
    folder.write("x.npy", npy(&Tensor::zeros([1, 1, 2, 2]).unwrap()));
    let output = folder.shell("ulimit -t 1 -v 200000; fragconv run m.onnx -i x.npy -o y.npy --engine cpu");
    assert_says(&messages(1, &output), words);
    assert!(!folder.path("y.npy").exists());
}

#[track_caller]
pub fn assert_refuses(file: impl AsRef<[u8]>, words: &str) {
    let folder = Folder::new();
    folder.write("m.onnx", file);
    assert_refuses_in(&folder, words);
}

fn file(build: impl FnOnce(&mut Net) -> String) -> Vec<u8> {
    let mut net = Net::new();
    let output = build(&mut net);
    net.file(&[&output])
}

fn with_list(op: &str, list: &[i64]) -> Vec<u8> {
    file(|net| {
        let list = net.ints(list);
        net.node(op, &["x", &list][usize::from(op == "ConstantOfShape")..], &[])
    })
}

fn adding(shape: &[usize], tensor: Message) -> Vec<u8> {
    file(|net| {
        let addend = net.constant(shape, tensor.ints(2, &[1]));
        net.node("Add", &["x", &addend], &[])
    })
}

#[test]
fn a_damaged_file_is_named_as_one() {
    let whole = fixture("products.onnx");
    assert_refuses(&whole[..whole.len() / 2], "cut off");
    assert_refuses("", "not an ONNX model");
    assert_refuses("<!DOCTYPE html>", "not an ONNX model");
    assert_refuses(b"\x3a\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "cut off");
    assert_refuses("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer");
    assert_refuses(file(|net| net.node("Add", &["x", "Add1"], &[])), "cycle");
    assert_refuses(file(|net| net.node("Add", &["x", "y"], &[])), "nothing defines it");
}

#[test]
fn a_claim_of_a_huge_tensor_is_refused_before_it_is_allocated() {
    assert_refuses(adding(&[1 << 20, 1 << 20], Message::default()), "past the limit");
    assert_refuses(adding(&[1 << 15, 1 << 15], Message::default()), "but 0 are stored");
    assert_refuses(with_list("ConstantOfShape", &[1 << 20, 1 << 20]), "past the limit");
    assert_refuses(with_list("ConstantOfShape", &[1 << 24, 1 << 8]), "the limit");
    assert_refuses(with_list("ConstantOfShape", &[1, 1, 1 << 12, 1 << 12, 1 << 8, 1]), "the limit");
    assert_refuses(with_list("Expand", &[1 << 16, 1 << 14, 2, 2]), "past the limit");
    assert_refuses(with_list("Tile", &[1, 1, i64::MAX, 1]), "past the limit");
    assert_refuses(with_list("Pad", &[0, 0, i64::MAX, 0, 0, 0, i64::MAX, 0]), "past the limit");
    assert_refuses(with_list("Reshape", &[1; 9]), "9 axes");
    let range = |net: &mut Net| {
        let [start, end, step] = [0, (1 << 24) + 1, 1].map(|number| net.ints(&[number]));
        net.node("Range", &[&start, &end, &step], &[])
    };
    assert_refuses(file(range), "along one axis");
    let window = [("kernel_shape", Ints(vec![1, 1 << 23])), ("pads", Ints(vec![0, 1 << 22, 0, 1 << 22]))];
    assert_refuses(file(|net| net.node("MaxPool", &["x"], &window)), "past the limit");
}

#[test]
fn too_much_of_anything_is_refused() {
    let in_graph = |record: &[u8], count| Message::default().bytes(7, record.repeat(count));
    assert_refuses(in_graph(b"\x0a\x00", 5_000_000), "more than 500000");
    assert_refuses([&in_graph(b"\x0a\x00", 50_001).0[..], &file(|_| "x".into())].concat(), "50001 nodes");
    // Protobuf's groups nest without end.
    assert_refuses(vec![0x7b; 1_000_000], "not an ONNX model");
    let folder = Folder::new();
    std::fs::File::create(folder.path("m.onnx")).unwrap().set_len(3 << 30).unwrap();
    assert_refuses_in(&folder, "past the limit");
}

#[test]
fn the_longest_chain_of_nodes_runs() {
    let mut net = Net::new();
    let last = (0..49_999).fold("x".to_owned(), |value, _| net.node("Neg", &[&value], &[]));
    let outputs = Session::on_cpu(&net.model(&[&last])).run(&[Tensor::new([1], vec![2.0]).unwrap()]).unwrap();
    assert_eq!(outputs[0].data(), [-2.0]);
}

#[test]
fn all_unsupported_nodes_are_listed_at_once() {
    let model = file(|net| {
        let first = (0..3).fold("x".to_owned(), |x, _| net.node("Det", &[&x], &[]));
        net.node("Relu", &[&first], &[("slope", Int(1))])
    });
    let message = Model::from_bytes(&model).unwrap_err().to_string();
    ["4 nodes", "node \"Det1\" (Det) and 2 more", "the attribute \"slope\""]
        .iter()
        .for_each(|words| assert_says(&message, words));
}

#[test]
fn external_data_is_read_from_the_models_folder_alone() {
    let external = |location: &str| {
        let entry = |key, value| Message::default().bytes(1, key).bytes(2, value);
        let tensor = Message::default().bytes(13, entry("location", location)).bytes(13, entry("offset", "4"));
        adding(&[1], tensor.ints(14, &[1]))
    };
    let (folder, outside) = (Folder::new(), Folder::new());
    for folder in [&folder, &outside] {
        folder.write("data/weights", bytemuck::cast_slice(&[1.0f32, 2.0]));
    }
    folder.write("m.onnx", external("data/weights"));
    let mut session = Session::on_cpu(&Model::load(folder.path("m.onnx")).unwrap());
    assert_eq!(session.run(&[Tensor::zeros([1]).unwrap()]).unwrap()[0].data(), [2.0]);

    let absolute = outside.path("data/weights").display().to_string();
    std::os::unix::fs::symlink(&absolute, folder.path("link")).unwrap();
    for location in [&absolute, &format!("{}{absolute}", "../".repeat(32)), "link", "data"] {
        folder.write("m.onnx", external(location));
        assert_refuses_in(&folder, "inside the model's folder");
    }
    folder.write("short", [0; 7]);
    folder.write("m.onnx", external("short"));
    assert_refuses_in(&folder, "needs 4 bytes");
}

#[test]
fn no_mutation_of_a_model_panics_or_hangs() {
    let (input, files) = ([read_npy(&fixture("input.npy"))], FAMILIES.map(|name| fixture(&format!("{name}.onnx"))));
    let rounds = std::env::var("MUTATIONS").map_or(2100, |rounds| rounds.parse().unwrap());
    let mut ran = 0;
    for (seed, file) in (0..rounds).zip(files.iter().cycle()) {
        let (mut random, mut file) = (Random(seed), file.clone());
        for _ in 0..random.within(1, 3) {
            // Most bytes are names and lengths, and a change to those is refused too early to find anything.
            let is_number = |&at: &usize| {
                matches!(file[at - 1], 0x08 | 0x18 | 0x40) || file[at..].starts_with(&[file[at].max(1), 0, 0, 0])
            };
            let mut places = (0..random.pick(&[1, 50, 50])).map(|_| random.within(1, file.len() - 1)).peekable();
            let first = *places.peek().unwrap();
            let at = places.find(is_number).unwrap_or(first);
            file[at] = random.pick(&[0, 1, 2, 3, 5, 0x7f, 0x80, 0xff, file[at] ^ 1, file[at].wrapping_add(1)]);
        }
        let run = || -> fragconv::Result<_> {
            let mut session = Session::on_cpu(&Model::from_bytes(&file)?);
            // A sound model with huge outputs takes its time by right.
            let shapes = session.estimate(&input)?.output_shapes;
            let small = shapes.iter().all(|shape| shape.iter().product::<usize>() < 100_000);
            small.then(|| session.run(&input)).transpose()
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        ran += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")).is_ok_and(|outputs| outputs.is_some()));
    }
    assert!(ran > rounds / 20, "only {ran} mutants ran, so the operators were hardly reached");
}

#[test]
fn a_shuffle_of_a_large_photograph_takes_only_small_tables() {
    let input = Tensor::zeros([1, 1, 7000, 9000]).unwrap();
    let shapes = Session::on_cpu(&Model::upscaler()).output_shapes(&[(&input).into()]).unwrap();
    assert_eq!(shapes, [[1, 1, 14_000, 18_000]]);
}
