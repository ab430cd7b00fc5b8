//! The few operators that every network is reduced to. All of them work on four axes.

mod conv;
mod formula;
mod table;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

pub use conv::Conv;
pub use formula::{Binary, Formula, Term, Unary};
pub use table::{Combine, Remap, Resample, Tap};

/// Batch, channels, height, width. Pairs of spatial sizes are likewise height first.
pub type Dims = [usize; 4];

/// Some rows and some columns.
pub type Window = [Range<usize>; 2];

#[derive(Debug, Clone)]
pub enum Op {
    /// The caller's input with this index, whose values lie `strides` apart along each axis.
    Input {
        index: usize,
        strides: Dims,
    },
    Constant(Blob),
    /// Nothing but the node's formula.
    Map,
    Conv(Conv),
    Remap(Remap),
    Resample(Resample),
    Concat {
        axis: usize,
    },
    /// Multiplies each row of the first input by its batch entry of the second, or by the only one. The second has a
    /// height of one: its channels are the matrix's rows.
    MatMul,
    /// Reads the first input at computed positions. Each of these axes takes its coordinate from one further input,
    /// which is broadcast, and clamped to the axis. Along the others, a value keeps its place.
    Fetch {
        axes: [bool; 4],
    },
}

impl Op {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Input { .. } => "input",
            Self::Constant(_) => "constant",
            Self::Map => "map",
            Self::Conv(_) => "conv",
            Self::Remap(_) => "remap",
            Self::Resample(_) => "resample",
            Self::Concat { .. } => "concat",
            Self::MatMul => "matmul",
            Self::Fetch { .. } => "fetch",
        }
    }
}

/// The four axes under which a tensor of any rank is stored. The order of its values stays as it is.
pub fn dims_of(shape: &[usize]) -> Dims {
    match *shape {
        [] => [1; 4],
        [c] => [1, c, 1, 1],
        [n, c] => [n, c, 1, 1],
        [n, c, ref middle @ .., w] => [n, c, middle.iter().product(), w],
    }
}

/// `range` in pieces of `length`, of which the last may be shorter.
pub fn chunks(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(length).map(move |start| start..end.min(start + length))
}

/// Every position in `dims`, in row-major order.
pub fn positions([batch, channels, height, width]: Dims) -> impl Iterator<Item = Dims> {
    (0..batch).flat_map(move |n| {
        (0..channels).flat_map(move |c| (0..height).flat_map(move |y| (0..width).map(move |x| [n, c, y, x])))
    })
}

/// The steps along each axis of a tensor that is stored row-major, or else with its channels innermost.
pub fn strides_of([_, c, h, w]: Dims, channels_last: bool) -> Dims {
    if channels_last { [h * w * c, 1, w * c, c] } else { [c * h * w, h * w, w, 1] }
}

/// The row-major index of a position.
pub fn offset_of([n, c, y, x]: Dims, dims: Dims) -> usize {
    ((n * dims[1] + c) * dims[2] + y) * dims[3] + x
}

/// Shared constant values, known by a hash of their contents so that equal ones reach the GPU once.
#[derive(Clone, derive_more::Debug)]
#[debug("[{} values]", values.len())]
pub struct Blob {
    id: u128,
    values: Arc<Vec<f32>>,
}

impl Blob {
    pub fn new(values: impl Into<Arc<Vec<f32>>>) -> Self {
        let values = values.into();
        Self { id: xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&values)), values }
    }

    pub fn id(&self) -> u128 {
        self.id
    }
}

impl std::ops::Deref for Blob {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
