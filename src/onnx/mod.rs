//! ONNX import.
//!
//! Loading checks every node and keeps, for each, a function that adds it to a graph. Those functions run when the
//! input shapes are known, so symbolic sizes and shape arithmetic need no inference of their own.

mod attributes;
mod operation;
mod ops;
mod order;
mod parse;
mod place;
mod proto;
mod refit;
mod refusal;
mod tensor;

use std::collections::BTreeMap;
use std::path::Path;

use self::operation::{Body, Id, Place, Values};
use self::parse::Parser;
use self::refit::Refit;
use self::tensor::element_type;
use crate::data::error::{Error, Result, bail, ensure};
use crate::data::port::Port;
use crate::data::tensor::ElementType;
use crate::graph::{Builder, Progress, Value};

/// The most that protobuf allows. Larger weights lie in external data files.
pub const MAX_FILE_BYTES: u64 = 1 << 31;

pub struct Network {
    /// These are the first values, in order.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    initializers: Vec<(Id, Value)>,
    body: Body,
    /// For each value, the number of the last operation that reads it.
    last_reads: Vec<usize>,
    places: Vec<Place>,
}

impl Network {
    /// External data may lie beside the model's `file`. `wanted` names values to give in place of the file's outputs.
    pub fn parse(bytes: Vec<u8>, file: Option<&Path>, wanted: Option<&[&str]>) -> Result<Self> {
        let model = proto::decode(bytes.into())?;
        let Some(graph) = &model.graph else { bail!(Invalid, "this is not an ONNX model: it has no graph") };
        let Some(opset) = standard_opset(&model.opset_import)? else {
            bail!(Invalid, "the model names no ONNX opset; the file may be cut off")
        };
        parse::check_node_count(graph.node.len())?;
        let outputs = match wanted {
            Some(names) => names.iter().map(|name| inner_value(graph, name)).collect::<Result<_>>()?,
            None => graph.output.clone(),
        };
        ensure!(!outputs.is_empty(), Invalid, "the model has no outputs");
        let stored: std::collections::HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
        let inputs: Vec<_> = graph.input.iter().filter(|input| !stored.contains(&input.name)).collect();

        let mut parser = Parser::new(&model.functions, file);
        let names: Vec<_> = outputs.iter().map(|output| output.name.as_str()).collect();
        let body = parser.main_graph(graph, &inputs, &names, opset)?;
        let (initializers, last_reads) = parser.finish()?;
        let mut inputs = inputs.into_iter().map(declared).collect::<Result<Vec<_>>>()?;
        let outputs = outputs.iter().map(declared).collect::<Result<_>>()?;
        place::mark_parameters(&body, &mut inputs, last_reads.len());
        let places = place::of_values(&body, &inputs, last_reads.len());
        Ok(Self { inputs, outputs, initializers, body, last_reads, places })
    }

    pub fn operator_counts(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        self.body.visit(&mut |operation| *counts.entry(operation.operator.name).or_default() += 1);
        counts
    }

    /// The name and the operator of each node for which the CPU works on values that depend on the picture.
    pub fn cpu_nodes(&self) -> Vec<(String, &'static str)> {
        let mut nodes = Vec::new();
        self.body.visit(&mut |operation| {
            nodes.extend(
                place::uses_cpu(operation, &self.places).then(|| (operation.name.clone(), operation.operator.name)),
            );
        });
        nodes
    }

    /// Adds the network to a graph. `inputs` are in the order of `self.inputs`.
    pub fn apply(&self, builder: &mut Builder, inputs: &[Value]) -> Result<Vec<Value>> {
        let (progress, refit) = match builder.resumed.pop_front() {
            Some(progress) => (progress, None),
            None => (self.start(builder, inputs), self.as_declared(inputs)?),
        };
        let (refit, difference) = refit.unzip();
        let (outputs, progress) = self.go_on(builder, progress, refit);
        builder.progress.push(progress);
        let outputs = outputs.map_err(|error| difference.iter().fold(error, Error::within))?;
        // A model that follows must not take what the CPU made of the picture for a constant.
        let hand_over = |(value, &id): (Value, &Id)| match self.places[id] {
            _ if value.items().is_some() => {
                bail!(Unsupported, "an output is a sequence, and only tensors can be given")
            }
            Place::Fixed => Ok(value),
            Place::Cpu | Place::Shaders => builder.uploaded(&value),
        };
        outputs.into_iter().zip(&self.body.outputs).map(hand_over).collect()
    }

    /// The inputs and the weights.
    fn start(&self, builder: &mut Builder, inputs: &[Value]) -> Progress {
        let mut all = vec![None; self.places.len()];
        for (id, (input, value)) in self.inputs.iter().zip(inputs).enumerate() {
            let value = value.with_element(input.element.unwrap_or(ElementType::F32));
            if value.is_integer() {
                builder.keep_exact(&value);
            }
            all[id] = Some(value);
        }
        self.initializers.iter().for_each(|(id, stored)| all[*id] = Some(stored.clone()));
        Progress { read_back: vec![None; all.len()], values: all }
    }

    /// Builds as far as it can.
    fn go_on(&self, builder: &mut Builder, progress: Progress, refit: Option<Refit>) -> (Result<Vec<Value>>, Progress) {
        let (Progress { values: all, read_back }, Self { last_reads, places, .. }) = (progress, self);
        let mut values = Values { all, read_back, last_reads, places, refit };
        let outputs = self.body.apply(builder, &mut values);
        let checked = values.refit.map_or(Ok(()), |refit| refit.check_outputs(&self.body.outputs, &values.all));
        builder.request.take_if(|_| checked.is_err());
        (checked.and(outputs), Progress { values: values.all, read_back: values.read_back })
    }

    /// The model at its declared size and words for the difference, if `inputs` are of another.
    fn as_declared(&self, inputs: &[Value]) -> Result<Option<(Refit, String)>> {
        let (mut builder, mut declared, mut difference) = (Builder::default(), Vec::new(), None);
        for (index, (input, given)) in self.inputs.iter().zip(inputs).enumerate() {
            let lengths = input.shape.iter().filter(|shape| shape.len() == given.rank()).flatten();
            let mut shape = given.shape().to_vec();
            shape.iter_mut().zip(lengths).for_each(|(length, declared)| *length = declared.unwrap_or(*length));
            if shape != given.shape() {
                difference = Some(format!("the model is made for {shape:?}, and cannot run at {:?}", given.shape()));
            }
            let is_known = given.is_constant() && shape == given.shape();
            declared.push(if is_known { given.clone() } else { builder.input(index, &shape, false)? });
        }
        let Some(difference) = difference else { return Ok(None) };
        let start = self.start(&mut builder, &declared);
        // It stops at a size that depends on the data. The operations from there on are taken at their word.
        Ok(Some((Refit::new(self.go_on(&mut builder, start, None).1.values), difference)))
    }
}

/// The version of ONNX's own operators, if the list has one.
fn standard_opset(imports: &[proto::Opset]) -> Result<Option<i64>> {
    let (opset, [first, last]) = (imports.iter().find(|opset| is_standard(&opset.domain)), [6, 29]);
    match opset.map(|opset| opset.version) {
        Some(opset) if !(first..=last).contains(&opset) => {
            bail!(Unsupported, "the model uses opset {opset}; {first} to {last} are supported")
        }
        opset => Ok(opset),
    }
}

/// What the file says of any value in its main graph.
fn inner_value(graph: &proto::Graph, name: &str) -> Result<proto::ValueInfo> {
    let described = graph.output.iter().chain(&graph.input).chain(&graph.value_info).find(|value| value.name == name);
    let mut defined =
        graph.node.iter().flat_map(|node| &node.output).chain(graph.initializer.iter().map(|tensor| &tensor.name));
    let exists = !name.is_empty() && (described.is_some() || defined.any(|known| known == name));
    ensure!(exists, Invalid, "the model has no tensor named {name:?}");
    Ok(described.cloned().unwrap_or(proto::ValueInfo { name: name.to_owned(), r#type: None }))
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

fn declared(value: &proto::ValueInfo) -> Result<Port> {
    let tensor = value.r#type.as_ref().map(|kind| kind.tensor_type.as_ref());
    ensure!(
        tensor != Some(None),
        Unsupported,
        "{:?} is not a tensor, as a model's inputs and outputs must be",
        value.name
    );
    let tensor = tensor.flatten();
    let kind = tensor.filter(|tensor| tensor.elem_type != 0).map(|tensor| element_type(tensor.elem_type.into()));
    let kind = kind.transpose().map_err(|error| error.within(format_args!("{:?}", value.name)))?;
    // Exporters mark a free length by a name, by nothing, by zero or by -1.
    let length =
        |dim: &proto::Dimension| dim.dim_value.filter(|&length| length > 0).and_then(|length| length.try_into().ok());
    Ok(Port {
        name: value.name.clone(),
        shape: tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| shape.dim.iter().map(length).collect()),
        element: kind,
        parameter: false,
    })
}
