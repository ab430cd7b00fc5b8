//! Lists a shader's fetches, weights and products in the order in which it takes them. All the arithmetic of indices
//! is here, so that a template only writes one line for each entry.
//!
//! A schedule is small, since it is hashed for every pass. It is spelled out only when a shader is rendered.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Serialize, Serializer};

use super::weights::{Shelf, Slice};
use crate::data::op::{Blob, Conv, chunks};
use crate::data::policy::Order;
use crate::plan::glsl::literal;

const LANES: [&str; 4] = ["x", "y", "z", "w"];

/// Some weights, and all that is done with them.
#[derive(Serialize, Default)]
struct Step {
    /// The input texels that are needed from here on.
    fetches: Vec<[usize; 2]>,
    /// As GLSL.
    weights: Vec<String>,
    products: Vec<Product>,
    /// The row and the column of its first tap, and its first output group.
    tap: [usize; 2],
    group: usize,
}

/// One multiply-add for each of some channels of a sum.
#[derive(Serialize)]
struct Product {
    sum: usize,
    channels: &'static str,
    /// Among the step's weights.
    weight: usize,
    texel: [usize; 2],
    /// Of the texel.
    lane: &'static str,
}

/// One register of an invocation: a pixel of its cell, for one output group.
#[derive(Serialize)]
struct Sum {
    index: usize,
    group: usize,
    y: usize,
    x: usize,
    bias: String,
}

/// The weights of one pass.
#[derive(Hash)]
pub struct PassWeights {
    shelf: Shelf,
    /// Their values, if these go into the text.
    literals: Option<(Blob, Range<usize>)>,
    /// How many turns are written out one by one, if there is no loop.
    unrolled: Option<usize>,
}

impl PassWeights {
    pub fn new(slice: &Slice, literals: Option<&Blob>, unrolled: bool) -> Self {
        Self {
            shelf: slice.shelf,
            literals: literals.map(|values| (values.clone(), slice.vectors.clone())),
            unrolled: (unrolled || literals.is_some()).then(|| slice.input_groups.len()),
        }
    }

    fn glsl(&self, index: usize) -> String {
        match &self.literals {
            Some((values, range)) => {
                format!("vec4({})", values.as_chunks::<4>().0[range.start + index].map(literal).join(", "))
            }
            None => format!("WEIGHT({index})"),
        }
    }

    /// One for each lane of the input.
    fn of_tap(&self, turn: usize, tap: usize, group: usize) -> impl Iterator<Item = String> {
        (0..self.shelf.lanes).map(move |lane| self.glsl(self.shelf.index(turn, tap, group, lane)))
    }

    fn turns(&self) -> Range<usize> {
        0..self.unrolled.unwrap_or(1)
    }
}

/// For `conv.glsl` and the templates that extend it.
#[derive(Hash)]
pub struct Schedule {
    pub weights: PassWeights,
    pub cell: [usize; 2],
    pub patch: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// What each weight vector of a tap multiplies.
    pub lanes: &'static [&'static str],
    /// An input texel holds four neighbouring pixels.
    pub wide: bool,
    pub order: Order,
}

impl Schedule {
    fn pixels(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        grid(self.cell)
    }

    /// The row and column of the texel that a pixel of the cell reads under a tap, and the lane for a weight's.
    fn read(&self, pixel: [usize; 2], tap: [usize; 2], lane: usize) -> (usize, usize, &'static str) {
        let [y, x] = [0, 1].map(|axis| pixel[axis] * self.stride[axis] + tap[axis] * self.dilation[axis]);
        if self.wide { (y, x - x % 4, LANES[x % 4]) } else { (y, x, self.lanes[lane]) }
    }

    /// Neighbouring pixels of a cell read many of the same texels, and each of those is fetched once.
    fn new_texels(&self, tap: [usize; 2], fetched: &mut HashSet<[usize; 2]>) -> Vec<[usize; 2]> {
        let texels = self.pixels().map(|pixel| self.read(pixel, tap, 0)).map(|(y, x, _)| [y, x]);
        texels.filter(|&texel| fetched.insert(texel)).collect()
    }

    fn steps_by_tap(&self, turn: usize) -> Vec<Step> {
        let (mut steps, mut fetched, pixels) = (Vec::new(), HashSet::new(), self.pixels().count());
        for (tap_index, tap) in grid(self.patch).enumerate() {
            for group in 0..self.weights.shelf.groups {
                let product = |[index, lane]: [usize; 2]| {
                    let (y, x, read) = self.read([index / self.cell[1], index % self.cell[1]], tap, lane);
                    Product { sum: group * pixels + index, channels: "xyzw", weight: lane, texel: [y, x], lane: read }
                };
                steps.push(Step {
                    fetches: self.new_texels(tap, &mut fetched),
                    weights: self.weights.of_tap(turn, tap_index, group).collect(),
                    products: grid([pixels, self.lanes.len()]).map(product).collect(),
                    tap,
                    group,
                });
            }
        }
        steps
    }

    fn steps_by_channel(&self, turn: usize) -> Vec<Step> {
        let (mut fetched, pixels) = (HashSet::new(), self.pixels().count());
        let sweeps: &[_] = match pixels {
            ..=2 => &["xyzw"],
            4 => &["xy", "zw"],
            _ => &LANES,
        };
        let step = |group: usize| {
            let mut products = Vec::new();
            for &channels in sweeps {
                for (weight, [tap, lane]) in grid([self.weights.shelf.taps, self.lanes.len()]).enumerate() {
                    products.extend(self.pixels().enumerate().map(|(index, pixel)| {
                        let (y, x, read) = self.read(pixel, [tap / self.patch[1], tap % self.patch[1]], lane);
                        let lane = if read == "xyzw" { channels } else { read };
                        Product { sum: group * pixels + index, channels, weight, texel: [y, x], lane }
                    }));
                }
            }
            Step {
                fetches: grid(self.patch).flat_map(|tap| self.new_texels(tap, &mut fetched)).collect(),
                weights: (0..self.weights.shelf.taps).flat_map(|tap| self.weights.of_tap(turn, tap, group)).collect(),
                products,
                ..Step::default()
            }
        };
        (0..self.weights.shelf.groups).map(step).collect()
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let steps = |turn| match self.order {
            Order::ByTap => self.steps_by_tap(turn),
            Order::ByChannel => self.steps_by_channel(turn),
        };
        let places = (0..self.weights.shelf.groups).flat_map(|group| self.pixels().map(move |pixel| (group, pixel)));
        let sum =
            |(index, (group, [y, x])): (_, (_, [usize; 2]))| Sum { index, group, y, x, bias: self.weights.glsl(group) };
        let (loops, turns) = (self.weights.unrolled.is_none(), self.weights.turns().map(steps).collect::<Vec<_>>());
        // A CPU finds addresses once, before the loop. A GPU has no registers to keep them in.
        let spots = if loops && self.order == Order::ByChannel { &turns[0][0].fetches[..] } else { &[] };
        minijinja::context! {
            loops,
            spots,
            turn_weights => self.weights.shelf.turn_weights(),
            sums => places.enumerate().map(sum).collect::<Vec<_>>(),
            turns,
        }
        .serialize(serializer)
    }
}

/// For `staged_multiply.glsl`, whose input texels are named by turn and cell.
#[derive(Hash)]
pub struct PointSchedule {
    pub weights: PassWeights,
    pub cells: usize,
}

impl Serialize for PointSchedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (weights, mut steps) = (&self.weights, Vec::new());
        // Two groups at a time, so that their sums can stay in a CPU's sixteen registers.
        for groups in chunks(0..weights.shelf.groups, 2) {
            for turn in weights.turns() {
                let mut products = Vec::new();
                for [cell, lane] in grid([self.cells, 4]) {
                    let product = |(index, group)| Product {
                        sum: group * self.cells + cell,
                        channels: "xyzw",
                        weight: 4 * index + lane,
                        texel: [turn, cell],
                        lane: LANES[lane],
                    };
                    products.extend(groups.clone().enumerate().map(product));
                }
                let weights = groups.clone().flat_map(|group| weights.of_tap(turn, 0, group)).collect();
                steps.push(Step { weights, products, ..Step::default() });
            }
        }
        steps[0].fetches = grid([weights.turns().len(), self.cells]).collect();
        minijinja::context! { loops => weights.unrolled.is_none(), turn_weights => weights.shelf.turn_weights(), steps }
            .serialize(serializer)
    }
}

/// How many input texels lie under a patch of the kernel at all the pixels of a cell.
pub fn texels_read(cell: [usize; 2], patch: [usize; 2], conv: &Conv, wide: bool) -> usize {
    let along = |axis: usize, texel: usize| {
        let read = |[pixel, tap]: [usize; 2]| (pixel * conv.stride[axis] + tap * conv.dilation[axis]) / texel;
        grid([cell[axis], patch[axis]]).map(read).collect::<HashSet<_>>().len()
    };
    along(0, 1) * along(1, if wide { 4 } else { 1 })
}

/// Every row and column, row by row.
fn grid([rows, columns]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (0..rows).flat_map(move |y| (0..columns).map(move |x| [y, x]))
}
