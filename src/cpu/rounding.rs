//! How far rounding may move each value of a node, judged by the size of that value's own terms.
//!
//! Errors add as independent ones do, by their squares. Worst cases would grow past all meaning within a few layers.

use super::formula::{binary, unary};
use super::{Operand, evaluate};
use crate::data::op::{Binary, Blob, Combine, Conv, Dims, Formula, Op, Remap, Resample, Tap, Term, Unary, positions};

/// The least 16-bit float that has all its digits. Smaller values are held to the error of this one.
const TINY: f64 = 1.0 / 16_384.0;

/// A node's values, each with the error that it may have.
#[derive(Clone, Copy)]
pub struct Inexact<'a> {
    pub values: Operand<'a, f32>,
    pub errors: Operand<'a, f32>,
}

/// The error of each of a node's values, if every step may be off by the share `unit` of its terms. Unless the node
/// `bears_rounding`, arithmetic that gives a whole number is exact.
pub fn errors(
    (op, inputs): (&Op, &[Inexact]),
    (formula, operands): (&Formula, &[Inexact]),
    dims: Dims,
    (unit, bears_rounding): (f64, bool),
) -> Vec<f32> {
    let values: Vec<_> = inputs.iter().map(|input| input.values).collect();
    let (results, variances) =
        (evaluate(op, &values, &Formula::default(), &[], dims), variances(op, inputs, dims, unit));
    let sums = matches!(
        op,
        Op::Conv(_) | Op::MatMul | Op::Resample(Resample { combine: Combine::Sum | Combine::Variance, .. })
    );
    let mut terms: Vec<[f64; 2]> = Vec::new();
    let error = |(at, (result, variance)): (Dims, (f32, f64))| {
        terms.clear();
        for &term in &formula.0 {
            let ([value, error], rounds) = match term {
                Term::Result => ([result.into(), variance.sqrt()], sums),
                Term::Operand(index) => {
                    ([operands[index].values.broadcast(at), operands[index].errors.broadcast(at)], false)
                }
                Term::Scalar(value) => ([value.into(), 0.0], false),
                Term::Unary(op, a) => (through(|a, _| unary(op, a), terms[a], [0.0; 2]), !is_exact(term)),
                Term::Binary(op, a, b) => (through(|a, b| binary(op, a, b), terms[a], terms[b]), !is_exact(term)),
            };
            let is_whole = !bears_rounding && error == 0.0 && value.fract() == 0.0;
            // Near their zeros, these are only as exact as their arguments.
            let floor = if matches!(term, Term::Unary(Unary::Log | Unary::Sin | Unary::Cos, _)) { 1.0 } else { TINY };
            terms.push([value, if rounds && !is_whole { error.hypot(unit * value.abs().max(floor)) } else { error }]);
        }
        Some(terms[terms.len() - 1][1] as f32).filter(|error| error.is_finite()).unwrap_or(0.0)
    };
    positions(dims).zip(results.into_iter().zip(variances)).map(error).collect()
}

fn is_exact(term: Term) -> bool {
    use {Binary::*, Unary::*};
    matches!(
        term,
        Term::Unary(Abs | Neg | Floor | Ceil | Trunc | Round | Relu | NonZero | IsNan, _)
            | Term::Binary(Remainder | Min | Max | Equal | Less | Mask, ..)
    )
}

/// A step's value, and how far its arguments' errors move that.
fn through(step: impl Fn(f64, f64) -> f64, [a, a_error]: [f64; 2], [b, b_error]: [f64; 2]) -> [f64; 2] {
    let (value, finite) = (step(a, b), |moved: f64| if moved.is_finite() { moved.abs() } else { 0.0 });
    let moved =
        |a_by: f64, b_by: f64| finite(step(a + a_by, b + b_by) - value).max(finite(step(a - a_by, b - b_by) - value));
    [f64::from(value as f32), moved(a_error, 0.0).hypot(moved(0.0, b_error))]
}

/// The square of the error of what `op` gives. It is the same operator on squares.
fn variances(op: &Op, inputs: &[Inexact], dims: Dims, unit: f64) -> Vec<f64> {
    // For each input, its squared errors, and its squared values times a weight.
    let spread = |index: usize, [error_weight, value_weight]: [f64; 2]| {
        let Inexact { values, errors } = inputs[index];
        let square = |x: f64| if x.is_finite() { x * x } else { 0.0 };
        let variance = |at| error_weight * square(errors.at(at)) + value_weight * square(values.at(at));
        positions(values.dims).map(variance).collect::<Vec<_>>()
    };
    let run = |op: &Op, given: Vec<Vec<f64>>| {
        let given: Vec<_> =
            given.iter().zip(inputs).map(|(values, input)| Operand::whole(values, input.values.dims)).collect();
        evaluate(op, &given, &Formula::default(), &[], dims)
    };
    let (moved, summed, sizes) = ([1.0, 0.0], [1.0, unit * unit], [0.0, 1.0]);
    match op {
        Op::Conv(conv) => {
            let squared = |values: &Blob, by: f64| {
                Blob::new(Vec::from_iter(values.iter().map(|&x| (by * f64::from(x)).powi(2) as f32)))
            };
            let conv = Conv { weights: squared(&conv.weights, 1.0), bias: squared(&conv.bias, unit), ..conv.clone() };
            run(&Op::Conv(conv), vec![spread(0, summed)])
        }
        Op::MatMul => {
            let left = run(op, vec![spread(0, summed), spread(1, sizes)]);
            left.iter().zip(run(op, vec![spread(0, sizes), spread(1, moved)])).map(|(a, b)| a + b).collect()
        }
        Op::Resample(Resample { combine: Combine::Max, .. }) => run(op, vec![spread(0, moved)]),
        Op::Resample(resample) => {
            let taps = resample.taps.iter().map(|&tap| Tap { weight: tap.weight * tap.weight, ..tap }).collect();
            let of_mean =
                run(&Op::Resample(Resample { combine: Combine::Sum, taps, ..*resample }), vec![spread(0, summed)]);
            if resample.combine == Combine::Sum {
                return of_mean;
            }
            // A deviation's square moves by twice the deviation.
            let values = evaluate(op, &[inputs[0].values], &Formula::default(), &[], dims);
            of_mean.iter().zip(values).map(|(error, variance)| error * (4.0 * f64::from(variance) + error)).collect()
        }
        Op::Remap(remap) => run(&Op::Remap(Remap { fill: 0.0, ..remap.clone() }), vec![spread(0, moved)]),
        Op::Fetch { .. } => {
            let places =
                inputs[1..].iter().map(|input| positions(input.values.dims).map(|at| input.values.at(at)).collect());
            run(op, [spread(0, moved)].into_iter().chain(places).collect())
        }
        Op::Concat { .. } => run(op, (0..inputs.len()).map(|index| spread(index, moved)).collect()),
        Op::Input { .. } | Op::Constant(_) | Op::Map => vec![0.0; dims.iter().product()],
    }
}
