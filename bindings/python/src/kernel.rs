//! A user's own fragment shader, on a device of its own.

use numpy::PyArrayDyn;
use pyo3::prelude::*;

use crate::worker::Worker;
use crate::{Floats, array, open_device, tensor};

#[pyclass(frozen, module = "fragconv._native")]
pub struct Kernel(Worker<fragconv::Kernel>);

#[pymethods]
impl Kernel {
    #[new]
    fn new(py: Python, source: &str, device: Option<usize>, profile: Option<&str>) -> PyResult<Self> {
        Worker::start(py, |_| fragconv::Kernel::new(&open_device(device, profile)?, source)).map(Self)
    }

    fn set_input(&self, py: Python, name: &str, values: Floats) -> PyResult<()> {
        let values = tensor(&values)?;
        self.0.call(py, |kernel| kernel.set_input(name, &values))
    }

    fn set_uniform(&self, py: Python, name: &str, values: Vec<f64>) -> PyResult<()> {
        self.0.call(py, |kernel| kernel.set_uniform(name, &values))
    }

    fn set_size(&self, py: Python, width: usize, height: usize) -> PyResult<()> {
        self.0.call(py, |kernel| kernel.set_size(width, height))
    }

    fn feed_back(&self, py: Python, output: &str, input: &str) -> PyResult<()> {
        self.0.call(py, |kernel| kernel.feed_back(output, input))
    }

    fn run(&self, py: Python, iterations: usize) -> PyResult<()> {
        self.0.call(py, |kernel| kernel.run(iterations))
    }

    fn read<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
        let values = self.0.call(py, |kernel| kernel.read(name))?;
        Ok(array(py, &Vec::from(values.shape()), values.into_data()))
    }
}
