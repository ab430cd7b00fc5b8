//! Operators that the CPU describes with a small table per axis. The rules of slicing, padding, pooling and
//! resizing then live in one place, and no shader depends on a size.

use super::Dims;

/// Moves values without changing them: transposes, slices, pads, gathers, shuffles and most reshapes.
#[derive(Debug, Clone, PartialEq)]
pub struct Remap {
    /// For each coordinate of each output axis, its share of the source position; the four shares add up to that
    /// position. `None` on any axis selects `fill`.
    pub shares: [Vec<Option<[u32; 4]>>; 4],
    /// Whether a sum of shares can run past the end of a source axis and carry into the next one.
    pub carries: bool,
    pub fill: f32,
}

impl Remap {
    /// Whether channel `c` comes from channel `c + 4 k`, for one `k`, so that whole texels can be moved.
    pub fn keeps_texels(&self) -> bool {
        let Some(first) = self.shares[1][0] else { return false };
        let in_order =
            (0..).zip(&self.shares[1]).all(|(c, &share)| share == Some([first[0], first[1] + c, first[2], first[3]]));
        let aligned = [0, 2, 3].iter().all(|&axis| self.shares[axis].iter().flatten().all(|share| share[1] % 4 == 0));
        !self.carries && first[1] % 4 == 0 && in_order && aligned
    }

    /// The top and left margins, if all this does is to surround the source's pixels with zeros, or with copies of
    /// the nearest one.
    pub fn as_padding(&self, source: Dims, repeats_edge: bool) -> Option<[usize; 2]> {
        let margin = |axis: usize| {
            let shares = &self.shares[axis];
            let share_of = |at: usize| std::array::from_fn(|other| if other == axis { at as u32 } else { 0 });
            let before = match repeats_edge {
                true => shares.iter().skip(1).take_while(|&&share| share == Some([0; 4])).count(),
                false => shares.iter().take_while(|share| share.is_none()).count(),
            };
            let expected = |index: usize| match repeats_edge {
                true => Some(share_of(index.saturating_sub(before).min(source[axis].checked_sub(1)?))),
                false => index.checked_sub(before).filter(|&at| at < source[axis]).map(share_of),
            };
            let whole = shares.len() >= before + source[axis] && (axis >= 2 || shares.len() == source[axis]);
            (whole && shares.iter().enumerate().all(|(index, &share)| share == expected(index))).then_some(before)
        };
        let [_, _, top, left] = [margin(0)?, margin(1)?, margin(2)?, margin(3)?];
        (repeats_edge || self.fill == 0.0).then_some([top, left])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Combine {
    /// The weighted sum.
    Sum,
    /// The largest value; weights are ignored.
    Max,
    /// The weighted sum of the squared distances from the weighted sum.
    Variance,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tap {
    pub index: u32,
    /// A weight of zero drops the tap from a sum, even where the value is infinite.
    pub weight: f32,
}

/// Combines a few values along one axis: pooling, reductions and interpolation.
#[derive(Debug, Clone, PartialEq)]
pub struct Resample {
    pub axis: usize,
    pub combine: Combine,
    /// How many taps each output coordinate has.
    pub width: usize,
    pub taps: Vec<Tap>,
}

impl Resample {
    pub fn taps_of(&self, at: usize) -> &[Tap] {
        &self.taps[at * self.width..][..self.width]
    }
}
