//! Everything that depends on the kind of driver, as opposed to what it can do. No result depends on it.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Policy {
    pub name: &'static str,
    pub planes: PlaneShape,
    /// What one pass may ask of a GPU. A CPU spills whatever is done, and gains from the most sums that can be stored.
    pub budget: Option<Budget>,
    /// The most multiply-adds in one draw, and between two flushes.
    pub most_work: u64,
    /// The most cells in one band of a staged layer.
    pub band_cells: usize,
    /// The side of the largest sample that the tuner times.
    pub sample_side: usize,
    /// The multiply-adds that take about a minute untuned, past which tuning saves more time than it takes.
    pub long_job: u64,
    /// Transfers through pixel buffers let the CPU go on. On a software renderer they would only be one more copy.
    pub pixel_buffers: bool,
    /// The driver compiles a program anew for each mix of textures whose sides are powers of two or not.
    pub recompiles_for_sizes: bool,
    /// The driver loads a uniform anew for each fragment, but a flat input once.
    pub slow_uniforms: bool,
    /// The driver compiles a shader with one target twice, unless it might discard.
    pub compiles_twice: bool,
    /// The driver cuts a triangle that overhangs the viewport in two, and shades each 4x4 square on the cut twice.
    pub cuts_triangles: bool,
    /// Tensors are read with `imageLoad`, which the driver writes out in place. Its `texelFetch` is a long call.
    pub loads_images: bool,
    /// In a matrix product, two neighbouring fragments share their fetches. `include/team.glsl` says how.
    pub teams: bool,
}

/// The most that one invocation of a convolution takes on. With more, a GPU's compiler runs out of registers and keeps
/// sums in memory, or gives up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    /// Texels of results: output groups times pixels.
    pub sums: usize,
    /// Of those, the pixels.
    pub pixels: usize,
    /// Texels that are fetched, outside a loop or in one turn of it.
    pub fetches: usize,
    /// Vectors that are read from a uniform block.
    pub weights: usize,
}

impl Budget {
    /// What a layer steps down to when its shader does not fit, one after the other.
    pub const STEPS_DOWN: [Self; 2] = [Self::new(2, 1, 9, 80), Self::new(1, 1, 1, 0)];

    const fn new(sums: usize, pixels: usize, fetches: usize, weights: usize) -> Self {
        Self { sums, pixels, fetches, weights }
    }
}

/// Each family's name, words in the names of its renderers, and its budget. `docs/benchmarks.md` has the compilers'
/// figures behind them. The first that matches counts.
const FAMILIES: [(&str, &[&str], Budget); 5] = [
    ("Intel Sandy Bridge", &["SNB", "Sandybridge"], Budget::new(4, 2, 12, 150)),
    ("Intel Ivy Bridge and later", &["Mesa Intel", "Mesa DRI Intel"], Budget::new(4, 4, 20, 300)),
    // Only the kernel driver of the older Radeons has a version of 2.
    ("Radeon HD", &["(DRM 2."], Budget::new(8, 4, 20, 600)),
    // It has sixteen registers.
    ("Mali Midgard", &["Mali-T"], Budget::new(2, 1, 9, 80)),
    // With twice as much, the Pi's compiler takes minutes, and a Mali loads most weights from memory.
    ("Raspberry Pi and Mali", &["V3D", "Mali-"], Budget::new(2, 2, 9, 80)),
];

/// How a picture's cells are best laid out in a texture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PlaneShape {
    /// As in the picture, or else in a square: a GPU's texture cache likes neighbours to be near both ways.
    Natural,
    /// For a software renderer. A small tensor is one narrow column, which lies in memory in the order in which it is
    /// drawn, and crosses many of the 64x64 squares that threads share out. A large one has a column for each group,
    /// so that all output groups read some pixels while these are in the CPU's cache.
    Streamed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Order {
    /// Each input texel is used up soon after it is fetched.
    ByTap,
    /// A CPU has sixteen registers, too few for all the sums. So everything is fetched first, and then a few channels
    /// at a time go through all taps, with their sums in registers throughout.
    ByChannel,
}

impl Policy {
    /// For a GPU of no known family. Its budget fits Mesa's compilers for Intel, Radeon and GeForce.
    pub const GPU: Self = Self {
        name: "a GPU",
        planes: PlaneShape::Natural,
        budget: Some(Budget::new(4, 2, 18, 300)),
        // A quarter of a second on a GPU that manages a billion a second, where a watchdog would step in after two.
        most_work: 1 << 28,
        band_cells: usize::MAX,
        sample_side: 512,
        long_job: 20_000_000_000_000,
        pixel_buffers: true,
        recompiles_for_sizes: false,
        slow_uniforms: false,
        compiles_twice: false,
        cuts_triangles: false,
        loads_images: false,
        teams: false,
    };

    pub const SOFTWARE: Self = Self {
        name: "a software renderer",
        planes: PlaneShape::Streamed,
        budget: None,
        // There is no watchdog, and threads wait for each other at the end of every draw.
        most_work: 1 << 32,
        // With more, a band no longer stays in a CPU's cache from one stage to the next.
        band_cells: 1024,
        sample_side: 128,
        long_job: 600_000_000_000,
        pixel_buffers: false,
        recompiles_for_sizes: true,
        slow_uniforms: false,
        compiles_twice: false,
        cuts_triangles: false,
        loads_images: false,
        teams: false,
    };

    /// With OpenGL 4.5, which has images and exact derivatives.
    pub const LLVMPIPE: Self = Self { loads_images: true, teams: true, ..Self::PLAIN_LLVMPIPE };

    pub const PLAIN_LLVMPIPE: Self =
        Self { slow_uniforms: true, compiles_twice: true, cuts_triangles: true, ..Self::SOFTWARE };

    /// One for a compute shader's results, and one for each texture that a pass can read.
    pub const IMAGE_UNITS: usize = 17;

    /// Whether the GPU has registers for only one pixel's addresses at a time.
    pub fn is_cramped(&self) -> bool {
        self.budget.is_some_and(|budget| budget.pixels == 1)
    }

    /// For the GPU with this `GL_RENDERER`.
    pub fn of_gpu(renderer: &str) -> Self {
        let family = FAMILIES.iter().find(|(_, words, _)| words.iter().any(|word| renderer.contains(word)));
        family.map_or(Self::GPU, |&(name, _, budget)| Self { name, budget: Some(budget), ..Self::GPU })
    }
}
