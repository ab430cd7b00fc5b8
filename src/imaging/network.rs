//! Fits the colour channels of a picture to a network: channels, range, size and layout on the way in, and back again.

use std::ops::Range;

use super::geometry::{Geometry, Margins, Sizes};
use super::levels::Levels;
use super::planes::{Edge, LUMA};
use super::{alpha, planes};
use crate::api::model::Model;
use crate::api::session::Session;
use crate::data::error::{Result, ensure};
use crate::data::picture::{Picture, Samples};
use crate::data::port::Port;
use crate::graph::{Builder, Interpolation, Value};

/// The side of the pictures that find a network's ranges.
const TRIAL_SIDE: usize = 32;

/// A user's network of one input and one output, with all that is known of it.
#[derive(Clone)]
pub(super) struct Network {
    pub model: Model,
    pub geometry: Geometry,
    pub levels: Levels,
    /// If it keeps state, how many frames late its results are.
    pub lookahead: Option<usize>,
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

impl Network {
    fn ports(&self) -> [&Port; 2] {
        [&self.model.inputs()[0], &self.model.outputs()[0]]
    }

    /// Black and white in its input and its output, as [`Network::apply`] has them.
    pub fn ranges(&self) -> [Range<f32>; 2] {
        self.levels.assumed(self.ports())
    }

    /// The same as a trial finds them, in a session that runs [`Network::apply`].
    pub fn find_ranges(&self, session: &mut Session) -> Result<[Range<f32>; 2]> {
        let ([rows, columns], [input, output]) = (self.geometry.window().unwrap_or([TRIAL_SIDE; 2]), self.ranges());
        let size = [columns.min(TRIAL_SIDE), rows.min(TRIAL_SIDE), self.geometry.input.channels];
        let mapped = |mut picture: Picture, change: &dyn Fn(f32) -> f32| {
            if let Samples::F32(values) = picture.samples_mut() {
                values.iter_mut().for_each(|value| *value = change(*value));
            }
            picture
        };
        self.levels.find(self.ports(), size, |picture| {
            session.set_state(Vec::new());
            let picture = mapped(picture.clone(), &|value| (value - input.start) / (input.end - input.start));
            Ok(mapped(session.run_picture(&picture)?, &|value| output.start + value * (output.end - output.start)))
        })
    }

    /// `None` for a network of fixed size, with alpha or with state.
    pub fn bare(&self) -> Option<Bare> {
        if self.lookahead.is_some() || self.geometry.input.channels == 4 {
            return None;
        }
        let (network, geometry) = (self.clone(), self.geometry);
        let model = planes::recipe(move |graph, colour| with_levels(graph, colour, &network, in_layout));
        let channels = geometry.input.channels.max(geometry.output.channels);
        Some(Bare { model, channels, scale: geometry.scale, margins: geometry.margins()? })
    }

    /// Runs it on a picture from 0 to 1, and gives the same channels back unless the network changes them.
    pub fn apply(&self, graph: &mut Builder, picture: &Value) -> Result<Value> {
        let run = |graph: &mut Builder, colour: &Value| with_levels(graph, colour, self, at_any_size);
        match self.geometry.input.channels {
            4 => alpha::in_rgba(graph, picture, run),
            _ => alpha::enlarge(graph, picture, [self.geometry.scale, self.lookahead.unwrap_or(0)], run),
        }
    }
}

fn with_levels(
    graph: &mut Builder,
    colour: &Value,
    network: &Network,
    inner: fn(&mut Builder, &Value, &Network) -> Result<Value>,
) -> Result<Value> {
    let (Network { geometry, levels, .. }, [taken, given]) = (network, network.ranges());
    let run = |graph: &mut Builder, input: &Value| {
        let input = in_order(graph, input, levels)?;
        let input = graph.eval(planes::rescaled(&input, taken.end - taken.start, taken.start))?;
        let (output, span) = (inner(graph, &input, network)?, given.end - given.start);
        let output = graph.eval(planes::rescaled(&output, 1.0 / span, -given.start / span))?;
        in_order(graph, &output, levels)
    };
    match (colour.shape()[1], geometry.input.channels, geometry.output.channels) {
        (3, 1, 1) => {
            // The eye sees detail in luma. What is left of each channel is the chroma, for which bicubic is enough.
            let luma = planes::mix(graph, colour, &[LUMA])?;
            let chroma = graph.eval(colour - &luma)?;
            let chroma = graph.delayed(&chroma, network.lookahead.unwrap_or(0))?;
            let chroma = planes::enlarge(graph, &chroma, geometry.scale)?;
            let luma = run(graph, &luma)?;
            graph.eval(&chroma + &luma)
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
    if levels.bgr && colour.shape()[1] == 4 {
        return graph.select(colour, 1, 4, 0.0, |at| Some([2, 1, 0, 3][at]));
    }
    Ok(colour.clone())
}

/// Repeats the edge out to a size that the network takes, and cuts the picture's part from the result.
fn at_any_size(graph: &mut Builder, input: &Value, network: &Network) -> Result<Value> {
    let geometry = &network.geometry;
    if let Sizes::Stretched(size) = geometry.sizes {
        let stretched = planes::resize_with(Interpolation::Linear, graph, input, size)?;
        let map = in_layout(graph, &stretched, network)?;
        return planes::resize_with(Interpolation::Linear, graph, &map, [input.shape()[2], input.shape()[3]]);
    }
    let (rows, columns) = (geometry.fit(0, input.shape()[2])?, geometry.fit(1, input.shape()[3])?);
    let padded = planes::pad(graph, input, [rows.padding, columns.padding], Edge::Clamp)?;
    let mut value = in_layout(graph, &padded, network)?;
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

fn in_layout(graph: &mut Builder, input: &Value, network: &Network) -> Result<Value> {
    let mut input = input.clone();
    if let Some(element) = network.ports()[0].element_type().filter(|element| element.is_integer()) {
        let [least, most] = element.bounds();
        input = graph.eval(input.round().clamp(least as f32, most as f32))?;
    }
    let input = network.geometry.input.arrange(graph, &input)?;
    let output = planes::apply(graph, &network.model, &input)?.as_float();
    network.geometry.output.planar(graph, &output)
}
