//! Tensors of any rank while a graph is being built.

use std::sync::Arc;

use super::view::View;
use crate::data::error::{Result, bail};
use crate::data::tensor::{ElementType, MAX_AXIS};

/// Values that the CPU knows.
#[derive(Debug, Clone)]
pub enum Constant {
    Floats(Arc<Vec<f32>>),
    /// Exact up to 2^53. Larger ones only ever mean "to the end", and still do.
    Integers(Arc<Vec<f64>>),
}

impl Constant {
    pub(super) fn floats(&self) -> Arc<Vec<f32>> {
        match self {
            Self::Floats(values) => values.clone(),
            Self::Integers(values) => Arc::new(values.iter().map(|&value| value as f32).collect()),
        }
    }

    /// The values as a shader holds them, which must not round an integer.
    pub(super) fn for_shader(&self) -> Result<Arc<Vec<f32>>> {
        if let Self::Integers(values) = self
            && let Some(value) = values.iter().find(|&&value| f64::from(value as f32) != value && !value.is_nan())
        {
            bail!(
                TooLarge,
                "the integer {value} would be rounded: shaders and outputs are exact only up to {MAX_AXIS}"
            );
        }
        Ok(self.floats())
    }
}

#[derive(Debug, Clone)]
pub(super) enum Source {
    Constant(Constant),
    /// A node's values in their own order, though perhaps under another shape.
    Node(usize),
    /// A rearrangement that becomes a node only if something reads it, so that a chain of them is one pass.
    View(Arc<View>),
    /// A list of tensors. Only building sees it.
    Sequence(Arc<[Value]>),
}

#[derive(Debug, Clone)]
pub struct Value {
    pub(super) shape: Vec<usize>,
    /// All floats are computed alike. Division of integers truncates.
    pub(super) element: ElementType,
    pub(super) source: Source,
}

impl Value {
    /// `values` must have the length that `shape` calls for.
    pub fn constant(shape: &[usize], values: Constant) -> Self {
        let element = if matches!(values, Constant::Integers(_)) { ElementType::I64 } else { ElementType::F32 };
        Self { shape: shape.to_vec(), element, source: Source::Constant(values) }
    }

    pub fn from_floats(shape: &[usize], values: Vec<f32>) -> Self {
        Self::constant(shape, Constant::Floats(Arc::new(values)))
    }

    pub fn from_indices(shape: &[usize], values: impl IntoIterator<Item = usize>) -> Self {
        Self::constant(shape, Constant::Integers(Arc::new(values.into_iter().map(|value| value as f64).collect())))
    }

    pub fn scalar(value: f32) -> Self {
        Self::from_floats(&[], vec![value])
    }

    pub fn integer(value: f64) -> Self {
        Self::constant(&[], Constant::Integers(Arc::new(vec![value])))
    }

    pub fn sequence(items: impl Into<Arc<[Self]>>) -> Self {
        Self { shape: vec![0], element: ElementType::F32, source: Source::Sequence(items.into()) }
    }

    /// `None` for a tensor.
    pub fn items(&self) -> Option<&[Self]> {
        if let Source::Sequence(items) = &self.source { Some(items) } else { None }
    }

    /// Itself, or the items of a sequence.
    pub fn tensors(&self) -> &[Self] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn is_integer(&self) -> bool {
        self.element.is_integer()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_))
    }

    /// The node that the values come from.
    pub fn node(&self) -> Option<usize> {
        match &self.source {
            Source::Constant(_) | Source::Sequence(_) => None,
            Source::Node(node) => Some(*node),
            Source::View(view) => Some(view.node),
        }
    }

    /// The values, which must be known to the CPU; `what` names them if they are not.
    pub fn floats(&self, what: &str) -> Result<Arc<Vec<f32>>> {
        match &self.source {
            Source::Constant(values) => Ok(values.floats()),
            _ => bail!(Unsupported, "{what} must not depend on the values of the picture"),
        }
    }

    /// As `floats`, with no integer rounded.
    pub fn numbers(&self, what: &str) -> Result<Arc<Vec<f64>>> {
        match &self.source {
            Source::Constant(Constant::Integers(values)) => Ok(values.clone()),
            _ => Ok(Arc::new(self.floats(what)?.iter().map(|&value| value.into()).collect())),
        }
    }

    pub fn number(&self, what: &str) -> Result<f64> {
        match self.numbers(what)?[..] {
            [number] => Ok(number),
            _ => bail!(Invalid, "{what} must be one number"),
        }
    }

    pub fn integers(&self, what: &str) -> Result<Vec<i64>> {
        Ok(self.numbers(what)?.iter().map(|&value| value as i64).collect())
    }

    /// The same values, counted as this type from here on.
    pub fn with_element(&self, element: ElementType) -> Self {
        let source = match (&self.source, element.is_integer()) {
            (Source::Constant(Constant::Floats(values)), true) => {
                Source::Constant(Constant::Integers(Arc::new(values.iter().map(|&value| value.into()).collect())))
            }
            (Source::Constant(values), false) => Source::Constant(Constant::Floats(values.floats())),
            (source, _) => source.clone(),
        };
        Self { shape: self.shape.clone(), element, source }
    }

    pub fn as_float(&self) -> Self {
        self.with_element(ElementType::F32)
    }

    pub fn as_index(&self) -> Self {
        self.with_element(ElementType::I64)
    }

    pub fn as_bool(&self) -> Self {
        self.with_element(ElementType::Bool)
    }
}
