//! A plan: everything that one run of a graph asks of the driver, as plain data.
//!
//! Nothing here calls OpenGL. That lets tests count passes and check barriers for drivers that are not installed,
//! and lets reports watch the real engine step by step.

mod barriers;
mod bridge;
mod channels;
mod classic;
mod layout;
mod operators;
mod planner;
#[cfg(test)]
mod snapshots;
mod staged;
#[cfg(test)]
mod tests;
mod tuned;
mod variant;
mod weights;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use bridge::{HOST_TARGET, HOST_UNIT, Surface, connect};
pub use layout::Layout;
pub use planner::{Memo, Planner, Settings};
pub use variant::{Choices, Method, SMALL_MAP, Variant, Weights};

use crate::glsl::Shader;
use crate::host::Region;
use crate::op::{Blob, Dims};

/// The most multiply-adds in one draw, and between two flushes: a quarter of a second on a GPU that manages a
/// billion a second, where a watchdog would step in after two.
pub const MAX_WORK: u64 = 1 << 28;

#[derive(Debug, Default)]
pub struct Plan {
    /// The textures that steps refer to by index. One serves several tensors in turn.
    pub textures: Vec<TextureSpec>,
    /// One for each node of the graph.
    pub layers: Vec<Layer>,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Layer {
    pub name: Arc<str>,
    pub operator: &'static str,
    pub dims: Dims,
    pub multiply_adds: u64,
    /// Where the result is, just after the layer's last step.
    pub result: Vec<Piece>,
}

#[derive(Debug)]
pub struct Step {
    pub layer: usize,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Upload {
        input: usize,
        region: Region,
        to: Piece,
    },
    Pass(Pass),
    /// Fills a texture with zeros.
    Clear {
        texture: usize,
    },
    /// `glCopyTexSubImage2D`, from the framebuffer that holds `from`.
    Copy {
        from: usize,
        to: usize,
        area: Area,
    },
    /// `glMemoryBarrier`.
    Barrier,
    /// `corner` is the pixel of the piece at which the region starts.
    Download {
        output: usize,
        region: Region,
        from: Piece,
        corner: [usize; 2],
    },
}

/// A tensor on the GPU, or one channel of it.
#[derive(Debug, Clone)]
pub enum Piece {
    Packed { texture: usize, layout: Layout },
    Channel { texture: usize, n: usize, channel: usize, size: [usize; 2] },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    R8,
    Rgba8,
    R16F,
    Rgba16F,
    R32F,
    Rgba32F,
}

impl Format {
    pub fn lanes(self) -> usize {
        if matches!(self, Self::R8 | Self::R16F | Self::R32F) { 1 } else { 4 }
    }

    pub fn texel_bytes(self) -> usize {
        self.lanes()
            * if self.is_bytes() {
                1
            } else if self.is_half() {
                2
            } else {
                4
            }
    }

    pub fn is_bytes(self) -> bool {
        matches!(self, Self::R8 | Self::Rgba8)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::R16F | Self::Rgba16F)
    }

    /// The format's qualifier in GLSL.
    fn qualifier(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TextureKind {
    Array,
    Rectangle,
    Plain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextureSpec {
    pub kind: TextureKind,
    pub format: Format,
    pub width: usize,
    pub height: usize,
    pub layers: usize,
}

impl TextureSpec {
    pub fn bytes(&self) -> u64 {
        [self.width, self.height, self.layers, self.format.texel_bytes()].iter().map(|&factor| factor as u64).product()
    }

    /// Shaders address texels from the corner, so a larger texture will do.
    pub fn covers(&self, other: &Self) -> bool {
        (self.kind, self.format) == (other.kind, other.format)
            && self.width >= other.width
            && self.height >= other.height
            && self.layers >= other.layers
    }
}

/// What a sampler reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Binding {
    Texture(usize),
    /// A constant tensor.
    Constant(Blob, Layout),
    /// A list of `vec4`, for GLSL's `entry`.
    List(Blob),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Uniform {
    Int(i32),
    Ivec2([i32; 2]),
    Ivec4([i32; 4]),
    Float(f32),
    /// One `vec4`, or an array of them.
    Vec4s(Vec<f32>),
}

impl Uniform {
    fn ivec2(values: [usize; 2]) -> Self {
        Self::Ivec2(values.map(|value| value as i32))
    }

    fn ivec4(values: [usize; 4]) -> Self {
        Self::Ivec4(values.map(|value| value as i32))
    }
}

pub type Name = Cow<'static, str>;

/// What the passes of a layer share.
#[derive(Debug, Clone)]
pub struct Setup {
    pub shader: Arc<Shader>,
    /// By texture unit.
    pub samplers: Vec<(Name, Binding)>,
    /// A texture that is read as image 1.
    pub image: Option<usize>,
    pub uniforms: Vec<(Name, Uniform)>,
    /// For those who watch the classic engine: the input channels of a pass, and the size of their kernels.
    pub kernels: Option<(Range<usize>, [usize; 2])>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Area {
    pub fn of([height, width]: [usize; 2]) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    pub fn texels(&self) -> usize {
        self.width * self.height
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Two triangles.
    Quad,
    /// One triangle that overhangs the viewport. It has no diagonal, along which fragments would be shaded twice.
    Triangle,
    /// The same, added to what the target holds.
    Blend,
    /// The same, with a shader that discards some fragments.
    Partial,
    /// The same, with a shader that discards all fragments unless a value has overflowed.
    OverflowCheck,
    /// Work groups of this width and height.
    Dispatch([usize; 2]),
}

/// One draw or dispatch.
#[derive(Debug, Clone)]
pub struct Pass {
    pub setup: Arc<Setup>,
    pub uniforms: Vec<(Name, Uniform)>,
    /// These floats of a blob, as the uniform block.
    pub block: Option<(Blob, Range<usize>)>,
    pub target: usize,
    pub layers: Range<usize>,
    pub area: Area,
    pub mode: Mode,
    /// For each texel of the area.
    pub cost: Cost,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    pub multiply_adds: usize,
    pub fetches: usize,
}

impl Cost {
    /// In multiply-adds, with a fetch counted as sixteen and some more for starting an invocation.
    fn work(self) -> u64 {
        (self.multiply_adds + 16 * self.fetches + 64) as u64
    }
}

impl Pass {
    pub fn work(&self) -> u64 {
        self.cost.work() * self.area.texels() as u64
    }

    /// The plan's textures that this pass reads.
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        let sampled = self.setup.samplers.iter().filter_map(|(_, binding)| match binding {
            Binding::Texture(texture) => Some(*texture),
            _ => None,
        });
        sampled.chain(self.setup.image)
    }
}

impl Piece {
    pub fn texture(&self) -> usize {
        match self {
            Self::Packed { texture, .. } | Self::Channel { texture, .. } => *texture,
        }
    }
}

impl Plan {
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Pass(pass) => Some(pass),
            _ => None,
        })
    }
}
