//! What a shader cannot report: an index outside its axis, or an integer too large to be exact. The values in
//! question become further outputs, which the CPU looks through after the run.

use std::sync::Arc;

use crate::data::error::{Result, bail};
use crate::data::tensor::MAX_AXIS;

#[derive(Debug, Clone)]
pub struct Check {
    pub(super) node: Arc<str>,
    pub(super) rule: Rule,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Rule {
    /// An index into an axis of this length, from either end.
    Index(usize),
    /// An integer that is no less than this, and was not rounded.
    Exact(f64),
}

impl Rule {
    pub(super) fn apply(self, mut values: impl Iterator<Item = f64>) -> Result<()> {
        match self {
            Self::Index(length) => match values.find(|index| !(-(length as f64)..length as f64).contains(index)) {
                Some(index) => bail!(Invalid, "the index {index} is outside an axis of length {length}"),
                None => Ok(()),
            },
            Self::Exact(least) => match values.find(|&value| !(value >= least && value.abs() < MAX_AXIS as f64)) {
                Some(value) if value.abs() < MAX_AXIS as f64 => bail!(Numeric, "an unsigned integer became {value}"),
                Some(value) => {
                    bail!(Numeric, "an integer reached {value}, but shaders are exact only below {MAX_AXIS}")
                }
                None => Ok(()),
            },
        }
    }
}

impl Check {
    pub fn apply(&self, values: &[f32]) -> Result<()> {
        let outcome = self.rule.apply(values.iter().map(|&value| value.into()));
        outcome.map_err(|error| error.within(format_args!("node {:?}", self.node)))
    }
}
