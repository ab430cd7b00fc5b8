//! Tells pixel art by its few colours, its flat areas and its hard edges.

use std::collections::HashSet;

use super::Pixels;

const MOST_COLOURS: usize = 256;
/// With so few, a step between two others is shading, since smoothing an edge takes many more.
const FEW_COLOURS: usize = 32;
/// Rows, and as many columns.
const LINES: usize = 256;
/// A smaller step, in levels, belongs to a gradient.
const LEAST_STEP: u8 = 8;
/// Fewer steps say too little.
const LEAST_STEPS: usize = 24;

pub(super) fn is_pixel_art(pixels: Pixels) -> bool {
    let (size, channels) = ([pixels.picture.width(), pixels.picture.height()], pixels.picture.channels());
    let colour = |at: [usize; 2]| -> [u8; 4] {
        let shows = pixels.alpha(at) > 0.0;
        std::array::from_fn(
            |channel| if shows && channel < channels { pixels.sample(at, channel).round() as u8 } else { 0 },
        )
    };
    let (mut colours, [mut flat, mut steps, mut faint, mut blended]) = (HashSet::new(), [0; 4]);
    for axis in [0, 1] {
        for across in (0..size[1 - axis]).step_by(size[1 - axis].div_ceil(LINES)) {
            let line: Vec<_> = (0..size[axis])
                .map(|along| colour(if axis == 0 { [along, across] } else { [across, along] }))
                .collect();
            colours.extend(line.chunk_by(|a, b| a == b).map(|run| run[0]));
            if colours.len() > MOST_COLOURS {
                return false;
            }
            for &[before, here, after] in line.array_windows() {
                let is_between = |channel: usize| {
                    (before[channel].min(after[channel])..=before[channel].max(after[channel])).contains(&here[channel])
                };
                flat += usize::from(before == here);
                steps += usize::from(before != here);
                faint += usize::from(
                    before != here && (0..4).all(|channel| before[channel].abs_diff(here[channel]) < LEAST_STEP),
                );
                blended += usize::from(before != here && here != after && (0..4).all(is_between));
            }
        }
    }
    let most_blended = if colours.len() <= FEW_COLOURS { 0.25 } else { 0.12 };
    steps >= LEAST_STEPS && 2 * flat >= steps && 4 * faint <= steps && blended as f32 <= most_blended * steps as f32
}
