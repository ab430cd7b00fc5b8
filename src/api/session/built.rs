//! A model's graph for the inputs at hand.

use super::List;
use crate::api::model::{Model, Port};
use crate::data::error::{Result, bail, ensure};
use crate::data::op::Blob;
use crate::data::program::Rule;
use crate::data::tensor::{ElementType, MAX_AXIS, TensorView};
use crate::graph::{Builder, Check, Fusion, Graph, Output, Value};

/// All that a graph depends on in one input.
#[derive(PartialEq)]
pub enum Given {
    Tensor(List<usize>),
    Parameter(List<usize>, Blob),
    Picture { shape: [usize; 4], bytes: bool },
    Texture([usize; 4]),
}

impl Given {
    /// Fails if the port takes integers, and one of them may have been rounded on its way here.
    pub fn of(port: &Port, input: &TensorView) -> Result<Self> {
        // In a parameter, the ends of 32 and 64 bits only ever mean "to the end".
        let is_end = |size: f32| port.parameter && (size == i32::MAX as f32 || size >= i64::MAX as f32);
        if port.element_type().is_some_and(ElementType::is_integer)
            && let Some(value) = input.data.iter().find(|value| value.abs() > MAX_AXIS as f32 && !is_end(value.abs()))
        {
            bail!(TooLarge, "the input {port} holds {value}, but integers are exact only up to {MAX_AXIS}");
        }
        Ok(match port.parameter {
            true => Self::Parameter(input.shape.into(), Blob::new(input.data.to_vec())),
            false => Self::Tensor(input.shape.into()),
        })
    }
}

pub struct Built {
    pub given: List<Given>,
    /// After the model's outputs, it has one for each check.
    pub graph: Graph,
    pub checks: Vec<Check>,
    /// What earlier legs left. The graph reads these as inputs, after the model's own.
    pub carried: Vec<Vec<f32>>,
}

impl Built {
    pub fn new(model: &Model, given: List<Given>, mut builder: Builder, fusion: Fusion) -> Result<Self> {
        let ports = model.inputs();
        let names = || ports.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        ensure!(
            ports.len() == given.len(),
            Invalid,
            "the model has {} input(s) ({}), but {} were given",
            ports.len(),
            names(),
            given.len()
        );
        let mut inputs = Vec::new();
        for (index, (port, given)) in ports.iter().zip(&given).enumerate() {
            builder.set_name(port.name());
            inputs.push(match given {
                Given::Tensor(shape) => builder.input(index, &model.check_input(index, shape)?, false)?,
                Given::Picture { shape, .. } | Given::Texture(shape) => {
                    builder.input(index, &model.check_input(index, shape)?, true)?
                }
                Given::Parameter(shape, values) => {
                    Value::from_floats(&model.check_input(index, shape)?, values.to_vec())
                }
            });
        }
        let mut outputs = model.apply(&mut builder, &inputs)?;
        let is_picture = matches!(given[..], [Given::Picture { .. } | Given::Texture(_)]);
        if is_picture {
            let shapes: Vec<_> = outputs.iter().map(Value::shape).collect();
            ensure!(
                matches!(shapes[..], [[1, 1..=4, (1..), (1..)]]),
                Invalid,
                "a picture is [1, 1 to 4, height, width], but the model gives {shapes:?}"
            );
            outputs[0] = builder.stored(&outputs[0])?;
        }
        let (checked, checks) = builder.take_checks();
        let mut graph = builder.finish(&[outputs, checked].concat(), fusion)?;
        graph.outputs.iter_mut().take(1).for_each(|output| output.channels_last |= is_picture);
        if matches!(given[..], [Given::Texture(_)]) {
            // Nothing is read back between textures.
            graph.outputs[1..].iter_mut().zip(&checks).for_each(|(output, check)| output.rule = Some(check.rule));
            graph.outputs.push(Output { rule: Some(Rule::NoNan), ..graph.outputs[0].clone() });
        }
        Ok(Self { given, graph, checks, carried: Vec::new() })
    }

    /// The model's own outputs.
    pub fn outputs(&self) -> &[Output] {
        &self.graph.outputs[..self.graph.outputs.len() - self.checks.len()]
    }
}
