//! A plan: everything that one run of a graph asks of the driver, as plain data.
//!
//! Nothing here calls OpenGL. That lets tests count passes and check barriers for drivers that are not installed,
//! and lets reports watch the real engine step by step.

mod barriers;
mod checks;
mod classic;
mod cost;
pub mod formula;
pub mod glsl;
mod interop;
mod layout;
mod lower;
mod operators;
mod planner;
#[cfg(test)]
mod snapshots;
mod software;
mod state;
mod storage;
#[cfg(test)]
mod tests;
mod tuned;
mod variant;

use std::ops::Range;
use std::sync::Arc;

pub use self::cost::{Cost, Work};
pub use self::interop::{HOST_TARGET, HOST_UNIT, connect};
pub use self::layout::Layout;
pub use self::lower::{Memo, lower};
pub use self::planner::Settings;
pub use self::state::{StateLinks, StateTexture, keep_state, state_spec};
#[cfg(test)]
pub use self::tuned::winograd_rows;
pub use self::tuned::{Choices, all_candidates, budgeted, candidates, kind_of, weights_key};
pub use self::variant::{Blocking, Order, SMALL_MAP, Variant, Weights, suits_stages};
use crate::data::memory::Region;
use crate::data::op::{Blob, Dims};
use crate::data::program::{Mode, Name, Shader, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};

/// The side of a layer of GLSL's `entry`.
pub const LIST_SIDE: usize = 1024;

#[derive(Debug, Default)]
pub struct Plan {
    /// The textures that steps refer to by index. One serves several tensors in turn.
    pub textures: Vec<TextureSpec>,
    /// What the last few textures are, which outlast the plan.
    pub state: Vec<StateTexture>,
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
    /// For a tuned convolution, its [kind](kind_of) and how it runs.
    pub variant: Option<(u64, Variant)>,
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
    Download(Download),
}

#[derive(Debug)]
pub struct Download {
    pub output: usize,
    pub region: Region,
    pub from: Piece,
    /// The pixel of the piece at which the region starts.
    pub corner: [usize; 2],
}

/// A tensor on the GPU, or one channel of it.
#[derive(Debug, Clone)]
pub enum Piece {
    Packed { texture: usize, layout: Layout },
    Channel { texture: usize, n: usize, channel: usize, size: [usize; 2] },
}

/// What a sampler reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Binding {
    Texture(usize),
    /// A constant tensor.
    Constant(Blob, Layout),
    /// A list of `vec4`, for GLSL's `entry`.
    List(Blob),
    /// The same, rounded to 16 bits.
    HalfList(Blob),
}

/// What the passes of a layer share.
#[derive(Debug, Clone)]
pub struct Setup {
    pub shader: Arc<Shader>,
    /// By texture unit.
    pub samplers: Vec<(Name, Binding)>,
    /// By image unit, from 1 on.
    pub images: Vec<Binding>,
    pub uniforms: Vec<(Name, Uniform)>,
    /// For those who watch the classic engine: the input channels of a pass, and the size of their kernels.
    pub kernels: Option<(Range<usize>, [usize; 2])>,
}

/// One draw or dispatch.
#[derive(Debug, Clone)]
pub struct Pass {
    pub setup: Arc<Setup>,
    pub uniforms: Vec<(Name, Uniform)>,
    pub block: Option<Block>,
    /// The texture that it writes, and which of its layers. One that is no array has just `0..1`.
    pub target: usize,
    pub array_layers: Range<usize>,
    pub area: Area,
    pub mode: Mode,
    /// For each invocation.
    pub cost: Cost,
    /// Its shader tells of a value too large for 16 bits: a draw by leaving that texel out, a dispatch in a buffer.
    pub reports_overflow: bool,
}

/// Some floats of a blob, as a pass's uniform block or its storage buffer.
#[derive(Debug, Clone)]
pub struct Block {
    pub values: Blob,
    pub floats: Range<usize>,
    pub is_storage: bool,
}

impl Layer {
    pub fn kind(&self) -> Option<u64> {
        self.variant.map(|(kind, _)| kind)
    }
}

impl Setup {
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.samplers.iter().map(|(_, binding)| binding).chain(&self.images)
    }
}

impl Pass {
    pub fn invocations(&self) -> u64 {
        let Mode::Dispatch(dispatch) = self.mode else { return self.area.texels() as u64 };
        self.area.work_groups(dispatch).iter().chain(&dispatch.local_size).product::<usize>() as u64
    }

    /// In multiply-adds.
    pub fn work(&self) -> u64 {
        self.cost.work() * self.invocations()
    }

    /// The plan's textures that this pass reads.
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.setup.bindings().filter_map(|binding| match binding {
            Binding::Texture(texture) => Some(*texture),
            _ => None,
        })
    }
}

impl Binding {
    /// `textures` are the plan's.
    pub fn texel_bytes(&self, textures: &[TextureSpec]) -> usize {
        let spec = if let Self::Texture(texture) = self { Some(textures[*texture]) } else { self.constant_texture() };
        spec.map_or(0, |spec| spec.format.texel_bytes())
    }

    /// What holds it, unless it is one of the plan's textures.
    pub fn constant_texture(&self) -> Option<TextureSpec> {
        match self {
            Self::Texture(_) => None,
            Self::Constant(_, layout) => {
                Some(layout.texture(if layout.dims[1] == 1 { Format::R32F } else { Format::Rgba32F }))
            }
            Self::List(values) | Self::HalfList(values) => {
                let count = values.len() / 4;
                Some(TextureSpec {
                    kind: TextureKind::Array,
                    format: if matches!(self, Self::List(_)) { Format::Rgba32F } else { Format::Rgba16F },
                    width: count.next_power_of_two().min(LIST_SIDE),
                    height: count.div_ceil(LIST_SIDE).min(LIST_SIDE),
                    layers: count.div_ceil(LIST_SIDE * LIST_SIDE),
                })
            }
        }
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
    pub fn work_of(&self, pass: &Pass) -> Work {
        let for_all = |each: usize| each as u64 * pass.invocations();
        let written_bytes = match (pass.mode, self.textures.get(pass.target)) {
            (Mode::Check(_), _) | (_, None) => 0,
            (_, Some(target)) => (pass.area.texels() * pass.array_layers.len() * target.format.texel_bytes()) as u64,
        };
        Work {
            passes: 1,
            invocations: pass.invocations(),
            iterations: for_all(pass.cost.iterations),
            fetched_bytes: for_all(pass.cost.fetched_bytes),
            read_bytes: for_all(pass.cost.read_bytes),
            written_bytes,
            blended_bytes: if pass.mode == Mode::Blend { written_bytes } else { 0 },
        }
    }

    /// Whether its results are right only if no check finds an outlier.
    pub fn uses_winograd(&self) -> bool {
        self.layers.iter().any(|layer| layer.variant.is_some_and(|(_, variant)| variant.transforms()))
    }

    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Pass(pass) => Some(pass),
            _ => None,
        })
    }
}
