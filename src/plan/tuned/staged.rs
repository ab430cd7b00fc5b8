//! Winograd's F(4x4, 3x3): a cell of 4x4 outputs from 36 products a channel, where the direct sum takes 144.
//!
//! That is more sums than an invocation can keep, so it runs in three stages, on one *band* of the result's rows of
//! cells at a time. A cell keeps its texture column throughout.
//!
//! | Writer | Writes | Layers | Rows |
//! |---|---|---|---|
//! | spread | The 36 *points* of each cell | One a point | The band, for each input group |
//! | multiply | Their products | One for each sum of an invocation | A *slab*, for each point and bundle of groups |
//! | gather | The result | As in any tensor | As in any tensor |

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::schedule::{PassWeights, PointSchedule};
use super::variant::{POINTS, Staged, registers};
use super::weights::{PackedWeights, point_order};
use crate::data::error::Result;
use crate::data::op::{Conv, chunks};
use crate::data::program::Uniform;
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Node;
use crate::plan::formula::FormulaText;
use crate::plan::layout::{Layout, Part};
use crate::plan::planner::{Planner, Writer};
use crate::plan::{Binding, Cost, Pass, Piece, Setup};

/// The most memory for the points of one band.
const BAND_BYTES: usize = 32 << 20;
/// The output groups whose products are held at once.
const GROUPS_AT_ONCE: usize = 16;

/// The parameters of `staged.glsl` and the templates that extend it.
#[derive(Serialize, Hash)]
struct Parameters {
    writer: Writer,
    formula: FormulaText,
    /// The row and the column of each point or pixel that the pass stores, and of all points in their order.
    stored: Vec<[usize; 2]>,
    points: Vec<[usize; 2]>,
    pads_with_zeros: bool,
    source_cell: Option<[usize; 2]>,
    cells: usize,
    groups: usize,
    schedule: Option<PointSchedule>,
}

/// What all passes of a band have in common.
struct Band<'a> {
    node: &'a Node,
    conv: &'a Conv,
    variant: Staged,
    weights: &'a PackedWeights,
    layout: Layout,
    rows: Range<usize>,
    /// The bundles of output groups that are being worked on.
    bundles: Range<usize>,
    points: usize,
    products: usize,
}

impl Band<'_> {
    /// Its rows, and as many spare ones as make whole steps.
    fn height(&self) -> usize {
        self.rows.len().next_multiple_of(row_step(self.variant))
    }

    fn slab_rows(&self) -> usize {
        self.height() / self.variant.cells
    }

    fn turns(&self) -> usize {
        self.conv.inputs.div_ceil(4)
    }

    /// Some texels of a scratch texture.
    fn part(&self, layers: Range<usize>, rows: Range<usize>) -> Part {
        let area = Area { x: 0, y: rows.start, width: self.layout.width, height: rows.len() };
        Part { layers, area, first_row: self.rows.start, group: 0 }
    }
}

/// An invocation of the second stage takes cells from successive rows, and drivers shade four rows at once.
fn row_step(variant: Staged) -> usize {
    variant.cells.max(4)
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
        let layout = Layout::in_steps(node.dims, [4, 4], row_step(variant), caps)?;
        let (turns, bundles_at_once) =
            (conv.inputs.div_ceil(4), weights.bundles.len().min(GROUPS_AT_ONCE / variant.groups));
        let slabs = POINTS * bundles_at_once;
        let cells = BAND_BYTES / (turns * POINTS * Format::Rgba32F.texel_bytes());
        let cells = cells.min(caps.policy.band_cells);
        let side = caps.texture_size.min(16384);
        let rows = (cells / layout.width).min(side / turns).min(side / slabs * variant.cells);
        // A power of two, so that no band straddles a page of the result.
        let band_rows = 1 << rows.max(row_step(variant)).ilog2();

        let height = layout.rows.next_multiple_of(row_step(variant)).min(band_rows);
        let mut scratch = |height, layers| {
            let (kind, format) = (TextureKind::Array, Format::Rgba32F);
            self.texture(TextureSpec { kind, format, width: layout.width, height, layers })
        };
        let points = scratch(height * turns, POINTS);
        let products = scratch(height / variant.cells * slabs, variant.cells * variant.groups);
        let result = self.packed_result(layout, format);
        for top in (0..layout.rows).step_by(band_rows) {
            let rows = top..layout.rows.min(top + band_rows);
            let mut band = Band { node, conv, variant, weights, layout, rows, bundles: 0..0, points, products };
            self.spread(&band)?;
            for bundles in chunks(0..weights.bundles.len(), bundles_at_once) {
                band.bundles = bundles;
                self.multiply(&band)?;
                self.gather(&band, result.texture())?;
            }
        }
        self.release(points);
        self.release(products);
        Ok(result)
    }

    fn spread(&mut self, band: &Band) -> Result<()> {
        // A draw has too few targets for all points, so it takes some that need the same inputs.
        let sets: &[_] = if self.settings.engine.is_compute() { &[0, POINTS] } else { &[0, 6, 30, POINTS] };
        let at_once = if self.settings.engine.is_compute() { POINTS } else { self.settings.caps.draw_buffers.min(8) };
        for points in sets.windows(2).flat_map(|set| chunks(set[0]..set[1], at_once)) {
            let parameters = self.staged_parameters(band, Format::Rgba32F, points.len());
            let parameters = Parameters { stored: parameters.points[points.clone()].to_vec(), ..parameters };
            let mut setup = self.staged_setup("conv/staged_spread", band, &parameters)?;
            self.bind(&mut setup, "source", &band.node.inputs[0])?;
            setup.uniforms.push(("origin".into(), Uniform::Ivec2([1, 0].map(|axis| band.conv.origin[axis] as i32))));
            let part = band.part(points, 0..band.height() * band.turns());
            let cost = Cost { multiply_adds: 0, fetches: POINTS };
            self.push_pass(Pass::over(&Arc::new(setup), band.points, &part, parameters.writer.mode(), cost))?;
        }
        Ok(())
    }

    fn multiply(&mut self, band: &Band) -> Result<()> {
        let (Staged { cells, groups, .. }, values) = (band.variant, &band.weights.values);
        let (slabs, literal) = (POINTS * band.bundles.len(), band.variant.literals);
        // With weights in a texture each invocation finds its own, so one draw covers all slabs.
        for slabs in chunks(0..slabs, if literal { 1 } else { slabs }) {
            let (point, bundle) =
                (slabs.start / band.bundles.len(), band.bundles.start + slabs.start % band.bundles.len());
            let slice = &band.weights.bundles[bundle].1[point];
            let (vectors, weights) = (&slice.vectors, PassWeights::new(slice, literal.then_some(values), false));
            let parameters = Parameters {
                schedule: Some(PointSchedule { weights, cells }),
                ..self.staged_parameters(band, Format::Rgba32F, cells * groups)
            };
            let mut setup = self.staged_setup("conv/staged_multiply", band, &parameters)?;
            setup.samplers.push(("points".into(), Binding::Texture(band.points)));
            let mut cost = Cost { multiply_adds: 4 * vectors.len() * cells, fetches: band.turns() * cells };
            if !literal {
                setup.samplers.push(("weights".into(), Binding::List(values.clone())));
                setup.uniforms.push(("turns".into(), Uniform::Int(band.turns() as i32)));
                cost.fetches += vectors.len();
            }
            let part = band.part(0..cells * groups, slabs.start * band.slab_rows()..slabs.end * band.slab_rows());
            self.push_pass(Pass::over(&Arc::new(setup), band.products, &part, parameters.writer.mode(), cost))?;
        }
        Ok(())
    }

    fn gather(&mut self, band: &Band, result: usize) -> Result<()> {
        let (format, groups) = (self.plan.textures[result].format, band.variant.groups);
        for pixels in chunks(0..band.layout.phases(), registers(self.settings.engine, &self.settings.caps)) {
            let formula = FormulaText::new(self.graph, band.node, format);
            let stored = pixels.clone().map(|pixel| [pixel / 4, pixel % 4]).collect();
            let parameters = Parameters { formula, stored, ..self.staged_parameters(band, format, pixels.len()) };
            let mut setup = self.staged_setup("conv/staged_gather", band, &parameters)?;
            setup.samplers.push(("products".into(), Binding::Texture(band.products)));
            self.bind_operands(&mut setup, band.node)?;
            let setup = Arc::new(setup);
            for group in band.bundles.start * groups..band.layout.groups().min(band.bundles.end * groups) {
                let part = band.layout.rows_of(group, band.rows.clone());
                let part = Part { layers: part.layers.start + pixels.start..part.layers.start + pixels.end, ..part };
                let cost = Cost { multiply_adds: 0, fetches: POINTS };
                let mut pass = Pass::over(&setup, result, &part, parameters.writer.mode(), cost);
                let bias = (4 * group..4 * group + 4).map(|output| band.conv.bias.get(output).copied().unwrap_or(0.0));
                pass.uniforms.push(("bias".into(), Uniform::Vec4s(bias.collect())));
                self.push_pass(pass)?;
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
            source_cell: None,
            cells: band.variant.cells,
            groups: band.variant.groups,
            schedule: None,
        }
    }

    fn staged_setup(&mut self, template: &'static str, band: &Band, parameters: &Parameters) -> Result<Setup> {
        let shader = self.shaders.get(template, parameters.writer.image.is_some(), parameters)?;
        let mut setup = Setup::writing(shader, &band.layout);
        let sizes = [
            ("band_rows", band.height()),
            ("slab_rows", band.slab_rows()),
            ("first_bundle", band.bundles.start),
            ("bundles", band.bundles.len()),
        ];
        setup.uniforms.extend(sizes.map(|(name, size)| (name.into(), Uniform::int(size))));
        Ok(setup)
    }
}
