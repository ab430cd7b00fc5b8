//! The shapes of planes on a software renderer.
//!
//! A small tensor is one narrow column, which lies in memory in the order in which it is drawn, and crosses many of the
//! squares that threads share out. A large one has a column for each group, so that all output groups read some pixels
//! while these are in the CPU's cache.

use std::ops::RangeInclusive;

/// It shades squares of this side at once.
const SHADED: usize = 4;
/// It shares out squares of 64 texels a side among its threads, so a draw should have several times as many rows.
const COLUMN_ROWS: usize = 256;
/// A tensor with no more texels stays in a CPU's cache while one output group after another reads it.
const CACHED_TEXELS: usize = 1 << 15;
/// With more cells, a band of a staged layer no longer stays there from one stage to the next.
pub const BAND_CELLS: usize = 1024;

/// The width of a plane of `count` cells, and how many lie side by side. The tensor has so many `texels` and `group_ranges`.
pub fn plane_shape(count: usize, texels: usize, group_ranges: usize, stacked: bool) -> [usize; 2] {
    if group_ranges > 1 && texels > CACHED_TEXELS && count >= 64 {
        // A draw that writes only one column is faster if that is wide.
        return [
            thrifty_width(count, SHADED, SHADED..=if stacked { 16 } else { 64 }),
            group_ranges.next_power_of_two(),
        ];
    }
    let drawn = count * if stacked { group_ranges } else { 1 };
    let widest = (drawn / COLUMN_ROWS).next_power_of_two().clamp(SHADED, 512);
    let width = thrifty_width(count, 1, SHADED..=widest).min(count.next_power_of_two());
    [width, if stacked { (SHADED / width).max(1) } else { 1 }]
}

/// The widest power of two at which `count` cells leave few texels spare, if rows come `step` at a time.
pub fn thrifty_width(count: usize, step: usize, widths: RangeInclusive<usize>) -> usize {
    let mut powers = (widths.start().ilog2()..=widths.end().ilog2()).rev().map(|power| 1 << power);
    powers.find(|width| count.next_multiple_of(width * step) <= count + count / 10).unwrap_or(*widths.start())
}
