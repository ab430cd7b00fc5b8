//! Branches, functions, and steps on the CPU.

use fragconv::selftest::Reference;
use fragconv::{Engine, Model, Session, Tensor};

use crate::limits::assert_refuses;
use crate::media::{Folder, assert_says, messages};
use crate::net::Attribute::{Argument, Float, Graph};
use crate::net::{Message, Net};
use crate::operators::fixture;
use crate::rig::{Rig, on, read_npy};

/// A graph of one node, whose output is `y`.
fn branch(node: Message) -> Vec<u8> {
    Message::default().bytes(1, node).bytes(12, Message::default().bytes(1, "y")).0
}

fn choice(output: &str, then: Message) -> Message {
    let otherwise = Net::message(&["y"], "Neg", &["x"], &[]);
    Net::message(
        &[output],
        "If",
        &["x"],
        &[("then_branch", Graph(branch(then))), ("else_branch", Graph(branch(otherwise)))],
    )
}

/// A model whose only node gives `z`, and which has functions from `a` to `b` in the domain `own`.
fn file(node: Message, functions: &[(String, Vec<Message>)]) -> Vec<u8> {
    let net = Net { graph: Net::new().graph.bytes(1, node), ..Net::new() };
    let function = |file: Message, (name, nodes): &(String, Vec<Message>)| {
        let head = Message::default().bytes(1, name).bytes(4, "a").bytes(5, "b").bytes(10, "own");
        file.bytes(25, nodes.iter().fold(head, |function, node| function.bytes(7, node)))
    };
    functions.iter().fold(Message(net.file(&["z"])), function).0
}

/// Functions of which each calls the next twice, and the last is a leaky ReLU.
fn doubling(levels: usize) -> Vec<u8> {
    let call = |level: usize, from, to| {
        Net::message(&[to], &format!("own.f{level}"), &[from], &[("slope", Argument("slope"))])
    };
    let mut functions: Vec<_> = (0..levels)
        .map(|level| (format!("f{level}"), vec![call(level + 1, "a", "t"), call(level + 1, "t", "b")]))
        .collect();
    functions
        .push((format!("f{levels}"), vec![Net::message(&["b"], "LeakyRelu", &["a"], &[("alpha", Argument("slope"))])]));
    file(Net::message(&["z"], "own.f0", &["x"], &[("slope", Float(0.5))]), &functions)
}

fn result(file: &[u8], x: f32) -> f32 {
    Session::on_cpu(&Model::from_bytes(file).unwrap()).run(&[Tensor::new([1], vec![x]).unwrap()]).unwrap()[0].data()[0]
}

#[test]
fn functions_are_expanded_with_their_attributes() {
    assert_eq!(result(&doubling(2), -32.0), -2.0);
}

#[test]
fn nesting_and_expansion_have_limits() {
    let nested = |depth| {
        let inner = (1..depth).fold(Net::message(&["y"], "Abs", &["x"], &[]), |inner, _| choice("y", inner));
        file(choice("z", inner), &[])
    };
    assert_eq!(result(&nested(24), -3.0), 3.0);
    assert_refuses(nested(25), "24 levels");
    let again = |from, to| Net::message(&[to], "own.f", &[from], &[]);
    assert_refuses(file(again("x", "z"), &[("f".into(), vec![again("a", "b")])]), "24 levels");
    assert_says(&Model::from_bytes(&doubling(22)).unwrap_err().to_string(), "past the limit of 50000");
}

#[test]
fn a_refusal_looks_inside_subgraphs_and_can_be_json() {
    let folder = Folder::new();
    folder.write("m.onnx", file(choice("z", Net::message(&["y"], "com.microsoft.nchwc.Conv", &["x"], &[])), &[]));
    let output = folder.command("info m.onnx --json").output().unwrap();
    assert_says(&messages(1, &output), "basic level");
    let refused = &serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["refused"][0];
    assert_eq!((&refused["operator"], &refused["nodes"][0]), (&"com.microsoft.nchwc.Conv".into(), &"z/y".into()));
}

#[test]
fn steps_on_the_cpu_are_named_and_no_product_is_among_them() {
    let (model, folder) = (Model::from_bytes(&fixture("detecting.onnx")).unwrap(), Folder::new());
    let operators: Vec<_> = model.cpu_nodes().map(|(_, operator)| operator).collect();
    assert!(["NonMaxSuppression", "NonZero", "If"].iter().all(|name| operators.contains(name)), "{operators:?}");
    assert!(!["Conv", "MatMul"].iter().any(|name| operators.contains(name)), "{operators:?}");
    folder.write("m.onnx", fixture("detecting.onnx"));
    let output = folder.command("info m.onnx --engine cpu").output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), "on the CPU     \"NonZero");

    // Each product counts once: none was folded, and none ran again in a later segment.
    let (mut input, rig) = (read_npy(&fixture("input.npy")), Rig::open(None));
    let mut session = rig.session(&model, &on(Engine::Fragment));
    let estimate = session.estimate(std::slice::from_ref(&input)).unwrap();
    let (regions, found) = (estimate.output_shapes[0][0], estimate.output_shapes[2][1]);
    assert_eq!(estimate.multiply_adds as usize, 3 * 6 * 24 + regions * 2 * 2 * 12 + 2 * 4 * found);
    // The same session meets other values, and then none that pass.
    for factor in [-1.0, 0.0] {
        input.data_mut().iter_mut().for_each(|value| *value *= factor);
        let inputs = std::slice::from_ref(&input);
        Reference::new(&model, inputs, 2e-5).unwrap().check(&session.run(inputs).unwrap()).unwrap();
    }
}
