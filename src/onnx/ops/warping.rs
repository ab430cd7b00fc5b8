//! Operators that read a picture at computed places.

use super::Role::{Data, Known};
use super::layers::{check_kernel, sliding};
use super::{ANY, Lower, Operator, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::tensor::{element_count, strides};
use crate::graph::{Outside, Regions, Sampling, Smoothing, Value};
use crate::onnx::attributes::{Attributes, sizes};

pub const OPERATORS: &[Operator] = &[
    operator("AffineGrid", 1, affine_grid).product(),
    operator("DeformConv", ANY, deformed_conv).roles(&[Data, Known, Data, Known]).product(),
    operator("GridSample", 2, grid_sample),
    operator("RoiAlign", 3, pool_regions).roles(&[Data, Known]),
];

fn affine_grid(attributes: &mut Attributes) -> Result<Lower> {
    let ends_at_centres = attributes.flag("align_corners", false)?;
    lower(move |b, inputs| {
        let (matrices, size) = (inputs.get(0)?, sizes(&inputs.get(1)?.integers("the size")?, "size")?);
        let rank = size.len().saturating_sub(2);
        let fits = (2..=3).contains(&rank) && matrices.shape() == [size[0], rank, rank + 1];
        ensure!(fits, Invalid, "the matrices {:?} do not fit the size {size:?}", matrices.shape());
        let shape = [element_count(&size[2..])?, rank + 1];
        b.reserve_constant(element_count(&shape)?)?;
        let steps = strides(&size[2..]);
        // Each pixel's place from -1 to 1, innermost axis first, and then a one.
        let coordinate = |index: usize| {
            let Some(axis) = (rank - 1).checked_sub(index % (rank + 1)) else { return 1.0 };
            let (at, length) = ((index / (rank + 1) / steps[axis] % size[2 + axis]) as f64, size[2 + axis] as f64);
            if ends_at_centres { 2.0 * at / (length - 1.0).max(1.0) - 1.0 } else { (2.0 * at + 1.0) / length - 1.0 }
        };
        let places =
            Value::from_floats(&shape, (0..shape[0] * shape[1]).map(|index| coordinate(index) as f32).collect());
        let matrices = b.transpose_matrices(matrices)?;
        let grid = b.matmul(&places, &matrices)?;
        b.reshape(&grid, &[&size[..1], &size[2..], &[rank]].concat())
    })
}

fn grid_sample(attributes: &mut Attributes) -> Result<Lower> {
    let smoothings = [
        ("linear", Smoothing::Linear),
        ("bilinear", Smoothing::Linear),
        ("nearest", Smoothing::Nearest),
        ("cubic", Smoothing::Cubic),
        ("bicubic", Smoothing::Cubic),
    ];
    let outsides = [("zeros", Outside::Zeros), ("border", Outside::Edge), ("reflection", Outside::Mirror)];
    let sampling = Sampling {
        smoothing: attributes.choice("mode", &smoothings)?,
        outside: attributes.choice("padding_mode", &outsides)?,
        ends_at_centres: attributes.flag("align_corners", false)?,
    };
    lower(move |b, inputs| b.warp(inputs.get(0)?, inputs.get(1)?, sampling))
}

fn deformed_conv(attributes: &mut Attributes) -> Result<Lower> {
    let (sliding, kernel) = (sliding(attributes)?, attributes.sizes("kernel_shape")?);
    let groups = [attributes.size("group")?.unwrap_or(1), attributes.size("offset_group")?.unwrap_or(1)];
    lower(move |b, inputs| {
        check_kernel(&kernel, inputs.get(1)?)?;
        let (weights, offsets) = ((inputs.get(1)?, inputs.optional(3)), (inputs.get(2)?, inputs.optional(4)));
        b.deformed_conv(inputs.get(0)?, weights, offsets, groups, &sliding)
    })
}

fn pool_regions(attributes: &mut Attributes) -> Result<Lower> {
    let transformations = [("half_pixel", true), ("output_half_pixel", false)];
    let regions = Regions {
        bins: [attributes.size("output_height")?.unwrap_or(1), attributes.size("output_width")?.unwrap_or(1)],
        samples: attributes.int("sampling_ratio")?.unwrap_or(0).clamp(0, isize::MAX as i64) as usize,
        scale: attributes.float_or("spatial_scale", 1.0)?,
        half_pixel: attributes.opset >= 16 && attributes.choice("coordinate_transformation_mode", &transformations)?,
        largest: attributes.choice("mode", &[("avg", false), ("max", true)])?,
    };
    lower(move |b, inputs| {
        let corners = inputs.get(1)?;
        ensure!(matches!(corners.shape(), [_, 4]), Invalid, "the regions {:?} are not rows of 4", corners.shape());
        b.pool_regions(inputs.get(0)?, corners.floats("the regions")?.as_chunks().0, inputs.get(2)?, regions)
    })
}
