//! The two cases in which a picture is cut into overlapping windows on the CPU, because tiling cannot serve them.

use std::ops::Range;

use crate::data::error::Result;
use crate::data::picture::{Picture, Samples};

/// The pixels at a fixed window's inner edges that are only context, and are taken from its neighbour instead.
const MARGIN: usize = 16;
/// The most pixels a side that one window of a wrapping filter contributes.
const WRAPPING_SIDE: usize = 1024;

/// Why and how a picture is cut. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
pub(super) enum Windows {
    /// A network has its size built into its layers, and takes at most this much of a picture.
    Fixed([usize; 2]),
    /// Filters wrap around, and reach this far. A tile at a corner would read all four corners, and so the whole
    /// picture; a window that itself wraps around holds just what is needed.
    Wrapping([usize; 2]),
}

/// One window on one axis.
struct Span {
    /// Past the picture's end, it starts again.
    seen: Range<usize>,
    /// How far into the window the kept pixels start.
    skipped: usize,
    kept: Range<usize>,
}

impl Windows {
    /// The windows for one effect of this `scale` and then another.
    pub fn chain(first: Option<Self>, scale: usize, next: Option<Self>) -> Option<Self> {
        let shrunk = |sides: [usize; 2]| sides.map(|side| (side / scale).max(1));
        match (first, next) {
            (Some(Self::Fixed(a)), Some(Self::Fixed(b))) => {
                Some(Self::Fixed([0, 1].map(|axis| a[axis].min(shrunk(b)[axis]))))
            }
            (Some(Self::Fixed(_)), _) => first,
            (_, Some(Self::Fixed(sides))) => Some(Self::Fixed(shrunk(sides))),
            (Some(Self::Wrapping(a)), Some(Self::Wrapping(b))) => Some(Self::Wrapping([a[0] + b[0], a[1] + b[1]])),
            _ => None,
        }
    }

    /// Runs `run` on each window, and joins the results, which are `scale` times as large.
    pub fn run(
        self,
        picture: &Picture,
        scale: usize,
        mut run: impl FnMut(&Picture) -> Result<Picture>,
    ) -> Result<Picture> {
        let (width, height) = (picture.width(), picture.height());
        let pixel = bytes(picture.samples()).len() / (width * height);
        let mut joined = picture.blank_like(width * scale, height * scale, picture.channels())?;
        for rows in self.spans(0, height) {
            for columns in self.spans(1, width) {
                let result = run(&cut(picture, &rows.seen, &columns.seen)?)?;
                let length = columns.kept.len() * scale * pixel;
                for (y, row) in (rows.kept.start * scale..rows.kept.end * scale).zip(rows.skipped * scale..) {
                    let from = (row * result.width() + columns.skipped * scale) * pixel;
                    let to = (y * width + columns.kept.start) * scale * pixel;
                    bytes_mut(joined.samples_mut())[to..][..length]
                        .copy_from_slice(&bytes(result.samples())[from..][..length]);
                }
            }
        }
        Ok(joined)
    }

    /// All windows have one size, so that one plan serves them.
    fn spans(self, axis: usize, length: usize) -> Vec<Span> {
        match self {
            Self::Fixed(sides) => fixed_spans(length, sides[axis].min(length)),
            Self::Wrapping(_) if length <= WRAPPING_SIDE => fixed_spans(length, length),
            Self::Wrapping(reach) => {
                let (reach, step) = (reach[axis], length.div_ceil(length.div_ceil(WRAPPING_SIDE)));
                let span = |start: usize| {
                    let first = start + length - reach % length;
                    Span {
                        seen: first..first + step + 2 * reach,
                        skipped: reach,
                        kept: start..length.min(start + step),
                    }
                };
                (0..length).step_by(step).map(span).collect()
            }
        }
    }
}

/// The last window is moved back to fit.
fn fixed_spans(length: usize, window: usize) -> Vec<Span> {
    let margin = MARGIN.min(window / 4);
    let (mut spans, mut done) = (Vec::new(), 0_usize);
    while done < length {
        let start = done.saturating_sub(margin).min(length - window);
        let end = if start + window == length { length } else { start + window - margin };
        spans.push(Span { seen: start..start + window, skipped: done - start, kept: done..end });
        done = end;
    }
    spans
}

fn cut(picture: &Picture, rows: &Range<usize>, columns: &Range<usize>) -> Result<Picture> {
    let source = bytes(picture.samples());
    let line = source.len() / picture.height();
    let pixel = line / picture.width();
    let mut part = picture.blank_like(columns.len(), rows.len(), picture.channels())?;
    for (y, row) in rows.clone().zip(bytes_mut(part.samples_mut()).chunks_exact_mut(columns.len() * pixel)) {
        let endless = source[y % picture.height() * line..][..line].iter().cycle().skip(columns.start * pixel);
        row.iter_mut().zip(endless).for_each(|(target, &byte)| *target = byte);
    }
    Ok(part)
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
            let spans = Windows::Fixed([window; 2]).spans(0, length);
            assert!(spans.iter().flat_map(|span| span.kept.clone()).eq(0..length));
            let margin = MARGIN.min(window / 4);
            for Span { seen, kept, .. } in spans {
                assert_eq!(seen.len(), window.min(length));
                assert!(seen.start == 0 || kept.start >= seen.start + margin);
                assert!(seen.end == length || kept.end + margin <= seen.end);
            }
        }
    }
}
