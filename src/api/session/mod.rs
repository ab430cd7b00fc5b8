//! A model on a device: builds the graph for the inputs at hand, and has an engine run it.

mod built;
mod compile;
mod legs;
mod pending;
mod reference;
mod textures;

use smallvec::{SmallVec, smallvec};

use self::built::{Built, Given};
pub use self::pending::Pending;
pub use self::reference::{Miss, Reference};
use super::device::Device;
use super::model::Model;
use crate::data::error::{Result, ensure};
use crate::data::memory::{Sink, Source};
use crate::data::op::Dims;
use crate::data::options::{Engine, Options};
use crate::data::picture::{Picture, Samples};
use crate::data::tensor::{Tensor, TensorView};
use crate::graph::{Builder, Fusion, Graph, Output, TileLimits, Tiling};
use crate::run::cpu;
use crate::run::exec::Watcher;
use crate::run::runner::{Estimate, Runner, TILE_BYTES};

/// A model that is set up on a device. It keeps its programs, weights and textures, so only the first run is slow.
///
/// ```
/// use fragconv::{Device, Model, Session, Tensor};
///
/// let device = Device::open()?;
/// let mut session = Session::new(&device, &Model::upscaler())?;
/// let outputs = session.run(&[Tensor::zeros([1, 1, 24, 32])?])?;
/// assert_eq!(outputs[0].shape(), [1, 1, 48, 64]);
/// # Ok::<(), fragconv::Error>(())
/// ```
pub struct Session {
    model: Model,
    options: Options,
    /// `None` for the `cpu` engine.
    pub(crate) runner: Option<Runner>,
    /// The graph for the last inputs.
    built: Option<Built>,
}

/// One entry for each input or output. Few enough need no allocation.
type List<T> = SmallVec<[T; 8]>;

impl Session {
    /// A session with the default [`Options`].
    ///
    /// # Errors
    /// If the driver fails.
    pub fn new(device: &Device, model: &Model) -> Result<Self> {
        Self::with_options(device, model, &Options::new())
    }

    /// A session with a choice of engine and more.
    ///
    /// # Errors
    /// If the device cannot run the engine. No other engine ever takes its place.
    pub fn with_options(device: &Device, model: &Model, options: &Options) -> Result<Self> {
        device.supports(options.engine)?;
        for (name, operator) in model.cpu_nodes().filter(|_| options.engine != Engine::Cpu) {
            log::debug!("on the CPU: node {name:?} ({operator})");
        }
        let runner = (options.engine != Engine::Cpu).then(|| Runner::new(&device.gl, options)).transpose()?;
        Ok(Self { model: model.clone(), options: options.clone(), runner, built: None })
    }

    /// A session on [`Engine::Cpu`], which needs no device.
    pub fn on_cpu(model: &Model) -> Self {
        Self::on_cpu_with(model, &Options::new())
    }

    /// As [`Session::on_cpu`]. Of the options, only the tile size and the interrupt count.
    pub fn on_cpu_with(model: &Model, options: &Options) -> Self {
        Self { model: model.clone(), options: options.clone().engine(Engine::Cpu), runner: None, built: None }
    }

    /// The model that this runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Runs the model on one tensor for each of its inputs, and returns one for each of its outputs. Sizes may
    /// change from call to call. A missing batch axis is added.
    ///
    /// # Errors
    /// If the tensors do not fit the model, or the driver fails. There is never a partial result.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.run_views(&views(inputs))
    }

    /// As [`Session::run`], on borrowed inputs.
    ///
    /// # Errors
    /// As [`Session::run`].
    pub fn run_views(&mut self, inputs: &[TensorView]) -> Result<Vec<Tensor>> {
        self.run_watched(inputs, &mut |_, _, _| Ok(()))
    }

    pub(crate) fn run_watched(&mut self, inputs: &[TensorView], watcher: &mut Watcher) -> Result<Vec<Tensor>> {
        let mut outputs = self.blank_outputs(inputs)?;
        self.execute_on(inputs, outputs.iter_mut().map(Tensor::data_mut), watcher)?;
        Ok(outputs)
    }

    /// As [`Session::run`], from and to the caller's own memory. Each output must have just the length of its shape
    /// in [`Session::output_shapes`].
    ///
    /// On a GL engine in a context of fragconv's own, a loop over inputs of one size soon allocates nothing, unless
    /// the model takes its weights or sizes as inputs.
    ///
    /// ```
    /// use fragconv::{Device, Model, Session, TensorView};
    ///
    /// let mut session = Session::new(&Device::open()?, &Model::upscaler())?;
    /// let (frame, mut enlarged) = ([0.5; 24 * 32], [0.0; 48 * 64]);
    /// session.run_into(&[TensorView::new(&[1, 1, 24, 32], &frame)?], &mut [&mut enlarged])?;
    /// assert!((enlarged[1000] - 0.5).abs() < 0.01);
    /// # Ok::<(), fragconv::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Session::run`], and if the outputs have other lengths. After an error they may be partly written.
    pub fn run_into(&mut self, inputs: &[TensorView], outputs: &mut [&mut [f32]]) -> Result<()> {
        let needed: List<usize> =
            self.build_for(inputs)?.outputs().iter().map(|output| output.shape.iter().product()).collect();
        let given: List<usize> = outputs.iter().map(|output| output.len()).collect();
        ensure!(
            given == needed,
            Invalid,
            "the model's outputs hold {needed:?} values, but there is room for {given:?}"
        );
        self.execute_on(inputs, outputs.iter_mut().map(|output| &mut **output), &mut |_, _, _| Ok(()))
    }

    /// The shape of each output, given these inputs. A model that has [`Model::cpu_nodes`] runs as far as the last.
    ///
    /// # Errors
    /// If the tensors do not fit the model.
    pub fn output_shapes(&mut self, inputs: &[TensorView]) -> Result<Vec<Vec<usize>>> {
        Ok(self.build_for(inputs)?.outputs().iter().map(|output| output.shape.clone()).collect())
    }

    /// Runs a model with one input and one output on a picture. The model sees `[1, channels, height, width]`, and
    /// its output comes back with the same kind of samples, rounded and clipped.
    ///
    /// # Errors
    /// As [`Session::run`]; also if the output is not a picture, or has values that are not numbers.
    pub fn run_picture(&mut self, picture: &Picture) -> Result<Picture> {
        let mut result = self.blank_picture(picture)?;
        self.run_picture_into(picture, &mut result).map(|()| result)
    }

    /// As [`Session::run_picture`], into a picture of the result's size, such as the last frame's. It may have any
    /// kind of samples. This allocates as little as [`Session::run_into`].
    ///
    /// # Errors
    /// As [`Session::run_picture`], and if `result` has another size. After an error it may be partly written.
    pub fn run_picture_into(&mut self, picture: &Picture, result: &mut Picture) -> Result<()> {
        let [_, channels, height, width] = self.build_for_picture(picture)?;
        ensure!(
            (result.width(), result.height(), result.channels()) == (width, height, channels),
            Invalid,
            "the result is {width}x{height}x{channels}, but it was to go into {result:?}"
        );
        self.execute(&[picture.samples().into()], &mut [result.samples_mut().into()], &mut |_, _, _| Ok(()))
    }

    /// What [`Session::run`] would ask of the driver for tensors of these shapes, without running anything. Only a
    /// model that has [`Model::cpu_nodes`] runs, as far as the last.
    ///
    /// # Errors
    /// If the tensors do not fit the model.
    pub fn estimate(&mut self, inputs: &[Tensor]) -> Result<Estimate> {
        let (inputs, mut earlier) = (views(inputs), Vec::new());
        if self.model.cpu_nodes().next().is_some() {
            let built;
            (built, earlier) = self.build_in_legs(self.describe(&inputs)?, &inputs, true)?;
            self.keep(built);
        } else {
            self.build_for(&inputs)?;
        }
        let Some(built) = &self.built else { unreachable!("the graph was just built") };
        let mut estimate = legs::estimate(self.runner.as_mut(), &built.graph)?;
        estimate.output_shapes.truncate(built.outputs().len());
        Ok(earlier.iter().fold(estimate, legs::together))
    }

    fn blank_outputs(&mut self, inputs: &[TensorView]) -> Result<Vec<Tensor>> {
        self.build_for(inputs)?.outputs().iter().map(|output| Tensor::zeros(output.shape.clone())).collect()
    }

    fn blank_picture(&mut self, picture: &Picture) -> Result<Picture> {
        let [_, channels, height, width] = self.build_for_picture(picture)?;
        picture.blank_like(width, height, channels)
    }

    fn build_for(&mut self, inputs: &[TensorView]) -> Result<&Built> {
        let given = self.describe(inputs)?;
        if self.model.cpu_nodes().next().is_none() {
            return self.build(given);
        }
        let built = self.build_in_legs(given, inputs, false)?.0;
        Ok(self.keep(built))
    }

    fn describe(&self, inputs: &[TensorView]) -> Result<List<Given>> {
        let given = |(index, input): (usize, &TensorView)| match self.model.inputs().get(index) {
            Some(port) => Given::of(port, input),
            None => Ok(Given::Tensor(input.shape.into())),
        };
        inputs.iter().enumerate().map(given).collect()
    }

    /// Returns the size of the result.
    fn build_for_picture(&mut self, picture: &Picture) -> Result<Dims> {
        let shape = [1, picture.channels(), picture.height(), picture.width()];
        let bytes = matches!(picture.samples(), Samples::U8(_));
        Ok(self.build(smallvec![Given::Picture { shape, bytes }])?.outputs()[0].whole)
    }

    fn build(&mut self, given: List<Given>) -> Result<&Built> {
        // With steps on the CPU, a graph holds only for the values that it was built for.
        match self.built.take().filter(|built| built.given == given && self.model.cpu_nodes().next().is_none()) {
            Some(built) => Ok(self.built.insert(built)),
            None => {
                let built = Built::new(&self.model, given, Builder::default(), Fusion::of(self.options.engine))?;
                Ok(self.keep(built))
            }
        }
    }

    fn keep(&mut self, built: Built) -> &Built {
        if let Some(runner) = &mut self.runner {
            runner.set_graph(&built.graph, matches!(built.given[..], [Given::Picture { bytes: true, .. }]));
        }
        self.built.insert(built)
    }

    fn execute_on<'a>(
        &mut self,
        inputs: &[TensorView],
        outputs: impl Iterator<Item = &'a mut [f32]>,
        watcher: &mut Watcher,
    ) -> Result<()> {
        let sources: List<_> = inputs.iter().map(|input| Source::F32(input.data)).collect();
        self.execute(&sources, &mut outputs.map(Sink::F32).collect::<List<_>>(), watcher)
    }

    fn execute(&mut self, sources: &[Source], sinks: &mut [Sink], watcher: &mut Watcher) -> Result<()> {
        let Some(built) = &self.built else { unreachable!("the graph was just built") };
        let sources: List<_> =
            sources.iter().copied().chain(built.carried.iter().map(|values| Source::F32(values))).collect();
        let mut checked = room_for(&built.graph.outputs[built.outputs().len()..])?;
        let own = sinks.iter_mut().map(|sink| match sink {
            Sink::F32(values) => Sink::F32(values),
            Sink::U8(values) => Sink::U8(values),
            Sink::U16(values) => Sink::U16(values),
        });
        let mut sinks: List<_> = own.chain(checked.iter_mut().map(|values| Sink::F32(values))).collect();
        run_graph(self.runner.as_mut(), &self.options, &built.graph, (&sources, &mut sinks), watcher)?;
        drop(sinks);
        built.checks.iter().zip(&checked).try_for_each(|(check, values)| check.apply(values))
    }
}

/// Without a runner, this is the `cpu` engine.
fn run_graph(
    runner: Option<&mut Runner>,
    options: &Options,
    graph: &Graph,
    (sources, sinks): (&[Source], &mut [Sink]),
    watcher: &mut Watcher,
) -> Result<()> {
    if let Some(runner) = runner {
        return runner.run(graph, sources, sinks, watcher);
    }
    let tiling = Tiling::choose(graph, options.tile, TileLimits { side: usize::MAX, bytes: TILE_BYTES });
    (0..tiling.count()).try_for_each(|tile| cpu::run(&tiling.tile(graph, tile), sources, sinks, &options.interrupt))
}

fn room_for(outputs: &[Output]) -> Result<Vec<Vec<f32>>> {
    outputs.iter().map(|output| Tensor::zeros(output.shape.clone()).map(Tensor::into_data)).collect()
}

pub(crate) fn views(tensors: &[Tensor]) -> List<TensorView<'_>> {
    tensors.iter().map(TensorView::from).collect()
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("model", &self.model).field("options", &self.options).finish_non_exhaustive()
    }
}
