//! Takes a network's small mask to the size of its picture, with edges that follow the picture's own.

use super::alpha;
use super::planes::{self, LUMA};
use crate::api::model::Model;
use crate::data::error::{Result, bail, ensure};
use crate::data::op::Combine;
use crate::data::port::Port;
use crate::data::tensor::Tensor;
use crate::graph::{Builder, Divisor, Expr, Interpolation, Padding, Pool, Reduction, Sliding, Value};

/// How far a mask's edge may be from the true one, in the mask's own pixels: a share of its longer side, within bounds.
const DOUBT: (f64, [f64; 2]) = (1.0 / 32.0, [1.5, 8.0]);
/// The variance of colour that counts as none.
const FAINT: f32 = 1e-4;
/// The longer side of the copies that are blurred.
const BLURRED_SIDE: usize = 256;

/// What is made of a picture and its mask.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Matte {
    /// The mask itself. A map, which has several channels or mostly shades, is only stretched.
    Mask,
    /// The picture, with the mask as its alpha.
    Cutout,
    /// The subject in front of its own surroundings, blurred.
    Blur,
    /// The subject in front of RGB, as `[height, width, 3]`. That is scaled to cover the picture, so one pixel is a colour.
    Over(Tensor),
}

impl Matte {
    /// A model of two inputs, the picture and the mask. Those and its output are `[1, height, width, channels]`, from 0
    /// to 1.
    pub fn model(&self) -> Model {
        let (matte, port) = (self.clone(), |name| Port::new(name, Some(vec![Some(1), None, None, None])));
        Model::from_recipe(vec![port("picture"), port("mask")], vec![port("result")], move |graph, inputs| {
            graph.set_name("matte");
            let (picture, mask) =
                (graph.transpose(&inputs[0], &[0, 3, 1, 2])?, graph.transpose(&inputs[1], &[0, 3, 1, 2])?);
            let result = matte.apply(graph, &picture, &mask)?;
            Ok(vec![graph.transpose(&result, &[0, 2, 3, 1])?])
        })
    }

    fn apply(&self, graph: &mut Builder, picture: &Value, mask: &Value) -> Result<Value> {
        let (size, channels) = (size_of(picture), mask.shape()[1]);
        let (colour, own_alpha) = alpha::split(graph, picture)?.map_or((picture.clone(), None), |(a, b)| (a, Some(b)));
        let rgb = graph.select(&colour, 1, 3, 0.0, |at| Some(at % colour.shape()[1]))?;
        // A mask that is as fine as the picture has its edges right.
        let is_coarse = channels == 1 && (0..2).any(|axis| size_of(mask)[axis] < size[axis]);
        let stretched = resized(graph, mask, size)?;
        let shown = if is_coarse { guided(graph, &rgb, mask)? } else { graph.eval(stretched.clamp(0.0, 1.0))? };
        if let Self::Mask = self {
            let share = if is_coarse { two_toned(graph, mask)? } else { return Ok(stretched) };
            return graph.eval(mix(&stretched, &shown, share));
        }
        ensure!(channels == 1, Invalid, "a cut-out needs a mask of one channel, not {channels}");
        let shown = own_alpha.iter().try_fold(shown, |shown, alpha| graph.eval(&shown * alpha))?;
        if let Self::Cutout = self {
            return graph.concat(&[colour, shown], 1);
        }
        let hidden = graph.eval(&shown * -1.0 + 1.0)?;
        let background = match self {
            Self::Over(background) => covering(graph, background, size)?,
            _ => blurred_where(graph, &rgb, &hidden, 6)?,
        };
        // An edge's pixels hold some of the old background. This estimate of the subject's part is Forte and Pitié's.
        let (front, back) = (blurred_where(graph, &rgb, &shown, 2)?, blurred_where(graph, &rgb, &hidden, 2)?);
        let subject = (&rgb - mix(&back, &front, &shown)) * &shown + &front;
        graph.eval(mix(&background, subject, &shown))
    }
}

/// As in GLSL.
fn mix(from: &Value, to: impl Into<Expr>, share: impl Into<Expr>) -> Expr {
    (to.into() - from) * share + from
}

/// 1 if nearly all of `mask` is black or white, and 0 for shades such as a depth map's.
fn two_toned(graph: &mut Builder, mask: &Value) -> Result<Expr> {
    let from_ends = graph.reduce(((mask - 0.5).abs() - 0.5).abs(), &[3, 2], Reduction::Mean)?;
    Ok((&from_ends * -20.0 + 3.0).clamp(0.0, 1.0))
}

fn steeper(graph: &mut Builder, mask: impl Into<Expr>, times: f32) -> Result<Value> {
    graph.eval((mask.into() * times + (1.0 - times) / 2.0).clamp(0.0, 1.0))
}

fn size_of(x: &Value) -> [usize; 2] {
    [x.shape()[2], x.shape()[3]]
}

fn resized(graph: &mut Builder, x: impl Into<Expr>, size: [usize; 2]) -> Result<Value> {
    let x = graph.eval(x)?;
    planes::resize_with(Interpolation::Linear, graph, &x, size)
}

/// `size` in proportion, with no side longer than `longest`.
fn within(size: [usize; 2], longest: usize) -> [usize; 2] {
    let scale = (longest as f64 / size[0].max(size[1]) as f64).min(1.0);
    size.map(|side| (side as f64 * scale).ceil() as usize)
}

fn mean(graph: &mut Builder, x: impl Into<Expr>, radius: usize) -> Result<Value> {
    let x = &graph.eval(x)?;
    let (kernel, sliding) = (vec![2 * radius + 1; 2], Sliding::padded(Padding::Explicit(vec![radius; 4])));
    graph.pool(x, &Pool { combine: Combine::Sum, kernel, sliding, ceil: false, divisor: Divisor::Inside })
}

/// The colours around each pixel, of those that `weight` counts.
fn blurred_where(graph: &mut Builder, rgb: &Value, weight: &Value, radius: usize) -> Result<Value> {
    // Where nothing counts, all do.
    let weight = graph.eval(weight + 1e-3)?;
    let weighted = graph.eval(rgb * &weight)?;
    let sums = graph.concat(&[weighted, weight], 1)?;
    let sums = resized(graph, &sums, within(size_of(rgb), BLURRED_SIDE))?;
    let sums = (0..2).try_fold(sums, |sums, _| mean(graph, &sums, radius))?;
    let (colours, total) = (graph.slice(&sums, 1, 0..3)?, graph.slice(&sums, 1, 3..4)?);
    resized(graph, &colours / &total, size_of(rgb))
}

fn covering(graph: &mut Builder, background: &Tensor, size: [usize; 2]) -> Result<Value> {
    let &[rows @ (1..), columns @ (1..), 3] = background.shape() else {
        bail!(Invalid, "a background is [height, width, 3], not {:?}", background.shape())
    };
    let planar =
        graph.transpose(&Value::from_floats(&[1, rows, columns, 3], background.data().into()), &[0, 3, 1, 2])?;
    if rows * columns == 1 {
        return Ok(planar);
    }
    let scale = f64::min(rows as f64 / size[0] as f64, columns as f64 / size[1] as f64);
    let middle = (2..4).try_fold(graph.uploaded(&planar)?, |x, axis| {
        let (all, kept) =
            (x.shape()[axis], ((size[axis - 2] as f64 * scale).round() as usize).clamp(1, x.shape()[axis]));
        graph.slice(&x, axis, (all - kept) / 2..(all + kept) / 2)
    })?;
    planes::resize_with(planes::CUBIC, graph, &middle, size)
}

/// The guided filter of He, Sun and Tang: around each pixel, the mask is taken to be linear in the colour. That is fitted
/// on a small copy, mainly to pixels that are far from the mask's edge, and applied to the picture near the edge.
fn guided(graph: &mut Builder, rgb: &Value, mask: &Value) -> Result<Value> {
    let longer = |size: [usize; 2]| size[0].max(size[1]) as f64;
    let (own, (share, [least, most])) = (longer(size_of(mask)), DOUBT);
    let small = within(size_of(rgb), (1.5 * own.max(256.0)) as usize);
    let doubt = ((own * share).clamp(least, most) * longer(small) / own).ceil() as usize;
    let radius = doubt * 5 / 2;
    // Red, green and blue are so alike that their covariances could not be inverted in 32 bits.
    let guide = planes::mix(graph, rgb, &[LUMA, [0.7, 0.0, -0.7], [-0.4, 0.8, -0.4]])?;
    let (colour, given) = (resized(graph, &guide, small)?, resized(graph, mask, small)?);
    let mask = steeper(graph, &given, 3.0)?;
    let around = mean(graph, &mask, doubt)?;
    let signed = graph.eval(&around * 2.0 + -1.0)?;
    let sure = (0..3).try_fold(signed, |x, _| graph.eval(&x * &x))?;
    // Masks err by taking too much, so what one leaves out counts for a little even near its edge.
    let weight = graph.eval(&sure + (&mask * -0.1 + 0.103))?;
    let total = mean(graph, &weight, radius)?;
    let weighted_mean =
        |graph: &mut Builder, x: Expr| mean(graph, x * &weight, radius).and_then(|sum| graph.eval(&sum / &total));
    let turned = |graph: &mut Builder, x: &Value, by: usize| graph.select(x, 1, 3, 0.0, |at| Some((at + by) % 3));
    // For each channel, the product of the other two.
    let others =
        |graph: &mut Builder, x: &Value, y: &Value| Result::<_>::Ok(&turned(graph, x, 1)? * &turned(graph, y, 2)?);
    let covariance = |graph: &mut Builder, product: Expr, of_means: Expr| {
        weighted_mean(graph, product).and_then(|mean| graph.eval(&mean - of_means))
    };
    let (mean_colour, mean_mask) = (weighted_mean(graph, (&colour).into())?, weighted_mean(graph, (&mask).into())?);
    let with_mask = covariance(graph, &colour * &mask, &mean_colour * &mean_mask)?;
    let diagonal = covariance(graph, &colour * &colour, &mean_colour * &mean_colour)?;
    let diagonal = graph.eval(&diagonal + FAINT)?;
    let (products, of_means) = (others(graph, &colour, &colour)?, others(graph, &mean_colour, &mean_colour)?);
    let off = covariance(graph, products, of_means)?;

    // Cramer's rule. Each channel of `off` and of its cofactors is the entry in the other two's row and column.
    let (on_diagonal, off_diagonal) = (others(graph, &diagonal, &diagonal)?, others(graph, &off, &off)?);
    let on_diagonal = graph.eval(on_diagonal - &off * &off)?;
    let off_diagonal = graph.eval(off_diagonal - &diagonal * &off)?;
    let (first, second) = (others(graph, &off_diagonal, &with_mask)?, others(graph, &with_mask, &off_diagonal)?);
    let crossed = graph.eval(&off * &off_diagonal)?;
    let determinant = &diagonal * &on_diagonal + &turned(graph, &crossed, 1)? + &turned(graph, &crossed, 2)?;
    let slopes = graph.eval((&on_diagonal * &with_mask + first + second) / determinant)?;
    graph.keep_exact(&slopes);

    let dot = |graph: &mut Builder, a: &Value, b: &Value| planes::mix(graph, a * b, &[[1.0; 3]]);
    let offset = &mean_mask - &dot(graph, &slopes, &mean_colour)?;
    let (slopes, offset) = (mean(graph, &slopes, radius / 2)?, mean(graph, offset, radius / 2)?);
    // Far from its edge, the mask stays.
    let stays = graph.eval(&sure * &sure)?;
    let slopes = resized(graph, &slopes * (&stays * -1.0 + 1.0), size_of(rgb))?;
    let offset = resized(graph, mix(&offset, &given, &stays), size_of(rgb))?;
    let explained = dot(graph, &slopes, &guide)?;
    steeper(graph, &explained + &offset, 2.0)
}
