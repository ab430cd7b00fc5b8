//! A node's attributes. Reading one takes it, so that any left over can be refused by name.

use std::path::Path;

use super::{proto, tensor};
use crate::data::error::{Result, bail, ensure, error};
use crate::graph::Value;

/// An attribute under the name that a node knows it by, which in a function need not be its own.
pub type Named<'a> = (&'a str, &'a proto::Attribute);

pub struct Attributes<'a> {
    pub opset: i64,
    /// How many outputs the node names.
    pub outputs: usize,
    unread: Vec<Named<'a>>,
    file: Option<&'a Path>,
}

impl<'a> Attributes<'a> {
    pub fn new(unread: Vec<Named<'a>>, outputs: usize, opset: i64, file: Option<&'a Path>) -> Self {
        Self { opset, outputs, unread, file }
    }

    pub fn finish(self) -> Result<()> {
        let names: Vec<_> = self.unread.iter().map(|(name, _)| format!("{name:?}")).collect();
        ensure!(
            names.is_empty(),
            Unsupported,
            "the attribute {} is not supported at opset {}",
            names.join(", "),
            self.opset
        );
        Ok(())
    }

    /// `code` is ONNX's number for the expected type, which the oldest files leave out.
    fn take(&mut self, name: &str, code: i32, expected: &str) -> Result<Option<&'a proto::Attribute>> {
        let Some(index) = self.unread.iter().position(|&(known, _)| known == name) else { return Ok(None) };
        let (_, attribute) = self.unread.remove(index);
        ensure!([0, code].contains(&attribute.r#type), Invalid, "the attribute {name:?} must be {expected}");
        Ok(Some(attribute))
    }

    /// For attributes that have no effect on inference.
    pub fn ignore(&mut self, names: &[&str]) {
        self.unread.retain(|(name, _)| !names.contains(name));
    }

    pub fn float(&mut self, name: &str) -> Result<Option<f32>> {
        Ok(self.take(name, 1, "a float")?.map(|attribute| attribute.f))
    }

    pub fn float_or(&mut self, name: &str, default: f32) -> Result<f32> {
        Ok(self.float(name)?.unwrap_or(default))
    }

    pub fn int(&mut self, name: &str) -> Result<Option<i64>> {
        Ok(self.take(name, 2, "an integer")?.map(|attribute| attribute.i))
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn size(&mut self, name: &str) -> Result<Option<usize>> {
        self.int(name)?.map(|value| size(value, name)).transpose()
    }

    pub fn floats(&mut self, name: &str) -> Result<Option<Vec<f32>>> {
        Ok(self.take(name, 6, "a list of floats")?.map(|attribute| attribute.floats.clone()))
    }

    pub fn ints(&mut self, name: &str) -> Result<Option<Vec<i64>>> {
        Ok(self.take(name, 7, "a list of integers")?.map(|attribute| attribute.ints.clone()))
    }

    /// Empty if the attribute is absent.
    pub fn sizes(&mut self, name: &str) -> Result<Vec<usize>> {
        sizes(&self.ints(name)?.unwrap_or_default(), name)
    }

    pub fn tensor(&mut self, name: &str) -> Result<Option<Value>> {
        let tensor = self.take(name, 4, "a tensor")?.and_then(|attribute| attribute.t.as_ref());
        tensor.map(|tensor| tensor::read(tensor, self.file)).transpose()
    }

    pub fn graph(&mut self, name: &str) -> Result<&'a proto::Graph> {
        required(self.take(name, 5, "a graph")?.and_then(|attribute| attribute.g.as_deref()), name)
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.take(name, 3, "a string")?.map(|attribute| String::from_utf8_lossy(&attribute.s).into_owned()))
    }

    /// Empty if the attribute is absent.
    pub fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let texts = self.take(name, 8, "a list of strings")?.into_iter().flat_map(|attribute| &attribute.strings);
        Ok(texts.map(|text| String::from_utf8_lossy(text).into_owned()).collect())
    }

    /// The meaning of a string attribute. The first choice is the default.
    pub fn choice<T: Clone>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(attribute) = self.take(name, 3, "a string")?.filter(|attribute| !attribute.s.is_empty()) else {
            return Ok(choices[0].1.clone());
        };
        match choices.iter().find(|(text, _)| text.as_bytes() == attribute.s) {
            Some((_, meaning)) => Ok(meaning.clone()),
            None => bail!(Unsupported, "the {name} {:?} is not supported", String::from_utf8_lossy(&attribute.s)),
        }
    }
}

pub fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| error!(Invalid, "{name:?} is missing"))
}

fn size(value: i64, name: &str) -> Result<usize> {
    ensure!(value >= 0, Invalid, "{name:?} must not be negative, but is {value}");
    // Where sizes have 32 bits, the rest is past every limit all the same.
    Ok(value.min(isize::MAX as i64) as usize)
}

pub fn sizes(values: &[i64], name: &str) -> Result<Vec<usize>> {
    values.iter().map(|&value| size(value, name)).collect()
}
