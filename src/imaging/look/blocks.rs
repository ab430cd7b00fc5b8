//! Finds noise and old JPEG compression in the cosine transforms of 8x8 blocks of luma.
//!
//! Noise is as strong at high frequencies as at lower ones, even in the calmest blocks, where a picture's own detail
//! falls off. Compression leaves each coefficient near a multiple of its step, if the blocks lie on its grid.

use std::array::from_fn;
use std::collections::HashSet;
use std::f32::consts::{PI, TAU};
use std::ops::RangeInclusive;

use super::Pixels;
use crate::imaging::built_in::Denoise;

const MOST_BLOCKS: usize = 2048;
const LEAST_BLOCKS: usize = 24;
/// With fewer, fur cannot be told from noise that has been compressed.
const BLOCKS_FOR_LOW_NOISE: usize = 128;
/// By chance, the chi-square of [`unevenness`] passes this for under one picture in a hundred.
const UNEVEN_BY_CHANCE: f32 = 105.0;
/// The lowest frequencies, and libjpeg's step for each at a quality of 50.
const STEPS: [([usize; 2], f32); 9] = [
    ([0, 1], 11.0),
    ([1, 0], 12.0),
    ([1, 1], 12.0),
    ([0, 2], 10.0),
    ([2, 0], 14.0),
    ([1, 2], 14.0),
    ([2, 1], 13.0),
    ([0, 3], 16.0),
    ([3, 0], 14.0),
];

/// By row and column.
type Block = [[f32; 8]; 8];

/// The thresholds in this file gave the best gains on photographs that the models were not trained on.
#[derive(Debug)]
pub(super) struct Damage {
    /// The level that its noise calls for.
    pub noise: Denoise,
    /// The same for WebP or a video codec, whose steps are hidden by prediction, but whose blocks of four pixels still show.
    pub blocks: Denoise,
    /// On libjpeg's scale.
    pub quality: Option<u8>,
}

pub(super) fn damage(pixels: Pixels, is_jpeg: bool) -> Option<Damage> {
    let (blocks, is_drawn) = Some(spectra(pixels, [0, 0])).filter(|(blocks, _)| blocks.len() >= LEAST_BLOCKS)?;
    let steps = [0, 1].map(|axis| Steps::along(pixels, axis));
    // A halved JPEG has such a grid too, but a fainter one with mild steps, and has lost no detail at this size.
    let blockiness = match (is_abrupt(&steps), is_soft(&blocks), unevenness(&steps)) {
        (true, true, 0.001..) => Denoise::Medium,
        (true, false, 0.015..) => Denoise::Light,
        _ => Denoise::None,
    };
    // A crop or a screenshot has moved the grid.
    let moved = Some(steps.map(|Steps { sums, .. }| (0..8).max_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(0)))
        .filter(|&start| start != [0, 0]);
    let quality = quality(&blocks).into_iter().chain(moved.and_then(|start| quality(&spectra(pixels, start).0))).min();
    let can_tell = !is_drawn && (!is_jpeg || blocks.len() >= BLOCKS_FOR_LOW_NOISE);
    Some(Damage { noise: if can_tell { noise(blocks) } else { Denoise::None }, blocks: blockiness, quality })
}

/// Of blocks all over the picture, less those that are blank, clipped or transparent, or that repeat another.
///
/// Also says whether many have strokes on an even ground. Small text has the spectrum of noise, but not its pixels.
fn spectra(pixels: Pixels, start: [usize; 2]) -> (Vec<Block>, bool) {
    let size = [pixels.picture.width(), pixels.picture.height()];
    let [across, down] = [0, 1].map(|axis| size[axis].saturating_sub(start[axis]) / 8);
    let count = (across * down).min(MOST_BLOCKS);
    let basis: Block = from_fn(|frequency| {
        from_fn(|at| {
            ((2 * at + 1) as f32 * frequency as f32 * PI / 16.0).cos()
                * if frequency == 0 { 0.125_f32.sqrt() } else { 0.5 }
        })
    });
    // Transforms the rows, and transposes.
    let turn = |block: Block| -> Block { basis.map(|wave| block.map(|row| (0..8).map(|at| row[at] * wave[at]).sum())) };
    let (mut seen, mut spectra, [mut drawn, mut others]) = (HashSet::new(), Vec::new(), [0; 2]);
    for index in (0..count).map(|index| (index as u64 * (across * down) as u64 / count as u64) as usize) {
        let [left, top] = [start[0] + index % across * 8, start[1] + index / across * 8];
        let block: Block = from_fn(|y| from_fn(|x| pixels.luma([left + x, top + y])));
        let (all, corners) = (block.as_flattened(), [[0, 0], [7, 0], [0, 7], [7, 7]]);
        let is_whole = all.iter().filter(|luma| !(0.5..254.5).contains(*luma)).count() < 8
            && all.iter().all(|luma| luma.is_finite())
            && corners.iter().all(|[x, y]| pixels.alpha([left + x, top + y]) > 128.0);
        let repeats = all.array_windows().filter(|[a, b]| a == b).count();
        match repeats {
            63 => continue,
            28.. => drawn += 1,
            _ => others += 1,
        }
        if is_whole && seen.insert(block.map(|row| row.map(f32::to_bits))) {
            spectra.push(turn(turn(block)));
        }
    }
    (spectra, 2 * drawn > others)
}

/// The mean square of the coefficients whose two frequencies add up to one of `sums`.
fn power(block: &Block, sums: RangeInclusive<usize>) -> f32 {
    let band = (0..64).filter(|at| sums.contains(&(at / 8 + at % 8))).map(|at| block[at / 8][at % 8].powi(2));
    band.clone().sum::<f32>() / band.count() as f32
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_unstable_by(f32::total_cmp);
    values[values.len() / 2]
}

fn noise(mut blocks: Vec<Block>) -> Denoise {
    // Chosen by other frequencies than are measured, the calmest blocks have as much noise as any.
    blocks.sort_by_cached_key(|block| power(block, 1..=2).to_bits());
    let calm = &blocks[..(blocks.len() / 6).max(LEAST_BLOCKS / 2)];
    let [low, middle, high, highest] = [3..=4, 5..=6, 9..=14, 12..=14]
        .map(|sums| median(calm.iter().map(|block| power(block, sums.clone())).collect()).sqrt());
    // Noise is worth removing only if it is a fair share of the detail that the usual weights would sharpen.
    let detail = (blocks.iter().map(|block| power(block, 5..=9)).sum::<f32>() / blocks.len() as f32).sqrt();
    log::trace!(
        "its calmest blocks have {low:.1}, {middle:.1} and {high:.1} levels at rising frequencies; all have {detail:.1}"
    );
    level_for([low, middle, high, highest], detail, blocks.len())
}

fn level_for([low, middle, high, highest]: [f32; 4], detail: f32, blocks: usize) -> Denoise {
    // Compression removes the highest frequencies of noise.
    let is_noise = |level: f32, least: f32, below: f32| level >= least && level >= below && level >= 0.3 * detail;
    let is_grainy =
        is_noise(high, 2.0, 0.65 * middle) || (blocks >= BLOCKS_FOR_LOW_NOISE && is_noise(middle, 1.0, 0.85 * low));
    // In sand or foliage no block is calm. The weights for grain would smooth it, and the usual ones sharpen its noise.
    let is_rough = middle > 0.75 * detail && high < 0.8 * low;
    let levels_off = blocks >= BLOCKS_FOR_LOW_NOISE && high >= 2.0 && (high >= 0.65 * middle || highest >= 0.75 * high);
    match (is_grainy, is_rough, high) {
        (true, true, 11.4..) => Denoise::Strong,
        (true, true, 5.0..) => Denoise::Medium,
        (true, false, _) if middle >= 2.0 => Denoise::Grain,
        _ if is_grainy || levels_off => Denoise::Light,
        _ => Denoise::None,
    }
}

/// The steps in luma before every eighth pixel, for each of the first eight.
#[derive(Default)]
struct Steps {
    /// Of the small ones.
    sums: [f32; 8],
    /// By the octave of how much a step differs from that in the next line. A straight edge so counts as none.
    counts: [[f32; 6]; 8],
}

impl Steps {
    fn along(pixels: Pixels, axis: usize) -> Self {
        let (size, mut all) = ([pixels.picture.width(), pixels.picture.height()], Self::default());
        let length = size[axis].saturating_sub(3).min(2048) / 8 * 8;
        let steps_in = |across: usize| {
            let luma = |along| pixels.luma(if axis == 0 { [along, across] } else { [across, along] });
            let line: Vec<_> = (0..size[axis].min(length + 3)).map(luma).collect();
            Vec::from_iter(line.array_windows().map(|[a, b, c, d]| (c - b) - (b - a + d - c) / 2.0))
        };
        for across in (1..size[1 - axis]).step_by(size[1 - axis].div_ceil(128)) {
            for (at, (step, next)) in (2..).zip(steps_in(across - 1).into_iter().zip(steps_in(across))) {
                all.sums[at % 8] += step.abs().min(6.0);
                all.counts[at % 8][((1.0 + 2.0 * (step - next).abs()).log2().round() as usize).min(5)] += 1.0;
            }
        }
        all
    }
}

/// Pearson's chi-square of the counts, beyond chance and for each step. A codec that smooths its blocks' edges leaves
/// fewer small steps there and more large ones, which cancel in the sums. Even and odd pixels are taken apart, since
/// any twofold enlargement makes them differ.
fn unevenness(axes: &[Steps; 2]) -> f32 {
    let (mut chi_square, mut all) = (0.0, 1.0);
    for (steps, bin) in axes.iter().flat_map(|steps| (0..12).map(move |bin| (steps, bin))) {
        let counts = [0, 2, 4, 6].map(|phase| steps.counts[phase + bin % 2][bin / 2]);
        let mean = counts.iter().sum::<f32>() / 4.0;
        chi_square += counts.iter().map(|count| (count - mean).powi(2)).sum::<f32>() / mean.max(1.0);
        all += 4.0 * mean;
    }
    (chi_square - UNEVEN_BY_CHANCE) / all
}

/// Whether the largest steps gather where the smallest are rare.
fn is_abrupt(axes: &[Steps; 2]) -> bool {
    let agreement = |(steps, phase): (&Steps, usize)| {
        let at = |offset: usize, octave: usize| steps.counts[phase + offset][octave];
        let excess = |octave| at(0, octave) + at(4, octave) - at(2, octave) - at(6, octave);
        (excess(0) + excess(1)) * excess(5)
    };
    axes.iter().flat_map(|steps| [(steps, 0), (steps, 1)]).map(agreement).sum::<f32>() < 0.0
}

/// Whether blocks with detail have hardly any at the highest frequencies, beyond the rounding to whole levels.
fn is_soft(blocks: &[Block]) -> bool {
    let detailed = blocks.iter().filter(|block| power(block, 3..=5) > 1.5);
    let shares: Vec<_> = detailed.map(|block| (power(block, 10..=14) - 0.06) / power(block, 3..=5)).collect();
    shares.is_empty() || median(shares) < 0.02
}

fn quality(blocks: &[Block]) -> Option<u8> {
    // Drawings have favourite coefficients too, but their sharp edges fill the highest frequencies.
    let busy: Vec<_> =
        blocks.iter().filter(|block| power(block, 1..=2) > 100.0).map(|block| power(block, 12..=14)).collect();
    if !busy.is_empty() && median(busy) > 2.0 {
        return None;
    }
    let scales: Vec<_> = STEPS
        .iter()
        .filter_map(|&([y, x], usual)| Some(step(blocks.iter().map(|block| block[y][x]))? / usual))
        .collect();
    let scale = (scales.len() >= 4).then(|| median(scales))?;
    Some(if scale < 1.0 { 100.0 - 50.0 * scale } else { 50.0 / scale }.round() as u8)
}

/// The step whose multiples the coefficients lie nearest to, if that is no chance.
fn step(coefficients: impl Iterator<Item = f32>) -> Option<f32> {
    const BINS_A_LEVEL: f32 = 4.0;
    let mut counts = [0_u16; 1024];
    coefficients.for_each(|value| {
        counts.get_mut((value.abs() * BINS_A_LEVEL).round() as usize).into_iter().for_each(|count| *count += 1)
    });
    let bins: Vec<_> = (0_u16..)
        .zip(counts)
        .filter(|bin| bin.1 > 0)
        .map(|(at, count)| (f32::from(at) / BINS_A_LEVEL, f32::from(count)))
        .collect();
    let fits = (2..=160_u8).map(f32::from).filter_map(|step| {
        // Zero is a multiple of any step.
        let others = bins.iter().filter(|(value, _)| *value > step / 2.0);
        let (fit, count) = others
            .fold((0.0, 0.0), |(fit, all), (value, count)| (fit + count * (TAU * value / step).cos(), all + count));
        (fit > 0.3 * count && fit > 3.0 * f32::sqrt(count)).then_some((step, fit))
    });
    fits.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(step, _)| step)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are those of photographs of rough ground and leaves, which other levels made worse than bicubic does.
    #[test]
    fn noise_on_a_texture_is_neither_sharpened_nor_taken_for_all_of_it() {
        assert_eq!(level_for([14.2, 6.6, 4.2, 4.0], 12.8, 1024), Denoise::Light);
        assert_eq!(level_for([6.6, 5.9, 4.2, 3.2], 7.7, 600), Denoise::Light);
        assert_eq!(level_for([13.5, 11.6, 8.5, 7.3], 14.7, 600), Denoise::Medium);
        assert_eq!(level_for([22.8, 19.0, 15.1, 12.6], 22.0, 1024), Denoise::Strong);
        assert_eq!(level_for([12.0; 4], 12.5, 1024), Denoise::Grain);
    }
}
