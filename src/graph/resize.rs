//! Resizing, with the meaning that ONNX gives it.

use super::builder::Builder;
use super::value::Value;
use crate::data::error::{Result, ensure};
use crate::data::op::Combine;

/// How an output coordinate maps to an input coordinate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coordinates {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixel,
    AlignCorners,
    Asymmetric,
    Crop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    HalfDown,
    HalfUp,
    Floor,
    Ceil,
    /// Down when enlarging and up when shrinking, as before opset 11.
    Legacy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interpolation {
    Nearest(Rounding),
    Linear,
    /// Keys' kernel with this coefficient.
    Cubic(f64),
}

#[derive(Debug, Clone, Copy)]
pub struct Resize {
    pub interpolation: Interpolation,
    pub coordinates: Coordinates,
    /// Widens the kernel when shrinking.
    pub antialias: bool,
    /// Drops taps outside the input, where otherwise the edge repeats.
    pub exclude_outside: bool,
    /// What a crop gives outside the input.
    pub outside: f32,
}

#[derive(Debug, Clone, Copy)]
pub struct ResizeAxis {
    pub axis: usize,
    pub length: usize,
    pub scale: f64,
    /// The start and end of a crop, as fractions of the axis.
    pub crop: [f64; 2],
}

impl Resize {
    fn source(&self, at: usize, size: usize, to: ResizeAxis) -> f64 {
        let (at, size, length) = (at as f64, size as f64, to.length as f64);
        let centred = (at + 0.5) / to.scale - 0.5;
        match self.coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if to.length == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => centred,
            Coordinates::HalfPixelSymmetric => centred + size / 2.0 * (1.0 - length / (to.scale * size)),
            Coordinates::TfHalfPixel => centred + 0.5,
            Coordinates::AlignCorners => at * (size - 1.0) / (length - 1.0),
            Coordinates::Asymmetric => at / to.scale,
            Coordinates::Crop if to.length == 1 => (to.crop[0] + to.crop[1]) / 2.0 * (size - 1.0),
            Coordinates::Crop => {
                at * (to.crop[1] - to.crop[0]) * (size - 1.0) / (length - 1.0) + to.crop[0] * (size - 1.0)
            }
        }
    }

    /// The kernel's height at `distance` from its centre.
    fn weight(&self, distance: f64) -> f64 {
        match (self.interpolation, distance.abs()) {
            (Interpolation::Cubic(a), d) if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            (Interpolation::Cubic(a), d) if d < 2.0 => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            (_, d) => (1.0 - d).max(0.0),
        }
    }
}

impl Rounding {
    fn round(self, at: f64, scale: f64) -> f64 {
        // A scale such as 1.2 is not exact in binary, so a coordinate meant to be whole or a half can just miss.
        let halves = (at * 2.0).round() / 2.0;
        let at = if (at - halves).abs() < 1e-6 { halves } else { at };
        match self {
            Self::HalfDown => (at - 0.5).ceil(),
            Self::HalfUp => (at + 0.5).floor(),
            Self::Ceil => at.ceil(),
            Self::Legacy if scale < 1.0 => at.ceil(),
            Self::Floor | Self::Legacy => at.floor(),
        }
    }
}

impl Builder {
    pub fn resize(&mut self, x: &Value, resize: &Resize, axes: &[ResizeAxis]) -> Result<Value> {
        let mut result = x.clone();
        for &to in axes {
            ensure!(
                to.length == 0 || (to.scale > 0.0 && to.scale.is_finite()),
                Invalid,
                "axis {} cannot be scaled by {}",
                to.axis,
                to.scale
            );
            ensure!(to.length == 0 || x.shape[to.axis] > 0, Invalid, "axis {} has no values to resize", to.axis);
            self.quotients.push(x.shape[to.axis] as f64 * to.scale);
            let cropped = resize.coordinates == Coordinates::Crop && to.crop != [0.0, 1.0];
            if to.length != x.shape[to.axis] || to.scale != 1.0 || cropped {
                result = self.resize_axis(&result, resize, to)?;
            }
        }
        if resize.coordinates == Coordinates::Crop {
            for &to in axes {
                let size = x.shape[to.axis];
                let inside = |at| (0.0..=size as f64 - 1.0).contains(&resize.source(at, size, to)).then_some(at);
                result = self.select(&result, to.axis, to.length, resize.outside, inside)?;
            }
        }
        Ok(result)
    }

    fn resize_axis(&mut self, x: &Value, resize: &Resize, to: ResizeAxis) -> Result<Value> {
        let size = x.shape[to.axis];
        let nearest = |at: f64| (at as usize).min(size - 1);
        let radius = match resize.interpolation {
            Interpolation::Nearest(rounding) => {
                let pick = |at| Some(nearest(rounding.round(resize.source(at, size, to), to.scale)));
                return self.select(x, to.axis, to.length, 0.0, pick);
            }
            Interpolation::Linear => 1.0,
            Interpolation::Cubic(_) => 2.0,
        };
        let narrowing = if resize.antialias { to.scale.min(1.0) } else { 1.0 };
        let reach = (radius / narrowing).ceil();
        let width = (2.0 * reach) as usize;
        let taps = |at: usize| {
            let centre = resize.source(at, size, to);
            let taps = (0..width).map(|tap| centre.floor() - reach + 1.0 + tap as f64);
            let taps = taps.filter(|tap| !resize.exclude_outside || (0.0..size as f64).contains(tap));
            let taps: Vec<_> = taps.map(|tap| (nearest(tap), resize.weight((tap - centre) * narrowing))).collect();
            let total: f64 = taps.iter().map(|&(_, weight)| weight).sum();
            taps.into_iter().map(|(index, weight)| (index, weight / total)).collect()
        };
        self.resample(x, (to.axis, to.length), (Combine::Sum, width), taps)
    }
}
