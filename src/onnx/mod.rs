//! ONNX import.
//!
//! Loading checks every node and keeps, for each, a function that adds it to a graph. Those functions run when the
//! input shapes are known, so symbolic sizes and shape arithmetic need no inference of their own.

mod attributes;
mod ops;
mod order;
mod proto;
mod tensor;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use self::attributes::Attributes;
use self::ops::{Inputs, Lower, Operator};
use self::tensor::{DataType, Stored};
use crate::data::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::graph::{Builder, Value};

/// The most that protobuf allows. Larger weights lie in external data files.
pub const MAX_FILE_BYTES: u64 = 1 << 31;
const MAX_NODES: usize = 50_000;
const OPSETS: std::ops::RangeInclusive<i64> = 6..=29;

/// An input or output as the file declares it.
#[derive(Debug, Clone)]
pub struct Declared {
    pub name: String,
    /// `None` for an axis is a symbolic length.
    pub shape: Option<Vec<Option<usize>>>,
    pub integer: bool,
    /// The input holds weights or sizes, which the CPU must know to build the graph.
    pub parameter: bool,
}

struct Step {
    name: String,
    operator: &'static Operator,
    inputs: Vec<String>,
    outputs: Vec<String>,
    lower: Lower,
}

pub struct Network {
    pub inputs: Vec<Declared>,
    pub outputs: Vec<Declared>,
    initializers: HashMap<String, Stored>,
    steps: Vec<Step>,
}

impl Network {
    /// `folder` is where external data may lie.
    pub fn parse(bytes: Vec<u8>, folder: Option<&Path>) -> Result<Self> {
        let model = proto::decode(bytes.into())?;
        let Some(graph) = model.graph else { bail!(Invalid, "this is not an ONNX model: it has no graph") };
        let Some(opset) = model.opset_import.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version)
        else {
            bail!(Invalid, "the model names no ONNX opset; the file may be cut off")
        };
        ensure!(
            OPSETS.contains(&opset),
            Unsupported,
            "the model uses opset {opset}; {} to {} are supported",
            OPSETS.start(),
            OPSETS.end()
        );
        ensure!(
            graph.node.len() <= MAX_NODES,
            TooLarge,
            "{} nodes are past the limit of {MAX_NODES}",
            graph.node.len()
        );
        ensure!(graph.sparse_initializer.is_empty(), Unsupported, "sparse weights are not supported");
        ensure!(!graph.output.is_empty(), Invalid, "the model has no outputs");

        let steps = parse_steps(&order::needed_nodes(&graph)?, &graph, opset, folder)?;
        let read = |tensor: &proto::Tensor| match Stored::read(tensor, folder) {
            Ok(stored) => Ok((tensor.name.clone(), stored)),
            Err(error) => Err(error.within(format_args!("tensor {:?}", tensor.name))),
        };
        let initializers: HashMap<_, _> = graph.initializer.iter().map(read).collect::<Result<_>>()?;
        let inputs = graph.input.iter().filter(|input| !initializers.contains_key(&input.name));
        let mut network = Self {
            inputs: inputs.map(declared).collect::<Result<_>>()?,
            outputs: graph.output.iter().map(declared).collect::<Result<_>>()?,
            initializers,
            steps,
        };
        network.mark_parameters();
        Ok(network)
    }

    /// An input is a parameter if the CPU needs its values. One that is also computed on is a picture all the same,
    /// and its graph is refused later: nothing that depends on a picture runs on the CPU.
    fn mark_parameters(&mut self) {
        let mut for_cpu: HashSet<&str> = HashSet::new();
        let mut for_shaders: HashSet<&str> = self.outputs.iter().map(|output| output.name.as_str()).collect();
        for step in self.steps.iter().rev().filter(|step| step.operator.name != "Shape") {
            let reaches = |set: &HashSet<&str>| step.outputs.iter().any(|name| set.contains(name.as_str()));
            let (cpu, shaders) = (reaches(&for_cpu), reaches(&for_shaders));
            for (slot, name) in step.inputs.iter().enumerate() {
                let is_data = slot < step.operator.data_inputs;
                for_cpu.extend((cpu || !is_data).then_some(name.as_str()));
                for_shaders.extend((shaders && is_data).then_some(name.as_str()));
            }
        }
        for input in &mut self.inputs {
            let name = input.name.as_str();
            input.parameter = for_cpu.contains(name) && (input.integer || !for_shaders.contains(name));
        }
    }

    pub fn operator_counts(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        self.steps.iter().for_each(|step| *counts.entry(step.operator.name).or_default() += 1);
        counts
    }

    /// Adds the network to a graph. `inputs` are in the order of `self.inputs`.
    pub fn apply(&self, builder: &mut Builder, inputs: &[Value]) -> Result<Vec<Value>> {
        let mut values: HashMap<&str, Value> =
            self.initializers.iter().map(|(name, stored)| (name.as_str(), stored.value())).collect();
        values.extend(
            self.inputs
                .iter()
                .zip(inputs)
                .map(|(input, value)| (input.name.as_str(), value.with_integer(input.integer))),
        );
        for step in &self.steps {
            builder.set_name(&step.name);
            let inputs = Inputs(step.inputs.iter().map(|name| values.get(name.as_str()).cloned()).collect());
            let outputs =
                (step.lower)(builder, &inputs).map_err(|error| error.within(label(&step.name, step.operator.name)))?;
            values.extend(step.outputs.iter().map(String::as_str).zip(outputs).filter(|(name, _)| !name.is_empty()));
        }
        let output = |output: &Declared| {
            values
                .get(output.name.as_str())
                .cloned()
                .ok_or_else(|| error!(Invalid, "nothing computes the output {:?}", output.name))
        };
        self.outputs.iter().map(output).collect()
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn label(name: &str, operator: &str) -> String {
    format!("node {name:?} ({})", operator.escape_debug())
}

/// Many exporters leave nodes unnamed.
fn name_of(node: &proto::Node) -> &str {
    node.output.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name)
}

/// Fails with every node that cannot run, so that the user learns of them all at once.
fn parse_steps(nodes: &[&proto::Node], graph: &proto::Graph, opset: i64, folder: Option<&Path>) -> Result<Vec<Step>> {
    let read: HashSet<&String> =
        nodes.iter().flat_map(|node| &node.input).chain(graph.output.iter().map(|output| &output.name)).collect();
    let parse = |node: &proto::Node| {
        ensure!(is_standard(&node.domain), Unsupported, "operators of the domain {:?} are not supported", node.domain);
        let Some(operator) = ops::find(&node.op_type) else { bail!(Unsupported, "this operator is not supported") };
        if let Some(extra) =
            node.output.iter().skip(operator.outputs).find(|name| !name.is_empty() && read.contains(name))
        {
            bail!(Unsupported, "its further output {extra:?} is not supported");
        }
        let mut attributes = Attributes::new(node, opset, folder);
        let lower = (operator.parse)(&mut attributes)?;
        attributes.finish()?;
        Ok(Step {
            name: name_of(node).to_owned(),
            operator,
            inputs: node.input.clone(),
            outputs: node.output.clone(),
            lower,
        })
    };
    let (mut steps, mut refusals) = (Vec::new(), Vec::new());
    for node in nodes {
        match parse(node) {
            Ok(step) => steps.push(step),
            Err(error) => refusals.push(error.within(label(name_of(node), &node.op_type))),
        }
    }
    match &refusals[..] {
        [] => Ok(steps),
        [only] => Err(only.clone()),
        all => {
            let lines: String = all.iter().map(|error| format!("\n  {error}")).collect();
            Err(Error::new(ErrorKind::Unsupported, format!("{} nodes cannot run:{lines}", all.len())))
        }
    }
}

fn declared(value: &proto::ValueInfo) -> Result<Declared> {
    let tensor = value.r#type.as_ref().map(|kind| kind.tensor_type.as_ref());
    ensure!(
        tensor != Some(None),
        Unsupported,
        "{:?} is not a tensor; sequences, maps and optionals are not supported",
        value.name
    );
    let tensor = tensor.flatten();
    let kind = tensor.filter(|tensor| tensor.elem_type != 0).map(|tensor| DataType::from_code(tensor.elem_type.into()));
    let kind = kind.transpose().map_err(|error| error.within(format_args!("{:?}", value.name)))?;
    // Exporters mark a free length by a name, by nothing, by zero or by -1.
    let length =
        |dim: &proto::Dimension| dim.dim_value.filter(|&length| length > 0).and_then(|length| length.try_into().ok());
    Ok(Declared {
        name: value.name.clone(),
        shape: tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| shape.dim.iter().map(length).collect()),
        integer: kind.is_some_and(DataType::is_integer),
        parameter: false,
    })
}
