//! Measures how well two fields fit together.
//!
//! Each field is smoothed down its columns onto the same rows. Two fields of one moment then differ only by the finest
//! detail, and two of different moments by the motion too, which shows as combs when they are woven.

use super::plane::Plane;

/// The side of the blocks that are measured, in smoothed samples. Each of those stands for 2x2 pixels.
const BLOCK: usize = 8;

/// A smoothed field, on the scale of 8 bits.
pub struct Field {
    samples: Vec<f32>,
    width: usize,
}

impl Field {
    /// For each block, the mean squared difference.
    pub fn distance(&self, other: &Self) -> Vec<f32> {
        let squares: Vec<_> = self.samples.iter().zip(&other.samples).map(|(a, b)| (a - b) * (a - b)).collect();
        block_means(&squares, self.width)
    }
}

pub struct Fields {
    /// The top field, and the bottom one.
    pub both: [Field; 2],
    /// For each block, the distance that the vertical detail within them accounts for.
    pub detail: Vec<f32>,
}

impl Fields {
    pub fn of(plane: Plane, frame: &[u8]) -> Self {
        let (width, pair) = (plane.width / 2, 2 * plane.channels);
        let unit = 1.0 / (pair << (plane.bits - 8)) as f32;
        let mut grey = Vec::with_capacity(width * plane.height);
        for y in 0..plane.height {
            grey.extend(plane.read(frame, y, 0).chunks_exact(pair).map(|samples| samples.iter().sum::<f32>() * unit));
        }
        let (mut top, mut bottom, mut detail) = (Vec::new(), Vec::new(), Vec::new());
        for y in (0..plane.height.saturating_sub(5)).step_by(2) {
            let [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5].map(|row| &grey[(y + row) * width..][..width]);
            top.extend((0..width).map(|x| (a[x] + 6.0 * c[x] + e[x]) / 8.0));
            bottom.extend((0..width).map(|x| (b[x] + d[x]) / 2.0));
            // For white noise, which is finer than most pictures, the fields' distance is 0.09 of these squares.
            let squares = |x: usize| (a[x] - 2.0 * c[x] + e[x]).powi(2) + (b[x] - 2.0 * d[x] + f[x]).powi(2);
            detail.extend((0..width).map(|x| 0.1 * squares(x)));
        }
        Self { both: [top, bottom].map(|samples| Field { samples, width }), detail: block_means(&detail, width) }
    }
}

/// What is left over at the right and at the bottom joins the last blocks.
fn block_means(values: &[f32], width: usize) -> Vec<f32> {
    let spans = |side: usize| {
        let blocks = (side / BLOCK).max(side.min(1));
        (0..blocks).map(move |block| block * BLOCK..if block + 1 == blocks { side } else { (block + 1) * BLOCK })
    };
    let mut means = Vec::new();
    for rows in spans(values.len() / width.max(1)) {
        for columns in spans(width) {
            let sum: f32 = rows.clone().flat_map(|y| &values[y * width..][columns.clone()]).sum();
            means.push(sum / (rows.len() * columns.len()) as f32);
        }
    }
    means
}
