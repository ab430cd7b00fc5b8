//! A kernel's named parameters.

use crate::data::error::{Result, bail, ensure};
use crate::driver::{ActiveUniform, Program, Scalar};

pub struct Parameter {
    pub name: String,
    declared_length: Option<usize>,
    /// `None` if no program reads it.
    active: Option<ActiveUniform>,
    /// What the programs have yet to be told.
    pending: Option<Vec<f64>>,
}

/// Those that are declared, and those that only the driver can name, such as the members of a struct.
pub fn parameters(declared: &[(String, Option<usize>)], active: &[ActiveUniform]) -> Vec<Parameter> {
    let has_members =
        |name: &str| active.iter().any(|uniform| uniform.name.split_once(['.', '[']).is_some_and(|(of, _)| of == name));
    let names = declared.iter().map(|(name, _)| name).filter(|name| !has_members(name));
    let mut parameters: Vec<Parameter> = Vec::new();
    for name in names.chain(active.iter().map(|uniform| &uniform.name).filter(|name| !name.starts_with("gl_"))) {
        if parameters.iter().all(|known| known.name != *name) {
            parameters.push(Parameter {
                name: name.clone(),
                declared_length: declared.iter().find(|(known, _)| known == name).and_then(|&(_, length)| length),
                active: active.iter().filter(|known| known.name == *name).max_by_key(|known| known.length).cloned(),
                pending: None,
            });
        }
    }
    parameters
}

impl Parameter {
    pub fn set(&mut self, values: Vec<f64>) -> Result<()> {
        let (Self { name, declared_length, .. }, given) = (&*self, values.len());
        let Some(active @ ActiveUniform { kind: Some(kind), .. }) = &self.active else { return Ok(()) };
        let length = declared_length.or(active.length);
        let (needed, written) = match length {
            Some(length) => (length * kind.numbers, format!("{}[{length}]", kind.name)),
            None => (kind.numbers, kind.name.to_owned()),
        };
        // The compiler trims the end of an array that is never read, so its length can be more than the driver says.
        let may_be_longer = declared_length.is_none() && active.length.is_some();
        ensure!(
            given == needed || (may_be_longer && given > needed && given.is_multiple_of(kind.numbers)),
            Invalid,
            "the uniform {name:?} is a {written}, which takes {needed} number(s), not {given}"
        );
        let (least, most) = match kind.scalar {
            Scalar::Float => (f64::NEG_INFINITY, f64::INFINITY),
            Scalar::Int => (i32::MIN.into(), i32::MAX.into()),
            Scalar::Uint => (0.0, u32::MAX.into()),
            Scalar::Bool => (0.0, 1.0),
        };
        let fits =
            |value: &&f64| kind.scalar == Scalar::Float || (value.fract() == 0.0 && (least..=most).contains(*value));
        if let Some(value) = values.iter().find(|value| !fits(value)) {
            bail!(
                Invalid,
                "the uniform {name:?} is a {written}, which takes whole numbers from {least} to {most}, not {value}"
            );
        }
        self.pending = Some(values);
        Ok(())
    }

    /// Tells the programs a value that is new.
    pub fn apply(&mut self, programs: &[Program]) {
        let (Some(values), Some(ActiveUniform { kind: Some(kind), .. })) = (self.pending.take(), &self.active) else {
            return;
        };
        for program in programs {
            program.bind();
            program.set_numbers(&self.name, *kind, &values);
        }
    }
}
