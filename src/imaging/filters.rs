//! The weights of a picture filter: the named ones, and the test that splits a filter into two passes.

use std::str::FromStr;

use crate::data::error::{Error, Result, bail, error};

/// The 2-D weights of a picture filter, row by row from the top.
///
/// They are applied as written, without a flip (cross-correlation). Where a side is even, the extra row or column
/// lies below or to the right of the pixel.
///
/// ```
/// use fragconv::imaging::Filter;
///
/// let blur: Filter = "gaussian:1.5".parse()?;
/// assert_eq!((blur.width(), blur.height()), (11, 11));
/// let slope = Filter::new(3, 1, vec![-0.5, 0.0, 0.5])?;
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    width: usize,
    height: usize,
    weights: Vec<f32>,
}

impl Filter {
    /// The names that [`str::parse`] takes. `R` is a radius in pixels, and a Gaussian reaches out 3 `SIGMA`.
    pub const NAMES: &[&str] =
        &["identity", "unsharp", "box:R", "gaussian:SIGMA", "sobel-x", "sobel-y", "laplacian", "emboss"];

    const MAX_RADIUS: usize = 512;

    /// A filter of `height` rows of `width` finite weights, with at most 1025 a side.
    pub fn new(width: usize, height: usize, weights: Vec<f32>) -> Result<Self> {
        let longest = 2 * Self::MAX_RADIUS + 1;
        if width.min(height) == 0 || width.max(height) > longest {
            bail!(Invalid, "a kernel has 1 to {longest} weights a side, not {width}x{height}");
        }
        if weights.len() != width * height {
            bail!(Invalid, "a {width}x{height} kernel cannot have {} weights", weights.len());
        }
        if let Some(at) = weights.iter().position(|weight| !weight.is_finite()) {
            let (row, column) = (at / width + 1, at % width + 1);
            bail!(Invalid, "the weight in row {row}, column {column} is {}", weights[at]);
        }
        Ok(Self { width, height, weights })
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The weights, row by row.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The filter that applies `across` along the rows and `down` along the columns.
    pub(super) fn product(across: &[f32], down: &[f32]) -> Self {
        let weights = down.iter().flat_map(|y| across.iter().map(move |x| x * y)).collect();
        Self { width: across.len(), height: down.len(), weights }
    }

    pub(super) fn sum(&self) -> f32 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() as f32
    }

    /// Whether each result is a weighted mean of its neighbours, up to a gain.
    pub(super) fn is_blur(&self) -> bool {
        self.weights.iter().all(|&weight| weight >= 0.0) && self.sum() > 0.0
    }

    /// The same filter with weights that sum to 1.
    pub(super) fn normalised(&self) -> Self {
        let sum = self.sum();
        Self { weights: self.weights.iter().map(|weight| weight / sum).collect(), ..*self }
    }

    /// A row and a column whose product is this filter, where there are such; else the filter itself.
    pub(super) fn passes(&self) -> Vec<Self> {
        let Some((at, &peak)) = self.weights.iter().enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())) else {
            return Vec::new();
        };
        if self.width == 1 || self.height == 1 || peak == 0.0 {
            return vec![self.clone()];
        }
        // If every row is a multiple of one row, it is a multiple of the row with the largest weight.
        let row = &self.weights[at - at % self.width..][..self.width];
        let gain: f32 = row.iter().map(|weight| weight.abs()).sum();
        // With a gain of 1 the first pass stays in range, even in half floats.
        let across: Vec<_> = row.iter().map(|weight| weight / gain).collect();
        let down: Vec<_> =
            self.weights[at % self.width..].iter().step_by(self.width).map(|w| w / peak * gain).collect();

        let total: f64 = self.weights.iter().map(|weight| f64::from(weight.abs())).sum();
        let product = Self::product(&across, &down);
        let error: f64 = product.weights.iter().zip(&self.weights).map(|(a, b)| f64::from((a - b).abs())).sum();
        if error <= 1e-6 * total {
            vec![Self::product(&across, &[1.0]), Self::product(&[1.0], &down)]
        } else {
            vec![self.clone()]
        }
    }

    /// A blur with the same `profile` on both axes, given as a function of the distance.
    pub(super) fn blur(radius: usize, profile: impl Fn(f64) -> f64) -> Self {
        let weights: Vec<_> = (0..=2 * radius).map(|at| profile(at.abs_diff(radius) as f64)).collect();
        let sum: f64 = weights.iter().sum();
        let line: Vec<_> = weights.iter().map(|weight| (weight / sum) as f32).collect();
        Self::product(&line, &line)
    }
}

impl FromStr for Filter {
    type Err = Error;

    /// Looks up one of [`Filter::NAMES`].
    fn from_str(text: &str) -> Result<Self> {
        let square = |rows: [[f32; 3]; 3]| Self::new(3, 3, rows.concat());
        let (corner, side) = (-1.0 / 6.0, -2.0 / 3.0);
        let (name, size) = text.split_once(':').unwrap_or((text, ""));
        match (name.to_lowercase().as_str(), size) {
            ("identity", "") => Self::new(1, 1, vec![1.0]),
            ("unsharp", "") => square([[corner, side, corner], [side, 13.0 / 3.0, side], [corner, side, corner]]),
            ("sobel-x", "") => Ok(Self::product(&[-1.0, 0.0, 1.0], &[1.0, 2.0, 1.0])),
            ("sobel-y", "") => Ok(Self::product(&[1.0, 2.0, 1.0], &[-1.0, 0.0, 1.0])),
            ("laplacian", "") => square([[0.0, 1.0, 0.0], [1.0, -4.0, 1.0], [0.0, 1.0, 0.0]]),
            ("emboss", "") => square([[-2.0, -1.0, 0.0], [-1.0, 1.0, 1.0], [0.0, 1.0, 2.0]]),
            ("box", _) => match size.parse() {
                Ok(radius @ ..=Self::MAX_RADIUS) => Ok(Self::blur(radius, |_| 1.0)),
                _ => Err(error!(Invalid, "{text}: give a whole radius from 0 to {}, as in box:2", Self::MAX_RADIUS)),
            },
            ("gaussian", _) => match size.parse::<f64>() {
                Ok(sigma) if sigma > 0.0 && sigma <= (Self::MAX_RADIUS / 3) as f64 => {
                    Ok(Self::blur((3.0 * sigma).ceil() as usize, |distance| (-0.5 * (distance / sigma).powi(2)).exp()))
                }
                _ => Err(error!(
                    Invalid,
                    "{text}: give a sigma above 0 and up to {}, as in gaussian:1.5",
                    Self::MAX_RADIUS / 3
                )),
            },
            _ => Err(error!(Invalid, "no kernel is named {text:?}. The names are {}", Self::NAMES.join(", "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Filter {
        name.parse().unwrap()
    }

    #[test]
    fn separable_filters_become_a_row_and_a_column() {
        let lopsided = Filter::product(&[1.0, 0.0, -3.0, 0.5], &[0.0, -2.0, 7.0]);
        for filter in [named("box:3"), named("gaussian:2.5"), named("gaussian:170"), named("sobel-y"), lopsided] {
            let [across, down] = &filter.passes()[..] else { panic!("{filter:?} takes two passes") };
            assert_eq!((across.width, across.height, down.width, down.height), (filter.width, 1, 1, filter.height));
            let product = Filter::product(&across.weights, &down.weights);
            assert!(product.weights.iter().zip(&filter.weights).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }

    #[test]
    fn other_filters_stay_whole() {
        let nearly = Filter::new(2, 2, vec![1.0, 2.0, 2.0, 4.001]).unwrap();
        let zeros = Filter::new(2, 2, vec![0.0; 4]).unwrap();
        for filter in [named("unsharp"), named("laplacian"), named("emboss"), named("identity"), nearly, zeros] {
            assert_eq!(filter.passes(), std::slice::from_ref(&filter));
        }
    }

    #[test]
    fn a_bad_size_is_refused() {
        for name in ["box", "box:-1", "box:1.5", "box:513", "gaussian:0", "gaussian:nan", "gaussian:1e9", "unsharp:2"] {
            assert!(name.parse::<Filter>().is_err(), "{name}");
        }
    }
}
