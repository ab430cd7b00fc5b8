//! Where a tensor's values lie in an array texture. `shaders/include/layout.glsl` is the other half of this file.
//!
//! Four channels share a texel, as a *group*. A rectangle of neighbouring pixels is a *cell*. Each group has one *plane*
//! for each pixel of a cell, so that an invocation can write a whole cell to successive layers. A plane lists its
//! cells line by line, wrapped into rows. Planes fill the layers and then *stack* downwards; a plane too large for
//! one layer goes on in further layers, as *pages*.

use std::ops::{Range, RangeInclusive};

use crate::data::caps::Caps;
use crate::data::error::{Result, bail};
use crate::data::op::Dims;
use crate::data::policy::{PlaneShape, Policy};
use crate::data::program::{Name, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};

/// Narrower pictures are wrapped, since GPUs shade squares of texels.
const NARROWEST: usize = 8;
/// Keeps one row of the costliest pass within the bound on a draw's work.
const WIDEST: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub dims: Dims,
    /// A cell's height and width: powers of two.
    pub cell: [usize; 2],
    /// A picture's height and width in cells.
    pub cells: [usize; 2],
    /// The texels of a texture row that are in use.
    pub width: usize,
    /// Whether lines follow each other without a gap. If not, each has its own row.
    wrapped: bool,
    /// The rows of one plane, and of one page of it.
    pub rows: usize,
    page_rows: usize,
    /// How many layers fill before planes stack: a power of two.
    layers: usize,
}

/// The texels that one pass writes.
#[derive(Debug, Clone)]
pub struct Part {
    pub layers: Range<usize>,
    pub area: Area,
    /// The row of the plane at the top of the area.
    pub first_row: usize,
    pub group: usize,
}

impl Part {
    /// GLSL's `part`.
    pub fn uniforms(&self) -> Vec<(Name, Uniform)> {
        let fields = [("part.top", self.area.y), ("part.first_row", self.first_row), ("part.group", self.group)];
        fields.map(|(name, value)| (name.into(), Uniform::int(value))).into()
    }
}

fn cell_count(dims: Dims, cell: [usize; 2]) -> usize {
    dims[0] * dims[2].div_ceil(cell[0]) * dims[3].div_ceil(cell[1])
}

/// The widest power of two at which `count` cells leave few texels spare, if rows come `step` at a time.
fn thrifty_width(count: usize, step: usize, widths: RangeInclusive<usize>) -> usize {
    let mut powers = (widths.start().ilog2()..=widths.end().ilog2()).rev().map(|power| 1 << power);
    powers.find(|width| count.next_multiple_of(width * step) <= count + count / 10).unwrap_or(*widths.start())
}

impl Layout {
    /// `stacked` prefers few layers, so that one draw covers many groups.
    pub fn new(dims: Dims, cell: [usize; 2], stacked: bool, caps: &Caps) -> Result<Self> {
        let (count, one_plane_a_draw) = (cell_count(dims, cell), !stacked || dims[1] <= 4);
        let width = match count {
            _ if caps.policy.planes == PlaneShape::Natural => count.isqrt().next_power_of_two().min(WIDEST),
            257.. if one_plane_a_draw => thrifty_width(count, 4, 128..=512),
            _ => thrifty_width(count, 1, 4..=(count / 8).next_power_of_two().clamp(4, 512)),
        };
        Self::wrapped_to(width, dims, cell, stacked, caps)
    }

    /// A stacked layout for passes that work on `step` rows at a time.
    pub fn in_steps(dims: Dims, cell: [usize; 2], step: usize, caps: &Caps) -> Result<Self> {
        Self::wrapped_to(thrifty_width(cell_count(dims, cell), step, 4..=512 / step), dims, cell, true, caps)
    }

    /// The `preferred` width of wrapped planes gives way if they would get too high.
    fn wrapped_to(preferred: usize, dims: Dims, cell: [usize; 2], stacked: bool, caps: &Caps) -> Result<Self> {
        let side = 1 << caps.texture_size.min(16384).ilog2();
        let most_layers: usize = 1 << caps.array_layers.ilog2();
        let cells = [dims[2].div_ceil(cell[0]), dims[3].div_ceil(cell[1])];
        let (lines, phases) = (dims[0] * cells[0], cell[0] * cell[1]);
        let (count, planes) = (cell_count(dims, cell), dims[1].div_ceil(4) * phases);
        let arranged = |width: usize, wrapped: bool| {
            let rows = if wrapped { count.div_ceil(width) } else { lines };
            let fewest = planes.div_ceil((side / rows).max(1)).next_power_of_two().max(phases);
            let layers = if stacked { fewest } else { planes.next_power_of_two().min(most_layers).max(fewest) };
            let layout = Self { dims, cell, cells, width, wrapped, rows, page_rows: side, layers };
            (layout.texture(Format::Rgba32F).layers <= most_layers).then_some(layout)
        };
        let natural = caps.policy.planes == PlaneShape::Natural
            && (NARROWEST..=side.min(WIDEST)).contains(&cells[1])
            && lines <= side;
        let preferred = preferred.max(count.min(4).next_power_of_two()).max(count.div_ceil(side).next_power_of_two());
        let layout = (natural.then(|| arranged(cells[1], false)).flatten())
            .or_else(|| arranged(preferred.min(side), true))
            .or_else(|| arranged(side.min(count.next_power_of_two()), true))
            .filter(|_| count < 1 << 30);
        let Some(layout) = layout else {
            let message = format!("a tensor of {dims:?} does not fit {most_layers} layers of {side}x{side} texels");
            bail!(TooLarge, "{message}, and the model cannot be run in tiles. Use a smaller input");
        };
        Ok(layout)
    }

    /// The layout of a single picture in which neighbouring cells are neighbouring texels, if there is one.
    pub fn unwrapped(dims: Dims, cell: [usize; 2], caps: &Caps) -> Option<Self> {
        let layout = Self::new(dims, cell, false, &Caps { policy: Policy::GPU, ..caps.clone() }).ok();
        layout.filter(Self::is_natural)
    }

    /// Whether it is one picture on one page, in which neighbouring cells are neighbouring texels.
    pub fn is_natural(&self) -> bool {
        !self.wrapped && self.dims[0] == 1
    }

    pub fn groups(&self) -> usize {
        self.dims[1].div_ceil(4)
    }

    pub fn phases(&self) -> usize {
        self.cell[0] * self.cell[1]
    }

    fn planes(&self) -> usize {
        self.groups() * self.phases()
    }

    pub fn texture(&self, format: Format) -> TextureSpec {
        let height = self.rows.min(self.page_rows) * self.planes().div_ceil(self.layers);
        let layers = self.planes().min(self.layers) * self.rows.div_ceil(self.page_rows);
        TextureSpec { kind: TextureKind::Array, format, width: self.width, height, layers }
    }

    /// The texels of some neighbouring groups, one part a page.
    pub fn parts_of(&self, groups: Range<usize>) -> impl Iterator<Item = Part> + use<> {
        let (layout, plane) = (*self, groups.start * self.phases());
        (0..layout.rows).step_by(layout.page_rows).enumerate().map(move |(page, first_row)| {
            let layer = page * layout.planes() + plane % layout.layers;
            let height = layout.page_rows.min(layout.rows - first_row);
            let area = Area { x: 0, y: plane / layout.layers * layout.rows, width: layout.width, height };
            Part { layers: layer..layer + groups.len() * layout.phases(), area, first_row, group: groups.start }
        })
    }

    /// The texels of one group in some rows of its plane, which must lie on one page.
    pub fn rows_of(&self, group: usize, rows: Range<usize>) -> Part {
        let page = self.parts_of(group..group + 1).nth(rows.start / self.page_rows).expect("the rows are in the plane");
        let area = Area { y: page.area.y + rows.start - page.first_row, height: rows.len(), ..page.area };
        Part { area, first_row: rows.start, ..page }
    }

    /// All texels, in parts that each reach down through a stack of groups.
    pub fn stacked_parts(&self) -> impl Iterator<Item = Part> + use<> {
        let (layout, side_by_side) = (*self, self.layers / self.phases());
        (0..layout.groups().min(side_by_side)).flat_map(move |group| {
            let stacks = (layout.groups() - group).div_ceil(side_by_side);
            layout
                .parts_of(group..group + 1)
                .map(move |part| Part { area: Area { height: part.area.height * stacks, ..part.area }, ..part })
        })
    }

    /// The rows of `part` from the first to the last that hold a pixel of `window` in batch entry `n`.
    pub fn narrowed(&self, part: Part, n: usize, window: Area) -> Option<Part> {
        let row_of = |y: usize, x: usize| ((n * self.cells[0] + y) * self.cells[1] + x) / self.width;
        let rows = (window.y..window.y + window.height)
            .flat_map(|y| row_of(y, window.x)..=row_of(y, window.x + window.width - 1));
        let mut rows = rows.filter(|row| (part.first_row..part.first_row + part.area.height).contains(row));
        let first_row = rows.next()?;
        let area = Area {
            y: part.area.y + first_row - part.first_row,
            height: rows.next_back().unwrap_or(first_row) + 1 - first_row,
            ..part.area
        };
        Some(Part { area, first_row, ..part })
    }

    /// GLSL's `Layout` under this name, for reading `dims` from the pixel `origin` on.
    pub fn uniforms(&self, name: &str, origin: [usize; 2], dims: Dims) -> [(Name, Uniform); 10] {
        let log2 = |value: usize| value.next_power_of_two().ilog2() as usize;
        let pitch = if self.wrapped { self.cells[1] } else { self.width.next_power_of_two() };
        [
            ("dims", Uniform::ivec4(dims)),
            ("corner", Uniform::xy(origin)),
            ("cell_bits", Uniform::xy(self.cell.map(log2))),
            ("pitch", Uniform::int(pitch)),
            ("lines", Uniform::int(self.cells[0])),
            ("row_bits", Uniform::int(log2(self.width))),
            ("plane_rows", Uniform::int(self.rows)),
            ("layer_bits", Uniform::int(log2(self.layers))),
            ("page_bits", Uniform::int(log2(self.page_rows))),
            ("page_layers", Uniform::int(self.planes())),
        ]
        .map(|(field, value)| ([name, field].join(".").into(), value))
    }
}
