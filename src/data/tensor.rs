//! A tensor in main memory, and the limits on shapes.

use super::error::{Result, ensure};

pub(crate) const MAX_RANK: usize = 8;
/// Shaders carry indices in floats, which count exactly up to here.
pub(crate) const MAX_AXIS: usize = 1 << 24;
/// For a tensor inside a network, which tiling may never hold whole.
const MAX_ELEMENTS: u64 = 1 << 33;
/// For a tensor that is allocated in one piece.
const MAX_ALLOCATED_ELEMENTS: u64 = 1 << 30;

/// The type that a model declares for a tensor's values. A [`Tensor`] holds any of them as `f32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ElementType {
    F16,
    BF16,
    F32,
    F64,
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl ElementType {
    /// Whether the values are whole numbers. Booleans are, as zero and one.
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// The least and the greatest value.
    pub(crate) fn bounds(self) -> [f64; 2] {
        let count = 256f64.powi(self.bytes() as i32);
        match self {
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => [f64::NEG_INFINITY, f64::INFINITY],
            Self::Bool => [0.0, 1.0],
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => [-count / 2.0, count / 2.0 - 1.0],
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => [0.0, count - 1.0],
        }
    }
}

/// An array of `f32` in row-major order. Pictures and feature maps are batch, channels, height, width.
///
/// ```
/// let tensor = fragconv::Tensor::new([1, 1, 2, 3], vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0])?;
/// assert_eq!(tensor.shape(), [1, 1, 2, 3]);
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Clone, PartialEq, derive_more::Debug)]
#[debug("Tensor {{ shape: {shape:?}, .. }}")]
pub struct Tensor {
    shape: Vec<usize>,
    data: Vec<f32>,
}

impl Tensor {
    /// Wraps `data`.
    ///
    /// # Errors
    /// If `data` does not hold exactly the values that `shape` calls for, or the shape is past the limits.
    pub fn new(shape: impl Into<Vec<usize>>, data: Vec<f32>) -> Result<Self> {
        let shape = shape.into();
        TensorView::new(&shape, &data)?;
        Ok(Self { shape, data })
    }

    /// A tensor of zeros.
    ///
    /// # Errors
    /// If the shape is past the limits: 8 axes, 2<sup>24</sup> along one axis, 2<sup>30</sup> values.
    pub fn zeros(shape: impl Into<Vec<usize>>) -> Result<Self> {
        let shape = shape.into();
        Ok(Self { data: zeroed(allocatable_count(&shape)?)?, shape })
    }

    /// How many values a tensor of this shape holds. Nothing is allocated.
    ///
    /// # Errors
    /// As [`Tensor::zeros`].
    pub fn count_of(shape: &[usize]) -> Result<usize> {
        allocatable_count(shape)
    }

    /// The length of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The values.
    pub fn data(&self) -> &[f32] {
        &self.data
    }

    /// The values, to change in place.
    pub fn data_mut(&mut self) -> &mut [f32] {
        &mut self.data
    }

    /// Gives up the values without copying them.
    pub fn into_data(self) -> Vec<f32> {
        self.data
    }
}

/// A tensor whose values lie in the caller's own memory, for [`Session::run_into`](crate::Session::run_into).
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    pub(crate) shape: &'a [usize],
    pub(crate) data: &'a [f32],
}

impl<'a> TensorView<'a> {
    /// Borrows `data`.
    ///
    /// # Errors
    /// As [`Tensor::new`].
    pub fn new(shape: &'a [usize], data: &'a [f32]) -> Result<Self> {
        let count = allocatable_count(shape)?;
        ensure!(count == data.len(), Invalid, "a tensor of shape {shape:?} holds {count} values, not {}", data.len());
        Ok(Self { shape, data })
    }
}

impl<'a> From<&'a Tensor> for TensorView<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self { shape: &tensor.shape, data: &tensor.data }
    }
}

impl std::fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TensorView").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// Allocates zeros, with an error in place of an abort when memory runs out.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count)
        .map_err(|()| crate::data::error::error!(OutOfMemory, "the machine has no memory left for {count} values"))
}

/// How many values a shape holds, if it is within the limits.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    count_up_to(shape, MAX_ELEMENTS)
}

/// As [`element_count`], for a tensor that is about to be allocated.
pub(crate) fn allocatable_count(shape: &[usize]) -> Result<usize> {
    count_up_to(shape, MAX_ALLOCATED_ELEMENTS)
}

fn count_up_to(shape: &[usize], limit: u64) -> Result<usize> {
    let rank = shape.len();
    ensure!(rank <= MAX_RANK, TooLarge, "a tensor of {rank} axes is past the limit of {MAX_RANK}");
    // Empty axes count as one, so that no product of some of the axes can overflow later.
    let bound = shape.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.max(1) as u64));
    let limit = limit.min(isize::MAX as u64);
    ensure!(bound <= limit, TooLarge, "a tensor of shape {shape:?} is past the limit of {limit} values");
    ensure!(
        shape.iter().all(|&axis| axis <= MAX_AXIS),
        TooLarge,
        "a tensor of shape {shape:?} is past the limit of {MAX_AXIS} along one axis"
    );
    Ok(shape.iter().product())
}

/// The row-major step of each axis.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// Values from -1 to 1 that are the same in every process.
pub(crate) fn noise(count: usize) -> Vec<f32> {
    (0..count as u64).map(|index| xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()) as i16 as f32 / 32768.0).collect()
}
