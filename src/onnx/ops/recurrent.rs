//! Recurrent layers, unrolled. The inputs of all steps are multiplied at once, and only the state step by step.

use super::Role::{self, Data, Known};
use super::fused::{Activation, activation_named};
use super::quantised::rounded_to_bytes;
use super::{ANY, Inputs, Lower, Operator, from_axis, operator, plus};
use crate::data::error::{Result, bail, ensure};
use crate::graph::{Builder, Expr, Value};
use crate::onnx::attributes::Attributes;

const MAX_STEPS: usize = 4096;
const ROLES: &[Role] = &[Data, Known, Known, Known, Known];

pub const OPERATORS: &[Operator] = &[
    operator("GRU", ANY, |attributes| {
        let cell = Cell::Gru { resets_product: attributes.flag("linear_before_reset", false)? };
        Ok(recurrent(attributes, cell, &["Sigmoid", "Tanh"])?.lower())
    })
    .roles(ROLES)
    .outputs(2)
    .product(),
    operator("LSTM", ANY, |attributes| Ok(lstm(attributes)?.lower())).roles(ROLES).outputs(3).product(),
    operator("RNN", ANY, |attributes| Ok(recurrent(attributes, Cell::Plain, &["Tanh"])?.lower()))
        .roles(ROLES)
        .outputs(2)
        .product(),
    operator("com.microsoft.DynamicQuantizeLSTM", 8, quantised_lstm).roles(ROLES).outputs(3).product(),
];

#[derive(Clone, Copy)]
enum Cell {
    Plain,
    /// With `resets_product`, the reset gate applies after the state is multiplied.
    Gru {
        resets_product: bool,
    },
    /// With `coupled`, the cell forgets as much as it takes in.
    Lstm {
        coupled: bool,
    },
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gru { .. } => 3,
            Self::Lstm { .. } => 4,
        }
    }

    fn states(self) -> usize {
        if matches!(self, Self::Lstm { .. }) { 2 } else { 1 }
    }
}

struct Layer {
    cell: Cell,
    /// For each direction, whether it goes backwards.
    backwards: Vec<bool>,
    /// Those of each direction in turn.
    activations: Vec<Activation>,
    clip: Option<f32>,
    batch_first: bool,
    /// The input and the state are rounded to bytes before they are multiplied.
    quantises: bool,
}

fn lstm(attributes: &mut Attributes) -> Result<Layer> {
    let cell = Cell::Lstm { coupled: attributes.flag("input_forget", false)? };
    recurrent(attributes, cell, &["Sigmoid", "Tanh", "Tanh"])
}

/// Its two weights are transposed bytes. Their scales and zero points follow the inputs of an LSTM.
fn quantised_lstm(attributes: &mut Attributes) -> Result<Lower> {
    let layer = Layer { quantises: true, ..lstm(attributes)? };
    Ok(Box::new(move |b, inputs| {
        let mut real = Inputs(inputs.0.clone());
        for (slot, scale) in [(1, 8), (2, 10)] {
            let weights = b.transpose(&inputs.get(slot)?.as_float(), &[0, 2, 1])?;
            let (scale, zero) = (from_axis(b, inputs.get(scale)?, 0, 3)?, from_axis(b, inputs.get(scale + 1)?, 0, 3)?);
            real.0[slot] = Some(b.eval((&weights - &zero) * &scale)?);
        }
        layer.apply(b, &real)
    }))
}

fn recurrent(attributes: &mut Attributes, cell: Cell, defaults: &[&str]) -> Result<Layer> {
    attributes.ignore(&["hidden_size", "output_sequence"]); // The weights give the size, and any output can be read.
    let directions = [("forward", vec![false]), ("reverse", vec![true]), ("bidirectional", vec![false, true])];
    let (backwards, mut names) = (attributes.choice("direction", &directions)?, attributes.texts("activations")?);
    let count = defaults.len() * backwards.len();
    if names.is_empty() {
        names = defaults.iter().cycle().take(count).map(|&name| name.to_owned()).collect();
    }
    ensure!(names.len() >= count, Invalid, "{count} activations are needed, but {} are given", names.len());
    let mut alphas = attributes.floats("activation_alpha")?.unwrap_or_default().into_iter();
    let mut betas = attributes.floats("activation_beta")?.unwrap_or_default().into_iter();
    let activations =
        names[..count].iter().map(|name| activation_named(name, &mut alphas, &mut betas)).collect::<Result<_>>()?;
    Ok(Layer {
        cell,
        backwards,
        activations,
        clip: attributes.float("clip")?,
        batch_first: attributes.flag("layout", false)?,
        quantises: false,
    })
}

/// One direction's parameters.
struct Direction<'a> {
    layer: &'a Layer,
    activations: &'a [Activation],
    /// The weights and the bias for the state, gate by gate.
    weights: Vec<Value>,
    biases: Vec<Value>,
    peepholes: Vec<Value>,
}

impl Layer {
    fn lower(self) -> Lower {
        Box::new(move |b, inputs| self.apply(b, inputs))
    }

    fn factor(&self, b: &mut Builder, x: &Value) -> Result<Value> {
        if self.quantises { rounded_to_bytes(b, x) } else { Ok(x.clone()) }
    }

    /// Swaps the first two axes of a layer that has the batch first.
    fn turned(&self, b: &mut Builder, x: &Value) -> Result<Value> {
        b.transpose(x, if self.batch_first { &[1, 0, 2] } else { &[0, 1, 2] })
    }

    fn apply(&self, b: &mut Builder, inputs: &Inputs) -> Result<Vec<Value>> {
        let (x, ways, gates) = (self.turned(b, inputs.get(0)?)?, self.backwards.len(), self.cell.gates());
        let (steps, batch, size) = (x.shape()[0], x.shape()[1], inputs.get(2)?.shape().last().copied().unwrap_or(0));
        ensure!(steps <= MAX_STEPS, TooLarge, "a sequence of {steps} steps is past the limit of {MAX_STEPS}");
        ensure!(x.count() > 0 && size > 0, Invalid, "the input {:?} or the state is empty", x.shape());
        let state = if self.batch_first { vec![batch, ways, size] } else { vec![ways, batch, size] };
        let shapes = [
            vec![ways, gates * size, x.shape()[2]],
            vec![ways, gates * size, size],
            vec![ways, 2 * gates * size],
            vec![batch],
            state.clone(),
            state,
            vec![ways, 3 * size],
        ];
        for (slot, shape) in (1..).zip(shapes) {
            if let Some(given) = inputs.optional(slot).filter(|given| given.shape() != shape) {
                bail!(Invalid, "input {} must be {shape:?}, but is {:?}", slot + 1, given.shape());
            }
        }
        let lengths = inputs.integers(4, &None, "the lengths")?.unwrap_or(vec![steps as i64; batch]);
        let fit = lengths.iter().all(|length| (0..=steps as i64).contains(length));
        ensure!(fit, Invalid, "the lengths {lengths:?} do not fit a sequence of {steps} steps");

        let ways = (0..ways).map(|way| self.run(b, inputs, (&x, &lengths), way)).collect::<Result<Vec<_>>>()?;
        let output = |index: usize| {
            let (lead, axis) = if index == 0 { (&[steps, 1][..], 1) } else { (&[1][..], 0) };
            let parts = ways.iter().map(|way| b.reshape(&way[index], &[lead, &[batch, size]].concat()));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let joined = b.concat(&parts, axis)?;
            match index {
                0 if self.batch_first => b.transpose(&joined, &[2, 0, 1, 3]),
                0 => Ok(joined),
                _ => self.turned(b, &joined),
            }
        };
        (0..=self.cell.states()).map(output).collect()
    }

    /// The outputs of all steps in one direction, and then its last states.
    fn run(&self, b: &mut Builder, inputs: &Inputs, (x, lengths): (&Value, &[i64]), way: usize) -> Result<Vec<Value>> {
        let (steps, batch, size, gates) = (x.shape()[0], x.shape()[1], inputs.get(2)?.shape()[2], self.cell.gates());
        let mut parts = |slot: usize, count: usize| -> Result<Vec<Value>> {
            let Some(all) = inputs.optional(slot) else { return Ok(Vec::new()) };
            let own = b.entry(all, 0, way)?;
            (0..count).map(|part| b.slice(&own, 0, part * size..(part + 1) * size)).collect()
        };
        let (input_weights, weights, mut biases, peepholes) =
            (parts(1, gates)?, parts(2, gates)?, parts(3, 2 * gates)?, parts(7, 3)?);
        ensure!(input_weights.len() == gates, Invalid, "input 2 is missing");
        let state_biases = biases.split_off(biases.len() / 2);
        let activations =
            self.activations.chunks(self.activations.len() / self.backwards.len()).nth(way).unwrap_or_default();
        let direction = Direction { layer: self, activations, weights, biases: state_biases, peepholes };

        let rows = b.reshape(x, &[steps * batch, x.shape()[2]])?;
        let rows = self.factor(b, &rows)?;
        let mut project = |gate: usize| {
            let product = b.linear(&rows, &input_weights[gate])?;
            plus(b, &product, biases.get(gate))
        };
        let projected = (0..gates).map(&mut project).collect::<Result<Vec<_>>>()?;
        let mut initial = |index: usize| match inputs.optional(5 + index) {
            Some(state) => b.entry(state, usize::from(self.batch_first), way),
            None => b.expand(&Value::scalar(0.0), &[batch, size]),
        };
        let mut states = (0..self.cell.states()).map(&mut initial).collect::<Result<Vec<_>>>()?;
        let mut outputs = Vec::new();
        for step in (0..steps).map(|step| if self.backwards[way] { steps - 1 - step } else { step }) {
            let given = projected.iter().map(|gate| b.slice(gate, 0, step * batch..(step + 1) * batch));
            let given = given.collect::<Result<Vec<_>>>()?;
            let next = direction.step(b, &given, &states)?;
            if lengths.iter().all(|&length| length > step as i64) {
                outputs.push(next[0].clone());
                states = next;
            } else {
                let going =
                    Value::from_indices(&[batch, 1], lengths.iter().map(|&length| usize::from(length > step as i64)));
                outputs.push(b.eval(next[0].mask(&going))?);
                states = next
                    .iter()
                    .zip(&states)
                    .map(|(next, last)| b.eval(going.choose(next, last)))
                    .collect::<Result<_>>()?;
            }
        }
        if self.backwards[way] {
            outputs.reverse();
        }
        Ok([b.concat(&outputs, 0)?].into_iter().chain(states).collect())
    }
}

impl Direction<'_> {
    /// A gate's share of `state`.
    fn product(&self, b: &mut Builder, gate: usize, state: &Value) -> Result<Value> {
        let product = b.linear(state, &self.weights[gate])?;
        plus(b, &product, self.biases.get(gate))
    }

    fn activated(&self, b: &mut Builder, which: usize, x: Expr) -> Result<Value> {
        let x = b.eval(self.layer.clip.into_iter().fold(x, |x, bound| x.clamp(-bound, bound)))?;
        b.eval(self.activations[which](&x))
    }

    /// The next states. `given` is each gate's share of the step's input.
    fn step(&self, b: &mut Builder, given: &[Value], states: &[Value]) -> Result<Vec<Value>> {
        let hidden = &self.layer.factor(b, &states[0])?;
        // A peephole lets a gate see the cell.
        let gate = |b: &mut Builder, gate: usize, activation: usize, cell: Option<&Value>| {
            let seen = cell.zip(self.peepholes.get(gate)).map(|(cell, weights)| cell * weights);
            let sum = &self.product(b, gate, hidden)? + &given[gate];
            self.activated(b, activation, seen.into_iter().fold(sum, |sum, seen| sum + seen))
        };
        match self.layer.cell {
            Cell::Plain => Ok(vec![gate(b, 0, 0, None)?]),
            Cell::Gru { resets_product } => {
                let (update, reset) = (gate(b, 0, 0, None)?, gate(b, 1, 0, None)?);
                let recalled = if resets_product {
                    &self.product(b, 2, hidden)? * &reset
                } else {
                    let kept = b.eval(hidden * &reset)?;
                    Expr::Value(self.product(b, 2, &kept)?)
                };
                let candidate = self.activated(b, 1, recalled + &given[2])?;
                Ok(vec![b.eval((hidden - &candidate) * &update + &candidate)?])
            }
            Cell::Lstm { coupled } => {
                let (input, candidate) = (gate(b, 0, 0, Some(&states[1]))?, gate(b, 3, 1, None)?);
                let forget = if coupled { b.eval(&input * -1.0 + 1.0)? } else { gate(b, 2, 0, Some(&states[1]))? };
                let cell = b.eval(&candidate * &input + &forget * &states[1])?;
                let output = gate(b, 1, 0, Some(&cell))?;
                Ok(vec![b.eval(&output * self.activations[2](&cell))?, cell])
            }
        }
    }
}
