//! Where a tensor's values lie in an array texture. `shaders/include/layout.glsl` is the other half of this file.
//!
//! Four channels share a texel, as a *group*. A rectangle of neighbouring pixels is a *cell*. Each group has one *plane*
//! for each pixel of a cell, so that an invocation can write a whole cell to successive layers. A plane lists its
//! cells line by line, wrapped into rows. Planes fill the layers, which makes one *stack*. Further stacks lie beside
//! it, and then below. A plane too large for one layer goes on in further layers, as *pages*.

use std::ops::Range;

use super::software;
use crate::data::caps::Caps;
use crate::data::error::{Result, bail};
use crate::data::op::{Dims, chunks};
use crate::data::program::{Name, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};

/// Narrower pictures are wrapped, since GPUs shade squares of texels. Those of few lines lie side by side instead.
const NARROWEST: usize = 8;
const FEW_LINES: usize = 64;
/// Keeps one row of the costliest pass within the bound on a draw's work.
const WIDEST: usize = 2048;
/// Narrow planes that lie side by side fill this much of a row.
pub const ROW_TEXELS: usize = 16;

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
    /// How many stacks lie side by side: a power of two.
    across: usize,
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
        vec![
            ("part.corner".into(), self.area.corner()),
            ("part.first_row".into(), Uniform::int(self.first_row)),
            ("part.group".into(), Uniform::int(self.group)),
        ]
    }
}

pub fn texture_side(caps: &Caps) -> usize {
    1 << caps.texture_size.min(16384).ilog2()
}

fn cell_count(dims: Dims, cell: [usize; 2]) -> usize {
    dims[0] * dims[2].div_ceil(cell[0]) * dims[3].div_ceil(cell[1])
}

impl Layout {
    /// `stacked` prefers few layers, so that one draw covers many groups.
    pub fn new(dims: Dims, cell: [usize; 2], stacked: bool, caps: &Caps) -> Result<Self> {
        Self::for_groups(dims, cell, 1, stacked, caps)
    }

    /// The same for invocations that each write a range of so many groups.
    pub fn for_groups(dims: Dims, cell: [usize; 2], group_range: usize, stacked: bool, caps: &Caps) -> Result<Self> {
        let (count, natural) = (cell_count(dims, cell), !caps.policy.is_software());
        let is_short = dims[0] == 1 && dims[2] <= FEW_LINES * cell[0];
        let [width, across] = if natural {
            // As in the picture, or else in a square: a GPU's texture cache likes neighbours to be near both ways.
            let width = count.isqrt().next_power_of_two().max(count.min(4).next_power_of_two()).min(WIDEST);
            [
                width,
                if stacked { (NARROWEST / if is_short { dims[3].div_ceil(cell[1]) } else { width }).max(1) } else { 1 },
            ]
        } else {
            let texels = count * cell[0] * cell[1] * dims[1].div_ceil(4);
            software::plane_shape(count, texels, dims[1].div_ceil(4 * group_range), stacked)
        };
        let (group_range, narrowest) =
            ((stacked || across > 1).then_some(group_range), natural.then_some(if is_short { 1 } else { NARROWEST }));
        Self::arranged(dims, cell, [width, across], group_range, caps, narrowest)
    }

    /// A stacked layout in which each two texels of a row hold neighbouring cells.
    pub fn in_pairs(dims: Dims, cell: [usize; 2], group_range: usize, caps: &Caps) -> Result<Self> {
        let padded = [dims[0], dims[1], dims[2], dims[3].next_multiple_of(2 * cell[1])];
        Ok(Self { dims, ..Self::for_groups(padded, cell, group_range, true, caps)? })
    }

    /// A stacked layout of narrow planes side by side, for passes that work on a band of rows at a time.
    pub fn in_columns(dims: Dims, cell: [usize; 2], narrowest: usize, caps: &Caps) -> Result<Self> {
        let widest = if caps.policy.is_software() { 4 } else { 32 };
        let width = software::thrifty_width(cell_count(dims, cell), 4, narrowest..=widest);
        Self::arranged(dims, cell, [width, (ROW_TEXELS / width).max(1)], Some(1), caps, None)
    }

    /// The `width` of wrapped planes gives way if they would get too high, and the number `across` if that would get
    /// too wide. A stack has as few layers as it can if the length of a `group_range` is given, and else as many.
    /// A picture is left unwrapped from a width of `narrowest` cells on.
    fn arranged(
        dims: Dims,
        cell: [usize; 2],
        [width, across]: [usize; 2],
        group_range: Option<usize>,
        caps: &Caps,
        narrowest: Option<usize>,
    ) -> Result<Self> {
        let side = texture_side(caps);
        let most_layers: usize = 1 << caps.array_layers.ilog2();
        let cells = [dims[2].div_ceil(cell[0]), dims[3].div_ceil(cell[1])];
        let (lines, phases) = (dims[0] * cells[0], cell[0] * cell[1]);
        let (count, planes) = (cell_count(dims, cell), dims[1].div_ceil(4) * phases);
        let with = |width: usize, wrapped: bool| {
            let rows = if wrapped { count.div_ceil(width) } else { lines };
            let across =
                if width.is_power_of_two() && rows <= side { across.min(side.min(WIDEST) / width).max(1) } else { 1 };
            let fewest = planes.div_ceil((side / rows).max(1) * across).next_power_of_two();
            let layers =
                fewest.max(group_range.map_or(planes.next_power_of_two().min(most_layers), |groups| groups * phases));
            let layout = Self { dims, cell, cells, width, wrapped, rows, page_rows: side, layers, across };
            (layout.texture(Format::Rgba32F).layers <= most_layers).then_some(layout)
        };
        let natural = narrowest.is_some_and(|least| (least..=side.min(WIDEST)).contains(&cells[1])) && lines <= side;
        let layout = (natural.then(|| with(cells[1], false)).flatten())
            .or_else(|| with(width.max(count.div_ceil(side).next_power_of_two()).min(side), true))
            .or_else(|| with(side.min(count.next_power_of_two()), true))
            .filter(|_| count < 1 << 30);
        let Some(layout) = layout else {
            let message = format!("a tensor of {dims:?} does not fit {most_layers} layers of {side}x{side} texels");
            bail!(TooLarge, "{message}, and the model cannot be run in tiles. Use a smaller input");
        };
        Ok(layout)
    }

    /// The layout in which neighbouring cells are neighbouring texels, if there is one.
    pub fn unwrapped(dims: Dims, cell: [usize; 2], caps: &Caps) -> Option<Self> {
        Self::arranged(dims, cell, [1, 1], None, caps, Some(1)).ok().filter(|layout| !layout.wrapped)
    }

    /// Whether it is one picture on one page, in which neighbouring cells are neighbouring texels.
    pub fn is_natural(&self) -> bool {
        !self.wrapped && self.dims[0] == 1
    }

    /// The columns and the layers from one pixel to the next, if these are the same within each four pixels of a line.
    pub fn step_in_fours(&self) -> Option<[i32; 2]> {
        match self.cell[1] {
            1 => (self.width.is_multiple_of(4) && self.cells[1].is_multiple_of(4)).then_some([1, 0]),
            2 => None,
            _ => Some([0, 1]),
        }
    }

    pub fn groups(&self) -> usize {
        self.dims[1].div_ceil(4)
    }

    pub fn phases(&self) -> usize {
        self.cell[0] * self.cell[1]
    }

    pub fn groups_in_a_stack(&self) -> usize {
        self.layers / self.phases()
    }

    fn planes(&self) -> usize {
        self.groups() * self.phases()
    }

    /// The width and the height of so many stacks, in planes.
    fn spread(&self, stacks: usize) -> [usize; 2] {
        [stacks.min(self.across), stacks.div_ceil(self.across)]
    }

    pub fn texture(&self, format: Format) -> TextureSpec {
        let [columns, rows] = self.spread(self.planes().div_ceil(self.layers));
        let (width, height) = (self.width * columns, self.rows.min(self.page_rows) * rows);
        let layers = self.planes().min(self.layers) * self.rows.div_ceil(self.page_rows);
        TextureSpec { kind: TextureKind::Array, format, width, height, layers }
    }

    /// The texels of some neighbouring groups, one part a page.
    pub fn parts_of(&self, groups: Range<usize>) -> impl Iterator<Item = Part> + use<> {
        let (layout, plane) = (*self, groups.start * self.phases());
        let stack = plane / layout.layers;
        (0..layout.rows).step_by(layout.page_rows).enumerate().map(move |(page, first_row)| {
            let layer = page * layout.planes() + plane % layout.layers;
            let height = layout.page_rows.min(layout.rows - first_row);
            let [x, y] = [stack % layout.across * layout.width, stack / layout.across * layout.rows];
            let area = Area { x, y, width: layout.width, height };
            Part { layers: layer..layer + groups.len() * layout.phases(), area, first_row, group: groups.start }
        })
    }

    /// All groups, in runs whose planes lie one below the other and have at most so many `texels`, if one group has.
    /// Each is a range, and a step through it.
    pub fn columns(&self, texels: usize) -> impl Iterator<Item = (Range<usize>, usize)> + use<> {
        let (groups, step) = (self.groups(), self.groups_in_a_stack() * self.across);
        let most =
            if self.rows > self.page_rows { 1 } else { texels / (self.phases() * self.rows * self.width).max(1) };
        (0..groups.min(step)).flat_map(move |top| {
            chunks(0..(groups - top).div_ceil(step), most.max(1))
                .map(move |run| (top + run.start * step..top + run.end * step, step))
        })
    }

    /// Some rows of every plane, which must lie on one page.
    pub fn band(&self, rows: Range<usize>) -> Vec<Part> {
        if rows.len() == self.rows {
            return self.stacked_parts(1).collect();
        }
        let in_a_stack = self.groups_in_a_stack();
        let side_by_side = |group: usize| {
            let page = self.parts_of(group..group + 1).nth(rows.start / self.page_rows)?;
            let [columns, _] = self.spread((self.groups() - group).div_ceil(in_a_stack));
            let y = page.area.y + rows.start - page.first_row;
            let area = Area { x: 0, y, width: self.width * columns, height: rows.len() };
            (page.area.x == 0).then_some(Part { area, first_row: rows.start, ..page })
        };
        (0..self.groups()).filter_map(side_by_side).collect()
    }

    /// All texels, in parts that each have one `group_range` from every stack.
    pub fn stacked_parts(&self, group_range: usize) -> impl Iterator<Item = Part> + use<> {
        let (layout, in_a_stack) = (*self, self.groups_in_a_stack());
        chunks(0..layout.groups().min(in_a_stack), group_range).flat_map(move |groups| {
            let [columns, rows] = layout.spread((layout.groups() - groups.start).div_ceil(in_a_stack));
            layout.parts_of(groups).map(move |part| {
                let area = Area { width: part.area.width * columns, height: part.area.height * rows, ..part.area };
                Part { area, ..part }
            })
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
    pub fn uniforms(&self, name: &str, origin: [usize; 2], dims: Dims) -> [(Name, Uniform); 11] {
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
            ("across_bits", Uniform::int(log2(self.across))),
            ("page_bits", Uniform::int(log2(self.page_rows))),
            ("page_layers", Uniform::int(self.planes())),
        ]
        .map(|(field, value)| ([name, field].join(".").into(), value))
    }
}
