//! The two cases in which a picture is cut into overlapping windows on the CPU, because tiling cannot serve them.

use std::ops::Range;

use super::planes;
use crate::api::model::Model;
use crate::data::error::Result;
use crate::data::op::Op;
use crate::data::picture::{Picture, Samples};
use crate::graph::{Builder, Fusion, Schedule, TileLimits, Tiling, Value};

/// The pixels over which windows fade into each other if both are exact, but for where a network's strides fall.
const SHORT_FADE: usize = 8;
/// The most pixels a side that one window of a wrapping filter contributes.
const WRAPPING_SIDE: usize = 1024;
/// The most memory for running a network whole at another size than it was built for.
const WHOLE_BYTES: u64 = 1 << 30;

/// Why and how a picture is cut. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
pub(super) enum Windows {
    /// A network has its size built into its layers, and takes at most this much of a picture.
    Fixed([usize; 2]),
    /// The same, but only for a picture that is too large to be run whole.
    Fallback([usize; 2]),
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
    /// How many of the first kept pixels the window before keeps too.
    fade: usize,
}

impl Windows {
    /// The windows for one effect of this `scale` and then another.
    pub fn chain(first: Option<Self>, scale: usize, next: Option<Self>) -> Option<Self> {
        let shrunk = |sides: [usize; 2]| sides.map(|side| (side / scale).max(1));
        let sides =
            |windows| if let Some(Self::Fixed(sides) | Self::Fallback(sides)) = windows { Some(sides) } else { None };
        let smallest = [sides(first), sides(next).map(shrunk)].into_iter().flatten();
        match (smallest.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]), first, next) {
            (Some(sides), Some(Self::Fixed(_)), _) | (Some(sides), _, Some(Self::Fixed(_))) => Some(Self::Fixed(sides)),
            (Some(sides), ..) => Some(Self::Fallback(sides)),
            (_, Some(Self::Wrapping(a)), Some(Self::Wrapping(b))) => Some(Self::Wrapping([a[0] + b[0], a[1] + b[1]])),
            _ => None,
        }
    }

    /// Whether they come from a network's size.
    pub fn are_built_in(self) -> bool {
        !matches!(self, Self::Wrapping(_))
    }

    /// How far `model` sees in a window of `picture`, or `None` if it is run whole. It tells the user of a network's.
    pub fn sight(self, model: &Model, picture: &Picture) -> Result<Option<[usize; 2]>> {
        let size @ [height, width] = [picture.height(), picture.width()];
        let (sides, reason) = match self {
            Self::Wrapping(reach) => return Ok(Some(reach)),
            Self::Fixed(sides) => (sides, "the network has its size built in"),
            Self::Fallback(_) if fits_whole(model, picture.channels(), size) => return Ok(None),
            Self::Fallback(sides) => (sides, "the network would take too much memory for the whole picture"),
        };
        let window @ [rows, columns] = [0, 1].map(|axis| sides[axis].min(size[axis]));
        let (builder, output) = build(model, picture.channels(), window)?;
        let sight = sight_of(builder, output)?;
        let told = format!("{reason}, so {width}x{height} is run in windows of {columns}x{rows}");
        if (0..2).any(|axis| window[axis] < size[axis] && !can_overlap(sight[axis], window[axis])) {
            log::warn!("{told}. It sees too far for them to agree, so the result is not that of one run");
        } else if window != size {
            log::info!("{told}, which overlap as far as it sees");
        }
        Ok(Some(sight))
    }

    /// Runs `run` on each window, and joins the results, which are `scale` times as large.
    pub fn run(
        self,
        picture: &Picture,
        scale: usize,
        sight: [usize; 2],
        mut run: impl FnMut(&Picture) -> Result<Picture>,
    ) -> Result<Picture> {
        let size = [picture.height(), picture.width()];
        let [down, across] = [0, 1].map(|axis| self.spans(axis, size[axis], sight[axis]));
        join(0, &down, scale, |rows| join(1, &across, scale, |columns| run(&cut(picture, &rows.seen, &columns.seen)?)))
    }

    /// All windows have one size, so that one plan serves them.
    fn spans(self, axis: usize, length: usize, sight: usize) -> Vec<Span> {
        match self {
            Self::Fixed(sides) | Self::Fallback(sides) => fixed_spans(length, sides[axis].min(length), sight),
            Self::Wrapping(_) if length <= WRAPPING_SIDE => fixed_spans(length, length, 0),
            Self::Wrapping(reach) => {
                let (reach, step) = (reach[axis], length.div_ceil(length.div_ceil(WRAPPING_SIDE)));
                let span = |start: usize| {
                    let first = start + length - reach % length;
                    Span {
                        seen: first..first + step + 2 * reach,
                        skipped: reach,
                        kept: start..length.min(start + step),
                        fade: 0,
                    }
                };
                (0..length).step_by(step).map(span).collect()
            }
        }
    }
}

fn build(model: &Model, channels: usize, [rows, columns]: [usize; 2]) -> Result<(Builder, Value)> {
    let mut builder = Builder::default();
    let input = builder.input(0, &[1, channels, rows, columns], false)?;
    planes::outline(&mut builder, model, &input).map(|output| (builder, output))
}

fn fits_whole(model: &Model, channels: usize, size: [usize; 2]) -> bool {
    let graph = build(model, channels, size).and_then(|(builder, output)| builder.finish(&[output], Fusion::Any));
    graph.is_ok_and(|graph| Schedule::new(&graph, None, TileLimits::DEFAULT).peak_bytes() <= WHOLE_BYTES)
}

/// Whether windows can overlap by all that a network sees, and still leave some of their own.
pub(super) fn can_overlap(sight: usize, window: usize) -> bool {
    sight * 8 <= window * 3
}

/// How many rows and columns to each side the pixel in the middle of `output` depends on.
pub(super) fn sight_of(builder: Builder, output: Value) -> Result<[usize; 2]> {
    let graph = builder.finish(&[output], Fusion::Any)?;
    let pixel = Tiling::choose(&graph, Some(1), TileLimits { side: usize::MAX, bytes: u64::MAX }).middle(&graph);
    let read = pixel.nodes.iter().find(|node| matches!(node.op, Op::Input { .. }));
    Ok(read.map_or([0; 2], |node| [0, 1].map(|axis| node.dims[2 + axis] / 2)))
}

/// A window's inner edges are left out as far as the network sees, which makes the rest exact. If it sees too far for
/// that, as with global pooling, neighbours differ and fade into each other slowly. The last is moved back to fit.
fn fixed_spans(length: usize, window: usize, sight: usize) -> Vec<Span> {
    let (margin, fade) = match can_overlap(sight, window) {
        true => (sight, SHORT_FADE.min((window - 2 * sight) / 4)),
        false => (window / 8, window / 3),
    };
    let (mut spans, mut done) = (Vec::new(), 0_usize);
    while done < length {
        let first = done.saturating_sub(fade);
        let start = first.saturating_sub(margin).min(length - window);
        let end = if start + window == length { length } else { start + window - margin };
        spans.push(Span { seen: start..start + window, skipped: first - start, kept: first..end, fade: done - first });
        done = end;
    }
    spans
}

/// Joins the result for each span, downwards for `axis` 0 and else across.
fn join(
    axis: usize,
    spans: &[Span],
    scale: usize,
    mut result: impl FnMut(&Span) -> Result<Picture>,
) -> Result<Picture> {
    let mut joined: Option<Picture> = None;
    for span in spans {
        let part = result(span)?;
        let mut size = [part.height(), part.width()];
        size[axis] = spans[spans.len() - 1].kept.end * scale;
        let mut whole = joined.map_or_else(|| part.blank_like(size[1], size[0], part.channels()), Ok)?;
        let (lines, step) = if axis == 0 { (1, size[1] * part.channels()) } else { (size[0], part.channels()) };
        let paste = Paste { span, scale, lines, step };
        match (whole.samples_mut(), part.samples()) {
            (Samples::U8(to), Samples::U8(from)) => paste.apply(to, from, |value| value.round() as u8),
            (Samples::U16(to), Samples::U16(from)) => paste.apply(to, from, |value| value.round() as u16),
            (Samples::F32(to), Samples::F32(from)) => paste.apply(to, from, |value| value),
            _ => unreachable!("all windows have the picture's kind of samples"),
        }
        joined = Some(whole);
    }
    Ok(joined.expect("a picture has at least one window"))
}

/// Lays a span's result over the whole. Both are `lines` runs along its axis, of `step` samples for each position.
struct Paste<'a> {
    span: &'a Span,
    scale: usize,
    lines: usize,
    step: usize,
}

impl Paste<'_> {
    fn apply<T: Copy + Into<f32>>(&self, whole: &mut [T], part: &[T], round: impl Fn(f32) -> T) {
        let Self { span, scale, lines, step } = *self;
        let (unit, fade) = (scale * step, span.fade * scale);
        for (to, from) in whole.chunks_exact_mut(whole.len() / lines).zip(part.chunks_exact(part.len() / lines)) {
            let to = &mut to[span.kept.start * unit..span.kept.end * unit];
            let from = &from[span.skipped * unit..][..to.len()];
            for (at, (old, &new)) in to.iter_mut().zip(from).take(fade * step).enumerate() {
                let (before, share): (f32, _) = ((*old).into(), ((at / step) as f32 + 0.5) / fade as f32);
                *old = round(before + share * (new.into() - before));
            }
            to[fade * step..].copy_from_slice(&from[fade * step..]);
        }
    }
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
            let sight = length % 40;
            let spans = Windows::Fixed([window; 2]).spans(0, length, sight);
            assert!(spans.iter().flat_map(|span| span.kept.clone().skip(span.fade)).eq(0..length));
            let margin = if sight * 8 <= window * 3 { sight } else { window / 8 };
            for Span { seen, kept, .. } in spans {
                assert_eq!(seen.len(), window.min(length));
                assert!(seen.start == 0 || kept.start >= seen.start + margin);
                assert!(seen.end == length || kept.end + margin <= seen.end);
            }
        }
    }
}
