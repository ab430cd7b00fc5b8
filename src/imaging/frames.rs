//! Networks for video, which see several frames or remember the earlier ones, as models of one frame at a time.

use super::planes;
use crate::api::model::Model;
use crate::data::error::{Result, ensure};
use crate::data::port::Port;
use crate::graph::{Builder, Value};

const MOST_FRAMES: usize = 15;
/// The sizes, as shares of the frame's, that a first state may need if one pixel will not do.
const STATE_SCALES: [f64; 6] = [1.0, 0.5, 0.25, 0.125, 2.0, 4.0];

/// A network that is given one frame a run. Its [`Session`](crate::Session) keeps the earlier frames and any recurrent
/// state on the GPU.
///
/// An input of `[1, 3T, H, W]`, `[1, T, C, H, W]` or `[1, C, T, H, W]` with an odd T becomes one frame. So does one of
/// five or seven grey frames as channels.
#[derive(Clone, Debug)]
pub struct FrameModel {
    model: Model,
    lookahead: usize,
    pub(super) remembers: bool,
}

/// How an input holds several frames.
#[derive(Clone, Copy)]
struct Frames {
    count: usize,
    channels: usize,
    /// `None` if they are channels.
    axis: Option<usize>,
}

impl Frames {
    fn of(port: &Port) -> Option<Self> {
        let (shape, is_side) = (port.shape()?, |side: &Option<usize>| side.is_none_or(|side| side > 4));
        let (count, channels, axis) = match *shape {
            [_, Some(count @ (5 | 7)), _, _] => (count, 1, None),
            [_, Some(all @ 9..), _, _] if all % 3 == 0 => (all / 3, 3, None),
            [_, Some(count), Some(channels @ (1 | 3)), _, _] => (count, channels, Some(1)),
            [_, Some(channels @ (1 | 3)), Some(count), _, _] => (count, channels, Some(2)),
            _ => return None,
        };
        (count % 2 == 1 && count <= MOST_FRAMES && shape[shape.len() - 2..].iter().all(is_side)).then_some(Self {
            count,
            channels,
            axis,
        })
    }

    fn port_for_one(self, port: &Port) -> Port {
        let shape = port.shape().unwrap_or_default();
        port.with_shape([&[Some(1), Some(self.channels)], &shape[shape.len() - 2..]].concat())
    }

    fn up_to(self, graph: &mut Builder, frame: &Value) -> Result<Value> {
        let all = graph.history(frame, self.count)?;
        let Some(axis) = self.axis else { return Ok(all) };
        let all = graph.reshape(&all, &[&[1, self.count], &frame.shape()[1..]].concat())?;
        graph.transpose(&all, &[0, axis, 3 - axis, 3, 4])
    }

    /// Some networks give as many frames as they take.
    fn middle(self, graph: &mut Builder, result: &Value) -> Result<Value> {
        match self.axis.filter(|&axis| result.rank() == 5 && [1, self.count].contains(&result.shape()[axis])) {
            Some(axis) => graph.entry(result, axis, result.shape()[axis] / 2),
            None => Ok(result.clone()),
        }
    }
}

impl FrameModel {
    /// The outputs and inputs whose names make them recurrent state, by index: `r1o` and `r1i`, `h_out` and `h_in`,
    /// `out_h` and `in_h`.
    pub fn feedback_by_name(network: &Model) -> Vec<(usize, usize)> {
        let pair = |(input, port): (usize, &Port)| {
            let name = port.name();
            let names = [
                name.strip_suffix('i').map(|stem| format!("{stem}o")),
                name.strip_suffix("_in").map(|stem| format!("{stem}_out")),
                name.strip_prefix("in_").map(|stem| format!("out_{stem}")),
            ];
            let output =
                network.outputs().iter().position(|port| names.iter().flatten().any(|name| name == port.name()));
            Some((output?, input))
        };
        // The first input is the frame, even if it is `image_in`.
        network.inputs().iter().enumerate().skip(1).filter_map(pair).collect()
    }

    /// Each pair of `feedback` has the index of an output, and of the input that gets it in the next run. That is zeros at
    /// first. The model keeps the other inputs, and gives the `outputs` that are listed.
    ///
    /// # Errors
    /// If an index is past the network's, an input is fed back twice, or none is left.
    pub fn new(network: &Model, feedback: &[(usize, usize)], outputs: &[usize]) -> Result<Self> {
        let (ports, results) = (network.inputs(), network.outputs());
        let open: Vec<_> = (0..ports.len()).filter(|&index| feedback.iter().all(|link| link.1 != index)).collect();
        let exist = feedback.iter().map(|link| &link.0).chain(outputs).all(|&output| output < results.len());
        ensure!(
            exist && !open.is_empty() && open.len() + feedback.len() == ports.len(),
            Invalid,
            "each input that is fed back needs one output of the model, and another input must be left for the frames"
        );
        let frames = open.iter().enumerate().find_map(|(at, &index)| Some((at, Frames::of(&ports[index])?)));
        let mut inputs: Vec<_> = open.iter().map(|&index| ports[index].clone()).collect();
        frames.iter().for_each(|&(at, frames)| inputs[at] = frames.port_for_one(&inputs[at]));
        let (lookahead, is_recurrent) = (frames.map_or(0, |(_, frames)| frames.count / 2), !feedback.is_empty());
        let own = [inputs, outputs.iter().map(|&index| results[index].clone()).collect()];
        let (inner, feedback, outputs) = (network.clone(), feedback.to_vec(), outputs.to_vec());
        let model = network.wrapped(own, move |graph, given| {
            let mut all = vec![None; inner.inputs().len()];
            open.iter().zip(given).for_each(|(&index, value)| all[index] = Some(value.clone()));
            if let Some((at, frames)) = frames {
                all[open[at]] = Some(frames.up_to(graph, &given[at])?);
            }
            let mut slots = Vec::new();
            for &(output, input) in &feedback {
                let (slot, last) = graph.recall()?;
                slots.push((slot, output));
                all[input] = last;
            }
            let size = all.iter().any(Option::is_none).then(|| first_state_size(&inner, &all, &feedback)).flatten();
            let all = with_zeros(graph, &inner, &all, size.unwrap_or([1, 1]))?;
            let results = inner.apply(graph, &all)?;
            slots.into_iter().try_for_each(|(slot, output)| graph.remember(slot, &results[output]))?;
            let result =
                |&index: &usize| frames.map_or(Ok(results[index].clone()), |(_, it)| it.middle(graph, &results[index]));
            outputs.iter().map(result).collect()
        });
        Ok(Self { model, lookahead, remembers: is_recurrent || lookahead > 0 })
    }

    /// The model to open a session with.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How many frames late its results are. Drop so many at the start, and repeat the last frame as often.
    pub fn lookahead(&self) -> usize {
        self.lookahead
    }
}

/// `inputs`, with zeros for those that are missing. Their free rows and columns get `size`, and other free axes one.
fn with_zeros(graph: &mut Builder, network: &Model, inputs: &[Option<Value>], size: [usize; 2]) -> Result<Vec<Value>> {
    let input = |(given, port): (&Option<Value>, &Port)| {
        if let Some(given) = given {
            return Ok(given.clone());
        }
        let declared = port.shape().unwrap_or(&[None; 4]);
        let free = |axis: usize| if declared.len() == 4 && axis >= 2 { size[axis - 2] } else { 1 };
        let shape: Vec<_> = declared.iter().enumerate().map(|(axis, length)| length.unwrap_or(free(axis))).collect();
        // A constant would be spread over the frame on the CPU.
        let zero = graph.uploaded(&Value::scalar(0.0))?;
        graph.expand(&zero, &shape)
    };
    inputs.iter().zip(network.inputs()).map(input).collect()
}

/// Most networks spread a first state of one pixel over the frame. For the others, this finds the size that they leave.
fn first_state_size(network: &Model, inputs: &[Option<Value>], feedback: &[(usize, usize)]) -> Option<[usize; 2]> {
    let frame = inputs.iter().flatten().find(|input| input.rank() >= 4)?.shape();
    let sizes = STATE_SCALES.map(|scale| [2, 1].map(|back| (frame[frame.len() - back] as f64 * scale).ceil() as usize));
    [[1, 1]].into_iter().chain(sizes).find(|&size| {
        let graph = &mut Builder::default();
        let mut stand_in = |index, input: &Value| {
            if input.is_constant() { Ok(input.clone()) } else { graph.input(index, input.shape(), false) }
        };
        let given = inputs
            .iter()
            .enumerate()
            .map(|(index, input)| input.as_ref().map(|input| stand_in(index, input)).transpose());
        let all = given.collect::<Result<Vec<_>>>().and_then(|given| with_zeros(graph, network, &given, size));
        all.is_ok_and(|all| {
            let keeps_shape =
                |results: Vec<Value>| feedback.iter().all(|&(from, to)| results[from].shape() == all[to].shape());
            planes::outline_of_all(graph, network, &all).is_ok_and(|results| size == [1, 1] || keeps_shape(results))
        })
    })
}
