//! Fits the colour channels of a picture to a network: channels, range, size and layout on the way in, and back again.

use std::ops::Range;

use super::geometry::{Geometry, Margins};
use super::planes;
use super::planes::{Edge, LUMA};
use crate::api::model::Model;
use crate::data::error::{Result, ensure};
use crate::data::op::Binary::{Add, Sub};
use crate::graph::{Builder, Value};

/// How a network spells colours, which its shapes do not tell. The default is RGB from 0 to 1, in and out.
///
/// ```
/// let levels = fragconv::imaging::Levels::default().input(-1.0..1.0).output(0.0..255.0);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Levels {
    input: Range<f32>,
    output: Range<f32>,
    bgr: bool,
}

impl Default for Levels {
    fn default() -> Self {
        Self { input: 0.0..1.0, output: 0.0..1.0, bgr: false }
    }
}

impl Levels {
    /// Sets the values that the network takes for black and for white.
    #[must_use]
    pub fn input(self, input: Range<f32>) -> Self {
        Self { input, ..self }
    }

    /// Sets the values that the network gives for black and for white.
    #[must_use]
    pub fn output(self, output: Range<f32>) -> Self {
        Self { output, ..self }
    }

    /// Sets whether the channels are blue, green and red, in that order.
    #[must_use]
    pub fn bgr(self, bgr: bool) -> Self {
        Self { bgr, ..self }
    }
}

/// A network between the steps that give it its levels and layout, but with nothing that fits it to a size.
#[derive(Clone)]
pub(crate) struct Bare {
    pub model: Model,
    /// 1 if it can work on luma alone, and else 3.
    pub channels: usize,
    pub scale: usize,
    pub margins: Margins,
}

impl Bare {
    /// `None` for a network of fixed size.
    pub(super) fn new(network: &Model, geometry: Geometry, levels: &Levels) -> Option<Self> {
        let (network, levels) = (network.clone(), levels.clone());
        let model = planes::recipe(move |graph, colour| {
            with_levels(graph, colour, &geometry, &levels, |graph, input| in_layout(graph, input, &network, &geometry))
        });
        let channels = geometry.input.channels.max(geometry.output.channels);
        Some(Self { model, channels, scale: geometry.scale, margins: geometry.margins()? })
    }
}

/// Runs `network` on grey or RGB from 0 to 1, and gives the same channels back unless the network changes them.
pub(super) fn apply(
    graph: &mut Builder,
    colour: &Value,
    network: &Model,
    geometry: &Geometry,
    levels: &Levels,
) -> Result<Value> {
    with_levels(graph, colour, geometry, levels, |graph, input| at_any_size(graph, input, network, geometry))
}

fn with_levels(
    graph: &mut Builder,
    colour: &Value,
    geometry: &Geometry,
    levels: &Levels,
    network: impl Fn(&mut Builder, &Value) -> Result<Value>,
) -> Result<Value> {
    let run = |graph: &mut Builder, input: &Value| {
        let input = in_order(graph, input, levels)?;
        let input = planes::rescale(graph, &input, levels.input.end - levels.input.start, levels.input.start)?;
        let output = network(graph, &input)?;
        let span = levels.output.end - levels.output.start;
        let output = planes::rescale(graph, &output, 1.0 / span, -levels.output.start / span)?;
        in_order(graph, &output, levels)
    };
    match (colour.shape()[1], geometry.input.channels, geometry.output.channels) {
        (3, 1, 1) => {
            // The eye sees detail in luma. What is left of each channel is the chroma, for which bicubic is enough.
            let luma = planes::mix(graph, colour, &[LUMA])?;
            let chroma = graph.binary(Sub, colour, &luma)?;
            let chroma = planes::enlarge(graph, &chroma, geometry.scale)?;
            let luma = run(graph, &luma)?;
            graph.binary(Add, &chroma, &luma)
        }
        (3, 1, _) => {
            let luma = planes::mix(graph, colour, &[LUMA])?;
            run(graph, &luma)
        }
        (1, 3, outputs) => {
            let rgb = graph.concat(&vec![colour.clone(); 3], 1)?;
            let result = run(graph, &rgb)?;
            if outputs == 3 { planes::mix(graph, &result, &[LUMA]) } else { Ok(result) }
        }
        _ => run(graph, colour),
    }
}

/// Swaps red and blue for a BGR network, which also swaps them back.
fn in_order(graph: &mut Builder, colour: &Value, levels: &Levels) -> Result<Value> {
    if levels.bgr && colour.shape()[1] == 3 {
        return planes::mix(graph, colour, &[[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]);
    }
    Ok(colour.clone())
}

/// Repeats the edge out to a size that the network takes, and cuts the picture's part from the result.
fn at_any_size(graph: &mut Builder, input: &Value, network: &Model, geometry: &Geometry) -> Result<Value> {
    let (rows, columns) = (geometry.fit(0, input.shape()[2])?, geometry.fit(1, input.shape()[3])?);
    let padded = planes::pad(graph, input, [rows.padding, columns.padding], Edge::Clamp)?;
    let mut value = in_layout(graph, &padded, network, geometry)?;
    for (axis, kept) in [(2, rows.kept), (3, columns.kept)] {
        ensure!(
            kept.end <= value.shape()[axis],
            Invalid,
            "the network's output {:?} is smaller than its scale gives",
            value.shape()
        );
        if kept.len() < value.shape()[axis] {
            value = graph.slice(&value, axis, kept)?;
        }
    }
    Ok(value)
}

fn in_layout(graph: &mut Builder, input: &Value, network: &Model, geometry: &Geometry) -> Result<Value> {
    let input = geometry.input.arrange(graph, input)?;
    let output = planes::apply(graph, network, &input)?;
    geometry.output.planar(graph, &output)
}
