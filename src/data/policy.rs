//! What depends on the kind of driver, as opposed to what it can do. It changes speed and the order of sums.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Policy {
    pub name: &'static str,
    pub renderer: Renderer,
    /// The most multiply-adds in one draw, and between two flushes.
    pub most_work: u64,
    /// The side of the largest sample that the tuner times.
    pub sample_side: usize,
    /// The multiply-adds that take about a minute untuned, past which tuning saves more time than it takes.
    pub long_job: u64,
}

/// `plan/software/` has what is done differently for the last two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Renderer {
    Gpu(Budget),
    Software,
    /// With all of OpenGL 4.5, which has images and exact derivatives.
    Llvmpipe,
}

/// The most that one invocation of a convolution takes on. With more, a GPU's compiler runs out of registers and keeps
/// sums in memory, or gives up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    /// Texels of results: output groups times pixels.
    pub sums: usize,
    /// Of those, the pixels.
    pub pixels: usize,
    /// Texels that are fetched, outside a loop or in one iteration of it.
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

impl Policy {
    /// For a GPU of no known family. Its budget fits Mesa's compilers for Intel, Radeon and GeForce.
    pub const GPU: Self = Self {
        name: "a GPU",
        renderer: Renderer::Gpu(Budget::new(4, 2, 18, 300)),
        // A quarter of a second on a GPU that manages a billion a second, where a watchdog would step in after two.
        most_work: 1 << 28,
        sample_side: 512,
        long_job: 20_000_000_000_000,
    };

    pub const SOFTWARE: Self = Self {
        name: "a software renderer",
        renderer: Renderer::Software,
        // There is no watchdog, and threads wait for each other at the end of every draw.
        most_work: 1 << 32,
        sample_side: 128,
        long_job: 600_000_000_000,
    };

    pub const LLVMPIPE: Self = Self { renderer: Renderer::Llvmpipe, ..Self::SOFTWARE };

    /// One for a compute shader's results, and one for each texture that a pass can read.
    pub const IMAGE_UNITS: usize = 17;

    /// Whether the GPU has registers for only one pixel's addresses at a time.
    pub fn is_cramped(&self) -> bool {
        matches!(self.renderer, Renderer::Gpu(Budget { pixels: 1, .. }))
    }

    pub fn is_software(&self) -> bool {
        !matches!(self.renderer, Renderer::Gpu(_))
    }

    pub fn is_llvmpipe(&self) -> bool {
        self.renderer == Renderer::Llvmpipe
    }

    /// For a driver that is held to less than OpenGL 4.5 promises.
    pub fn plain(self) -> Self {
        if self.is_llvmpipe() { Self::SOFTWARE } else { self }
    }

    /// For the GPU with this `GL_RENDERER`.
    pub fn of_gpu(renderer: &str) -> Self {
        let family = FAMILIES.iter().find(|(_, words, _)| words.iter().any(|word| renderer.contains(word)));
        family.map_or(Self::GPU, |&(name, _, budget)| Self { name, renderer: Renderer::Gpu(budget), ..Self::GPU })
    }
}
