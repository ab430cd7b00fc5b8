//! A model on a device of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use fragconv::timing::Stopwatch;
use fragconv::{Device, Engine, Options, Tensor, TensorView};
use numpy::{PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use serde_json::json;

use crate::model::Model;
use crate::worker::Worker;
use crate::{Floats, array, open_device, tensor};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    engine: String,
    device: Option<usize>,
    profile: Option<String>,
    precision: String,
    optimize: String,
    tile: Option<usize>,
}

impl Settings {
    /// The `cpu` engine has no device.
    pub fn open(self, interrupt: Arc<AtomicBool>) -> fragconv::Result<(Option<Device>, Options)> {
        let Self { engine, device, profile, precision, optimize, tile } = self;
        let (engine, options) =
            (engine.parse()?, Options::new().precision(precision.parse()?).optimize(optimize.parse()?));
        let options = tile.into_iter().fold(options.engine(engine).interrupt(interrupt), Options::tile);
        Ok(((engine != Engine::Cpu).then(|| open_device(device, profile.as_deref())).transpose()?, options))
    }
}

#[pyclass(frozen, module = "fragconv._native")]
pub struct Session {
    worker: Worker<(fragconv::Session, Option<Device>)>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python, model: &Model, settings: Settings) -> PyResult<Self> {
        let worker = Worker::start(py, |interrupt| {
            let (device, options) = settings.open(interrupt)?;
            Ok((fragconv::Session::on(device.as_ref(), &model.model, &options)?, device))
        })?;
        Ok(Self { worker })
    }

    fn run<'py>(&self, py: Python<'py>, inputs: Vec<Floats>) -> PyResult<Vec<Bound<'py, PyArrayDyn<f32>>>> {
        let inputs =
            inputs.iter().map(|input| Ok((input.shape().to_vec(), input.as_slice()?))).collect::<PyResult<Vec<_>>>()?;
        let outputs = self.worker.call(py, |(session, ..)| {
            let views = inputs.iter().map(|(shape, values)| TensorView::new(shape, values));
            session.run_views(&views.collect::<fragconv::Result<Vec<_>>>()?)
        })?;
        Ok(outputs.into_iter().map(|output| array(py, &Vec::from(output.shape()), output.into_data())).collect())
    }

    /// As JSON.
    fn time(&self, py: Python, inputs: Vec<Floats>, runs: usize) -> PyResult<String> {
        let inputs = inputs.iter().map(tensor).collect::<PyResult<Vec<Tensor>>>()?;
        self.worker.call(py, |(session, device)| {
            let mut timed = || {
                let start = Instant::now();
                session.run(&inputs).map(|_| start.elapsed().as_secs_f64() * 1e3)
            };
            let (first, warm) = (timed()?, (0..runs).map(|_| timed()).collect::<fragconv::Result<Vec<_>>>()?);
            let phases = device.as_ref().map(|device| Stopwatch::new(device)?.time(session, &inputs)).transpose()?;
            let layers = phases.iter().flat_map(|phases| &phases.layers).map(|layer| {
                let gpu = layer.gpu.as_secs_f64() * 1e3;
                json!({"name": layer.name, "operator": layer.operator, "multiply_adds": layer.multiply_adds, "gpu_ms": gpu})
            });
            let [upload, gpu, readback] = phases.as_ref().map_or([None; 3], |it| [it.upload, it.gpu, it.readback].map(|time| Some(time.as_secs_f64() * 1e3)));
            let timing = json!({
                "first_ms": first, "runs_ms": warm, "upload_ms": upload, "gpu_ms": gpu, "readback_ms": readback,
                "layers": layers.collect::<Vec<_>>(), "renderer": device.as_ref().map(|device| device.info().renderer),
            });
            Ok(timing.to_string())
        })
    }
}
