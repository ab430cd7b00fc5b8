//! Tells which nodes cannot run, in a line for each operator and reason, with the way out.

use std::collections::HashMap;

use super::{is_standard, label, proto};
use crate::data::error::{Error, ErrorKind, Refusal, Result, error};

pub struct Refused {
    pub name: String,
    pub operator: String,
    pub error: Error,
}

/// Why a node whose operator is not known cannot run.
pub fn unknown(node: &proto::Node) -> Error {
    let way_out = match (node.domain.as_str(), node.op_type.as_str()) {
        ("com.microsoft.nchwc" | "com.ms.internal.nhwc", _) | ("com.microsoft", "QLinearConv" | "NhwcMaxPool") => {
            "onnxruntime made this layout for one processor. Save the model at its basic level of optimisation"
        }
        ("com.microsoft", _) => "Use the model as it was before onnxruntime optimised it",
        (domain, _) if !is_standard(domain) => "Export the model with ONNX's own operators only",
        (_, name) if name.starts_with("Random") || name == "Bernoulli" => "Make the noise an input of the model",
        _ => "Export the model without it, or ask only for tensors that come before it",
    };
    error!(Unsupported, "this operator is not supported. {way_out}")
}

pub fn report(refused: Vec<Refused>) -> Result<()> {
    let (mut groups, mut known) = (Vec::<Refusal>::new(), HashMap::new());
    for Refused { name, operator, error } in &refused {
        let index = *known.entry((operator, error.to_string())).or_insert_with(|| {
            groups.push(Refusal { operator: operator.clone(), reason: error.to_string(), nodes: Vec::new() });
            groups.len() - 1
        });
        groups[index].nodes.push(name.clone());
    }
    let line = |Refusal { operator, reason, nodes }: &Refusal| match nodes.len() - 1 {
        0 => format!("\n  {}: {reason}", label(&nodes[0], operator)),
        more => format!("\n  {} and {more} more: {reason}", label(&nodes[0], operator)),
    };
    let error = match &refused[..] {
        [] => return Ok(()),
        [only] => only.error.clone().within(label(&only.name, &only.operator)),
        all => {
            let lines: String = groups.iter().map(line).collect();
            Error::new(ErrorKind::Unsupported, format!("{} nodes cannot run:{lines}", all.len()))
        }
    };
    Err(error.with_refusals(groups))
}
