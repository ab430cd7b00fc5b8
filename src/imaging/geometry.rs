//! What a picture-to-picture network does to shapes, found by offering it a few sizes. Nothing is run.

use std::fmt;
use std::ops::Range;

use super::planes;
use crate::api::model::Model;
use crate::data::error::{Error, Result, bail, error};
use crate::graph::Builder;

/// The first side tried: large enough for a deep stack of unpadded layers, and a multiple of any usual stride.
const TRIAL_SIDE: usize = 256;
/// The multiples that a network may insist on.
const STEPS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256];

/// On each axis, a side of `n` pixels becomes `scale * n - lost`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub channels: usize,
    pub channels_last: bool,
    pub scale: usize,
    /// For rows and columns, from both ends together. An unpadded transposed convolution makes it negative.
    lost: [isize; 2],
    sizes: Sizes,
}

/// The sides that a network takes.
#[derive(Clone, Copy, Debug)]
enum Sizes {
    /// `least`, and every `step` from there.
    Any {
        least: usize,
        step: usize,
    },
    Fixed([usize; 2]),
}

/// How one axis of a picture goes through the network.
pub(super) struct Fit {
    /// The pixels to add before and after it.
    pub padding: [usize; 2],
    /// The part of the output that is the picture.
    pub kept: Range<usize>,
}

impl Geometry {
    /// A network for one channel that takes any size.
    pub fn luma(scale: usize) -> Self {
        Self { channels: 1, channels_last: false, scale, lost: [0; 2], sizes: Sizes::Any { least: 1, step: 1 } }
    }

    pub fn probe(network: &Model) -> Result<Self> {
        let declared = declared_shape(network)?;
        let mut failure = None;
        for (channels_last, channels) in [(false, 3), (false, 1), (true, 3), (true, 1)] {
            let [channel_axis, row_axis, column_axis] = if channels_last { [3, 1, 2] } else { [1, 2, 3] };
            if declared[channel_axis].is_some_and(|declared| declared != channels) {
                continue;
            }
            let trial = Trial { network, channels, channels_last };
            let found = trial.any_size().or_else(|error| match (declared[row_axis], declared[column_axis]) {
                (Some(rows), Some(columns)) => trial.fixed_size([rows, columns]),
                _ => Err(error),
            });
            match found {
                Ok(geometry) => return Ok(geometry),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| not_for_pictures("its input has neither 1 nor 3 channels")))
    }

    /// The most rows and columns of a picture that one run covers, for a network of fixed size.
    pub fn window(&self) -> Option<[usize; 2]> {
        let Sizes::Fixed(sides) = self.sizes else { return None };
        Some([0, 1].map(|axis| sides[axis].saturating_sub(2 * self.border(axis)).max(1)))
    }

    /// The input pixels to add at each end, so that the output still covers the picture.
    fn border(&self, axis: usize) -> usize {
        (self.lost[axis].max(0) as usize).div_ceil(2 * self.scale)
    }

    pub fn fit(&self, axis: usize, length: usize) -> Result<Fit> {
        let border = self.border(axis);
        let needed = length + 2 * border;
        let side = match self.sizes {
            Sizes::Any { least, step } => least + needed.saturating_sub(least).next_multiple_of(step),
            Sizes::Fixed(sides) if needed <= sides[axis] => sides[axis],
            Sizes::Fixed([rows, columns]) => {
                bail!(Invalid, "the network takes {columns}x{rows} pixels at most, not a side of {needed}");
            }
        };
        let start = (self.scale * border).saturating_add_signed(-self.lost[axis] / 2);
        Ok(Fit { padding: [border, side - length - border], kept: start..start + self.scale * length })
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let colours = if self.channels == 1 { "luma" } else { "RGB" };
        let layout = if self.channels_last { "NHWC" } else { "NCHW" };
        write!(f, "takes {colours} as {layout} and has a scale of {}", self.scale)?;
        if self.border(0) > 0 {
            write!(f, ", trims {} pixels a side", self.border(0))?;
        }
        match self.sizes {
            Sizes::Any { step: 1, .. } => Ok(()),
            Sizes::Any { step, .. } => write!(f, ", and takes sizes in steps of {step}"),
            Sizes::Fixed([rows, columns]) => write!(f, ", and takes only {columns}x{rows}"),
        }
    }
}

/// One guess at a network's channels and layout.
struct Trial<'a> {
    network: &'a Model,
    channels: usize,
    channels_last: bool,
}

impl Trial<'_> {
    /// The rows and columns that the network makes of these.
    fn output(&self, [rows, columns]: [usize; 2]) -> Result<[usize; 2]> {
        let channels = self.channels;
        let input = if self.channels_last { [1, rows, columns, channels] } else { [1, channels, rows, columns] };
        let mut graph = Builder::default();
        let value = graph.input(0, &input, false)?;
        let value = planes::apply(&mut graph, self.network, &value)?;
        let output = value.shape();
        match (self.channels_last, output) {
            (false, &[1, found, rows, columns]) | (true, &[1, rows, columns, found]) if found == channels => {
                Ok([rows, columns])
            }
            _ => Err(not_for_pictures(&format!("it turns {input:?} into {output:?}"))),
        }
    }

    fn geometry(&self, scale: usize, input: [usize; 2], output: [usize; 2], sizes: Sizes) -> Geometry {
        let lost = [0, 1].map(|axis| (scale * input[axis]) as isize - output[axis] as isize);
        Geometry { channels: self.channels, channels_last: self.channels_last, scale, lost, sizes }
    }

    fn any_size(&self) -> Result<Geometry> {
        // Unpadded layers between strides shift the sizes that work, as in U-Net's 572.
        let (base, output) = match self.output([TRIAL_SIDE; 2]) {
            Ok(output) => (TRIAL_SIDE, output),
            Err(error) => (TRIAL_SIDE + 1..TRIAL_SIDE + 48)
                .find_map(|side| Some((side, self.output([side; 2]).ok()?)))
                .ok_or(error)?,
        };
        let scale = [256, 192].into_iter().find_map(|more| {
            let growth = self.output([base + more; 2]).ok()?[0].checked_sub(output[0])?;
            (growth > 0 && growth % more == 0).then_some(growth / more)
        });
        let no_whole_scale = || {
            not_for_pictures(&format!(
                "it turns {base}x{base} into {}x{}, and has no whole scale",
                output[1], output[0]
            ))
        };
        let scale = scale.ok_or_else(no_whole_scale)?;

        // A side that the network rounds up or down is no good either: the picture would be shifted or cut.
        let takes = |side: usize| {
            self.output([side; 2])
                .is_ok_and(|sides| (0..2).all(|axis| sides[axis] + scale * base == output[axis] + scale * side))
        };
        let step = STEPS.into_iter().find(|step| takes(base + step)).ok_or_else(no_whole_scale)?;
        let small_sides = [1, 8, 32, 64, 128].into_iter().map(|side| base - (base - side) / step * step);
        let least = small_sides.into_iter().find(|&side| takes(side)).unwrap_or(base);
        Ok(self.geometry(scale, [base; 2], output, Sizes::Any { least, step }))
    }

    fn fixed_size(&self, input: [usize; 2]) -> Result<Geometry> {
        let output = self.output(input)?;
        // One size cannot tell a scale from a border. Networks lose a border far more often than they gain one.
        let [scale, across] = [0, 1].map(|axis| output[axis].saturating_sub(input[axis] / 8).div_ceil(input[axis]));
        if scale != across || 2 * output[0] <= input[0] {
            let ([rows, columns], [new_rows, new_columns]) = (input, output);
            return Err(not_for_pictures(&format!("it turns {columns}x{rows} into {new_columns}x{new_rows}")));
        }
        Ok(self.geometry(scale, input, output, Sizes::Fixed(input)))
    }
}

fn declared_shape(network: &Model) -> Result<[Option<usize>; 4]> {
    let ([input], [_]) = (network.inputs(), network.outputs()) else {
        let (inputs, outputs) = (network.inputs().len(), network.outputs().len());
        return Err(not_for_pictures(&format!("it has {inputs} input(s) and {outputs} output(s)")));
    };
    let shape = input.shape().unwrap_or(&[None; 4]);
    shape.try_into().map_err(|_| not_for_pictures(&format!("its input {input} does not have four axes")))
}

fn not_for_pictures(reason: &str) -> Error {
    error!(Invalid with Tensors, "this is not a picture-to-picture network: {reason}")
}
