//! Everything that depends on the kind of driver, as opposed to what it can do. No result depends on it.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Policy {
    pub name: &'static str,
    pub planes: PlaneShape,
    /// Weights go in a uniform block by default, where there are any.
    pub weights_in_blocks: bool,
    /// The order of a convolution's products by default.
    pub order: Order,
    /// The most cells in one band of a staged layer.
    pub band_cells: usize,
    /// The side of the largest sample that the tuner times.
    pub sample_side: usize,
    /// The multiply-adds that take about a minute untuned, past which tuning saves more time than it takes.
    pub long_job: u64,
    /// The driver compiles a program anew for each mix of textures whose sides are powers of two or not.
    pub recompiles_for_sizes: bool,
    /// The driver loads a uniform anew for each fragment, but a flat input once.
    pub slow_uniforms: bool,
}

/// How a picture's cells are best laid out in a texture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PlaneShape {
    /// As in the picture, or else in a square: a GPU's texture cache likes neighbours to be near both ways.
    Natural,
    /// A software renderer shades four rows at once, and shares out 64x64 squares among its threads, of which a wide,
    /// low shape makes more.
    Wide,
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
    pub const GPU: Self = Self {
        name: "a GPU",
        planes: PlaneShape::Natural,
        // A GPU broadcasts a uniform at no cost.
        weights_in_blocks: true,
        order: Order::ByTap,
        band_cells: usize::MAX,
        sample_side: 512,
        long_job: 20_000_000_000_000,
        recompiles_for_sizes: false,
        slow_uniforms: false,
    };

    pub const SOFTWARE: Self = Self {
        name: "a software renderer",
        planes: PlaneShape::Wide,
        // It loads a uniform for each fragment, and compiles that slowly.
        weights_in_blocks: false,
        order: Order::ByChannel,
        // With more, a band no longer stays in a CPU's cache from one stage to the next.
        band_cells: 1024,
        sample_side: 128,
        long_job: 600_000_000_000,
        recompiles_for_sizes: true,
        slow_uniforms: false,
    };

    pub const LLVMPIPE: Self = Self { slow_uniforms: true, ..Self::SOFTWARE };
}
