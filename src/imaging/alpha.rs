//! Transparency. The colour under a transparent pixel is arbitrary, and often black: let into a sum, it shows as a
//! dark fringe. These recipes keep it out. They do not premultiply, so that a result's colours stay exact.

use super::filters::Filter;
use super::planes;
use super::planes::Edge;
use crate::data::error::Result;
use crate::graph::{Builder, Expr, Interpolation, Value};

/// What a transparent pixel weighs: too little to see, but enough to divide by, even in half floats.
const LEAST_WEIGHT: f32 = 1.0 / 16_384.0;
/// The least alpha that resampled colours are divided by.
const LEAST_TOTAL: f32 = 1.0 / 32.0;
/// How far visible colours are spread under the transparent pixels beside them.
const SPREAD_RADIUS: usize = 5;

/// Runs `enlarge_colour` on the colour channels, and resamples alpha to match.
pub(super) fn enlarge(
    graph: &mut Builder,
    picture: &Value,
    [scale, frames_late]: [usize; 2],
    enlarge_colour: impl FnOnce(&mut Builder, &Value) -> Result<Value>,
) -> Result<Value> {
    let Some((colour, alpha)) = split(graph, picture)? else { return enlarge_colour(graph, picture) };
    let colour = spread(graph, &colour, &alpha)?;
    let colour = enlarge_colour(graph, &colour)?;

    let alpha = graph.delayed(&alpha, frames_late)?;
    let alpha = planes::enlarge(graph, &alpha, scale)?;
    let alpha = graph.eval(alpha.clamp(0.0, 1.0))?;
    graph.concat(&[colour, alpha], 1)
}

/// Gives `work` the picture as RGBA, and takes its own channels from the result.
pub(super) fn in_rgba(
    graph: &mut Builder,
    picture: &Value,
    work: impl FnOnce(&mut Builder, &Value) -> Result<Value>,
) -> Result<Value> {
    let channels = picture.shape()[1];
    let source = |at: usize| {
        if at < 3 { Some(if channels < 3 { 0 } else { at }) } else { channels.is_multiple_of(2).then(|| channels - 1) }
    };
    let rgba = graph.select(picture, 1, 4, 1.0, source)?;
    let result = work(graph, &rgba)?;
    if channels >= 3 {
        return graph.slice(&result, 1, 0..channels);
    }
    let (colour, alpha) = (graph.slice(&result, 1, 0..3)?, graph.slice(&result, 1, 3..4)?);
    let grey = planes::mix(graph, &colour, &[planes::LUMA])?;
    graph.concat(&[grey, alpha][..channels], 1)
}

/// Resamples a picture to these rows and columns.
pub(super) fn resize(how: Interpolation, graph: &mut Builder, picture: &Value, size: [usize; 2]) -> Result<Value> {
    if picture.shape()[2..] == size {
        return Ok(picture.clone());
    }
    let Some((colour, alpha)) = split(graph, picture)? else { return planes::resize_with(how, graph, picture, size) };
    // Shrinking reaches further than colours are spread, so each is weighed by its alpha. The cubic's negative lobes
    // can cancel those weights, and where little of them is left the plain result takes over.
    let plain = spread(graph, &colour, &alpha)?;
    let plain = planes::resize_with(how, graph, &plain, size)?;
    let weighted = graph.eval(&colour * &alpha)?;
    let weighted = planes::resize_with(how, graph, &weighted, size)?;
    let alpha = planes::resize_with(how, graph, &alpha, size)?;
    let total = graph.eval(alpha.max(LEAST_TOTAL))?;
    let colour = graph.eval((&weighted + &plain * (&total - &alpha)) / &total)?;
    let alpha = graph.eval(alpha.clamp(0.0, 1.0))?;
    graph.concat(&[colour, alpha], 1)
}

/// The colours, with the visible ones spread under the transparent pixels beside them.
fn spread(graph: &mut Builder, colour: &Value, alpha: &Value) -> Result<Value> {
    let nearest_counts_most = Filter::blur(SPREAD_RADIUS, |distance| (-distance).exp());
    let spread = weighted_mean(graph, colour, alpha, &nearest_counts_most, Edge::Clamp)?;
    graph.eval(&spread + (colour - &spread) * visibility(alpha))
}

pub(super) fn filter(graph: &mut Builder, picture: &Value, filter: &Filter, edge: Edge) -> Result<Value> {
    let Some((colour, alpha)) = split(graph, picture)? else { return planes::convolve(graph, picture, filter, edge) };
    if filter.is_blur() {
        let mean = filter.normalised();
        let colour = weighted_mean(graph, &colour, &alpha, &mean, edge)?;
        let colour = graph.eval(planes::rescaled(&colour, filter.sum(), 0.0))?;
        let alpha = planes::convolve(graph, &alpha, &mean, edge)?;
        return graph.concat(&[colour, alpha], 1);
    }
    // An edge finder would make an opaque picture transparent, so alpha stays. Each hidden neighbour counts as the
    // pixel's own colour: filter(colour * visible) + colour * filter(hidden).
    let visible = graph.eval(visibility(&alpha))?;
    let shown = planes::convolve(graph, &colour * &visible, filter, edge)?;
    let hidden = planes::convolve(graph, &visible * -1.0 + 1.0, filter, edge)?;
    let colour = graph.eval(&shown + &colour * &hidden)?;
    graph.concat(&[colour, alpha], 1)
}

/// The colour and the alpha of a picture that has both.
pub(super) fn split(graph: &mut Builder, picture: &Value) -> Result<Option<(Value, Value)>> {
    let channels @ (2 | 4) = picture.shape()[1] else { return Ok(None) };
    let colour = graph.slice(picture, 1, 0..channels - 1)?;
    Ok(Some((colour, graph.slice(picture, 1, channels - 1..channels)?)))
}

/// 1 wherever a pixel shows at all, and so has a colour that was meant.
fn visibility(alpha: &Value) -> Expr {
    planes::rescaled(alpha, 255.0, 0.0).clamp(0.0, 1.0)
}

/// blur(colour * alpha) / blur(alpha), for a `blur` whose weights sum to 1.
fn weighted_mean(graph: &mut Builder, colour: &Value, alpha: &Value, blur: &Filter, edge: Edge) -> Result<Value> {
    let weight = graph.eval(alpha.max(LEAST_WEIGHT))?;
    let sum = planes::convolve(graph, colour * &weight, blur, edge)?;
    let total = planes::convolve(graph, &weight, blur, edge)?;
    graph.eval(&sum / total.max(LEAST_WEIGHT))
}
