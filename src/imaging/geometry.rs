//! What a picture-to-picture network does to shapes, found by offering it a few sizes. Nothing is run.

use std::fmt;
use std::ops::Range;

use super::planes;
use crate::api::model::Model;
use crate::data::error::{Error, Result, bail, error};
use crate::graph::{Builder, Value};

/// The first side tried: large enough for a deep stack of unpadded layers, and a multiple of any usual stride.
const TRIAL_SIDE: usize = 256;
/// The multiples that a network may insist on.
const STEPS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256];

/// On each axis, a side of `n` pixels becomes `scale * n - lost`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub input: Layout,
    pub output: Layout,
    pub scale: usize,
    /// For rows and columns, from both ends together. An unpadded transposed convolution makes it negative.
    lost: [isize; 2],
    sizes: Sizes,
}

/// How a network holds a picture.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub channels: usize,
    channels_last: bool,
    /// 4, or 3 with no batch axis, or 2 with no axis for its one channel either.
    rank: usize,
}

impl Layout {
    /// Those of this rank, the likeliest first.
    fn all(rank: usize) -> impl Iterator<Item = Self> {
        let all = [(false, 3), (false, 1), (true, 3), (true, 1)].into_iter();
        all.map(move |(channels_last, channels)| Self { channels, channels_last, rank })
    }

    /// The channels, rows and columns of a shape in this layout, where `one` stands for an axis that it lacks.
    fn read<T: Copy>(self, shape: &[T], one: T) -> Option<[T; 3]> {
        match (shape, self.channels_last) {
            (&[rows, columns], false) => Some([one, rows, columns]),
            (&[channels, rows, columns] | &[_, channels, rows, columns], false)
            | (&[rows, columns, channels] | &[_, rows, columns, channels], true) => Some([channels, rows, columns]),
            _ => None,
        }
    }

    /// From batch, channels, rows and columns to this layout.
    pub fn arrange(self, graph: &mut Builder, x: &Value) -> Result<Value> {
        let x = if self.channels_last { graph.transpose(x, &[0, 2, 3, 1])? } else { x.clone() };
        if self.rank == 4 { Ok(x) } else { graph.reshape(&x, &x.shape()[4 - self.rank..]) }
    }

    /// And back.
    pub fn planar(self, graph: &mut Builder, x: &Value) -> Result<Value> {
        let x = if self.rank == 4 { x.clone() } else { graph.with_rank(x, 4)? };
        if self.channels_last { graph.transpose(&x, &[0, 3, 1, 2]) } else { Ok(x) }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let axes = if self.channels_last { "NHWC" } else { "NCHW" };
        write!(f, "{} as {}", if self.channels == 1 { "luma" } else { "RGB" }, &axes[4 - self.rank..])
    }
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

/// How a picture of any size goes through the network. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margins {
    /// The pixels to add at each end, at least.
    pub border: [usize; 2],
    /// Where the picture starts in the output.
    pub start: [usize; 2],
    /// The network takes a side of `least`, and every `step` from there.
    pub least: usize,
    pub step: usize,
}

impl Margins {
    pub const NONE: Self = Self { border: [0; 2], start: [0; 2], least: 1, step: 1 };

    /// The first side from `needed` on that the network takes.
    pub fn side_for(&self, needed: usize) -> usize {
        self.least + needed.saturating_sub(self.least).next_multiple_of(self.step)
    }
}

impl Geometry {
    pub fn probe(network: &Model) -> Result<Self> {
        let declared = declared_shape(network)?;
        let mut failure = None;
        for input in Layout::all(declared.len()) {
            let Some([channels, rows, columns]) = input.read(declared, Some(1)) else { continue };
            if channels.is_some_and(|declared| declared != input.channels) {
                continue;
            }
            let trial = Trial { network, input };
            let found = trial.any_size().or_else(|error| match (rows, columns) {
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

    fn start(&self, axis: usize) -> usize {
        (self.scale * self.border(axis)).saturating_add_signed(-self.lost[axis] / 2)
    }

    pub fn margins(&self) -> Option<Margins> {
        let Sizes::Any { least, step } = self.sizes else { return None };
        Some(Margins {
            border: [0, 1].map(|axis| self.border(axis)),
            start: [0, 1].map(|axis| self.start(axis)),
            least,
            step,
        })
    }

    pub fn fit(&self, axis: usize, length: usize) -> Result<Fit> {
        let border = self.border(axis);
        let needed = length + 2 * border;
        let side = match self.sizes {
            Sizes::Any { least, step } => Margins { least, step, ..Margins::NONE }.side_for(needed),
            Sizes::Fixed(sides) if needed <= sides[axis] => sides[axis],
            Sizes::Fixed([rows, columns]) => {
                bail!(Invalid, "the network takes {columns}x{rows} pixels at most, not a side of {needed}");
            }
        };
        let start = self.start(axis);
        Ok(Fit { padding: [border, side - length - border], kept: start..start + self.scale * length })
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "takes {}, gives {} and has a scale of {}", self.input, self.output, self.scale)?;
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
    input: Layout,
}

impl Trial<'_> {
    /// The layout, rows and columns that the network makes of these rows and columns.
    fn result(&self, [rows, columns]: [usize; 2]) -> Result<(Layout, [usize; 2])> {
        let mut graph = Builder::default();
        let input = graph.input(0, &[1, self.input.channels, rows, columns], false)?;
        let input = self.input.arrange(&mut graph, &input)?;
        let output = planes::apply(&mut graph, self.network, &input)?;
        let found = Layout::all(output.rank()).find_map(|layout| {
            let [channels, rows, columns] = layout.read(output.shape(), 1)?;
            let is_picture = channels == layout.channels && channels * rows * columns == output.count();
            // Scores have a batch axis, where a picture with no other axes has its rows.
            (is_picture && (layout.rank > 2 || rows > 1)).then_some((layout, [rows, columns]))
        });
        found.ok_or_else(|| not_for_pictures(&format!("it turns {:?} into {:?}", input.shape(), output.shape())))
    }

    fn output(&self, input: [usize; 2]) -> Result<[usize; 2]> {
        Ok(self.result(input)?.1)
    }

    fn geometry(&self, scale: usize, input: [usize; 2], sizes: Sizes) -> Result<Geometry> {
        let (output, sides) = self.result(input)?;
        let lost = [0, 1].map(|axis| (scale * input[axis]) as isize - sides[axis] as isize);
        Ok(Geometry { input: self.input, output, scale, lost, sizes })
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
        self.geometry(scale, [base; 2], Sizes::Any { least, step })
    }

    fn fixed_size(&self, input: [usize; 2]) -> Result<Geometry> {
        let output = self.output(input)?;
        // One size cannot tell a scale from a border. Networks lose a border far more often than they gain one.
        let [scale, across] = [0, 1].map(|axis| output[axis].saturating_sub(input[axis] / 8).div_ceil(input[axis]));
        if scale != across || 2 * output[0] <= input[0] {
            let ([rows, columns], [new_rows, new_columns]) = (input, output);
            return Err(not_for_pictures(&format!("it turns {columns}x{rows} into {new_columns}x{new_rows}")));
        }
        self.geometry(scale, input, Sizes::Fixed(input))
    }
}

fn declared_shape(network: &Model) -> Result<&[Option<usize>]> {
    let ([input], [_]) = (network.inputs(), network.outputs()) else {
        let (inputs, outputs) = (network.inputs().len(), network.outputs().len());
        return Err(not_for_pictures(&format!("it has {inputs} input(s) and {outputs} output(s)")));
    };
    let shape = input.shape().unwrap_or(&[None; 4]);
    if (3..=4).contains(&shape.len()) {
        return Ok(shape);
    }
    Err(not_for_pictures(&format!("its input {input} has neither three nor four axes")))
}

fn not_for_pictures(reason: &str) -> Error {
    error!(Invalid with Tensors, "this is not a picture-to-picture network: {reason}")
}
