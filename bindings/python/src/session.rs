//! A model on a device of its own.

use std::time::Instant;

use fragconv::imaging::Effect;
use fragconv::timing::Stopwatch;
use fragconv::{Device, Engine, Options, Picture, Samples, Tensor, TensorView};
use numpy::{PyArrayDyn, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use serde_json::json;

use crate::messages::exception;
use crate::model::Model;
use crate::worker::Worker;
use crate::{Floats, array, open_device, tensor};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    engine: String,
    device: Option<usize>,
    profile: Option<String>,
    precision: String,
    optimize: String,
    tile: Option<usize>,
}

#[derive(FromPyObject)]
enum Pixels<'py> {
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    F32(PyReadonlyArray3<'py, f32>),
}

#[pyclass(frozen, module = "fragconv._native")]
pub struct Session {
    /// The `cpu` engine has no device. The effect is there if the model is one for pictures.
    worker: Worker<(fragconv::Session, Option<Device>, Option<Effect>)>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python, model: &Model, settings: Settings) -> PyResult<Self> {
        let worker = Worker::start(py, |interrupt| {
            let Settings { engine, device, profile, precision, optimize, tile } = settings;
            let (engine, options) =
                (engine.parse()?, Options::new().precision(precision.parse()?).optimize(optimize.parse()?));
            let options = tile.into_iter().fold(options.engine(engine).interrupt(interrupt), Options::tile);
            let device = (engine != Engine::Cpu).then(|| open_device(device, profile.as_deref())).transpose()?;
            let open = |model: &fragconv::Model| match &device {
                Some(device) => fragconv::Session::with_options(device, model, &options),
                None => Ok(fragconv::Session::on_cpu_with(model, &options)),
            };
            let effect = model.effect.as_ref().map(|it| it.with_found_levels(&mut open(it.model())?)).transpose()?;
            Ok((open(effect.as_ref().map_or(&model.model, Effect::model))?, device, effect))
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

    fn apply<'py>(&self, py: Python<'py>, picture: Pixels) -> PyResult<Bound<'py, PyAny>> {
        let ((height, width, channels), samples) = match picture {
            Pixels::U8(values) => (values.as_array().dim(), Samples::U8(values.as_slice()?.into())),
            Pixels::U16(values) => (values.as_array().dim(), Samples::U16(values.as_slice()?.into())),
            Pixels::F32(values) => (values.as_array().dim(), Samples::F32(values.as_slice()?.into())),
        };
        let result = self.worker.call(py, |(session, _, effect)| {
            let picture = Picture::new(width, height, channels, samples)?;
            effect.as_ref().map(|effect| effect.apply(session, &picture)).transpose()
        })?;
        let result = result.ok_or_else(|| exception("InvalidError", "this model is not one for pictures"))?;
        let shape = [result.height(), result.width(), result.channels()];
        Ok(match result.into_samples() {
            Samples::U8(values) => array(py, &shape, values).into_any(),
            Samples::U16(values) => array(py, &shape, values).into_any(),
            Samples::F32(values) => array(py, &shape, values).into_any(),
            _ => unreachable!("a result has its picture's kind of samples"),
        })
    }

    /// As JSON.
    fn time(&self, py: Python, inputs: Vec<Floats>, runs: usize) -> PyResult<String> {
        let inputs = inputs.iter().map(tensor).collect::<PyResult<Vec<Tensor>>>()?;
        self.worker.call(py, |(session, device, _)| {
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
