//! A model's graph for the inputs at hand.

use super::List;
use crate::api::model::Model;
use crate::data::error::{Result, bail, ensure};
use crate::data::memory::Source;
use crate::data::op::{Blob, dims_of};
use crate::data::port::Port;
use crate::data::program::Rule;
use crate::data::tensor::{ElementType, MAX_AXIS, TensorView};
use crate::graph::{Builder, Check, Fusion, Output, Value};
use crate::run::runner::{InputKind, Runner};

/// A loop that decides for itself when to end reads its state back at every turn.
const MAX_CARRIED: usize = 1 << 30;

/// All that a graph depends on in one input.
#[derive(PartialEq)]
pub enum Given {
    Tensor(List<usize>),
    Parameter(List<usize>, Blob),
    Picture([usize; 4], InputKind),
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

/// What the last run left for the next. On the GPU, each list of values is empty.
#[derive(Default)]
pub struct State {
    pub form: StateForm,
    pub values: Vec<Vec<f32>>,
}

/// All that a graph depends on in its state.
#[derive(Default, Clone, PartialEq)]
pub struct StateForm {
    pub shapes: Vec<Vec<usize>>,
    pub is_on_gpu: bool,
}

/// Gives the outputs of the runner's graph, for these inputs, where building has stopped for them.
pub type ReadBack<'a> = dyn FnMut(&mut Runner, &[Source]) -> Result<Vec<Vec<f32>>> + 'a;

/// What is known of the graph that the runner has been given.
pub struct Built {
    pub given: List<Given>,
    /// The state that it reads, and that which it leaves.
    pub state: [StateForm; 2],
    /// After the model's outputs, the graph has one for each check, and then the state.
    pub outputs: Vec<Output>,
    pub checks: Vec<Check>,
    /// If building has stopped, the graph holds only for the values that it was built for. It reads these as further inputs.
    pub carried: Option<Vec<Vec<f32>>>,
}

impl Built {
    pub fn new(
        model: &Model,
        (given, sources, state): (List<Given>, &[Source], &State),
        runner: &mut Runner,
        fusion: Fusion,
        read_back: &mut ReadBack,
    ) -> Result<Self> {
        let (mut builder, last) = (Builder::with_state(sources.len(), &state.form.shapes), state.form.clone());
        runner
            .recall_state(sources.len(), last.shapes.iter().filter(|_| last.is_on_gpu).map(|it| dims_of(it)).collect());
        let sources = &Source::followed_by(sources, &state.values);
        let inputs = inputs(model, &given, &mut builder)?;
        let picture = if let [Given::Picture(_, input_kind)] = given[..] { Some(input_kind) } else { None };
        let mut carried: Option<Vec<_>> = None;
        let mut values = loop {
            let outputs = model.apply(&mut builder, &inputs);
            let Some(graph) = builder.awaited(fusion) else { break outputs? };
            let carried = carried.get_or_insert_default();
            let held = carried.iter().map(Vec::len).chain(graph.outputs.iter().map(Output::count)).sum::<usize>();
            ensure!(held <= MAX_CARRIED, TooLarge, "the values read back on the way pass the limit of {MAX_CARRIED}");
            runner.load(graph, picture.unwrap_or_default());
            let outputs = read_back(runner, &Source::followed_by(sources, carried))?;
            carried.extend(builder.resume(outputs, sources.len() + carried.len())?);
        };
        if picture.is_some() {
            let shapes: Vec<_> = values.iter().map(Value::shape).collect();
            ensure!(
                matches!(shapes[..], [[1, 1..=4, (1..), (1..)]]),
                Invalid,
                "a picture is [1, 1 to 4, height, width], but the model gives {shapes:?}"
            );
            values[0] = builder.stored(&values[0])?;
        }
        let (checked, checks) = builder.take_checks();
        let next = builder.take_state();
        let is_between_textures = matches!(picture, Some(InputKind::Texture(_)));
        ensure!(
            next.is_empty() || !is_between_textures,
            Unsupported,
            "a model that keeps state cannot run on a host's textures"
        );
        let mut graph = builder.finish(&[&values[..], &checked, &next].concat(), fusion)?;
        graph.outputs.iter_mut().take(1).for_each(|output| output.channels_last |= picture.is_some());
        let outputs = graph.outputs[..values.len()].to_vec();
        if is_between_textures {
            // The result is not read back, and neither is anything beside it.
            graph.outputs[1..].iter_mut().zip(&checks).for_each(|(output, check)| output.rule = Some(check.rule));
            graph.outputs.push(Output { rule: Some(Rule::NoNan), ..outputs[0].clone() });
        }
        runner.load(graph, picture.unwrap_or_default());
        let shapes = next.iter().map(|value| value.shape().into()).collect();
        let next = StateForm { shapes, is_on_gpu: !next.is_empty() && runner.keep_state(outputs.len() + checks.len()) };
        Ok(Self { given, state: [last, next], outputs, checks, carried })
    }

    pub fn sources<'a>(&'a self, own: &[Source<'a>]) -> List<Source<'a>> {
        Source::followed_by(own, self.carried.as_deref().unwrap_or_default())
    }
}

fn inputs(model: &Model, given: &[Given], builder: &mut Builder) -> Result<Vec<Value>> {
    let ports = model.inputs();
    let (count, names) = (ports.len(), || Port::listed(ports));
    ensure!(
        count == given.len(),
        Invalid,
        "the model has {count} input(s) ({}), but {} were given",
        names(),
        given.len()
    );
    let mut inputs = Vec::new();
    for (index, (port, given)) in ports.iter().zip(given).enumerate() {
        builder.set_name(port.name());
        inputs.push(match given {
            Given::Tensor(shape) => builder.input(index, &model.check_input(index, shape)?, false)?,
            Given::Picture(shape, _) => builder.input(index, &model.check_input(index, shape)?, true)?,
            Given::Parameter(shape, values) => Value::from_floats(&model.check_input(index, shape)?, values.to_vec()),
        });
    }
    Ok(inputs)
}
