//! Gives a network's further inputs, such as a strength, their values, so that only the picture is left.

use crate::api::model::Model;
use crate::data::error::{Result, bail, ensure};
use crate::data::port::Port;
use crate::graph::{Builder, Value};

pub(super) fn bind(network: &Model, settings: &[(&str, f32)]) -> Result<Model> {
    let ports = network.inputs().to_vec();
    for (name, _) in settings {
        let known = ports.iter().any(|port| port.name() == *name);
        ensure!(known, Invalid, "the network has no input named {name:?}; it has {}", Port::listed(&ports));
    }
    let value_of = |port: &Port| settings.iter().rfind(|(name, _)| *name == port.name()).map(|&(_, value)| value);
    let open: Vec<_> = ports.iter().filter(|port| value_of(port).is_none()).cloned().collect();
    let [picture] = &open[..] else {
        bail!(Invalid with FurtherInputs, "each input but the picture needs a value, and {} have none: {}", open.len(), Port::listed(&open));
    };
    let (values, picture): (Vec<_>, _) = (ports.iter().map(value_of).collect(), picture.clone());
    let network = network.clone();
    Ok(Model::from_recipe(open, network.outputs().to_vec(), move |graph, inputs| {
        let given = ports.iter().zip(&values).map(|(port, value)| match value {
            Some(value) => filled(graph, port, *value, &picture, &inputs[0]),
            None => Ok(inputs[0].clone()),
        });
        let given = given.collect::<Result<Vec<_>>>()?;
        network.apply(graph, &given)
    }))
}

/// `value` in the shape of `port`. A map, such as the noise level of each pixel, has the picture's rows and columns.
fn filled(graph: &mut Builder, port: &Port, value: f32, picture_port: &Port, picture: &Value) -> Result<Value> {
    let declared = port.shape().unwrap_or(&[]);
    let follows = |axis: usize| {
        let of_picture = picture_port.shape().and_then(|shape| *shape.get(axis)?);
        declared.len() == picture.rank() && declared[axis].is_none_or(|side| side > 4 && Some(side) == of_picture)
    };
    let axes = 0..declared.len();
    let own: Vec<_> = axes.clone().map(|axis| declared[axis].filter(|_| !follows(axis)).unwrap_or(1)).collect();
    let constant = graph.expand(&Value::scalar(value), &own)?;
    if !axes.clone().skip(1).any(follows) {
        return Ok(constant);
    }
    // Made from the picture, it is cut into tiles with it. A constant would be held whole.
    let plane = axes.filter(|&axis| !follows(axis)).try_fold(picture.clone(), |x, axis| graph.slice(&x, axis, 0..1))?;
    graph.eval(&plane * 0.0 + 0.0 + &constant)
}
