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
/// sums in memory, or gives up. A sum is one texel of results: an output group of a pixel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    pub block: BlockBudget,
    /// With weights in a texture: the sums, and the texels that an iteration holds at once.
    pub texture: [usize; 2],
    /// The sums, with weights in a compute shader's shared memory.
    pub shared: usize,
}

/// With weights in a uniform block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockBudget {
    pub spatial: Shape,
    /// For a 1x1 layer, whose pixels share no input.
    pub pointwise: Shape,
    /// Whether a loop may index the block. On Intel and Radeon HD, that makes each weight a fetch.
    pub loops: bool,
    /// A draw of fewer multiply-adds takes longer to start than to run.
    pub least_draw: usize,
    /// A draw of fewer pixels leaves most of the GPU idle.
    pub least_pixels: usize,
}

/// The output groups and the pixels of a shader's sums; the texels that an iteration fetches; and the weight vectors that
/// it names, which bound its length and so the time that it takes to compile.
pub type Shape = [usize; 4];

impl Budget {
    /// For a GPU of no known family.
    pub const CAUTIOUS: Self = Self::new([4, 1, 3, 900], [4, 10], 4).tiled([4, 1, 4, 900]);
    /// What a layer steps down to when its shader does not fit, one after the other.
    pub const STEPS_DOWN: [Self; 2] = [Self::new([2, 1, 3, 80], [1, 5], 0), Self::new([1, 1, 1, 0], [1, 1], 0)];

    const fn new(spatial: Shape, texture: [usize; 2], shared: usize) -> Self {
        let [groups, pixels, _, weights] = spatial;
        let pointwise = [groups * pixels, 1, 4, if weights > 650 { 1300 } else { 2 * weights }];
        let block = BlockBudget { spatial, pointwise, loops: false, least_draw: 1 << 20, least_pixels: 512 };
        Self { block, texture, shared }
    }

    /// For a GPU with a thousand lanes or more.
    const fn wide(self) -> Self {
        Self { block: BlockBudget { least_draw: 1 << 22, least_pixels: 2048, ..self.block }, ..self }
    }

    /// For a GPU that may load and store its targets tile by tile in every draw.
    const fn tiled(self, pointwise: Shape) -> Self {
        Self { block: BlockBudget { pointwise, least_draw: 1 << 21, ..self.block }, ..self }
    }

    const fn looping(self) -> Self {
        Self { block: BlockBudget { loops: true, ..self.block }, ..self }
    }

    /// Every family's, for the tuner to try.
    pub fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(|family| family.2).chain([Self::CAUTIOUS])
    }
}

/// A draw of this many multiply-adds takes a quarter of a second where a GPU manages a billion a second, or eight
/// billion. A watchdog would step in after two.
const SMALL: u64 = 1 << 28;
const LARGE: u64 = 1 << 31;

/// Each family's name, words in the names of its renderers, its budget, and the most work in a draw. The first that
/// matches counts. `docs/benchmarks.md` has the compilers' figures behind them.
#[rustfmt::skip]
const FAMILIES: [(&str, &[&str], Budget, u64); 12] = [
    ("Intel Sandy Bridge", &["SNB", "Sandybridge", "Graphics 2000", "Graphics 3000"],
        Budget::new([8, 1, 9, 650], [8, 17], 4), LARGE),
    ("Intel Ivy Bridge and later", &["Intel"],
        Budget::new([4, 2, 4, 650], [8, 17], 8), LARGE),
    // With the kernel's older driver, which has a version of 2, only a chip's name tells the two kinds of Radeon apart.
    ("Radeon since GCN", &["radeonsi", "RADV", "DRM 3.", "TAHITI", "PITCAIRN", "VERDE", "OLAND", "HAINAN", "BONAIRE", "KABINI",
        "KAVERI", "HAWAII", "MULLINS", "Radeon RX", "Radeon R5", "Radeon R7", "Radeon R9", "Radeon Pro", "Radeon PRO",
        "Radeon(TM)", "Radeon (TM)", "Vega", "Radeon HD 77", "Radeon HD 78", "Radeon HD 79", "Radeon Graphics", "Xclipse"],
        Budget::new([4, 2, 24, 650], [8, 22], 16).wide(), LARGE),
    ("Radeon HD", &["DRM 2.", "Radeon"],
        Budget::new([4, 2, 48, 650], [8, 22], 4), LARGE),
    ("GeForce since Maxwell", &["NV1", "RTX", "GTX 9", "GTX 10", "GTX 16", "GT 10", "GeForce MX", "TITAN", "Quadro M",
        "Quadro P", "Quadro T", "Tesla", "NVIDIA A", "NVIDIA H", "NVIDIA L", "Tegra X"],
        Budget::new([8, 1, 9, 1300], [8, 22], 16).wide(), LARGE),
    // They have 63 registers.
    ("GeForce before Maxwell", &["NV5", "NV8", "NV9", "NVA", "NVC", "NVD", "NVE", "NVF", "GeForce", "Quadro"],
        Budget::new([8, 1, 3, 1300], [4, 10], 4), LARGE),
    ("Apple", &["Apple"],
        Budget::new([4, 2, 12, 300], [8, 17], 8).looping().wide(), LARGE),
    ("Adreno", &["Adreno", "FD3", "FD4", "FD5", "FD6", "FD7"],
        Budget::new([4, 2, 12, 450], [8, 17], 8), SMALL),
    // It has sixteen registers.
    ("Mali Midgard", &["Mali-T"],
        Budget::new([2, 1, 9, 80], [1, 5], 0).tiled([2, 1, 4, 80]), SMALL),
    // It loads every weight from memory, so pixels must share them.
    ("Mali since Bifrost", &["Mali-", "Immortalis"],
        Budget::new([1, 4, 6, 300], [4, 10], 4).looping().tiled([4, 2, 2, 300]), SMALL),
    // With twice the sums, its compiler takes minutes.
    ("Raspberry Pi", &["V3D", "VideoCore"],
        Budget::new([2, 1, 9, 80], [2, 12], 2).tiled([3, 1, 2, 240]), SMALL),
    ("PowerVR and Vivante", &["PowerVR", "Vivante"],
        Budget::CAUTIOUS, SMALL),
];

impl Policy {
    /// For a GPU of no known family.
    pub const GPU: Self = Self {
        name: "a GPU",
        renderer: Renderer::Gpu(Budget::CAUTIOUS),
        most_work: LARGE,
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
        matches!(self.renderer, Renderer::Gpu(Budget { texture: [1, _], .. }))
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
        let family = FAMILIES.iter().find(|(_, words, ..)| words.iter().any(|word| renderer.contains(word)));
        let of = |&(name, _, budget, most_work): &(_, _, _, _)| Self {
            name,
            renderer: Renderer::Gpu(budget),
            most_work,
            ..Self::GPU
        };
        family.map_or(Self::GPU, of)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn families_are_known_under_mesa_the_makers_drivers_angle_and_macos() {
        for (renderer, family) in [
            ("Mesa Intel(R) HD Graphics 3000 (SNB GT2)", "Intel Sandy Bridge"),
            ("Intel(R) HD Graphics 3000", "Intel Sandy Bridge"),
            ("ANGLE (Intel, Intel(R) UHD Graphics 620 Direct3D11 vs_5_0 ps_5_0, D3D11)", "Intel Ivy Bridge and later"),
            ("Intel Iris OpenGL Engine", "Intel Ivy Bridge and later"),
            ("AMD CYPRESS (DRM 2.50.0, LLVM 15.0.6)", "Radeon HD"),
            ("ATI Radeon HD 5770 OpenGL Engine", "Radeon HD"),
            ("PITCAIRN (, LLVM 15.0.6, DRM 2.50)", "Radeon since GCN"),
            ("AMD Radeon RX 6600", "Radeon since GCN"),
            ("AMD Radeon Pro 560X OpenGL Engine", "Radeon since GCN"),
            ("NVC1", "GeForce before Maxwell"),
            ("GeForce GT 430/PCIe/SSE2", "GeForce before Maxwell"),
            ("NV136", "GeForce since Maxwell"),
            ("ANGLE (NVIDIA, NVIDIA GeForce GTX 1060 6GB Direct3D11 vs_5_0 ps_5_0, D3D11)", "GeForce since Maxwell"),
            ("ANGLE (Apple, ANGLE Metal Renderer: Apple M1, Unspecified Version)", "Apple"),
            (
                "ANGLE (Intel, ANGLE Metal Renderer: Intel(R) Iris(TM) Plus Graphics, Unspecified Version)",
                "Intel Ivy Bridge and later",
            ),
            ("Adreno (TM) 630", "Adreno"),
            ("FD630", "Adreno"),
            ("Mali-T860 (Panfrost)", "Mali Midgard"),
            ("Mali-G52", "Mali since Bifrost"),
            ("V3D 4.2", "Raspberry Pi"),
            ("SVGA3D; build: RELEASE", "a GPU"),
        ] {
            assert_eq!(super::Policy::of_gpu(renderer).name, family, "{renderer}");
        }
    }
}
