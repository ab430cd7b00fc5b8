//! A chain of picture networks on a device of its own.

use fragconv::imaging::{Chain, ChainOptions, Levels, Link, Size};
use fragconv::{Picture, Samples};
use numpy::PyReadonlyArray3;
use pyo3::prelude::*;

use crate::array;
use crate::model::Model;
use crate::session::Settings;
use crate::worker::Worker;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Choices {
    scale: Option<f64>,
    width: Option<u32>,
    height: Option<u32>,
    denoise: Option<String>,
    fast: bool,
    range: Option<[f32; 2]>,
    output_range: Option<[f32; 2]>,
    bgr: bool,
    inputs: Vec<(String, f32)>,
}

impl Choices {
    fn options(self) -> fragconv::Result<ChainOptions> {
        let (mut options, range) = (ChainOptions::default(), |[black, white]: [f32; 2]| black..white);
        options.size = self.scale.map(Size::Scale).or(self.width.map(Size::Width)).or(self.height.map(Size::Height));
        options.denoise = self.denoise.map(|name| name.parse()).transpose()?;
        let levels = self.range.map(range).into_iter().fold(Levels::default().bgr(self.bgr), Levels::input);
        options.levels = self.output_range.map(range).into_iter().fold(levels, Levels::output);
        (options.inputs, options.fast) = (self.inputs, self.fast);
        Ok(options)
    }
}

#[derive(FromPyObject)]
enum Pixels<'py> {
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    F32(PyReadonlyArray3<'py, f32>),
}

#[pyclass(frozen, module = "fragconv._native")]
pub struct Pipeline {
    worker: Worker<fragconv::imaging::Pipeline>,
}

#[pymethods]
impl Pipeline {
    /// Each model has its name. `None` is the built-in one.
    #[new]
    fn new(
        py: Python,
        models: Vec<Option<(String, PyRef<Model>)>>,
        choices: Choices,
        settings: Settings,
    ) -> PyResult<Self> {
        let link = |named: Option<(String, PyRef<Model>)>| {
            named.map_or(Link::BuiltIn, |(name, it)| Link::Network(name, it.model.clone()))
        };
        let links = models.into_iter().map(link).collect();
        let worker = Worker::start(py, |interrupt| {
            let (chain, (device, options)) = (Chain::new(links, &choices.options()?)?, settings.open(interrupt)?);
            fragconv::imaging::Pipeline::new(&chain, device.as_ref(), &options)
        })?;
        Ok(Self { worker })
    }

    fn apply<'py>(&self, py: Python<'py>, picture: Pixels) -> PyResult<Bound<'py, PyAny>> {
        let ((height, width, channels), samples) = match picture {
            Pixels::U8(values) => (values.as_array().dim(), Samples::U8(values.as_slice()?.into())),
            Pixels::U16(values) => (values.as_array().dim(), Samples::U16(values.as_slice()?.into())),
            Pixels::F32(values) => (values.as_array().dim(), Samples::F32(values.as_slice()?.into())),
        };
        let result =
            self.worker.call(py, |pipeline| pipeline.apply(&Picture::new(width, height, channels, samples)?))?;
        let shape = [result.height(), result.width(), result.channels()];
        Ok(match result.into_samples() {
            Samples::U8(values) => array(py, &shape, values).into_any(),
            Samples::U16(values) => array(py, &shape, values).into_any(),
            Samples::F32(values) => array(py, &shape, values).into_any(),
            _ => unreachable!("a result has its picture's kind of samples"),
        })
    }
}
