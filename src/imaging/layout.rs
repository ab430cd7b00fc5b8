//! The orders in which networks hold a picture's axes.

use std::fmt;

use crate::data::error::Result;
use crate::graph::{Builder, Value};

/// How a network holds a picture.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub channels: usize,
    channels_last: bool,
    /// 4, or 3 with no batch axis, or 2 with no axis for its one channel either.
    pub rank: usize,
}

impl Layout {
    /// Those of this rank, the likeliest first.
    pub fn all(rank: usize) -> impl Iterator<Item = Self> {
        let all = [(false, 3), (false, 1), (true, 3), (true, 1), (false, 4), (true, 4)].into_iter();
        all.map(move |(channels_last, channels)| Self { channels, channels_last, rank })
    }

    /// The channels, rows and columns of a shape in this layout, where `one` stands for an axis that it lacks.
    pub fn read<T: Copy>(self, shape: &[T], one: T) -> Option<[T; 3]> {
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
        write!(f, "{} as {}", ["luma", "", "RGB", "RGBA"][self.channels - 1], &axes[4 - self.rank..])
    }
}
