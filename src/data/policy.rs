//! What depends on the kind of driver, as opposed to what it can do. It changes speed and the order of sums.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Policy {
    pub name: &'static str,
    pub renderer: Renderer,
    /// The most multiply-adds in one draw, and between two flushes.
    pub most_work: u64,
    /// It is a phone's or a board's GPU, whose compiler can take minutes over a shader that does not fit.
    pub is_small: bool,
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
    /// With weights in a uniform block.
    pub spatial: Shape,
    /// The same for a 1x1 layer, whose pixels share no input.
    pub pointwise: Shape,
    /// The output groups of Winograd's F(2, 3), which takes four sums for each. With none, it does not gain.
    pub winograd_groups: usize,
    /// Whether a loop may index the block. On Intel and Radeon HD, that makes each weight a fetch.
    pub loops: bool,
    /// A draw of fewer multiply-adds takes longer to start than to run.
    pub least_draw: usize,
    /// A draw of fewer pixels leaves most of the GPU idle.
    pub least_pixels: usize,
    /// Whether its compiler keeps the addresses of all a small kernel's rows and columns at once, and still does well.
    pub keeps_addresses: bool,
    /// With weights in a texture: the sums, and the texels that an iteration holds at once.
    pub texture_sums: usize,
    pub texture_texels: usize,
    /// Whether a 1x1 layer gets twice those sums, and pays for them by fetching its weights one by one.
    pub weight_by_weight: bool,
    /// With weights in a compute shader's shared memory.
    pub shared_sums: usize,
    /// Whether so few sums share too little of what is staged, so that large maps are better off with a block.
    pub shares_small_maps_only: bool,
    /// There are registers for only one pixel's addresses at a time.
    pub is_cramped: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The output groups and the pixels of a shader's sums.
    pub groups: usize,
    pub pixels: usize,
    /// What one step fetches.
    pub texels: usize,
    /// The weight vectors that a shader names, which bound its length and so the time that it takes to compile.
    pub weights: usize,
}

/// What the rows of [`FAMILIES`] differ from.
const DESKTOP: Budget = Budget {
    spatial: Shape { groups: 4, pixels: 2, texels: 24, weights: 650 },
    pointwise: Shape { groups: 8, pixels: 1, texels: 4, weights: 1300 },
    winograd_groups: 0,
    loops: false,
    least_draw: 1 << 20,
    least_pixels: 512,
    keeps_addresses: false,
    texture_sums: 8,
    texture_texels: 17,
    weight_by_weight: false,
    shared_sums: 4,
    shares_small_maps_only: false,
    is_cramped: false,
};
/// For a GPU with a thousand lanes or more.
const WIDE: Budget = Budget { least_draw: 1 << 22, least_pixels: 2048, ..DESKTOP };
/// For one that may load and store its targets tile by tile in every draw.
const TILED: Budget = Budget { least_draw: 1 << 21, texture_sums: 4, texture_texels: 10, ..DESKTOP };

#[rustfmt::skip]
impl Budget {
    /// For a GPU of no known family.
    pub const CAUTIOUS: Self = Self {
        spatial: Shape { groups: 4, pixels: 1, texels: 3, weights: 900 },
        pointwise: Shape { groups: 4, pixels: 1, texels: 4, weights: 900 },
        ..TILED
    };
    /// What a layer steps down to when its shader does not fit, one after the other.
    pub const STEPS_DOWN: [Self; 2] = [
        Self {
            spatial: Shape { groups: 2, pixels: 1, texels: 3, weights: 80 },
            pointwise: Shape { groups: 2, pixels: 1, texels: 4, weights: 160 },
            texture_sums: 1, texture_texels: 5, shared_sums: 0, ..DESKTOP
        },
        Self { least_pixels: usize::MAX, texture_sums: 1, texture_texels: 1, shared_sums: 0, ..DESKTOP },
    ];

    /// Every family's, for the tuner to try.
    pub fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(|family| family.budget).chain([Self::CAUTIOUS])
    }
}

struct Family {
    name: &'static str,
    /// In the names of its renderers.
    words: &'static [&'static str],
    is_small: bool,
    budget: Budget,
}

/// The first that matches counts. Each budget is what Mesa's compiler for the family took with the fewest instructions
/// for a multiply-add, and no spill; `fragconv info --compile` shows both.
#[rustfmt::skip]
const FAMILIES: [Family; 12] = [
    Family {
        name: "Intel Sandy Bridge", words: &["SNB", "Sandybridge", "Graphics 2000", "Graphics 3000"], is_small: false,
        budget: Budget { spatial: Shape { groups: 8, pixels: 1, texels: 9, weights: 650 }, ..DESKTOP },
    },
    Family {
        name: "Intel Ivy Bridge and later", words: &["Intel"], is_small: false,
        budget: Budget { spatial: Shape { texels: 6, ..DESKTOP.spatial }, winograd_groups: 2, shared_sums: 8, ..DESKTOP },
    },
    // With the kernel's older driver, which has a version of 2, only a chip's name tells the two kinds of Radeon apart.
    Family {
        name: "Radeon since GCN", is_small: false,
        words: &[
            "radeonsi", "RADV", "DRM 3.", "TAHITI", "PITCAIRN", "VERDE", "OLAND", "HAINAN", "BONAIRE", "KABINI", "KAVERI",
            "HAWAII", "MULLINS", "Radeon RX", "Radeon R5", "Radeon R7", "Radeon R9", "Radeon Pro", "Radeon PRO",
            "Radeon(TM)", "Radeon (TM)", "Vega", "Radeon HD 77", "Radeon HD 78", "Radeon HD 79", "Radeon Graphics", "Xclipse",
        ],
        budget: Budget { winograd_groups: 4, keeps_addresses: true, texture_texels: 22, shared_sums: 16, ..WIDE },
    },
    Family {
        name: "Radeon HD", words: &["DRM 2.", "Radeon"], is_small: false,
        budget: Budget {
            spatial: Shape { texels: 48, ..DESKTOP.spatial },
            winograd_groups: 4, keeps_addresses: true, texture_texels: 22, ..DESKTOP
        },
    },
    Family {
        name: "GeForce since Maxwell", is_small: false,
        words: &[
            "NV1", "RTX", "GTX 9", "GTX 10", "GTX 16", "GT 10", "GeForce MX", "TITAN", "Quadro M", "Quadro P", "Quadro T",
            "Tesla", "NVIDIA A", "NVIDIA H", "NVIDIA L", "Tegra X",
        ],
        budget: Budget {
            spatial: Shape { groups: 8, pixels: 1, texels: 9, weights: 1300 },
            winograd_groups: 4, keeps_addresses: true, texture_texels: 22, shared_sums: 16, ..WIDE
        },
    },
    // They have 63 registers.
    Family {
        name: "GeForce before Maxwell", is_small: false,
        words: &["NV5", "NV8", "NV9", "NVA", "NVC", "NVD", "NVE", "NVF", "GeForce", "Quadro"],
        budget: Budget {
            spatial: Shape { groups: 8, pixels: 1, texels: 3, weights: 1300 },
            winograd_groups: 2, keeps_addresses: true, texture_sums: 4, texture_texels: 10, shares_small_maps_only: true, ..DESKTOP
        },
    },
    Family {
        name: "Apple", words: &["Apple"], is_small: false,
        budget: Budget {
            spatial: Shape { groups: 4, pixels: 2, texels: 12, weights: 300 },
            pointwise: Shape { weights: 600, ..DESKTOP.pointwise },
            loops: true, shared_sums: 8, ..WIDE
        },
    },
    Family {
        name: "Adreno", words: &["Adreno", "FD3", "FD4", "FD5", "FD6", "FD7"], is_small: true,
        budget: Budget {
            spatial: Shape { groups: 4, pixels: 2, texels: 12, weights: 450 },
            pointwise: Shape { weights: 900, ..DESKTOP.pointwise },
            winograd_groups: 4, keeps_addresses: true, shared_sums: 8, ..DESKTOP
        },
    },
    // It has sixteen registers.
    Family {
        name: "Mali Midgard", words: &["Mali-T"], is_small: true,
        budget: Budget {
            spatial: Shape { groups: 2, pixels: 1, texels: 9, weights: 80 },
            pointwise: Shape { groups: 2, pixels: 1, texels: 4, weights: 80 },
            texture_sums: 1, texture_texels: 5, shared_sums: 0, is_cramped: true, ..TILED
        },
    },
    // It loads every weight from memory, so pixels must share them.
    Family {
        name: "Mali since Bifrost", words: &["Mali-", "Immortalis"], is_small: true,
        budget: Budget {
            spatial: Shape { groups: 1, pixels: 4, texels: 6, weights: 300 },
            pointwise: Shape { groups: 4, pixels: 2, texels: 2, weights: 300 },
            loops: true, keeps_addresses: true, ..TILED
        },
    },
    // With twice the sums, its compiler takes minutes.
    Family {
        name: "Raspberry Pi", words: &["V3D", "VideoCore"], is_small: true,
        budget: Budget {
            spatial: Shape { groups: 2, pixels: 1, texels: 9, weights: 80 },
            pointwise: Shape { groups: 3, pixels: 1, texels: 3, weights: 240 },
            texture_sums: 2, texture_texels: 12, weight_by_weight: true, shared_sums: 2, ..TILED
        },
    },
    Family { name: "PowerVR and Vivante", words: &["PowerVR", "Vivante"], is_small: true, budget: Budget::CAUTIOUS },
];

/// A draw of this many multiply-adds takes a quarter of a second where a GPU manages a billion a second, or eight
/// billion. A watchdog would step in after two.
const SMALL_DRAW: u64 = 1 << 28;
const LARGE_DRAW: u64 = 1 << 31;

impl Policy {
    /// For a GPU of no known family.
    pub const GPU: Self = Self {
        name: "a GPU",
        renderer: Renderer::Gpu(Budget::CAUTIOUS),
        most_work: LARGE_DRAW,
        is_small: false,
        sample_side: 512,
        long_job: 20_000_000_000_000,
    };

    pub const SOFTWARE: Self = Self {
        name: "a software renderer",
        renderer: Renderer::Software,
        // There is no watchdog, and threads wait for each other at the end of every draw.
        most_work: 1 << 32,
        is_small: false,
        sample_side: 128,
        long_job: 600_000_000_000,
    };

    pub const LLVMPIPE: Self = Self { renderer: Renderer::Llvmpipe, ..Self::SOFTWARE };

    /// One for a compute shader's results, and one for each texture that a pass can read.
    pub const IMAGE_UNITS: usize = 17;

    pub fn is_cramped(&self) -> bool {
        matches!(self.renderer, Renderer::Gpu(Budget { is_cramped: true, .. }))
    }

    pub fn keeps_addresses(&self) -> bool {
        matches!(self.renderer, Renderer::Gpu(Budget { keeps_addresses: true, .. }))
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
        let family = FAMILIES.iter().find(|family| family.words.iter().any(|word| renderer.contains(word)));
        let of = |&Family { name, is_small, budget, .. }| {
            let most_work = if is_small { SMALL_DRAW } else { LARGE_DRAW };
            Self { name, renderer: Renderer::Gpu(budget), most_work, is_small, ..Self::GPU }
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
