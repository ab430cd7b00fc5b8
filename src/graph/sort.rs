//! The largest values along an axis, by a bitonic network: a fixed list of comparisons, which passes can make.

use super::builder::Builder;
use super::expression::Expr;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::Unary;

/// Keys and where each came from, as lists, one channel, runs, entries of a run.
type Runs = [Value; 2];

impl Builder {
    /// The `count` largest or else smallest values along `axis` in order, and their indices. Of equal values the
    /// earlier comes first, and NaN counts as infinity.
    pub fn top(&mut self, x: &Value, axis: usize, count: usize, largest: bool) -> Result<[Value; 2]> {
        let length = x.shape[axis];
        ensure!(count <= length, Invalid, "axis {axis} has {length} values, which is fewer than {count}");
        if count == 0 || x.count() == 0 {
            let none = self.slice(x, axis, 0..count)?;
            return Ok([none.clone(), none.as_index()]);
        }
        let [outer, inner] = [&x.shape[..axis], &x.shape[axis + 1..]].map(|axes| axes.iter().product::<usize>());
        let (lists, width) = (outer * inner, count.next_power_of_two());
        let dims = [lists, 1, length.div_ceil(width), width];

        let keys = self.shuffle(&x.as_float(), &[outer, length, inner], &[0, 2, 1], &[lists, 1, 1, length])?;
        let missing = self.unary(Unary::IsNan, &keys)?.as_bool();
        let keys = self.eval(missing.choose(&Value::scalar(f32::INFINITY), &keys))?;
        let keys = if largest { keys } else { self.unary(Unary::Neg, &keys)? };
        let keys = self.select(&keys, 3, dims[2] * width, f32::NEG_INFINITY, |at| (at < length).then_some(at))?;
        let indices = self.range(0.0, 1.0, dims[2] * width)?;
        let indices = self.reshape(&indices, &[1, 1, dims[2], width])?;
        let mut runs = [self.reshape(&keys, &dims)?, self.expand(&indices, &dims)?];

        for bits in 1..=width.ilog2() {
            runs = self.exchange(&runs, (1 << bits) - 1)?;
            runs = self.merge(runs, bits - 1)?;
        }
        while runs[0].shape[2] > 1 {
            runs = self.better_half(&runs)?;
            runs = self.merge(runs, width.ilog2())?;
        }
        let indices = self.slice(&runs[1], 3, 0..count)?;
        let shape = [&x.shape[..axis], &[count], &x.shape[axis + 1..]].concat();
        let indices = self.shuffle(&indices, &[outer, inner, count], &[0, 2, 1], &shape)?.as_index();
        Ok([self.fetch_along(x, axis, &indices, &shape)?, indices])
    }

    /// Sorts stretches of `2^bits` entries that each fall and then rise, or the other way round.
    fn merge(&mut self, runs: Runs, bits: u32) -> Result<Runs> {
        (0..bits).rev().try_fold(runs, |runs, bit| self.exchange(&runs, 1 << bit))
    }

    /// Compares each entry with the one whose place differs in the bits of `flip`, and puts the better one first.
    fn exchange(&mut self, runs: &Runs, flip: usize) -> Result<Runs> {
        let width = runs[0].shape[3];
        let mut partner = |x| self.select(x, 3, width, 0.0, |at| Some(at ^ flip));
        let partners = [partner(&runs[0])?, partner(&runs[1])?];
        let is_first = Value::from_indices(&[width], (0..width).map(|at| usize::from(at < at ^ flip)));
        self.choose_runs(is_ahead(runs, &partners).equal(&is_first), runs, &partners)
    }

    /// Makes one run of each pair of sorted ones, from the better half of their entries.
    fn better_half(&mut self, runs: &Runs) -> Result<Runs> {
        let (count, width) = (runs[0].shape[2], runs[0].shape[3]);
        let mut even = |x| self.select(x, 2, count.div_ceil(2), 0.0, |at| Some(2 * at));
        let first = [even(&runs[0])?, even(&runs[1])?];
        let mut odd = |x, worst: f32| {
            let odd = self.select(x, 2, count.div_ceil(2), worst, |at| Some(2 * at + 1).filter(|&at| at < count))?;
            self.select(&odd, 3, width, worst, |at| Some(width - 1 - at))
        };
        let second = [odd(&runs[0], f32::NEG_INFINITY)?, odd(&runs[1], f32::INFINITY)?];
        self.choose_runs(is_ahead(&first, &second), &first, &second)
    }

    fn choose_runs(&mut self, condition: Expr, chosen: &Runs, other: &Runs) -> Result<Runs> {
        let condition = self.eval(condition)?;
        Ok([self.eval(condition.choose(&chosen[0], &other[0]))?, self.eval(condition.choose(&chosen[1], &other[1]))?])
    }
}

fn is_ahead([key, index]: &Runs, [other_key, other_index]: &Runs) -> Expr {
    key.equal(other_key).min(index.less(other_index)).max(other_key.less(key))
}
