//! Convolutions, and the sliding-window arithmetic that they share with pooling.

use super::builder::Builder;
use super::value::Value;
use crate::data::error::{Result, bail, ensure};
use crate::data::op::{Binary, Blob, Conv, Op};
use crate::data::tensor::{MAX_AXIS, element_count};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Padding {
    /// The start of each spatial axis, then the end of each, as in ONNX. Empty means none.
    Explicit(Vec<usize>),
    /// As much as keeps `ceil(size / stride)` pixels, with an odd one going to the end.
    SameUpper,
    /// The same, with an odd one going to the start.
    SameLower,
}

/// How a window moves over the spatial axes. An empty list means ones.
#[derive(Debug, Clone)]
pub struct Sliding {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub padding: Padding,
}

/// How a window moves along one axis.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slide {
    pub stride: usize,
    pub dilation: usize,
    /// From the first tap to the last, inclusive.
    pub extent: usize,
    pub pads: [usize; 2],
}

impl Sliding {
    pub fn padded(padding: Padding) -> Self {
        Self { strides: vec![], dilations: vec![], padding }
    }

    /// Resolves the movement of a window of size `kernel` over spatial axes of size `sizes`.
    pub(super) fn along(&self, sizes: &[usize], kernel: &[usize]) -> Result<Vec<Slide>> {
        let rank = sizes.len();
        ensure!(
            kernel.len() == rank,
            Invalid,
            "the kernel has {} axes, but the input has {rank} spatial ones",
            kernel.len()
        );
        let list = |what: &str, values: &[usize], count: usize, least: usize| {
            let values = if values.is_empty() { vec![least; count] } else { values.to_vec() };
            ensure!(values.len() == count, Invalid, "{count} {what} are needed, but {values:?} were given");
            let in_range = values.iter().all(|value| (least..=MAX_AXIS).contains(value));
            ensure!(in_range, Invalid, "the {what} must be from {least} to {MAX_AXIS}, but are {values:?}");
            Ok(values)
        };
        let kernel = list("kernel sizes", kernel, rank, 1)?;
        let (strides, dilations) =
            (list("strides", &self.strides, rank, 1)?, list("dilations", &self.dilations, rank, 1)?);
        let explicit = if let Padding::Explicit(pads) = &self.padding { &pads[..] } else { &[] };
        let pads = list("pads", explicit, 2 * rank, 0)?;
        let slide = |axis: usize| {
            let (stride, dilation) = (strides[axis], dilations[axis]);
            let extent = (kernel[axis] - 1).saturating_mul(dilation).saturating_add(1);
            ensure!(
                extent <= MAX_AXIS,
                TooLarge,
                "a kernel that spans {extent} pixels is past the limit of {MAX_AXIS}"
            );
            let same = (sizes[axis].div_ceil(stride).saturating_sub(1) * stride + extent).saturating_sub(sizes[axis]);
            let pads = self.padding.share(same).unwrap_or([pads[axis], pads[rank + axis]]);
            Ok(Slide { stride, dilation, extent, pads })
        };
        (0..rank).map(slide).collect()
    }
}

impl Padding {
    fn share(&self, total: usize) -> Option<[usize; 2]> {
        match self {
            Self::Explicit(_) => None,
            Self::SameUpper => Some([total / 2, total - total / 2]),
            Self::SameLower => Some([total - total / 2, total / 2]),
        }
    }
}

impl Slide {
    /// How far the window can move over `size` pixels and their padding.
    pub fn travel(&self, size: usize) -> Result<usize> {
        let padded = size + self.pads[0] + self.pads[1];
        ensure!(
            padded >= self.extent,
            Invalid,
            "the kernel spans {} pixels, but the padded input only {padded}",
            self.extent
        );
        Ok(padded - self.extent)
    }
}

/// The spatial sizes of the input and of the weights, which must have as many axes.
fn spatial_sizes<'a>(x: &'a Value, weights: &'a Value) -> Result<(&'a [usize], &'a [usize])> {
    ensure!(x.rank() <= 5, Unsupported, "convolutions have up to three spatial axes, and the input is {:?}", x.shape);
    ensure!(
        x.rank() >= 3 && x.rank() == weights.rank(),
        Invalid,
        "the input {:?} and the weights {:?} must both have 3, 4 or 5 axes",
        x.shape,
        weights.shape
    );
    ensure!(weights.count() > 0, Invalid, "the weights {:?} are empty", weights.shape);
    Ok((&x.shape[2..], &weights.shape[2..]))
}

fn bias_values(bias: Option<&Value>, outputs: usize) -> Result<Vec<f32>> {
    let Some(bias) = bias else { return Ok(vec![0.0; outputs]) };
    ensure!(bias.count() == outputs, Invalid, "the weights make {outputs} channels, but the bias is {:?}", bias.shape);
    Ok(bias.floats("the bias")?.to_vec())
}

/// A 1-D convolution is stored as a 2-D one of height one.
fn as_pair<T: Copy>(values: impl Iterator<Item = T>, unit: T) -> [T; 2] {
    values.fold([unit, unit], |[_, last], value| [last, value])
}

impl Builder {
    /// `weights` are output channels, input channels per group, then the kernel.
    pub fn conv(
        &mut self,
        x: &Value,
        weights: &Value,
        bias: Option<&Value>,
        groups: usize,
        sliding: &Sliding,
    ) -> Result<Value> {
        self.note_strides(x, sliding);
        let (conv, shape) = Self::describe_conv(x, weights, bias, groups, sliding)?;
        if x.rank() < 5 {
            return self.emit(Op::Conv(conv), &[x], &shape);
        }
        let (depth, taps) = (sliding.along(&x.shape[2..], &weights.shape[2..])?[0], weights.shape[2]);
        let source = |at: usize, tap: usize| (at * depth.stride + tap * depth.dilation).checked_sub(depth.pads[0]);
        self.plane_by_plane(x, [shape[2], taps], source, |graph, planes| {
            let conv = Conv { inputs: conv.inputs * taps, ..conv };
            graph.emit(Op::Conv(conv), &[planes], &[planes.shape[0], shape[1], shape[3], shape[4]])
        })
    }

    /// A 3-D convolution as a 2-D one. Each of its `depth` planes is a batch entry, in which each channel becomes one
    /// for each of the `taps` in depth. `source` says which of the input's planes that is.
    fn plane_by_plane(
        &mut self,
        x: &Value,
        [depth, taps]: [usize; 2],
        source: impl Fn(usize, usize) -> Option<usize>,
        convolve: impl FnOnce(&mut Self, &Value) -> Result<Value>,
    ) -> Result<Value> {
        let [batch, channels, planes, rows, columns] = [0, 1, 2, 3, 4].map(|axis| x.shape[axis]);
        let pick = |at: usize| source(at / taps, at % taps).filter(|&plane| plane < planes);
        let seen = self.select(x, 2, depth.saturating_mul(taps), 0.0, pick)?;
        let (split, flat) =
            ([batch, channels, depth, taps, rows, columns], [batch * depth, channels * taps, rows, columns]);
        let seen = self.shuffle(&seen, &split, &[0, 2, 1, 3, 4, 5], &flat)?;
        let result = convolve(self, &seen)?;
        let result = self.reshape(&result, &[&[batch, depth], &result.shape[1..]].concat())?;
        self.transpose(&result, &[0, 2, 1, 3, 4])
    }

    pub(super) fn note_strides(&mut self, x: &Value, sliding: &Sliding) {
        x.shape.iter().skip(2).zip(&sliding.strides).for_each(|(&size, &stride)| self.note_quotient(size, stride));
    }

    /// Also gives the shape of the result.
    fn describe_conv(
        x: &Value,
        weights: &Value,
        bias: Option<&Value>,
        groups: usize,
        sliding: &Sliding,
    ) -> Result<(Conv, Vec<usize>)> {
        let (sizes, kernel) = spatial_sizes(x, weights)?;
        let (inputs, outputs) = (x.shape[1], weights.shape[0]);
        ensure!(
            groups > 0 && outputs % groups == 0,
            Invalid,
            "{outputs} output channels do not divide into {groups} groups"
        );
        let expected = weights.shape[1] * groups;
        ensure!(
            expected == inputs,
            Invalid,
            "the weights expect {expected} input channels, but the input has {inputs}"
        );
        let slides = sliding.along(sizes, kernel)?;
        let mut shape = vec![x.shape[0], outputs];
        for (slide, &size) in slides.iter().zip(sizes) {
            ensure!(size > 0, Invalid, "the input {:?} has no pixels", x.shape);
            shape.push(slide.travel(size)? / slide.stride + 1);
        }
        let conv = Conv {
            weights: Blob::new(weights.floats("the weights")?),
            bias: Blob::new(bias_values(bias, outputs)?),
            inputs,
            outputs,
            groups,
            kernel: as_pair(kernel.iter().copied(), 1),
            stride: as_pair(slides.iter().map(|slide| slide.stride), 1),
            dilation: as_pair(slides.iter().map(|slide| slide.dilation), 1),
            origin: as_pair(slides.iter().map(|slide| -(slide.pads[0] as isize)), 0),
            repeats_edge: false,
            zero_filled: false,
        };
        Ok((conv, shape))
    }

    /// A transposed convolution. `weights` are input channels, output channels per group, then the kernel.
    /// `extra` lengthens each spatial axis at its end; `wanted` sizes, if given, decide the padding.
    pub fn conv_transpose(
        &mut self,
        x: &Value,
        (weights, bias): (&Value, Option<&Value>),
        groups: usize,
        sliding: &Sliding,
        extra: &[usize],
        wanted: &[usize],
    ) -> Result<Value> {
        let (sizes, kernel) = spatial_sizes(x, weights)?;
        let (inputs, expected, rank) = (x.shape[1], weights.shape[0], sizes.len());
        ensure!(
            expected == inputs,
            Invalid,
            "the weights expect {expected} input channels, but the input has {inputs}"
        );
        ensure!(
            groups > 0 && inputs % groups == 0,
            Invalid,
            "{inputs} input channels do not divide into {groups} groups"
        );
        // Some exporters put the batch and the channels before the wanted sizes.
        let wanted = if wanted.len() == rank + 2 { &wanted[2..] } else { wanted };
        for (what, list) in [("output padding", extra), ("output shape", wanted)] {
            ensure!(list.is_empty() || list.len() == rank, Invalid, "the {what} {list:?} must have {rank} entries");
            element_count(list)?;
        }
        let slides = sliding.along(sizes, kernel)?;
        let mut crops = Vec::new();
        for (axis, slide) in slides.iter().enumerate() {
            let full = sizes[axis].saturating_sub(1) * slide.stride + slide.extent + extra.get(axis).unwrap_or(&0);
            let same = (!matches!(sliding.padding, Padding::Explicit(_))).then_some(sizes[axis] * slide.stride);
            crops.push(match (wanted.get(axis).copied().or(same), full.checked_sub(slide.pads[0] + slide.pads[1])) {
                (Some(size), _) => {
                    let cut = full.saturating_sub(size);
                    (sliding.padding.share(cut).map_or(cut - cut / 2, |pads| pads[0]), size)
                }
                (None, Some(size)) => (slide.pads[0], size),
                (None, None) => bail!(Invalid, "the pads {:?} remove more than all {full} pixels", slide.pads),
            });
        }
        let unit = Slide { stride: 1, dilation: 1, extent: 1, pads: [0, 0] };
        let (depth, first) = (slides[0], crops[0].0);
        let (slides, flat_crops) = (as_pair(slides.into_iter(), unit), as_pair(crops.iter().copied(), (0, 1)));
        let spread = if let [_, each, taps, rows, columns] = weights.shape[..] {
            let weights =
                self.shuffle(weights, &weights.shape, &[0, 2, 1, 3, 4], &[inputs * taps, each, rows, columns])?;
            let source = |at: usize, tap: usize| {
                let moved = (first + at).checked_sub(tap * depth.dilation)?;
                moved.is_multiple_of(depth.stride).then_some(moved / depth.stride)
            };
            self.plane_by_plane(x, [crops[0].1, taps], source, |graph, x| {
                graph.spread(x, &weights, groups, slides, flat_crops)
            })?
        } else {
            self.spread(x, weights, groups, slides, flat_crops)?
        };
        let outputs = spread.shape[1];
        let biased = match bias {
            Some(_) => {
                let shape = [&[outputs][..], &vec![1; spread.rank() - 2]].concat();
                self.binary(Binary::Add, &spread, &Value::from_floats(&shape, bias_values(bias, outputs)?))?
            }
            None => spread,
        };
        let shape: Vec<_> = [x.shape[0], outputs].into_iter().chain(crops.iter().map(|&(_, size)| size)).collect();
        self.reshape(&biased, &shape)
    }

    /// With a stride of `s`, every `s`-th output pixel sees the same taps. So one plain convolution computes each of
    /// those phases as a channel of its own, and a pixel shuffle interleaves them. `crops` are starts and lengths.
    fn spread(
        &mut self,
        x: &Value,
        weights: &Value,
        groups: usize,
        slides: [Slide; 2],
        crops: [(usize, usize); 2],
    ) -> Result<Value> {
        let dims @ [_, inputs, ..] = crate::data::op::dims_of(&x.shape);
        let [_, outputs_per_group, kernel_h, kernel_w] = crate::data::op::dims_of(&weights.shape);
        let stride = slides.map(|slide| slide.stride);
        let taps = slides.map(|slide| slide.extent.div_ceil(slide.stride));
        let inputs_per_group = inputs / groups;
        let split = [groups, outputs_per_group, stride[0], stride[1], inputs_per_group, taps[0], taps[1]];
        let count = element_count(&split)?;
        self.reserve_constant(count)?;
        let (mut phased, steps) = (vec![0.0; count], crate::data::tensor::strides(&split));
        let positions = crate::data::op::positions([inputs, outputs_per_group, kernel_h, kernel_w]);
        for ([input, output, ky, kx], &weight) in positions.zip(weights.floats("the weights")?.iter()) {
            let (y, x) = (ky * slides[0].dilation, kx * slides[1].dilation);
            let (group, input) = (input / inputs_per_group, input % inputs_per_group);
            let at = [
                group,
                output,
                y % stride[0],
                x % stride[1],
                input,
                taps[0] - 1 - y / stride[0],
                taps[1] - 1 - x / stride[1],
            ];
            phased[at.iter().zip(&steps).map(|(at, step)| at * step).sum::<usize>()] = weight;
        }
        let phased = Value::from_floats(&[split[..4].iter().product(), inputs_per_group, taps[0], taps[1]], phased);

        let after = |axis: usize| (crops[axis].0 + crops[axis].1).div_ceil(stride[axis]).saturating_sub(dims[2 + axis]);
        let sliding = Sliding::padded(Padding::Explicit(vec![taps[0] - 1, taps[1] - 1, after(0), after(1)]));
        let x = self.reshape(x, &dims)?;
        let (conv, shape) = Self::describe_conv(&x, &phased, None, groups, &sliding)?;
        let phases = self.emit(Op::Conv(Conv { zero_filled: count > weights.count(), ..conv }), &[&x], &shape)?;
        let whole = self.depth_to_space(&phases, stride, true)?;
        let rows = self.slice(&whole, 2, crops[0].0..crops[0].0 + crops[0].1)?;
        self.slice(&rows, 3, crops[1].0..crops[1].0 + crops[1].1)
    }
}
