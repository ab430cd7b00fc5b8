//! A network, which needs no context and so no thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use fragconv::{Activation, Conv, Port};
use pyo3::prelude::*;

use crate::messages::{flush_log, raised};
use crate::{Floats, tensor};

/// The name, the declared shape and the name of the element type.
type Declared = (String, Option<Vec<Option<usize>>>, Option<String>);

#[pyclass(frozen, module = "fragconv._native")]
pub struct Model {
    pub model: fragconv::Model,
}

impl From<fragconv::Model> for Model {
    fn from(model: fragconv::Model) -> Self {
        Self { model }
    }
}

fn made(py: Python, make: impl FnOnce() -> fragconv::Result<fragconv::Model> + Send) -> PyResult<Model> {
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(make)));
    flush_log(py).and_then(|()| raised(outcome)).map(Into::into)
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        made(py, || fragconv::Model::load(path))
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        made(py, || fragconv::Model::from_bytes(data))
    }

    #[staticmethod]
    fn conv(
        weights: Floats,
        bias: Option<Floats>,
        stride: [usize; 2],
        dilation: [usize; 2],
        pads: Option<[usize; 4]>,
        groups: usize,
        relu: bool,
    ) -> PyResult<Self> {
        let layer = Conv::new(tensor(&weights)?).stride(stride).dilation(dilation).groups(groups);
        let layer = bias.as_ref().map(tensor).transpose()?.into_iter().fold(layer, Conv::bias);
        let layer = pads.into_iter().fold(layer, Conv::pads);
        Ok(fragconv::Model::conv(layer.activation(if relu { Activation::Relu } else { Activation::Linear })).into())
    }

    /// The inputs and the outputs.
    fn ports(&self) -> [Vec<Declared>; 2] {
        let declared = |port: &Port| {
            (
                port.name().into(),
                port.shape().map(Into::into),
                port.element_type().map(|element| format!("{element:?}")),
            )
        };
        [self.model.inputs(), self.model.outputs()].map(|ports| ports.iter().map(declared).collect())
    }
}
