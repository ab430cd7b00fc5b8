//! A network whose size is built into its layers sees a large picture as overlapping windows of that size.

use std::ops::Range;

use crate::error::Result;
use crate::picture::{Picture, Samples};

/// The pixels at a window's inner edges that are only context, and are taken from its neighbour instead.
const MARGIN: usize = 16;

/// One window on one axis.
struct Span {
    seen: Range<usize>,
    kept: Range<usize>,
}

/// Runs `run` on parts of at most `window` rows and columns, and joins the results, which are `scale` times as large.
pub(super) fn run(
    picture: &Picture,
    window: [usize; 2],
    scale: usize,
    mut run: impl FnMut(&Picture) -> Result<Picture>,
) -> Result<Picture> {
    let (width, height, channels) = (picture.width(), picture.height(), picture.channels());
    let pixel = bytes(picture.samples()).len() / (width * height);
    let mut joined = zeros_like(picture.samples(), width * height * channels * scale * scale);
    for rows in spans(height, window[0]) {
        for columns in spans(width, window[1]) {
            let mut part = zeros_like(picture.samples(), rows.seen.len() * columns.seen.len() * channels);
            for (y, row) in rows.seen.clone().zip(bytes_mut(&mut part).chunks_exact_mut(columns.seen.len() * pixel)) {
                row.copy_from_slice(&bytes(picture.samples())[(y * width + columns.seen.start) * pixel..][..row.len()]);
            }
            let result = run(&Picture::new(columns.seen.len(), rows.seen.len(), channels, part)?)?;

            let length = columns.kept.len() * scale * pixel;
            for y in rows.kept.start * scale..rows.kept.end * scale {
                let from =
                    (y - rows.seen.start * scale) * result.width() + (columns.kept.start - columns.seen.start) * scale;
                let to = (y * width + columns.kept.start) * scale;
                bytes_mut(&mut joined)[to * pixel..][..length]
                    .copy_from_slice(&bytes(result.samples())[from * pixel..][..length]);
            }
        }
    }
    Picture::new(width * scale, height * scale, channels, joined)
}

/// All windows have one size, so that one plan serves them: the last is moved back to fit.
fn spans(length: usize, window: usize) -> Vec<Span> {
    let window = window.min(length);
    let margin = MARGIN.min(window / 4);
    let (mut spans, mut done) = (Vec::new(), 0_usize);
    while done < length {
        let start = done.saturating_sub(margin).min(length - window);
        let end = if start + window == length { length } else { start + window - margin };
        spans.push(Span { seen: start..start + window, kept: done..end });
        done = end;
    }
    spans
}

fn zeros_like(samples: &Samples, length: usize) -> Samples {
    match samples {
        Samples::U8(_) => Samples::U8(vec![0; length]),
        Samples::U16(_) => Samples::U16(vec![0; length]),
        Samples::F32(_) => Samples::F32(vec![0.0; length]),
    }
}

fn bytes(samples: &Samples) -> &[u8] {
    match samples {
        Samples::U8(values) => values,
        Samples::U16(values) => bytemuck::cast_slice(values),
        Samples::F32(values) => bytemuck::cast_slice(values),
    }
}

fn bytes_mut(samples: &mut Samples) -> &mut [u8] {
    match samples {
        Samples::U8(values) => values,
        Samples::U16(values) => bytemuck::cast_slice_mut(values),
        Samples::F32(values) => bytemuck::cast_slice_mut(values),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_cover_each_pixel_once_and_keep_their_margin() {
        for (length, window) in (1..150).flat_map(|length| (1..80).map(move |window| (length, window))) {
            let spans = spans(length, window);
            assert!(spans.iter().flat_map(|span| span.kept.clone()).eq(0..length));
            let margin = MARGIN.min(window / 4);
            for Span { seen, kept } in spans {
                assert_eq!(seen.len(), window.min(length));
                assert!(seen.start == 0 || kept.start >= seen.start + margin);
                assert!(seen.end == length || kept.end + margin <= seen.end);
            }
        }
    }
}
