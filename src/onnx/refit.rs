//! Runs a model at another size than it declares, where its result keeps its meaning.
//!
//! An exporter writes the lengths that it saw into each Reshape and Resize as constants. Taken at their word, those fail
//! at another size, or worse: `[-1, 196]` makes a batch of four out of one picture that is twice as wide and high. So
//! the model is first built as declared, and each such constant is then made to follow the axes that it came from.

use super::ops::Inputs;
use crate::data::error::{Result, bail, ensure};
use crate::graph::{Builder, Value};

/// A length as declared, and as it is now.
type Length = [usize; 2];

pub struct Refit {
    /// The values of the model as declared, as far as it can be built without data.
    declared: Vec<Option<Value>>,
    /// The axes that reshapes have merged, outermost first, for the reshapes that part them again.
    merged: Vec<Vec<Length>>,
}

fn product(lengths: &[Length]) -> Length {
    [0, 1].map(|when| lengths.iter().map(|length| length[when]).product())
}

impl Refit {
    pub fn new(declared: Vec<Option<Value>>) -> Self {
        Self { declared, merged: Vec::new() }
    }

    fn declared(&self, id: Option<usize>) -> Option<&Value> {
        self.declared[id?].as_ref()
    }

    /// Replaces the sizes among a step's inputs, if they are the same as in the declared model. `values` are those so far,
    /// by the numbers that it `reads` and `gives`.
    pub fn adapt(
        &mut self,
        b: &mut Builder,
        (operator, reads, gives): (&str, &[Option<usize>], &[usize]),
        inputs: &mut Inputs,
        values: &[Option<Value>],
    ) -> Result<()> {
        let (Some(Some(x)), Some(before), Some(after)) =
            (inputs.0.first(), self.declared(reads.first().copied().flatten()), self.declared(gives.first().copied()))
        else {
            return Ok(());
        };
        if before.rank() != x.rank() || before.count() == 0 {
            return Ok(());
        }
        let axes: Vec<_> = before.shape().iter().zip(x.shape()).map(|(&then, &now)| [then, now]).collect();
        let (after, slot) = (after.shape().to_vec(), if operator == "Resize" { 3 } else { 1 });
        let sizes = |value: Option<&Value>| value?.numbers("").ok().filter(|sizes| sizes.len() == after.len());
        let given = sizes(inputs.0.get(slot).and_then(Option::as_ref));
        let given = given.filter(|given| Some(given) == sizes(self.declared(reads[slot])).as_ref());
        let shape = match operator {
            "Reshape" | "Flatten" => self.reshaped(b, &axes, &after),
            "Resize" | "Expand" => Some(self.resized(&axes, &after, values)),
            "AveragePool" | "MaxPool" | "LpPool" => {
                let is_global = |axis: usize| after[axis] == 1 && axes[axis][0] > 2 && axes[axis][0] != axes[axis][1];
                ensure!(!(2..after.len()).any(is_global), Invalid, "its window is the declared size of its input");
                return Ok(());
            }
            _ => return Ok(()),
        };
        let Some(given) = given else { return Ok(()) };
        let Some(shape) = shape else { bail!(Invalid, "{:?} has no shape that follows {after:?}", x.shape()) };
        // Lengths of zero and below stand for others, which they may still do.
        b.refitted |= given.iter().zip(&shape).any(|(&given, &length)| given > 1.0 && given != length as f64);
        inputs.0[slot] = Some(Value::from_indices(&[shape.len()], shape));
        Ok(())
    }

    /// An axis that has grown takes its growth to the new axis that holds its outer end. So rows that are split into
    /// windows make more windows, and not larger ones.
    fn reshaped(&mut self, b: &mut Builder, axes: &[Length], after: &[usize]) -> Option<Vec<usize>> {
        let parted = |axis: &Length| self.merged.iter().rfind(|parts| product(parts) == *axis).cloned();
        let mut left: Vec<_> = axes.iter().flat_map(|axis| parted(axis).unwrap_or(vec![*axis])).rev().collect();
        let mut shape = Vec::new();
        for (index, &length) in after.iter().enumerate() {
            let mut parts = Vec::new();
            // A batch of one stays the first axis, and other lengths of one are used up on the way.
            parts.extend(left.pop_if(|[then, _]| index == 0 && *then == 1));
            while product(&parts)[0] < length || (index + 1 == after.len() && !left.is_empty()) {
                let (room, [then, now]) = (length / product(&parts)[0], left.pop()?);
                if then <= room && room.is_multiple_of(then) {
                    parts.push([then, now]);
                } else if then.is_multiple_of(room) {
                    let inner = then / room;
                    b.note_quotient(now, inner);
                    parts.push([room, Some(now / inner).filter(|_| now.is_multiple_of(inner))?]);
                    left.push([inner; 2]);
                } else {
                    // Axes that do not divide each other can be regrouped only if neither has changed.
                    let next = left.pop().filter(|next| then == now && next[0] == next[1])?;
                    left.push(product(&[[then, now], next]));
                }
            }
            shape.push(product(&parts)[1]);
            parts.retain(|&part| part != [1, 1]);
            self.merged.extend((parts.len() > 1 && parts.iter().any(|[then, now]| then != now)).then_some(parts));
        }
        Some(shape)
    }

    /// The size of the last tensor that had the wanted one, or else a whole multiple or fraction of the input's.
    fn resized(&self, axes: &[Length], after: &[usize], values: &[Option<Value>]) -> Vec<usize> {
        let axes = [&vec![[1; 2]; after.len().saturating_sub(axes.len())], axes].concat();
        let resized = || (0..after.len()).filter(|&axis| axes[axis][0] != after[axis]);
        let model = self.declared.iter().zip(values).rev().find_map(|(then, now)| {
            let (then, now) = (then.as_ref()?.shape(), now.as_ref().filter(|now| !now.is_constant())?.shape());
            let ranks_agree = [then.len(), now.len()] == [after.len(); 2];
            (ranks_agree && resized().all(|axis| then[axis] == after[axis])).then_some(now)
        });
        let length = |(axis, &wanted): (usize, &usize)| match (axes[axis], model) {
            ([then, now], _) if then == wanted => now,
            (_, Some(model)) => model[axis],
            ([then, now], _) if wanted.is_multiple_of(then) || then.is_multiple_of(wanted) => {
                (now * wanted / then).max(1)
            }
            _ => wanted,
        };
        after.iter().enumerate().map(length).collect()
    }

    /// A list of scores must stay one, of as many classes.
    pub fn check_outputs(&self, ids: &[usize], values: &[Option<Value>]) -> Result<()> {
        for (id, now) in ids.iter().filter_map(|&id| Some((id, values[id].as_ref()?))) {
            let Some(then @ [1, classes @ ..]) = self.declared(Some(id)).map(Value::shape) else { continue };
            let is_list = classes.iter().filter(|&&length| length > 1).count() <= 1;
            let keeps = !is_list || now.shape().get(1..) == Some(classes);
            ensure!(keeps, Invalid, "its scores would be {:?}, and not {then:?}", now.shape());
        }
        Ok(())
    }
}
