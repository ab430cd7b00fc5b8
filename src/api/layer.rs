//! Convolution layers that are built in code.

use super::model::Model;
use crate::data::op::{Binary, Unary};
use crate::data::port::Port;
use crate::data::tensor::Tensor;
use crate::graph::{Padding, Sliding, Value};

/// What a layer applies to its sums.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    #[default]
    Linear,
    /// Negative values become zero.
    Relu,
    /// Negative values are multiplied by this slope.
    LeakyRelu(f32),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
}

/// A 2-D convolution layer with ONNX's meaning: the kernel is not flipped, and outside the picture counts as zero.
/// [`Model::conv`] makes it a model.
///
/// ```
/// use fragconv::{Activation, Conv, Model, Session, Tensor};
///
/// let differences = Conv::new(Tensor::new([1, 1, 1, 2], vec![-1.0, 1.0])?).pads([0; 4]).activation(Activation::Relu);
/// let mut session = Session::on_cpu(&Model::conv(differences));
/// let outputs = session.run(&[Tensor::new([1, 1, 1, 3], vec![1.0, 4.0, 2.0])?])?;
/// assert_eq!(outputs[0].data(), [3.0, 0.0]);
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Conv {
    weights: Tensor,
    bias: Option<Tensor>,
    groups: usize,
    sliding: Sliding,
    activation: Activation,
}

impl Conv {
    /// A layer whose `weights` are output channels, input channels per group, rows, columns. It pads so as to keep
    /// the picture's size, has no bias and no activation.
    pub fn new(weights: Tensor) -> Self {
        Self {
            weights,
            bias: None,
            groups: 1,
            sliding: Sliding::padded(Padding::SameUpper),
            activation: Activation::Linear,
        }
    }

    /// One value for each output channel.
    pub fn bias(self, bias: Tensor) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// The step between outputs, down and across.
    pub fn stride(mut self, stride: [usize; 2]) -> Self {
        self.sliding.strides = stride.into();
        self
    }

    /// The step between taps, down and across.
    pub fn dilation(mut self, dilation: [usize; 2]) -> Self {
        self.sliding.dilations = dilation.into();
        self
    }

    /// Zeros at the top, left, bottom and right.
    pub fn pads(mut self, pads: [usize; 4]) -> Self {
        self.sliding.padding = Padding::Explicit(pads.into());
        self
    }

    /// Splits the channels into groups that do not mix. As many groups as channels make a depthwise layer.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// What is applied after the bias.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }
}

impl Model {
    /// A model of one layer, which [`Model::then`] can chain. Whether its sizes agree shows when it is run.
    pub fn conv(layer: Conv) -> Self {
        let port = |name| vec![Port::new(name, Some(vec![None; 4]))];
        let model = Self::from_recipe(port("input"), port("output"), move |builder, inputs| {
            let value = |tensor: &Tensor| Value::from_floats(tensor.shape(), tensor.data().to_vec());
            builder.set_name("conv");
            let bias = layer.bias.as_ref().map(value);
            let sums = builder.conv(&inputs[0], &value(&layer.weights), bias.as_ref(), layer.groups, &layer.sliding)?;
            Ok(vec![match layer.activation {
                Activation::Linear => sums,
                Activation::Relu => builder.unary(Unary::Relu, &sums)?,
                Activation::LeakyRelu(slope) => builder.eval(sums.with(Binary::Leaky, slope))?,
                Activation::Sigmoid => builder.unary(Unary::Sigmoid, &sums)?,
                Activation::Tanh => builder.unary(Unary::Tanh, &sums)?,
            }])
        });
        model.with_operators([("Conv", 1)])
    }

    /// A model that trades channels for size, as upscalers do last: `factor` times the height and the width, from
    /// `factor`² times the channels. The order is that of ONNX's `DepthToSpace` in its default mode, DCR.
    ///
    /// ```
    /// use fragconv::{Model, Session, Tensor};
    ///
    /// let input = Tensor::new([1, 8, 1, 1], vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])?;
    /// let outputs = Session::on_cpu(&Model::depth_to_space(2)).run(&[input])?;
    /// assert_eq!(outputs[0].shape(), [1, 2, 2, 2]);
    /// assert_eq!(outputs[0].data(), [0.0, 2.0, 4.0, 6.0, 1.0, 3.0, 5.0, 7.0]);
    /// # Ok::<(), fragconv::Error>(())
    /// ```
    pub fn depth_to_space(factor: usize) -> Self {
        let port = |name| vec![Port::new(name, Some(vec![None; 4]))];
        let model = Self::from_recipe(port("input"), port("output"), move |builder, inputs| {
            builder.set_name("depth_to_space");
            Ok(vec![builder.depth_to_space(&inputs[0], [factor; 2], false)?])
        });
        model.with_operators([("DepthToSpace", 1)])
    }
}
