//! A network that is ready to run at any size, on any device.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::data::error::{Result, ensure, error};
use crate::data::port::Port;
use crate::graph::{Builder, Value};
use crate::onnx;
use crate::onnx::Network;

/// Adds a model to a graph, given a value for each input.
type Recipe = dyn Fn(&mut Builder, &[Value]) -> Result<Vec<Value>> + Send + Sync;

/// A network: from an ONNX file, from [`Conv`](crate::Conv) layers, or built in. It holds no GL objects, so it is
/// cheap to clone and can be shared between threads. A [`Session`](crate::Session) runs it.
///
/// ```
/// let model = fragconv::Model::upscaler();
/// assert_eq!(model.inputs()[0].name(), "luma");
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Model {{ inputs: {inputs:?}, outputs: {outputs:?}, .. }}")]
pub struct Model {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    operators: BTreeMap<&'static str, usize>,
    cpu_nodes: Vec<(String, &'static str)>,
    recipe: Arc<Recipe>,
}

impl Model {
    pub(crate) fn from_recipe(
        inputs: Vec<Port>,
        outputs: Vec<Port>,
        recipe: impl Fn(&mut Builder, &[Value]) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self { inputs, outputs, operators: BTreeMap::new(), cpu_nodes: Vec::new(), recipe: Arc::new(recipe) }
    }

    /// A model that applies this one, and so has its operators.
    pub(crate) fn wrapped(
        &self,
        [inputs, outputs]: [Vec<Port>; 2],
        recipe: impl Fn(&mut Builder, &[Value]) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self { inputs, outputs, recipe: Arc::new(recipe), ..self.clone() }
    }

    pub(crate) fn with_operators(self, operators: impl IntoIterator<Item = (&'static str, usize)>) -> Self {
        let mut model = self;
        operators.into_iter().for_each(|(name, count)| *model.operators.entry(name).or_default() += count);
        model
    }

    /// Reads an ONNX file. External data must lie in the file's folder or, if the file is a link, be linked to the
    /// same folder as it is.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or is past the limits. If it has nodes that cannot run, the message
    /// lists them, as does [`Error::refusals`](crate::Error::refusals).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), None)
    }

    /// As [`Model::load`], with these tensors as the outputs. They may lie anywhere in the main graph, and only the
    /// nodes that lead to them need be supported. The inputs stay as they are.
    ///
    /// # Errors
    /// As [`Model::load`], and if the model has no tensor of one of the names.
    pub fn load_with_outputs(path: impl AsRef<Path>, outputs: &[&str]) -> Result<Self> {
        Self::read(path.as_ref(), Some(outputs))
    }

    fn read(path: &Path, outputs: Option<&[&str]>) -> Result<Self> {
        let network = read_file(path).and_then(|bytes| Network::parse(bytes, Some(path), outputs));
        network.map(Self::from_network).map_err(|error| error.within(path.display()))
    }

    /// Reads an ONNX model that has no external data.
    ///
    /// # Errors
    /// As [`Model::load`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Network::parse(bytes.to_vec(), None, None).map(Self::from_network)
    }

    /// The built-in network alone, which enlarges luma twofold: one channel of values from 0 to 1.
    ///
    /// For colour and alpha, use [`Effect::upscaler`](crate::imaging::Effect::upscaler). That is also what C's
    /// `fragconv_model_upscaler` gives.
    pub fn upscaler() -> Self {
        Self::from_bytes(include_bytes!("../../models/fragconv-x2.onnx")).expect("the built-in model is well-formed")
    }

    /// The same with a tenth of the work, for video on an old GPU.
    pub fn fast_upscaler() -> Self {
        Self::from_bytes(include_bytes!("../../models/fragconv-x2-fast.onnx"))
            .expect("the built-in model is well-formed")
    }

    fn from_network(network: Network) -> Self {
        let (inputs, outputs, operators) = (network.inputs.clone(), network.outputs.clone(), network.operator_counts());
        let cpu_nodes = network.cpu_nodes();
        let model = Self::from_recipe(inputs, outputs, move |builder, inputs| network.apply(builder, inputs));
        Self { cpu_nodes, ..model.with_operators(operators) }
    }

    /// The model that feeds this one's outputs to `next`, in order. They stay on the GPU in between.
    ///
    /// # Errors
    /// If `next` has another number of inputs than this has outputs.
    pub fn then(&self, next: &Self) -> Result<Self> {
        let (given, taken) = (self.outputs.len(), next.inputs.len());
        ensure!(given == taken, Invalid, "a model with {given} output(s) cannot feed one with {taken} input(s)");
        let (first, second) = (self.clone(), next.clone());
        let recipe = move |builder: &mut Builder, inputs: &[Value]| {
            let between = first.apply(builder, inputs)?;
            second.apply(builder, &between)
        };
        let model = Self::from_recipe(self.inputs.clone(), next.outputs.clone(), recipe);
        let cpu_nodes = [&self.cpu_nodes[..], &next.cpu_nodes].concat();
        Ok(Self { cpu_nodes, ..model.with_operators(self.operators().chain(next.operators())) })
    }

    /// The inputs, less those that the file has values for.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The ONNX operators that the model uses, in order of name, each with how many nodes have it.
    pub fn operators(&self) -> impl Iterator<Item = (&'static str, usize)> + '_ {
        self.operators.iter().map(|(&name, &count)| (name, count))
    }

    /// The name and the operator of each node for which the CPU works on values that depend on the input, whatever
    /// the engine: those whose size depends on the data, such as `NonMaxSuppression`, and what follows from them
    /// alone. No convolution or matrix product runs there, but one is listed if the CPU packs weights that were
    /// computed. A run waits for the GPU at each.
    pub fn cpu_nodes(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.cpu_nodes.iter().map(|(name, operator)| (name.as_str(), *operator))
    }

    /// Adds the model to a graph. There must be a value for each input.
    pub(crate) fn apply(&self, builder: &mut Builder, inputs: &[Value]) -> Result<Vec<Value>> {
        (self.recipe)(builder, inputs)
    }

    /// Holds the shape given for an input to the declared one, and returns it with any missing batch axis added.
    pub(crate) fn check_input(&self, index: usize, shape: &[usize]) -> Result<Vec<usize>> {
        let port = &self.inputs[index];
        let Some(declared) = port.shape() else { return Ok(shape.to_vec()) };
        let missing = declared.len().saturating_sub(shape.len());
        let full = [&vec![1; missing], shape].concat();
        let differs = |axis: usize| declared[axis].is_some_and(|length| length != full[axis]);
        let fits_rank = full.len() == declared.len() && (missing <= 1 || (declared.len(), missing) == (4, 2));
        // Exporters declare whatever picture size they were shown. Building the graph tells whether another suits.
        let sole_picture = declared.len() == 4 && self.inputs.iter().filter(|port| !port.parameter).count() == 1;
        let channel_axis = if declared.get(3).is_some_and(|last| last.is_some_and(|last| last <= 4)) { 3 } else { 1 };
        let fits = fits_rank && (0..full.len()).all(|axis| !differs(axis) || (sole_picture && axis != channel_axis));
        ensure!(fits, Invalid, "the model's input is {port}, but the tensor given for it is {shape:?}");
        if (1..full.len()).any(differs) {
            log::info!("the model's input is declared as {port}; running it at {full:?}");
        }
        Ok(full)
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause| error!(Io, "{cause}");
    let file = std::fs::File::open(path).map_err(failed)?;
    let (size, mut bytes) = (file.metadata().map_err(failed)?.len(), Vec::new());
    ensure!(
        size <= onnx::MAX_FILE_BYTES,
        TooLarge,
        "{size} bytes are past the limit of {} for a model file",
        onnx::MAX_FILE_BYTES
    );
    bytes.reserve_exact(size as usize);
    file.take(onnx::MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
