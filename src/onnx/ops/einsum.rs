//! Einstein's sums, as diagonals, sums and matrix products.

use std::collections::BTreeMap;

use super::{ANY, Lower, Operator, lower, operator, reduced_shape};
use crate::data::error::{Result, bail, ensure};
use crate::data::tensor::MAX_RANK;
use crate::graph::{Builder, Reduction, Value};
use crate::onnx::attributes::{Attributes, required};

pub const OPERATORS: &[Operator] = &[operator("Einsum", ANY, einsum).product().growing()];

/// A tensor with a label for each axis. A label is a letter, or a number below `MAX_RANK` for an ellipsis's axes.
struct Labelled {
    value: Value,
    labels: Vec<u8>,
}

fn einsum(attributes: &mut Attributes) -> Result<Lower> {
    let equation = required(attributes.text("equation")?, "equation")?.replace(' ', "");
    lower(move |b, inputs| {
        let (terms, result) =
            equation.split_once("->").map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
        let values = inputs.all()?;
        ensure!(terms.split(',').count() == values.len(), Invalid, "{equation:?} is not about {} inputs", values.len());
        let (mut operands, mut lengths, mut counts) = (Vec::new(), BTreeMap::new(), BTreeMap::<u8, usize>::new());
        for (term, value) in terms.split(',').zip(values) {
            let labels = labels_of(term, value.rank().saturating_sub(term.len().saturating_sub(3)))?;
            ensure!(labels.len() == value.rank(), Invalid, "{term:?} does not name the axes of {:?}", value.shape());
            for (&label, &length) in labels.iter().zip(value.shape()) {
                *counts.entry(label).or_default() += 1;
                lengths
                    .entry(label)
                    .and_modify(|known| *known = if *known == 1 { length } else { *known })
                    .or_insert(length);
            }
            operands.push(Labelled { value, labels });
        }
        let is_dot = |label: &u8| !label.is_ascii_alphabetic();
        let wanted = match result {
            Some(result) => labels_of(result, counts.keys().copied().filter(is_dot).count())?,
            None => {
                counts.iter().filter(|(label, count)| is_dot(label) || **count == 1).map(|(&label, _)| label).collect()
            }
        };
        let sound =
            wanted.iter().enumerate().all(|(at, label)| counts.contains_key(label) && !wanted[..at].contains(label));
        ensure!(sound, Invalid, "the result of {equation:?} repeats an axis, or names one that no input has");

        let mut so_far: Option<Labelled> = None;
        for (index, operand) in operands.iter().enumerate() {
            let shape: Vec<_> = operand.labels.iter().map(|label| lengths[label]).collect();
            let operand =
                Labelled { value: b.expand(&operand.value, &shape)?, labels: operand.labels.clone() }.diagonals(b)?;
            let needed: Vec<u8> =
                operands[index + 1..].iter().flat_map(|later| &later.labels).chain(&wanted).copied().collect();
            so_far = Some(match so_far {
                Some(left) => left.times(b, operand, &needed)?,
                None => operand.summed_except(b, &needed)?,
            });
        }
        required(so_far, "input")?.arranged(b, &wanted)
    })
}

/// The labels of a term whose ellipsis, if it has one, stands for `dots` axes.
fn labels_of(term: &str, dots: usize) -> Result<Vec<u8>> {
    let (before, dots, after) = term.split_once("...").map_or((term, 0, ""), |(before, after)| (before, dots, after));
    if !before.bytes().chain(after.bytes()).all(|label| label.is_ascii_alphabetic()) {
        bail!(Invalid, "{term:?} is not a list of letters with at most one ellipsis");
    }
    Ok(before.bytes().chain((MAX_RANK - dots..MAX_RANK).map(|axis| axis as u8)).chain(after.bytes()).collect())
}

impl Labelled {
    fn axis(&self, label: u8) -> usize {
        self.labels.iter().position(|&known| known == label).unwrap_or(self.labels.len())
    }

    fn lengths(&self, labels: &[u8]) -> Vec<usize> {
        labels.iter().map(|&label| self.value.shape()[self.axis(label)]).collect()
    }

    fn arranged(&self, b: &mut Builder, labels: &[u8]) -> Result<Value> {
        b.transpose(&self.value, &Vec::from_iter(labels.iter().map(|&label| self.axis(label))))
    }

    /// Leaves one axis for each label.
    fn diagonals(mut self, b: &mut Builder) -> Result<Self> {
        while let Some(second) = (0..self.labels.len()).find(|&axis| self.axis(self.labels[axis]) < axis) {
            let (first, length) = (self.axis(self.labels[second]), self.value.shape()[second]);
            let others: Vec<_> = (0..self.labels.len()).filter(|axis| ![first, second].contains(axis)).collect();
            let shape: Vec<_> = others.iter().map(|&axis| self.value.shape()[axis]).chain([length * length]).collect();
            let square =
                b.shuffle(&self.value, self.value.shape(), &[&others[..], &[first, second]].concat(), &shape)?;
            self.value = b.select(&square, others.len(), length, 0.0, |at| Some(at * (length + 1)))?;
            self.labels = others.into_iter().chain([first]).map(|axis| self.labels[axis]).collect();
        }
        Ok(self)
    }

    fn summed_except(mut self, b: &mut Builder, kept: &[u8]) -> Result<Self> {
        let axes: Vec<_> = (0..self.labels.len()).filter(|&axis| !kept.contains(&self.labels[axis])).collect();
        let sums = b.reduce(&self.value, &axes, Reduction::Sum)?;
        self.labels.retain(|label| kept.contains(label));
        Ok(Self { value: b.reshape(&sums, &reduced_shape(&self.value, &axes, false))?, labels: self.labels })
    }

    /// The product, summed over the labels that are not `needed`.
    fn times(self, b: &mut Builder, right: Self, needed: &[u8]) -> Result<Self> {
        let right = right.summed_except(b, &[needed, &self.labels].concat())?;
        let (shared, rows): (Vec<u8>, Vec<u8>) = self.labels.iter().partition(|label| right.labels.contains(label));
        let (batch, inner): (Vec<u8>, Vec<u8>) = shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<u8> = right.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let mut matrices = |x: &Self, groups: [&[u8]; 3]| {
            let (arranged, shape) =
                (x.arranged(b, &groups.concat())?, groups.map(|labels| x.lengths(labels).iter().product()));
            b.reshape(&arranged, &shape[usize::from(batch.is_empty())..])
        };
        let factors = [matrices(&self, [&batch, &rows, &inner])?, matrices(&right, [&batch, &inner, &columns])?];
        let product = b.matmul(&factors[0], &factors[1])?;
        let shape = [self.lengths(&batch), self.lengths(&rows), right.lengths(&columns)].concat();
        Ok(Self { value: b.reshape(&product, &shape)?, labels: [batch, rows, columns].concat() })
    }
}
