//! The steps that picture recipes are made of. Every value here is batch, channels, rows and columns.

use super::filters::Filter;
use crate::api::model::Model;
use crate::data::error::Result;
use crate::data::options::named_choices;
use crate::data::port::Port;
use crate::graph::{
    Builder, Coordinates, Expr, Fusion, Interpolation, PadMode, Padding, Resize, ResizeAxis, Sliding, Value,
};
use crate::run::runner::room_for;

/// How much red, green and blue count towards brightness, by BT.601.
pub(super) const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// Catmull-Rom's.
pub(super) const CUBIC: Interpolation = Interpolation::Cubic(-0.5);

named_choices! {
    /// What a filter sees outside the picture, shown here to the left of `a b c d`.
    Edge, "edge" {
        /// `0 0 0`
        Zero = "zero",
        /// `a a a`
        Clamp = "clamp",
        /// `d c b`
        Mirror = "mirror",
        /// `b c d`
        Wrap = "wrap",
    }
}

/// The model that does `steps` to a picture.
pub(super) fn recipe(steps: impl Fn(&mut Builder, &Value) -> Result<Value> + Send + Sync + 'static) -> Model {
    let port = |name| vec![Port::new(name, Some(vec![None; 4]))];
    Model::from_recipe(port("picture"), port("result"), move |graph, inputs| Ok(vec![steps(graph, &inputs[0])?]))
}

/// Runs a model of one input and one output.
pub(super) fn apply(graph: &mut Builder, model: &Model, x: &Value) -> Result<Value> {
    let result = model.apply(graph, std::slice::from_ref(x))?.swap_remove(0);
    // The steps that follow are not part of the model's last layer.
    graph.set_name("result");
    Ok(result)
}

/// The same for its shapes alone. Any values that building stops for are taken to be zeros.
pub(super) fn outline(graph: &mut Builder, model: &Model, x: &Value) -> Result<Value> {
    Ok(outline_of_all(graph, model, std::slice::from_ref(x))?.swap_remove(0))
}

pub(super) fn outline_of_all(graph: &mut Builder, model: &Model, inputs: &[Value]) -> Result<Vec<Value>> {
    loop {
        let result = model.apply(graph, inputs);
        let Some(awaited) = graph.awaited(Fusion::Any) else { return result };
        graph.resume(room_for(&awaited.outputs)?, 1)?;
    }
}

/// `x * scale + offset`, with no step at all where that is `x`.
pub(super) fn rescaled(x: &Value, scale: f32, offset: f32) -> Expr {
    if (scale, offset) == (1.0, 0.0) { x.into() } else { x * scale + offset }
}

/// Makes a channel for each row of `matrix`, which weighs the three channels of `x`.
pub(super) fn mix(graph: &mut Builder, x: impl Into<Expr>, matrix: &[[f32; 3]]) -> Result<Value> {
    let (x, weights) = (graph.eval(x)?, Value::from_floats(&[matrix.len(), 3, 1, 1], matrix.concat()));
    graph.conv(&x, &weights, None, 1, &Sliding::padded(Padding::Explicit(vec![])))
}

/// Adds a constant to each channel. After a convolution, that costs no pass.
pub(super) fn offset(graph: &mut Builder, x: &Value, amounts: [f32; 3]) -> Result<Value> {
    graph.eval(x + &Value::from_floats(&[3, 1, 1], amounts.into()))
}

/// Adds rows, and then columns, before and after.
pub(super) fn pad(graph: &mut Builder, x: &Value, amounts: [[usize; 2]; 2], edge: Edge) -> Result<Value> {
    let mode = match edge {
        Edge::Zero => PadMode::Constant(0.0),
        Edge::Clamp => PadMode::Edge,
        Edge::Mirror => PadMode::Reflect,
        Edge::Wrap => PadMode::Wrap,
    };
    let mut axes = (2..).zip(amounts).filter(|&(_, amounts)| amounts != [0, 0]);
    axes.try_fold(x.clone(), |x, (axis, amounts)| graph.pad(&x, axis, amounts.map(|amount| amount as i64), mode))
}

/// Filters each channel by itself, and keeps the size.
pub(super) fn convolve(graph: &mut Builder, x: impl Into<Expr>, filter: &Filter, edge: Edge) -> Result<Value> {
    let x = graph.eval(x)?;
    convolve_from(0, graph, &x, filter, edge)
}

/// The same for the channels from `first` on. The others keep their values, which costs less than taking them out.
pub(super) fn convolve_from(
    first: usize,
    graph: &mut Builder,
    x: &Value,
    filter: &Filter,
    edge: Edge,
) -> Result<Value> {
    let channels = x.shape()[1];
    let reach = [filter.height(), filter.width()].map(|side| [(side - 1) / 2, side / 2]);
    let padded = pad(graph, x, reach, edge)?;
    filter.passes().iter().try_fold(padded, |x, pass| {
        let mut identity = vec![0.0; pass.weights().len()];
        identity[(pass.height() - 1) / 2 * pass.width() + (pass.width() - 1) / 2] = 1.0;
        let weights = [identity.repeat(first), pass.weights().repeat(channels - first)].concat();
        let weights = Value::from_floats(&[channels, 1, pass.height(), pass.width()], weights);
        graph.conv(&x, &weights, None, channels, &Sliding::padded(Padding::Explicit(vec![])))
    })
}

/// Enlarges with the Catmull-Rom cubic.
pub(super) fn enlarge(graph: &mut Builder, x: impl Into<Expr>, scale: usize) -> Result<Value> {
    let x = graph.eval(x)?;
    resize_with(CUBIC, graph, &x, [x.shape()[2] * scale, x.shape()[3] * scale])
}

/// Resamples to these rows and columns. The filter is widened for shrinking.
pub(super) fn resize_with(
    interpolation: Interpolation,
    graph: &mut Builder,
    x: &Value,
    size: [usize; 2],
) -> Result<Value> {
    let resize = Resize {
        interpolation,
        coordinates: Coordinates::HalfPixel,
        antialias: true,
        exclude_outside: false,
        outside: 0.0,
    };
    let axes = [2, 3].map(|axis| {
        let length = size[axis - 2];
        ResizeAxis { axis, length, scale: length as f64 / x.shape()[axis] as f64, crop: [0.0, 1.0] }
    });
    graph.resize(x, &resize, &axes)
}
