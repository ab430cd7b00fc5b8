//! Lists a shader's fetches, weights and products in the order in which it takes them. All the arithmetic of indices
//! is here, so that a template only writes one line for each entry.
//!
//! The description is small, since it is hashed for every pass. It is spelled out only when a shader is rendered.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Serialize, Serializer};

use super::weights::{Slice, WeightOrder};
use crate::data::op::{Blob, Conv, chunks};
use crate::plan::glsl::literal;
use crate::plan::variant::Order;

const LANES: [&str; 4] = ["x", "y", "z", "w"];

/// Some weights, and all that is done with them.
#[derive(Serialize, Default)]
struct Term {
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
    /// Among the term's weights.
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
    weight_order: WeightOrder,
    /// Their values, if these go into the text.
    literals: Option<(Blob, Range<usize>)>,
    /// How many input groups are written out one by one, and whether a loop repeats those.
    input_groups: usize,
    loops: bool,
}

impl PassWeights {
    /// For iterations of so many input groups and taps.
    pub fn new(slice: &Slice, literals: Option<&Blob>, [input_groups, taps]: [usize; 2], loops: bool) -> Self {
        Self {
            weight_order: WeightOrder { taps, ..slice.weight_order },
            literals: literals.map(|values| (values.clone(), slice.vectors.clone())),
            input_groups,
            loops,
        }
    }

    /// How many vectors that is.
    pub fn written_out(&self) -> usize {
        self.input_groups * self.weight_order.iteration_weights()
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
    fn of_tap(&self, iteration: usize, tap: usize, group: usize) -> impl Iterator<Item = String> {
        (0..self.weight_order.lanes).map(move |lane| self.glsl(self.weight_order.index(iteration, tap, group, lane)))
    }

    fn iterations(&self) -> Range<usize> {
        0..self.input_groups
    }
}

/// For `conv.glsl` and the templates that extend it.
#[derive(Hash)]
pub struct Unrolled {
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

impl Unrolled {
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

    fn terms_by_tap(&self, iteration: usize) -> Vec<Term> {
        let (mut terms, mut fetched, pixels) = (Vec::new(), HashSet::new(), self.pixels().count());
        for (tap_index, tap) in grid(self.patch).enumerate() {
            for group in 0..self.weights.weight_order.groups {
                let product = |[index, lane]: [usize; 2]| {
                    let (y, x, read) = self.read([index / self.cell[1], index % self.cell[1]], tap, lane);
                    Product { sum: group * pixels + index, channels: "xyzw", weight: lane, texel: [y, x], lane: read }
                };
                terms.push(Term {
                    fetches: self.new_texels(tap, &mut fetched),
                    weights: self.weights.of_tap(iteration, tap_index, group).collect(),
                    products: grid([pixels, self.lanes.len()]).map(product).collect(),
                    tap,
                    group,
                });
            }
        }
        terms
    }

    fn terms_by_channel(&self, iteration: usize) -> Vec<Term> {
        let (mut fetched, pixels) = (HashSet::new(), self.pixels().count());
        let channel_sets: &[_] = match pixels {
            ..=2 => &["xyzw"],
            4 => &["xy", "zw"],
            _ => &LANES,
        };
        let term = |group: usize| {
            let mut products = Vec::new();
            for &channels in channel_sets {
                for (weight, [tap, lane]) in grid([self.weights.weight_order.taps, self.lanes.len()]).enumerate() {
                    products.extend(self.pixels().enumerate().map(|(index, pixel)| {
                        let (y, x, read) = self.read(pixel, [tap / self.patch[1], tap % self.patch[1]], lane);
                        let lane = if read == "xyzw" { channels } else { read };
                        Product { sum: group * pixels + index, channels, weight, texel: [y, x], lane }
                    }));
                }
            }
            Term {
                fetches: grid(self.patch).flat_map(|tap| self.new_texels(tap, &mut fetched)).collect(),
                weights: (0..self.weights.weight_order.taps)
                    .flat_map(|tap| self.weights.of_tap(iteration, tap, group))
                    .collect(),
                products,
                ..Term::default()
            }
        };
        (0..self.weights.weight_order.groups).map(term).collect()
    }
}

impl Serialize for Unrolled {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let terms = |iteration| match self.order {
            Order::ByTap => self.terms_by_tap(iteration),
            Order::ByChannel => self.terms_by_channel(iteration),
        };
        let places =
            (0..self.weights.weight_order.groups).flat_map(|group| self.pixels().map(move |pixel| (group, pixel)));
        let sum = |(index, (group, [y, x])): (usize, (_, [usize; 2]))| {
            let bias = if [y, x] == [0, 0] { self.weights.glsl(group) } else { format!("sum{}", index - 1) };
            Sum { index, group, y, x, bias }
        };
        let (loops, iterations) = (self.weights.loops, self.weights.iterations().map(terms).collect::<Vec<_>>());
        // A CPU finds addresses once, before the loop. A GPU has no registers to keep them in.
        let addresses = if loops && self.order == Order::ByChannel { &iterations[0][0].fetches[..] } else { &[] };
        minijinja::context! {
            loops,
            addresses,
            iteration_weights => self.weights.written_out(),
            sums => places.enumerate().map(sum).collect::<Vec<_>>(),
            input_groups => iterations,
        }
        .serialize(serializer)
    }
}

/// For `staged_multiply.glsl`, whose input texels are named by iteration and cell.
#[derive(Hash)]
pub struct UnrolledPoints {
    pub weights: PassWeights,
    pub cells: usize,
}

impl Serialize for UnrolledPoints {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (weights, mut terms) = (&self.weights, Vec::new());
        // Two groups at a time, so that their sums can stay in a CPU's sixteen registers.
        for groups in chunks(0..weights.weight_order.groups, 2) {
            for iteration in weights.iterations() {
                let mut products = Vec::new();
                for [cell, lane] in grid([self.cells, 4]) {
                    let product = |(index, group)| Product {
                        sum: group * self.cells + cell,
                        channels: "xyzw",
                        weight: 4 * index + lane,
                        texel: [iteration, cell],
                        lane: LANES[lane],
                    };
                    products.extend(groups.clone().enumerate().map(product));
                }
                let weights = groups.clone().flat_map(|group| weights.of_tap(iteration, 0, group)).collect();
                terms.push(Term { weights, products, ..Term::default() });
            }
        }
        terms[0].fetches = grid([weights.iterations().len(), self.cells]).collect();
        minijinja::context! { loops => weights.loops, iteration_weights => weights.written_out(), terms }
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
