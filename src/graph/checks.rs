//! What a shader cannot report: an index outside its axis, or an integer too large to be exact. The values in
//! question become further outputs, which the CPU looks through after the run.

use std::sync::Arc;

use crate::data::error::{Result, bail};
use crate::data::program::Rule;
use crate::data::tensor::MAX_AXIS;

#[derive(Debug, Clone)]
pub struct Check {
    pub(super) node: Arc<str>,
    pub rule: Rule,
}

pub(super) fn apply(rule: Rule, mut values: impl Iterator<Item = f64>) -> Result<()> {
    let [least, most] = rule.bounds();
    match (values.find(|value| !(least..=most).contains(value)), rule) {
        (None, _) => Ok(()),
        (Some(index), Rule::Index(length)) => bail!(Invalid, "the index {index} is outside an axis of length {length}"),
        (Some(value), _) if value.abs() < MAX_AXIS as f64 => bail!(Numeric, "an unsigned integer became {value}"),
        (Some(value), _) => bail!(Numeric, "an integer reached {value}, but shaders are exact only below {MAX_AXIS}"),
    }
}

impl Check {
    pub fn apply(&self, values: &[f32]) -> Result<()> {
        let outcome = apply(self.rule, values.iter().map(|&value| value.into()));
        outcome.map_err(|error| error.within(format_args!("node {:?}", self.node)))
    }
}
