//! `fragconv._native`. It takes contiguous arrays of the right types, and the Python package does the rest.

mod kernel;
mod messages;
mod model;
mod pipeline;
mod session;
mod worker;

use fragconv::{Device, DeviceOptions, Tensor};
use numpy::ndarray::{ArrayD, IxDyn};
use numpy::{Element, IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::messages::raised;
use crate::worker::Worker;

type Floats<'py> = PyReadonlyArrayDyn<'py, f32>;

fn tensor(array: &Floats) -> PyResult<Tensor> {
    raised(Ok(Tensor::new(array.shape(), array.as_slice()?.to_vec())))
}

/// Hands the values over without a copy.
fn array<'py, T: Element>(py: Python<'py>, shape: &[usize], values: Vec<T>) -> Bound<'py, PyArrayDyn<T>> {
    ArrayD::from_shape_vec(IxDyn(shape), values).expect("the shape is that of the values").into_pyarray(py)
}

fn open_device(index: Option<usize>, profile: Option<&str>) -> fragconv::Result<Device> {
    let options = index.into_iter().fold(DeviceOptions::new(), DeviceOptions::index);
    Device::open_with(&profile.map(str::parse).transpose()?.into_iter().fold(options, DeviceOptions::profile))
}

/// As JSON, with an `error` for each that does not open.
#[pyfunction]
fn devices(py: Python) -> PyResult<String> {
    let describe = |index| match open_device(Some(index), None) {
        Ok(device) => serde_json::json!(device.info()),
        Err(error) => serde_json::json!({"error": error.to_string()}),
    };
    Worker::start(py, |_| Ok(()))?
        .call(py, |()| Ok(serde_json::Value::from_iter((0..Device::count()).map(describe)).to_string()))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    if log::set_logger(&messages::LOG).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<session::Session>()?;
    module.add_function(wrap_pyfunction!(devices, module)?)
}
