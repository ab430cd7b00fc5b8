//! Turns a file's nodes into operations: numbers their values, expands functions, and collects what cannot run.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use prost::Message;

use super::attributes::{Attributes, Named};
use super::operation::{Action, Body, Id, Operation, Repeat};
use super::ops::{self, Operator};
use super::proto::{self, MAX_DEPTH};
use super::refusal::{self, Refused};
use super::{is_standard, name_of, order, standard_opset, tensor};
use crate::data::error::{Result, bail, ensure, error};
use crate::graph::Value;

type Initializers = Vec<(Id, Value)>;

const MAX_NODES: usize = 50_000;
/// How large the functions may be in all, each counted once for every call.
const MAX_EXPANDED_BYTES: usize = 1 << 28;

pub fn check_node_count(count: usize) -> Result<()> {
    ensure!(count <= MAX_NODES, TooLarge, "{count} nodes are past the limit of {MAX_NODES}, with functions expanded");
    Ok(())
}

pub struct Parser<'a> {
    /// By domain, name and overload.
    functions: HashMap<[&'a str; 3], &'a proto::Function>,
    file: Option<&'a Path>,
    initializers: Vec<(Id, Value)>,
    /// For each value, the number of the last operation that reads it.
    last_reads: Vec<usize>,
    nodes: usize,
    expanded_bytes: usize,
    refused: Vec<Refused>,
}

/// What the nodes of one graph or function can see.
struct Scope<'a, 'outer> {
    /// `None` for an optional input of a function that its caller left out.
    names: HashMap<&'a str, Option<Id>>,
    outer: Option<&'outer Scope<'a, 'outer>>,
    /// The attributes of the call, in a function.
    arguments: Vec<Named<'a>>,
    opset: i64,
    /// What goes in front of the nodes' names.
    path: String,
    depth: usize,
}

impl<'a> Scope<'a, '_> {
    fn find(&self, name: &str) -> Option<Option<Id>> {
        self.names.get(name).copied().or_else(|| self.outer?.find(name))
    }

    /// The scope of a subgraph of the node `name`.
    fn inside(&self, name: &str) -> Result<Scope<'a, '_>> {
        let depth = self.depth + 1;
        ensure!(
            depth <= MAX_DEPTH,
            TooLarge,
            "subgraphs and functions are nested past the limit of {MAX_DEPTH} levels"
        );
        // Each node's name repeats this, so its length is bounded.
        let path = name.chars().take(200).chain(['/']).collect();
        Ok(Scope {
            names: HashMap::new(),
            outer: Some(self),
            arguments: self.arguments.clone(),
            opset: self.opset,
            path,
            depth,
        })
    }

    fn attributes_of(&self, node: &'a proto::Node) -> Vec<Named<'a>> {
        let resolve = |attribute: &'a proto::Attribute| match attribute.ref_attr_name.as_str() {
            "" => Some((attribute.name.as_str(), attribute)),
            wanted => self.arguments.iter().find(|(name, _)| *name == wanted).map(|given| (&*attribute.name, given.1)),
        };
        node.attribute.iter().filter_map(resolve).collect()
    }
}

impl<'a> Parser<'a> {
    pub fn new(functions: &'a [proto::Function], file: Option<&'a Path>) -> Self {
        let keyed =
            functions.iter().map(|function| ([&*function.domain, &function.name, &function.overload], function));
        let (initializers, last_reads, refused) = Default::default();
        Self { functions: keyed.collect(), file, initializers, last_reads, nodes: 0, expanded_bytes: 0, refused }
    }

    /// `inputs` become the first values.
    pub fn main_graph(
        &mut self,
        graph: &'a proto::Graph,
        inputs: &[&'a proto::ValueInfo],
        outputs: &[&str],
        opset: i64,
    ) -> Result<Body> {
        let names = inputs.iter().map(|input| (input.name.as_str(), Some(self.new_value()))).collect();
        let scope = Scope { names, outer: None, arguments: Vec::new(), opset, path: String::new(), depth: 0 };
        self.graph(graph, outputs, scope)
    }

    /// The stored tensors, and when each value is last read. Fails with every node that cannot run, so that the user
    /// learns of them all at once.
    pub fn finish(self) -> Result<(Initializers, Vec<usize>)> {
        refusal::report(self.refused).map(|()| (self.initializers, self.last_reads))
    }

    fn new_value(&mut self) -> Id {
        self.last_reads.push(0);
        self.last_reads.len() - 1
    }

    fn graph(&mut self, graph: &'a proto::Graph, outputs: &[&str], mut scope: Scope<'a, '_>) -> Result<Body> {
        ensure!(graph.sparse_initializer.is_empty(), Unsupported, "sparse weights are not supported");
        let ids: Vec<_> = graph.initializer.iter().map(|_| self.new_value()).collect();
        scope.names.extend(graph.initializer.iter().zip(&ids).map(|(tensor, &id)| (tensor.name.as_str(), Some(id))));
        let mut operations = Vec::new();
        let outputs = self.nodes(&graph.node, outputs, &mut scope, &mut operations)?;
        let outputs = outputs.into_iter().collect::<Option<Vec<_>>>();
        let outputs = outputs.ok_or_else(|| error!(Invalid, "a graph's output has no name"))?;
        outputs.iter().for_each(|&id| self.last_reads[id] = self.nodes + 1);
        for (tensor, id) in graph.initializer.iter().zip(ids) {
            if self.last_reads[id] > 0 && self.refused.is_empty() {
                let stored = tensor::read(tensor, self.file);
                self.initializers
                    .push((id, stored.map_err(|error| error.within(format_args!("tensor {:?}", tensor.name)))?));
            }
        }
        Ok(Body { inputs: Vec::new(), operations, outputs })
    }

    fn subgraph(&mut self, graph: &'a proto::Graph, name: &str, outer: &Scope<'a, '_>) -> Result<Body> {
        let mut scope = outer.inside(name)?;
        let inputs: Vec<_> = graph.input.iter().map(|_| self.new_value()).collect();
        scope.names.extend(graph.input.iter().zip(&inputs).map(|(input, &id)| (input.name.as_str(), Some(id))));
        let outputs = Vec::from_iter(graph.output.iter().map(|output| output.name.as_str()));
        Ok(Body { inputs, ..self.graph(graph, &outputs, scope)? })
    }

    /// Adds the operations that `outputs` need, and returns those values.
    fn nodes(
        &mut self,
        nodes: &'a [proto::Node],
        outputs: &[&str],
        scope: &mut Scope<'a, '_>,
        operations: &mut Vec<Operation>,
    ) -> Result<Vec<Option<Id>>> {
        let nodes = order::needed_nodes(
            nodes,
            outputs,
            |name| scope.find(name).is_some(),
            |name| scope.names.contains_key(name),
        )?;
        let read: HashSet<&str> =
            nodes.iter().flat_map(|node| order::reads(node)).chain(outputs.iter().copied()).collect();
        for node in nodes {
            self.nodes += 1;
            check_node_count(self.nodes)?;
            let (name, number) = (format!("{}{}", scope.path, name_of(node)), self.nodes);
            let inputs: Vec<_> = node.input.iter().map(|name| scope.find(name).flatten()).collect();
            inputs.iter().flatten().for_each(|&id| self.last_reads[id] = number);
            let operator = match is_standard(&node.domain) {
                true => node.op_type.clone(),
                false => format!("{}.{}", node.domain, node.op_type),
            };
            let function = self.functions.get(&[&*node.domain, &node.op_type, &node.overload]).copied();
            let results = if let Some(function) = function {
                self.call(function, (node, &name), inputs, scope, operations)?
            } else {
                let outputs: Vec<_> = node.output.iter().map(|_| self.new_value()).collect();
                match self.action(node, (&name, &operator), &read, scope)? {
                    Ok((operator, action)) => {
                        operations.push(Operation { name, number, operator, inputs, outputs: outputs.clone(), action });
                    }
                    Err(error) => self.refused.push(Refused { name, operator, error }),
                }
                outputs.into_iter().map(Some).collect()
            };
            scope
                .names
                .extend(node.output.iter().map(String::as_str).zip(results).filter(|(name, _)| !name.is_empty()));
        }
        Ok(outputs.iter().map(|name| scope.find(name).flatten()).collect())
    }

    /// The inner error refuses this node alone.
    fn action(
        &mut self,
        node: &'a proto::Node,
        (name, operator): (&str, &str),
        read: &HashSet<&str>,
        scope: &Scope<'a, '_>,
    ) -> Result<Result<(&'static Operator, Action)>> {
        let named = scope.attributes_of(node);
        if scope.depth > 0 {
            // One large attribute of a call can be read by any number of nodes.
            self.expand_by(
                named.iter().filter(|(_, value)| value.g.is_none()).map(|(_, value)| value.encoded_len()).sum(),
            )?;
        }
        // Subgraphs are read even for a node that is refused, to report on what is in them.
        let mut bodies = HashMap::new();
        for (key, graph) in named.iter().filter_map(|(key, attribute)| Some((*key, attribute.g.as_deref()?))) {
            bodies.insert(key, self.subgraph(graph, name, scope)?);
        }
        let mut attributes = Attributes::new(named, node.output.len(), scope.opset, self.file);
        let parse = || {
            let Some(operator) = ops::find(operator) else { return Err(refusal::unknown(node)) };
            let is_read = |name: &&String| !name.is_empty() && read.contains(name.as_str());
            if let Some(extra) = node.output.iter().skip(operator.outputs).position(|name| is_read(&name)) {
                bail!(Unsupported, "its output {} is not supported", operator.outputs + extra + 1);
            }
            let action = match operator.parse {
                Some(parse) => Action::Lower(parse(&mut attributes)?),
                None if operator.name != "If" => {
                    let body = attributes.graph("body").map(|_| bodies.remove("body").unwrap_or_default())?;
                    let (is_scan, body) = (operator.name == "Scan", (body, node.input.len()));
                    let repeat = Repeat::new(is_scan, body, &mut attributes, || self.new_value())?;
                    repeat.own_values().for_each(|id| self.last_reads[id] = self.nodes + 1);
                    Action::Repeat(Box::new(repeat))
                }
                None => {
                    let mut branch = |key| attributes.graph(key).map(|_| bodies.remove(key).unwrap_or_default());
                    let branches = [branch("then_branch")?, branch("else_branch")?];
                    let fit = branches.iter().all(|branch| branch.outputs.len() == node.output.len());
                    ensure!(fit, Invalid, "its branches do not both have {} outputs", node.output.len());
                    Action::Branch(Box::new(branches))
                }
            };
            attributes.finish().map(|()| (operator, action))
        };
        Ok(parse())
    }

    fn expand_by(&mut self, bytes: usize) -> Result<()> {
        self.expanded_bytes += bytes;
        let within = self.expanded_bytes <= MAX_EXPANDED_BYTES;
        ensure!(within, TooLarge, "subgraphs and functions expand past the limit of {MAX_EXPANDED_BYTES} bytes");
        Ok(())
    }

    fn call(
        &mut self,
        function: &'a proto::Function,
        (node, name): (&'a proto::Node, &str),
        inputs: Vec<Option<Id>>,
        caller: &Scope<'a, '_>,
        operations: &mut Vec<Operation>,
    ) -> Result<Vec<Option<Id>>> {
        let fits = inputs.len() <= function.input.len() && node.output.len() <= function.output.len();
        ensure!(fits, Invalid, "node {name:?} has more inputs or outputs than the function that it calls");
        self.expand_by(function.encoded_len())?;
        let defaults = function.attribute_proto.iter().map(|attribute| (attribute.name.as_str(), attribute));
        let mut scope = Scope {
            names: function
                .input
                .iter()
                .map(String::as_str)
                .zip(inputs.into_iter().chain(std::iter::repeat(None)))
                .collect(),
            outer: None,
            arguments: caller.attributes_of(node).into_iter().chain(defaults).collect(),
            opset: standard_opset(&function.opset_import)?.unwrap_or(caller.opset),
            ..caller.inside(name)?
        };
        let outputs = function.output.iter().zip(&node.output);
        let outputs: Vec<_> =
            outputs.map(|(inner, outer)| if outer.is_empty() { "" } else { inner.as_str() }).collect();
        self.nodes(&function.node, &outputs, &mut scope, operations)
    }
}
