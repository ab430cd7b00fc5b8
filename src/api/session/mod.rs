//! A model on a device: builds the graph for the inputs at hand, and has an engine run it.

mod built;
mod inspect;
mod pending;
mod reference;
mod state;
mod textures;

use smallvec::{SmallVec, smallvec};

use self::built::{Built, Given, ReadBack, State};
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
use crate::graph::{Fusion, Output};
use crate::run::exec::Watcher;
use crate::run::runner::{InputKind, Runner, Started, room_for};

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
#[derive(derive_more::Debug)]
#[debug("Session {{ model: {model:?}, options: {options:?}, .. }}")]
pub struct Session {
    model: Model,
    options: Options,
    pub(crate) runner: Runner,
    /// For the last inputs.
    built: Option<Built>,
    state: State,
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
        if options.engine == Engine::Cpu {
            return Ok(Self::on_cpu_with(model, options));
        }
        model.cpu_nodes().for_each(|(name, operator)| log::debug!("on the CPU: node {name:?} ({operator})"));
        let runner = Runner::on_gl(&device.gl, options)?;
        Ok(Self { model: model.clone(), options: options.clone(), runner, built: None, state: State::default() })
    }

    /// [`Session::with_options`], or with no device [`Session::on_cpu_with`].
    ///
    /// # Errors
    /// As the first of those.
    pub fn on(device: Option<&Device>, model: &Model, options: &Options) -> Result<Self> {
        device
            .map_or_else(|| Ok(Self::on_cpu_with(model, options)), |device| Self::with_options(device, model, options))
    }

    /// A session on [`Engine::Cpu`], which needs no device.
    pub fn on_cpu(model: &Model) -> Self {
        Self::on_cpu_with(model, &Options::new())
    }

    /// As [`Session::on_cpu`]. Of the options, only the tile size and the interrupt count.
    pub fn on_cpu_with(model: &Model, options: &Options) -> Self {
        let options = options.clone().engine(Engine::Cpu);
        Self { model: model.clone(), runner: Runner::on_cpu(&options), options, built: None, state: State::default() }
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
        self.submit(inputs)?.collect()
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
        let needed: List<usize> = self.build_for(inputs, &mut None)?.outputs.iter().map(Output::count).collect();
        let given: List<usize> = outputs.iter().map(|output| output.len()).collect();
        ensure!(
            given == needed,
            Invalid,
            "the model's outputs hold {needed:?} values, but there is room for {given:?}"
        );
        self.run_built(&sources(inputs), &mut outputs.iter_mut().map(|output| Sink::F32(output)).collect::<List<_>>())
    }

    /// The shape of each output, given these inputs. A model that has [`Model::cpu_nodes`] runs as far as the last.
    ///
    /// # Errors
    /// If the tensors do not fit the model.
    pub fn output_shapes(&mut self, inputs: &[TensorView]) -> Result<Vec<Vec<usize>>> {
        Ok(self.build_for(inputs, &mut None)?.outputs.iter().map(|output| output.shape.clone()).collect())
    }

    /// Runs a model with one input and one output on a picture. The model sees `[1, channels, height, width]`, and
    /// its output comes back with the same kind of samples, rounded and clipped.
    ///
    /// # Errors
    /// As [`Session::run`]; also if the output is not a picture, or has values that are not numbers.
    pub fn run_picture(&mut self, picture: &Picture) -> Result<Picture> {
        self.submit_picture(picture)?.collect()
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
        self.run_built(&[picture.samples().into()], &mut [result.samples_mut().into()])
    }

    /// Gives the runner the model's graph for these inputs, unless it has that already.
    fn build(&mut self, given: List<Given>, sources: &[Source], read_back: &mut ReadBack) -> Result<&Built> {
        let known = self
            .built
            .take()
            .filter(|built| built.given == given && built.state[0] == self.state.form && built.carried.is_none());
        let (runner, fusion) = (&mut self.runner, Fusion::of(self.options.engine));
        let built = known
            .map_or_else(|| Built::new(&self.model, (given, sources, &self.state), runner, fusion, read_back), Ok)?;
        Ok(self.built.insert(built))
    }

    fn build_for(&mut self, inputs: &[TensorView], watcher: &mut Watcher) -> Result<&Built> {
        self.build(self.describe(inputs)?, &sources(inputs), &mut |runner, sources| runner.run(sources, watcher))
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
        let input_kind = if matches!(picture.samples(), Samples::U8(_)) { InputKind::Bytes } else { InputKind::Floats };
        let given = smallvec![Given::Picture([1, picture.channels(), picture.height(), picture.width()], input_kind)];
        let built =
            self.build(given, &[picture.samples().into()], &mut |runner, sources| runner.run(sources, &mut None));
        Ok(built?.outputs[0].whole)
    }

    /// Starts the graph that was just built. It waits only if there are values for the CPU to check.
    fn start(&mut self, sources: &[Source], sinks: &mut [Sink], watcher: &mut Watcher) -> Started {
        let Some(built) = &self.built else { unreachable!("the graph was just built") };
        let ([_, next], sources) = (&built.state, Source::followed_by(sources, &self.state.values));
        let in_memory = if next.is_on_gpu { 0 } else { next.shapes.len() };
        let mut checked =
            room_for(&self.runner.graph.outputs[built.outputs.len()..][..built.checks.len() + in_memory])?;
        let pending = if checked.is_empty() {
            self.runner.start(&built.sources(&sources), sinks, watcher)?
        } else {
            let own = sinks.iter_mut().map(|sink| match sink {
                Sink::F32(values) => Sink::F32(values),
                Sink::U8(values) => Sink::U8(values),
                Sink::U16(values) => Sink::U16(values),
            });
            let mut sinks: Vec<_> = own.chain(checked.iter_mut().map(|values| Sink::F32(values))).collect();
            let pending = self.runner.start(&built.sources(&sources), &mut sinks, watcher)?;
            pending.map_or(Ok(()), |pending| pending.collect(&mut sinks))?;
            built.checks.iter().zip(&checked).try_for_each(|(check, values)| check.apply(values)).map(|()| None)?
        };
        drop(sources);
        self.runner.advance_state();
        self.state.values = checked.split_off(built.checks.len());
        self.state.values.resize(next.shapes.len(), Vec::new());
        if self.state.form != *next {
            self.state.form = next.clone();
        }
        Ok(pending)
    }

    fn run_built(&mut self, sources: &[Source], sinks: &mut [Sink]) -> Result<()> {
        self.start(sources, sinks, &mut None)?.map_or(Ok(()), |pending| pending.collect(sinks))
    }
}

fn sources<'a>(inputs: &[TensorView<'a>]) -> List<Source<'a>> {
    inputs.iter().map(|input| Source::F32(input.data)).collect()
}

pub(crate) fn views(tensors: &[Tensor]) -> List<TensorView<'_>> {
    tensors.iter().map(TensorView::from).collect()
}
