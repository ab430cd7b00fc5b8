//! Resize, and Upsample, which it replaced.

use super::{Inputs, Lower, Operator, axes_in, lower, operator};
use crate::data::error::{Result, bail, ensure};
use crate::graph::{Coordinates, Interpolation, Resize, ResizeAxis, Rounding, Value};
use crate::onnx::attributes::{Attributes, required, sizes};

pub const OPERATORS: &[Operator] = &[
    operator("Resize", 1, |attributes| if attributes.opset < 11 { upsample(attributes) } else { resize(attributes) }),
    operator("Upsample", 1, upsample),
];

/// How wanted sizes treat the aspect ratio: ignored, or kept by one scale that this picks from two.
type Aspect = Option<fn(f64, f64) -> f64>;

fn upsample(attributes: &mut Attributes) -> Result<Lower> {
    let modes = [
        ("nearest", Interpolation::Nearest(Rounding::Legacy)),
        ("linear", Interpolation::Linear),
        ("bilinear", Interpolation::Linear),
    ];
    let resize = Resize {
        interpolation: attributes.choice("mode", &modes)?,
        coordinates: Coordinates::Asymmetric,
        antialias: false,
        exclude_outside: false,
        outside: 0.0,
    };
    let oldest = attributes.float("height_scale")?.zip(attributes.float("width_scale")?);
    let listed = attributes.floats("scales")?.or(oldest.map(|(height, width)| vec![1.0, 1.0, height, width]));
    lower(move |b, inputs| {
        let (x, scales) = (inputs.get(0)?, required(floats(inputs, 1, "the scales")?.or(listed.clone()), "scales")?);
        b.resize(x, &resize, &by_scales(x, &axes_in(None, x.rank())?, &scales)?)
    })
}

fn resize(attributes: &mut Attributes) -> Result<Lower> {
    let roundings = [
        ("round_prefer_floor", Rounding::HalfDown),
        ("round_prefer_ceil", Rounding::HalfUp),
        ("floor", Rounding::Floor),
        ("ceil", Rounding::Ceil),
    ];
    let modes = [
        ("nearest", Interpolation::Nearest(attributes.choice("nearest_mode", &roundings)?)),
        ("linear", Interpolation::Linear),
        ("cubic", Interpolation::Cubic(attributes.float_or("cubic_coeff_a", -0.75)?.into())),
    ];
    let coordinates = [
        ("half_pixel", Coordinates::HalfPixel),
        ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
        ("pytorch_half_pixel", Coordinates::PytorchHalfPixel),
        ("tf_half_pixel_for_nn", Coordinates::TfHalfPixel),
        ("align_corners", Coordinates::AlignCorners),
        ("asymmetric", Coordinates::Asymmetric),
        ("tf_crop_and_resize", Coordinates::Crop),
    ];
    let resize = Resize {
        interpolation: attributes.choice("mode", &modes)?,
        coordinates: attributes.choice("coordinate_transformation_mode", &coordinates)?,
        antialias: attributes.flag("antialias", false)?,
        exclude_outside: attributes.flag("exclude_outside", false)?,
        outside: attributes.float_or("extrapolation_value", 0.0)?,
    };
    let aspects: [(_, Aspect); 3] =
        [("stretch", None), ("not_larger", Some(f64::min)), ("not_smaller", Some(f64::max))];
    let (aspect, listed) = (attributes.choice("keep_aspect_ratio_policy", &aspects)?, attributes.ints("axes")?);
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let axes = axes_in(listed.clone(), x.rank())?;
        let wanted = inputs.integers(3, &None, "the sizes")?.filter(|sizes| !sizes.is_empty());
        let mut axes = match (wanted, floats(inputs, 2, "the scales")?) {
            (Some(wanted), None) => by_sizes(x, &axes, &sizes(&wanted, "sizes")?, aspect)?,
            (None, Some(scales)) => by_scales(x, &axes, &scales)?,
            _ => bail!(Invalid, "either scales or sizes must be given, and not both"),
        };
        if resize.coordinates == Coordinates::Crop
            && let Some(region) = floats(inputs, 1, "the region")?
        {
            let count = axes.len();
            ensure!(
                region.len() == 2 * count,
                Invalid,
                "{count} axes need a region of {} numbers, not {}",
                2 * count,
                region.len()
            );
            axes.iter_mut()
                .enumerate()
                .for_each(|(index, axis)| axis.crop = [region[index].into(), region[count + index].into()]);
        }
        b.resize(x, &resize, &axes)
    })
}

/// Exporters leave an input out by naming none, or by an empty tensor.
fn floats(inputs: &Inputs, slot: usize, what: &str) -> Result<Option<Vec<f32>>> {
    inputs.optional(slot).filter(|value| value.count() > 0).map(|value| Ok(value.floats(what)?.to_vec())).transpose()
}

fn by_scales(x: &Value, axes: &[usize], scales: &[f32]) -> Result<Vec<ResizeAxis>> {
    ensure!(scales.len() == axes.len(), Invalid, "{} axes need as many scales, not {}", axes.len(), scales.len());
    ensure!(scales.iter().all(|&scale| scale > 0.0), Invalid, "the scales {scales:?} must be positive");
    // The product is rounded to 32 bits first, as runtimes do: 10 pixels times 0.7 are 7, not 6.
    let scaled = |(&axis, &scale): (&usize, &f32)| ResizeAxis {
        axis,
        length: (x.shape()[axis] as f32 * scale) as usize,
        scale: scale.into(),
        crop: [0.0, 1.0],
    };
    Ok(axes.iter().zip(scales).map(scaled).collect())
}

fn by_sizes(x: &Value, axes: &[usize], sizes: &[usize], aspect: Aspect) -> Result<Vec<ResizeAxis>> {
    ensure!(sizes.len() == axes.len(), Invalid, "{} axes need as many sizes, not {}", axes.len(), sizes.len());
    let scales = || axes.iter().zip(sizes).map(|(&axis, &size)| size as f64 / x.shape()[axis] as f64);
    let common = aspect.and_then(|pick| scales().reduce(pick));
    let sized = |(&axis, scale): (&usize, f64)| {
        let scale = common.unwrap_or(scale);
        ResizeAxis { axis, length: (scale * x.shape()[axis] as f64).round() as usize, scale, crop: [0.0, 1.0] }
    };
    Ok(axes.iter().zip(scales()).map(sized).collect())
}
