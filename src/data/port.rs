//! What a model declares of its inputs and outputs.

use super::tensor::ElementType;

/// One of a model's inputs or outputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub(crate) name: String,
    pub(crate) shape: Option<Vec<Option<usize>>>,
    /// The input holds weights or sizes, which the CPU must know to build the graph.
    pub(crate) parameter: bool,
    pub(crate) element: Option<ElementType>,
}

impl Port {
    pub(crate) fn new(name: &str, shape: Option<Vec<Option<usize>>>) -> Self {
        Self { name: name.to_owned(), shape, parameter: false, element: None }
    }

    pub(crate) fn with_shape(&self, shape: Vec<Option<usize>>) -> Self {
        Self { shape: Some(shape), ..self.clone() }
    }

    /// For a message: all of `ports`, with commas between them.
    #[doc(hidden)]
    pub fn listed<'a>(ports: impl IntoIterator<Item = &'a Self>) -> String {
        Vec::from_iter(ports.into_iter().map(Self::to_string)).join(", ")
    }

    /// The name in the model's file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The declared length of each axis, with `None` for a free one; or `None` if not even the axes are declared.
    pub fn shape(&self) -> Option<&[Option<usize>]> {
        self.shape.as_deref()
    }

    /// The declared type of the values, if there is one.
    pub fn element_type(&self) -> Option<ElementType> {
        self.element
    }
}

impl std::fmt::Display for Port {
    /// As in `"luma" [?, 1, ?, ?]`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.name)?;
        let Some(shape) = &self.shape else { return Ok(()) };
        let lengths: Vec<_> =
            shape.iter().map(|length| length.map_or("?".to_owned(), |length| length.to_string())).collect();
        write!(f, " [{}]", lengths.join(", "))
    }
}
