//! `Loop` and `Scan`, unrolled. Each turn applies the body anew.
//!
//! Building may stop in any turn and start again, so all that a loop has to remember lies among the numbered values.

use super::{Body, Id, Operation, Values};
use crate::data::error::{Result, ensure};
use crate::graph::{Builder, Value};
use crate::onnx::attributes::{Attributes, required};
use crate::onnx::ops::{Inputs, axis_in};

/// For all loops of a run together.
const MAX_TURNS: usize = 10_000;

pub struct Repeat {
    pub body: Body,
    /// Where the number of the turn lies.
    turn: Id,
    /// How many values go from each turn to the next. A `Loop`'s condition is the first.
    carried: usize,
    /// `None` for a `Loop`.
    scanned: Option<Vec<Along>>,
    /// The body's other outputs, each with the sequence of what the turns so far have given.
    gathered: Vec<(Id, Along)>,
}

/// The axis that a turn takes one entry of, or adds one to.
#[derive(Clone, Copy)]
struct Along {
    axis: i64,
    backwards: bool,
}

/// For a `Scan`'s inputs or outputs.
fn alongs(attributes: &mut Attributes, kind: &str, count: usize) -> Result<Vec<Along>> {
    let mut list = |what: &str| {
        let name = format!("scan_{kind}_{what}");
        let list = attributes.ints(&name)?.unwrap_or(vec![0; count]);
        ensure!(list.len() == count, Invalid, "{name} must have {count} entries, but is {list:?}");
        Ok(list)
    };
    let (axes, directions) = (list("axes")?, list("directions")?);
    Ok(axes.into_iter().zip(directions).map(|(axis, direction)| Along { axis, backwards: direction != 0 }).collect())
}

impl Repeat {
    /// For a node of so many `inputs`.
    pub fn new(
        is_scan: bool,
        (body, inputs): (Body, usize),
        attributes: &mut Attributes,
        mut new_value: impl FnMut() -> Id,
    ) -> Result<Self> {
        ensure!(!is_scan || attributes.opset > 8, Unsupported, "Scan is supported from opset 9");
        let uncarried = if is_scan { required(attributes.size("num_scan_inputs")?, "num_scan_inputs")? } else { 1 };
        let (carried, hidden) = (inputs.saturating_sub(uncarried), usize::from(!is_scan));
        let fits = uncarried > 0
            && inputs >= uncarried + hidden
            && body.inputs.len() == inputs
            && body.outputs.len() >= carried.max(attributes.outputs + hidden);
        ensure!(
            fits,
            Invalid,
            "its body has {} inputs and {} outputs, which do not fit its own",
            body.inputs.len(),
            body.outputs.len()
        );
        let scanned = is_scan.then(|| alongs(attributes, "input", uncarried)).transpose()?;
        let gathered = alongs(attributes, "output", body.outputs.len() - carried)?;
        let gathered = gathered.into_iter().map(|along| (new_value(), along)).collect();
        Ok(Self { body, turn: new_value(), carried, scanned, gathered })
    }

    /// A `Loop`'s body also takes the number of the turn, and gives a condition that the node does not.
    fn hidden(&self) -> usize {
        usize::from(self.scanned.is_none())
    }

    fn state(&self) -> &[Id] {
        &self.body.inputs[self.hidden()..][..self.carried]
    }

    /// Each value that becomes another, with that one.
    pub fn links(&self, node: &Operation) -> Vec<[Id; 2]> {
        let given = node.inputs.iter().zip(&self.body.inputs).skip(self.hidden());
        let given = given.filter_map(|(&outer, &inner)| Some([outer?, inner]));
        let last = self.state().iter().chain(&self.body.outputs[self.carried..]).skip(self.hidden());
        let others = self.body.outputs.iter().zip(self.state()).chain(last.zip(&node.outputs));
        given.chain(others.map(|(&from, &to)| [from, to])).collect()
    }

    /// The value that decides whether there is another turn.
    pub fn condition(&self) -> Option<Id> {
        self.scanned.is_none().then(|| self.state()[0])
    }

    /// The values that it keeps beside those of its body's operations.
    pub fn own_values(&self) -> impl Iterator<Item = Id> {
        self.body.inputs.iter().copied().chain([self.turn]).chain(self.gathered.iter().map(|&(id, _)| id))
    }

    fn most_turns(&self, inputs: &Inputs) -> Result<f64> {
        let Some(scanned) = &self.scanned else {
            return inputs.optional(0).map_or(Ok(f64::INFINITY), |count| count.number("the trip count"));
        };
        let length = |(slot, along): (usize, &Along)| {
            Ok(inputs.get(slot)?.shape()[axis_in(along.axis, inputs.get(slot)?.rank())?])
        };
        let lengths = (self.carried..).zip(scanned).map(length).collect::<Result<Vec<_>>>()?;
        ensure!(lengths.iter().all(|&length| length == lengths[0]), Invalid, "the scanned axes differ: {lengths:?}");
        Ok(lengths[0] as f64)
    }

    pub fn apply(&self, b: &mut Builder, node: &Operation, inputs: &Inputs, values: &mut Values) -> Result<Vec<Value>> {
        let most = self.most_turns(inputs)?;
        if values.all[self.turn].is_none() {
            let always = Value::integer(1.0).as_bool();
            let first = (self.hidden()..).take(self.carried).map(|slot| match inputs.optional(slot) {
                None if slot == 1 && self.scanned.is_none() => Ok(always.clone()),
                _ => inputs.get(slot).cloned(),
            });
            self.begin_turn(0.0, first.collect::<Result<_>>()?, vec![Value::sequence([]); self.gathered.len()], values);
        }
        loop {
            let turn = values.get(self.turn)?.number("")?;
            // Without a condition at the start, the body's own counts for nothing.
            let condition = self.condition().filter(|_| inputs.optional(1).is_some());
            if turn >= most
                || condition.map(|id| values.known(b, id, node)?.number("the condition")).transpose()? == Some(0.0)
            {
                return self.results(b, values);
            }
            ensure!(b.turns < MAX_TURNS, TooLarge, "loops have taken the limit of {MAX_TURNS} turns");
            for (along, slot) in self.scanned.iter().flatten().zip(self.carried..) {
                let (x, at) = (inputs.get(slot)?, if along.backwards { most - 1.0 - turn } else { turn });
                values.all[self.body.inputs[slot]] = Some(b.entry(x, axis_in(along.axis, x.rank())?, at as usize)?);
            }
            let mut state = self.body.apply(b, values)?;
            let longer = |(&(id, _), item): (&(Id, Along), Value)| {
                ensure!(item.items().is_none(), Invalid, "only tensors can be gathered from its turns");
                Ok(Value::sequence([values.get(id)?.tensors(), &[item]].concat()))
            };
            let gathered =
                self.gathered.iter().zip(state.split_off(self.carried)).map(longer).collect::<Result<_>>()?;
            b.turns += 1;
            self.begin_turn(turn + 1.0, state, gathered, values);
        }
    }

    fn begin_turn(&self, turn: f64, state: Vec<Value>, gathered: Vec<Value>, values: &mut Values) {
        self.own_values().for_each(|id| values.forget(id));
        self.body.visit(&mut |operation| operation.results().for_each(|id| values.forget(id)));
        let counters = [self.turn].into_iter().chain(self.body.inputs[..self.hidden()].iter().copied());
        let lists =
            self.state().iter().copied().zip(state).chain(self.gathered.iter().map(|&(id, _)| id).zip(gathered));
        counters.map(|id| (id, Value::integer(turn))).chain(lists).for_each(|(id, value)| values.all[id] = Some(value));
    }

    fn results(&self, b: &mut Builder, values: &Values) -> Result<Vec<Value>> {
        let last = self.state()[self.hidden()..].iter().map(|&id| values.get(id).cloned());
        let stacked = self.gathered.iter().map(|&(id, Along { axis, backwards })| {
            let mut items = values.get(id)?.tensors().to_vec();
            if backwards {
                items.reverse();
            }
            let Some(first) = items.first() else { return Ok(Value::from_floats(&[0], Vec::new())) };
            b.stack(&items, axis_in(axis, first.rank() + 1)?)
        });
        last.chain(stacked).collect()
    }
}
