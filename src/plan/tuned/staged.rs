//! Winograd's F(4x4, 3x3): a cell of 4x4 outputs from 36 products a channel, where the direct sum takes 144.
//!
//! That is more sums than an invocation can keep, so it runs in three stages, on one *band* of the result's rows of
//! cells at a time.
//!
//! | Stage | Writes | Layers | Rectangles in a layer |
//! |---|---|---|---|
//! | spread | The 36 *points* of each cell | One a point | The band, for each input group |
//! | multiply | Their products | One for each sum of an invocation | A *slab*, for each point and range of groups |
//! | gather | The result | As in any tensor | As in any tensor |

use std::ops::Range;

use serde::Serialize;

use super::unrolled::{PassWeights, UnrolledPoints};
use super::weights::{PackedWeights, point_order};
use crate::data::error::Result;
use crate::data::op::{Blob, Conv, chunks};
use crate::data::program::Uniform;
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Node;
use crate::plan::formula::FormulaText;
use crate::plan::layout::{Layout, Part, ROW_TEXELS, texture_side};
use crate::plan::planner::{Planner, ShaderInputs, Writer};
use crate::plan::variant::{POINTS, Staged, registers};
use crate::plan::{Binding, Cost, Pass, Piece, software};

/// The most memory for the points and the products of one band.
const BAND_BYTES: usize = 64 << 20;

/// The parameters of `staged.glsl` and the templates that extend it.
#[derive(Serialize, Hash)]
struct Parameters {
    writer: Writer,
    formula: FormulaText,
    /// The row and the column of each point or pixel that the pass stores, and of all points in their order.
    stored: Vec<[usize; 2]>,
    points: Vec<[usize; 2]>,
    pads_with_zeros: bool,
    /// What an invocation of the second stage sums.
    cells: usize,
    cell_bits: u32,
    group_bits: u32,
    unrolled: Option<UnrolledPoints>,
}

/// A scratch texture of `count` rectangles, of which `across` lie side by side.
#[derive(Clone, Copy)]
struct Grid {
    texture: usize,
    count: usize,
    across: usize,
    width: usize,
    rows: usize,
}

impl Grid {
    fn area(&self) -> Area {
        Area::of([self.count.div_ceil(self.across) * self.rows, self.count.min(self.across) * self.width])
    }

    fn rectangle(&self, index: usize) -> Area {
        let (x, y) = (index % self.across * self.width, index / self.across * self.rows);
        Area { x, y, width: self.width, height: self.rows }
    }

    fn uniform(&self) -> Uniform {
        Uniform::xy([self.rows, self.across.ilog2() as usize])
    }
}

/// What all passes of a band have in common.
struct Band<'a> {
    node: &'a Node,
    conv: &'a Conv,
    variant: Staged,
    weights: &'a PackedWeights,
    layout: Layout,
    rows: Range<usize>,
    points: Grid,
    products: Grid,
}

impl Band<'_> {
    /// Some texels of a scratch texture.
    fn part(&self, layers: Range<usize>, area: Area) -> Part {
        Part { layers, area, first_row: self.rows.start, group: 0 }
    }

    /// The uniforms of `staged.glsl`.
    fn given(&self) -> ShaderInputs {
        let uniforms = vec![
            ("point_grid".into(), self.points.uniform()),
            ("product_grid".into(), self.products.uniform()),
            ("group_ranges".into(), Uniform::int(self.weights.group_ranges.len())),
        ];
        ShaderInputs { uniforms, ..ShaderInputs::default() }
    }
}

impl Planner<'_> {
    pub(super) fn staged(
        &mut self,
        node: &Node,
        conv: &Conv,
        variant: Staged,
        weights: &PackedWeights,
        format: Format,
    ) -> Result<Piece> {
        let caps = &self.settings.caps;
        let layout = Layout::in_columns(node.dims, [4, 4], if variant.split_k { 2 } else { 1 }, caps)?;
        let (iterations, slabs, side) =
            (conv.inputs.div_ceil(4), POINTS * weights.group_ranges.len(), texture_side(caps));
        let cells = (BAND_BYTES / (POINTS * (iterations + layout.groups()) * Format::Rgba32F.texel_bytes()))
            .min(side * side / 2 / iterations.max(slabs / variant.cells))
            .min(if caps.policy.is_software() { software::BAND_CELLS } else { usize::MAX });
        // A power of two, so that no band straddles a page of the result.
        let band_rows = 1 << (cells / layout.width).clamp(variant.cells, side).ilog2();
        let whole_cells = |rows: usize| rows.next_multiple_of(variant.cells);

        let mut grid = |count: usize, rows: usize, layers| {
            let across = count.div_ceil(side / rows).max(ROW_TEXELS / layout.width).next_power_of_two();
            let grid = Grid { texture: 0, count, across, width: layout.width, rows };
            let (Area { width, height, .. }, kind, format) = (grid.area(), TextureKind::Array, Format::Rgba32F);
            Grid { texture: self.texture(TextureSpec { kind, format, width, height, layers }), ..grid }
        };
        let height = whole_cells(layout.rows.min(band_rows));
        let points = grid(iterations, height, POINTS);
        let products = grid(slabs, height / variant.cells, variant.cells * variant.groups);
        let result = self.packed_result(layout, format);
        for rows in chunks(0..layout.rows, band_rows) {
            let points = Grid { rows: whole_cells(rows.len()), ..points };
            let products = Grid { rows: points.rows / variant.cells, ..products };
            let band = Band { node, conv, variant, weights, layout, rows, points, products };
            self.spread(&band)?;
            self.multiply(&band)?;
            self.gather(&band, result.texture())?;
        }
        self.release(points.texture);
        self.release(products.texture);
        Ok(result)
    }

    fn spread(&mut self, band: &Band) -> Result<()> {
        // A draw has too few targets for all points, so it takes some that need the same inputs.
        let sets: &[_] = if self.settings.engine.is_compute() { &[0, POINTS] } else { &[0, 6, 30, POINTS] };
        let at_once = if self.settings.engine.is_compute() { POINTS } else { self.settings.caps.draw_buffers.min(8) };
        for points in sets.windows(2).flat_map(|set| chunks(set[0]..set[1], at_once)) {
            let parameters = self.staged_parameters(band, Format::Rgba32F, points.len());
            let parameters = Parameters { stored: parameters.points[points.clone()].to_vec(), ..parameters };
            let mut given = band.given();
            self.bind(&mut given, "source", &band.node.inputs[0])?;
            given.uniforms.push(("origin".into(), Uniform::Ivec2([1, 0].map(|axis| band.conv.origin[axis] as i32))));
            let setup = self.setup_for("conv/staged_spread", &parameters, &band.layout, given)?;
            let part = band.part(points, band.points.area());
            let cost = Cost::NONE.fetching(POINTS, 16, self.texel_bytes(band.node.inputs[0].node));
            self.push_pass(Pass::over(&setup, band.points.texture, &part, parameters.writer.mode(), cost))?;
        }
        Ok(())
    }

    fn multiply(&mut self, band: &Band) -> Result<()> {
        let (Staged { cells, groups, literals, split_k }, values) = (band.variant, &band.weights.values);
        let group_ranges = &band.weights.group_ranges;
        // With weights in a texture each invocation finds its own, so one draw covers all slabs.
        for slab in 0..if literals { band.products.count } else { 1 } {
            let slice = &group_ranges[slab % group_ranges.len()].1[slab / group_ranges.len()];
            let (vectors, weights) = (
                &slice.vectors,
                PassWeights::new(
                    slice,
                    literals.then_some(values),
                    [if literals { slice.input_groups.len() } else { 1 }, 1],
                    !literals,
                ),
            );
            let parameters = Parameters {
                writer: Writer { split_k, ..self.writer(Format::Rgba32F, cells * groups, false) },
                unrolled: Some(UnrolledPoints { weights, cells }),
                ..self.staged_parameters(band, Format::Rgba32F, cells * groups)
            };
            let mut given = band.given();
            given.textures.push(("points".into(), Binding::Texture(band.points.texture)));
            let points = band.points.count * cells;
            let mut cost = Cost { multiply_adds: 4 * vectors.len() * cells, ..Cost::NONE }.fetching(points, points, 16);
            if !literals {
                given.textures.push(("weights".into(), Binding::List(values.clone())));
                given.uniforms.push(("iterations".into(), Uniform::int(band.points.count)));
                cost = Cost { iterations: band.points.count, ..cost }.fetching(vectors.len(), 0, 16);
            }
            let template = if split_k { "software/staged_split_k" } else { "conv/staged_multiply" };
            let setup = self.setup_for(template, &parameters, &band.layout, given)?;
            let area = if literals { band.products.rectangle(slab) } else { band.products.area() };
            let (part, mode) = (band.part(0..cells * groups, area), parameters.writer.mode());
            self.push_pass(Pass::over(&setup, band.products.texture, &part, mode, cost))?;
        }
        Ok(())
    }

    fn gather(&mut self, band: &Band, result: usize) -> Result<()> {
        let (format, mut biases) = (self.plan.textures[result].format, band.conv.bias.to_vec());
        biases.resize(4 * band.layout.groups(), 0.0);
        let biases = Binding::List(Blob::new(biases));
        for pixels in chunks(0..band.layout.phases(), registers(self.settings.engine, &self.settings.caps)) {
            let parameters = Parameters {
                writer: self.writer(format, pixels.len(), true),
                formula: self.formula(band.node, format),
                stored: pixels.clone().map(|pixel| [pixel / 4, pixel % 4]).collect(),
                ..self.staged_parameters(band, format, pixels.len())
            };
            let mut given = band.given();
            given.textures.push(("products".into(), Binding::Texture(band.products.texture)));
            given.textures.push(("biases".into(), biases.clone()));
            given.uniforms.push(("first_row".into(), Uniform::int(band.rows.start)));
            self.bind_operands(&mut given, band.node)?;
            let setup = self.setup_for("conv/staged_gather", &parameters, &band.layout, given)?;
            let cost = self.with_operands(Cost::NONE.fetching(POINTS + 1, POINTS, 16), band.node, pixels.len());
            for part in band.layout.band(band.rows.clone()) {
                let part = Part { layers: part.layers.start + pixels.start..part.layers.start + pixels.end, ..part };
                self.push_pass(Pass::over(&setup, result, &part, parameters.writer.mode(), cost))?;
            }
        }
        Ok(())
    }

    fn staged_parameters(&self, band: &Band, format: Format, targets: usize) -> Parameters {
        Parameters {
            writer: self.writer(format, targets, false),
            formula: FormulaText::default(),
            stored: Vec::new(),
            points: point_order().map(|point| [point / 6, point % 6]).collect(),
            pads_with_zeros: !band.conv.repeats_edge,
            cells: band.variant.cells,
            cell_bits: band.variant.cells.ilog2(),
            group_bits: band.variant.groups.ilog2(),
            unrolled: None,
        }
    }
}
