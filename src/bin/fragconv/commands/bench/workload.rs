//! What there is to time: the built-in suite, a layer, or an ONNX file.

use std::path::PathBuf;

use anyhow::Result;
use fragconv::{Activation, Conv, Model, Port, Tensor};

use super::layer::Layer;
use crate::commands::info::nominal_shape;
use crate::files::model_file;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::ports::pair;
use crate::support::errors::usage;

/// A workload before any memory is spent on it.
#[derive(Clone)]
pub enum Recipe {
    BuiltIn(&'static BuiltIn),
    Layer(Layer),
    /// Inputs that have no file are random, and of `size` if they are pictures.
    File {
        path: PathBuf,
        inputs: Vec<PathBuf>,
        size: Option<[usize; 2]>,
    },
}

pub struct Workload {
    pub name: String,
    pub about: String,
    pub inputs: Vec<Tensor>,
    /// Gets the model afresh, as part of an engine's first run.
    pub load: Box<dyn Fn() -> fragconv::Result<Model>>,
}

pub struct BuiltIn {
    pub name: &'static str,
    /// All but the last of several layers end in ReLU.
    layers: &'static [Layer],
    kind: Kind,
}

enum Kind {
    /// One layer with a bias and ReLU.
    Layer,
    /// A network that ends by enlarging so many times.
    Network { scale: usize },
    /// Nothing but weights: these for each channel, or else random ones.
    Filter(Option<&'static [f32]>),
}

const UNSHARP: [f32; 9] = {
    let (corner, edge, centre) = (-1.0 / 6.0, -2.0 / 3.0, 13.0 / 3.0);
    [corner, edge, corner, edge, centre, edge, corner, edge, corner]
};

pub static SUITE: [BuiltIn; 8] = [
    BuiltIn { name: "conv3-64", layers: &[Layer::new(3, 64, 64, 128)], kind: Kind::Layer },
    BuiltIn { name: "conv9-stem", layers: &[Layer::new(9, 1, 64, 256)], kind: Kind::Layer },
    BuiltIn { name: "conv1-128", layers: &[Layer::new(1, 128, 128, 64)], kind: Kind::Layer },
    BuiltIn { name: "dw3-128", layers: &[Layer::new(3, 128, 128, 128).depthwise()], kind: Kind::Layer },
    BuiltIn {
        name: "srcnn",
        layers: &[Layer::new(9, 1, 64, 256), Layer::new(1, 64, 32, 256), Layer::new(5, 32, 1, 256)],
        kind: Kind::Network { scale: 1 },
    },
    BuiltIn {
        name: "espcn",
        layers: &[
            Layer::new(5, 1, 64, 224),
            Layer::new(3, 64, 64, 224),
            Layer::new(3, 64, 32, 224),
            Layer::new(3, 32, 9, 224),
        ],
        kind: Kind::Network { scale: 3 },
    },
    BuiltIn { name: "mask-r2", layers: &[Layer::new(5, 1, 1, 1024)], kind: Kind::Filter(None) },
    BuiltIn { name: "unsharp", layers: &[Layer::new(3, 3, 3, 1024).depthwise()], kind: Kind::Filter(Some(&UNSHARP)) },
];

impl Recipe {
    pub fn prepare(&self) -> Result<Workload> {
        match self {
            Self::BuiltIn(BuiltIn { name, layers, kind }) => from_layers(name.to_string(), layers, kind),
            Self::Layer(layer) => from_layers(layer.to_string(), &[*layer], &Kind::Layer),
            Self::File { path, inputs, size } => from_file(path.clone(), inputs, *size),
        }
    }
}

fn from_layers(name: String, layers: &[Layer], kind: &Kind) -> Result<Workload> {
    let (Layer { inputs, size: [width, height], .. }, mut noise) = (layers[0], Noise::default());
    let input = noise.tensor(vec![1, inputs, height, width], -1.0, 1.0)?;
    let mut parts = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let shape = vec![layer.outputs, layer.inputs / layer.group_count(), layer.kernel, layer.kernel];
        // He's scale keeps values near one from layer to layer.
        let bound = (6.0 / shape[1..].iter().map(|&length| length as f32).product::<f32>()).sqrt();
        let weights = match kind {
            Kind::Filter(Some(kernel)) => Tensor::new(shape, kernel.repeat(layer.outputs))?,
            _ => noise.tensor(shape, -bound, bound)?,
        };
        let conv = Conv::new(weights).groups(layer.group_count());
        let conv = conv.stride([layer.stride; 2]).dilation([layer.dilation; 2]);
        let bias = noise.tensor(vec![layer.outputs], -0.1, 0.1)?;
        parts.push(Model::conv(match kind {
            Kind::Filter(_) => conv,
            Kind::Network { .. } if index + 1 == layers.len() => conv.bias(bias),
            _ => conv.bias(bias).activation(Activation::Relu),
        }));
    }
    let mut about = match layers {
        [only] => only.describe(),
        _ => format!("{} layers", layers.len()),
    };
    if let Kind::Network { scale: scale @ 2.. } = *kind {
        parts.push(Model::depth_to_space(scale));
        about += &format!(" and a {scale}x pixel shuffle");
    }
    let model = parts[1..].iter().try_fold(parts[0].clone(), |model, next| model.then(next))?;
    let about = format!("{about}, {width}x{height} pixels");
    Ok(Workload { name, about, inputs: vec![input], load: Box::new(move || Ok(model.clone())) })
}

fn from_file(path: PathBuf, files: &[PathBuf], size: Option<[usize; 2]>) -> Result<Workload> {
    let model = model_file::named_or_read(&path)?;
    let files = pair(model.inputs(), files, "input")?;
    let resizable = |(port, file): (&Port, &Option<PathBuf>)| file.is_none() && picture_axes(port).is_some();
    if size.is_some() && !model.inputs().iter().zip(&files).any(resizable) {
        return Err(usage("a size applies to inputs that have four axes and no file, and there are none"));
    }
    let (mut noise, mut inputs, mut about) = (Noise::default(), Vec::new(), Vec::new());
    for (port, file) in model.inputs().iter().zip(files) {
        let input = match &file {
            Some(file) => PixelArgs::default().load(file, port)?,
            None => noise.tensor(random_shape(port, size)?, 0.0, 1.0)?,
        };
        about.push(format!("{}input {:?}", if file.is_none() { "random " } else { "" }, input.shape()));
        inputs.push(input);
    }
    let name = path.display().to_string();
    Ok(Workload { name, about: about.join(", "), inputs, load: Box::new(move || model_file::named_or_read(&path)) })
}

/// The axes of an input's height and width. A last axis of at most four is taken for channels.
fn picture_axes(port: &Port) -> Option<[usize; 2]> {
    match port.shape()? {
        [_, _, _, Some(..=4)] => Some([1, 2]),
        [_, _, _, _] => Some([2, 3]),
        _ => None,
    }
}

fn random_shape(port: &Port, size: Option<[usize; 2]>) -> Result<Vec<usize>> {
    let shape = nominal_shape(port);
    let mut shape =
        shape.ok_or_else(|| usage(format!("the input {port} declares no shape; give it a file with -i")))?;
    if let Some(([down, across], size)) = picture_axes(port).zip(size) {
        [shape[across], shape[down]] = size;
    }
    Ok(shape)
}

/// Random numbers that are the same every time, from Knuth's linear congruential generator.
#[derive(Default)]
struct Noise(u64);

impl Noise {
    fn tensor(&mut self, shape: Vec<usize>, low: f32, high: f32) -> fragconv::Result<Tensor> {
        let mut tensor = Tensor::zeros(shape)?;
        tensor.data_mut().fill_with(|| {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            low + (high - low) * (self.0 >> 40) as f32 / (1 << 24) as f32
        });
        Ok(tensor)
    }
}

#[cfg(test)]
mod tests {
    use fragconv::Session;

    use super::*;

    #[test]
    fn the_suite_has_the_documented_sizes() {
        let expected: [(u64, [usize; 4]); 8] = [
            (128 * 128 * 9 * 64 * 64, [1, 64, 128, 128]),
            (256 * 256 * 81 * 64, [1, 64, 256, 256]),
            (64 * 64 * 128 * 128, [1, 128, 64, 64]),
            (128 * 128 * 9 * 128, [1, 128, 128, 128]),
            (256 * 256 * (81 * 64 + 64 * 32 + 25 * 32), [1, 1, 256, 256]),
            (224 * 224 * (25 * 64 + 9 * 64 * 64 + 9 * 64 * 32 + 9 * 32 * 9), [1, 1, 672, 672]),
            (1024 * 1024 * 25, [1, 1, 1024, 1024]),
            (1024 * 1024 * 9 * 3, [1, 3, 1024, 1024]),
        ];
        for (built_in, (multiply_adds, shape)) in SUITE.iter().zip(expected) {
            let workload = Recipe::BuiltIn(built_in).prepare().unwrap();
            let estimate = Session::on_cpu(&(workload.load)().unwrap()).estimate(&workload.inputs).unwrap();
            assert_eq!((estimate.multiply_adds, &estimate.output_shapes[0][..]), (multiply_adds, &shape[..]));
        }
    }
}
