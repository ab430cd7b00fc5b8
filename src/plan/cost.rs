//! What passes ask of a GPU: for each invocation as they are planned, and in sums for reports.

/// What one invocation does.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub multiply_adds: usize,
    /// How often the body of its main loop runs, or one if it has none.
    pub iterations: usize,
    /// From textures, images and storage buffers.
    pub fetches: usize,
    pub fetched_bytes: usize,
    /// Its own share of the tensors that it reads, without the border that its neighbours fetch too.
    pub read_bytes: usize,
}

/// Sums over some passes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, derive_more::AddAssign)]
#[non_exhaustive]
pub struct Work {
    /// Draws or dispatches.
    pub passes: u64,
    /// Fragments or compute invocations.
    pub invocations: u64,
    /// The runs of the body of the shader's main loop, or the invocations if it has none.
    pub iterations: u64,
    /// All fetches from textures, images and storage buffers, weights included.
    pub fetched_bytes: u64,
    /// The tensors and partial sums that are read, without what neighbouring invocations fetch again.
    pub read_bytes: u64,
    /// What is stored.
    pub written_bytes: u64,
    /// Of that, what is blended, and so is read first.
    pub blended_bytes: u64,
}

impl Cost {
    pub const NONE: Self = Self { multiply_adds: 0, iterations: 1, fetches: 0, fetched_bytes: 0, read_bytes: 0 };

    /// With so many more `fetches` of `texel_bytes` each, of which `own` are not its neighbours' share.
    pub fn fetching(self, fetches: usize, own: usize, texel_bytes: usize) -> Self {
        Self {
            fetches: self.fetches + fetches,
            fetched_bytes: self.fetched_bytes + fetches * texel_bytes,
            read_bytes: self.read_bytes + own * texel_bytes,
            ..self
        }
    }

    /// In multiply-adds, with a fetch counted as sixteen and some more for starting an invocation.
    pub fn work(self) -> u64 {
        (self.multiply_adds + 16 * self.fetches + 64) as u64
    }
}
