//! What a picture-to-picture network does to sizes, and so how a picture of any size goes through it.

use std::fmt;
use std::ops::Range;

use super::layout::Layout;
use crate::data::error::{Result, bail};

/// On each axis, a side of `n` pixels becomes `scale * n - lost`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub input: Layout,
    pub output: Layout,
    pub scale: usize,
    /// For rows and columns, from both ends together. An unpadded transposed convolution makes it negative.
    pub lost: [isize; 2],
    pub sizes: Sizes,
}

/// The sides that a network takes. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sizes {
    /// `least`, and every `step` from there. One that was `built_for` a size may need too much memory for others.
    Any {
        least: usize,
        step: usize,
        built_for: Option<[usize; 2]>,
    },
    Fixed([usize; 2]),
    /// It makes a mask or a map of a whole picture of this size, to which any other is stretched.
    Stretched([usize; 2]),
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
    /// The most rows and columns of a picture that one run covers, for a network that has a size built in.
    pub fn window(&self) -> Option<[usize; 2]> {
        let (Sizes::Fixed(sides) | Sizes::Any { built_for: Some(sides), .. }) = self.sizes else { return None };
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
        let Sizes::Any { least, step, .. } = self.sizes else { return None };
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
            Sizes::Stretched(_) => needed,
            Sizes::Any { least, step, .. } => Margins { least, step, ..Margins::NONE }.side_for(needed),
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
            Sizes::Stretched([rows, columns]) => write!(f, ", and sees the picture stretched to {columns}x{rows}"),
        }
    }
}
