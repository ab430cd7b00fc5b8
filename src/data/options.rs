//! The choices that a user makes, with their names on the command line.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::error::{Result, ensure};

/// Declares a public enum whose variants each have a name that they print as and parse from.
macro_rules! named_choices {
    ($(#[$meta:meta])* $kind:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $kind {
            $($(#[$doc])* $variant,)*
        }

        impl $kind {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that [`Display`](std::fmt::Display) prints and [`FromStr`](std::str::FromStr) reads.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $kind {
            type Err = $crate::data::error::Error;

            fn from_str(name: &str) -> $crate::data::error::Result<Self> {
                Self::ALL.iter().copied().find(|choice| choice.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
                    $crate::data::error::error!(Invalid, "no {} is named {name:?}; there are {}", $what, [$($name),*].join(", "))
                })
            }
        }
    };
}
pub(crate) use named_choices;

named_choices! {
    /// A way to run convolutions. The GL engines share their other operators.
    #[derive(Default)]
    Engine, "engine" {
        /// Tuned fragment shaders. Needs OpenGL 3.0 or ES 3.0.
        #[default]
        Fragment = "fragment",
        /// The textbook pipeline: one channel a texture, seven textures and an accumulator a pass.
        Classic = "classic",
        /// Tuned compute shaders. Needs OpenGL 4.3 or ES 3.1.
        Compute = "compute",
        /// The textbook compute shader, with work groups of one. Needs OpenGL 4.3 or ES 3.1.
        ComputeNaive = "compute-naive",
        /// Plain loops that sum in `f64`: the slow oracle that the others are held to.
        Cpu = "cpu",
    }
}

impl Engine {
    pub(crate) fn is_compute(self) -> bool {
        matches!(self, Self::Compute | Self::ComputeNaive)
    }

    /// Whether it has variants to choose among.
    pub(crate) fn is_tuned(self) -> bool {
        matches!(self, Self::Fragment | Self::Compute)
    }
}

named_choices! {
    /// A level of driver to imitate: its GLSL dialect, its features and its guaranteed minimum limits.
    Profile, "profile" {
        /// OpenGL 3.0: GLSL 1.30, with no uniform blocks and no rectangle textures.
        Gl30 = "gl3.0",
        /// OpenGL 3.1: GLSL 1.40.
        Gl31 = "gl3.1",
        /// OpenGL 3.3: GLSL 3.30.
        Gl33 = "gl3.3",
        /// OpenGL 4.3, the first with compute shaders.
        Gl43 = "gl4.3",
        /// OpenGL ES 3.0: four draw buffers and no float blending.
        Es30 = "es3.0",
        /// OpenGL ES 3.1, the first with compute shaders.
        Es31 = "es3.1",
    }
}

named_choices! {
    /// How tensors are stored between layers. Sums are kept in 32 bits either way.
    #[derive(Default)]
    Precision, "precision" {
        /// 32-bit floats.
        #[default]
        F32 = "f32",
        /// 16-bit floats: half the memory and about three digits. A value past 65,504 is an error.
        F16 = "f16",
    }
}

named_choices! {
    /// What the tuned engines aim for.
    #[derive(Default)]
    Optimize, "goal" {
        /// `Startup`, until the work is so much that tuning pays for itself.
        #[default]
        Auto = "auto",
        /// An early first result: few shaders, which compile quickly.
        Startup = "startup",
        /// The shortest warm run: candidate shaders are timed on this driver, and the choice is cached. Results
        /// can differ from `Startup`'s in their last digits.
        Throughput = "throughput",
    }
}

named_choices! {
    /// The kind of driver that shaders and textures are shaped for. Results do not depend on it.
    Assume, "kind of driver" {
        /// A GPU of no known family.
        Gpu = "gpu",
        /// A renderer that runs shaders on the CPU.
        Software = "software",
    }
}

/// How a [`Session`](crate::Session) runs its model.
///
/// ```
/// use fragconv::{Engine, Options};
///
/// let options = Options::new().engine(Engine::Classic).tile(256);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[allow(unpredictable_function_pointer_comparisons, reason = "nothing hangs on two of them being equal")]
#[must_use]
pub struct Options {
    pub(crate) engine: Engine,
    pub(crate) precision: Precision,
    pub(crate) optimize: Optimize,
    pub(crate) tuning_time: Option<Duration>,
    pub(crate) tile: Option<usize>,
    pub(crate) verify: bool,
    pub(crate) no_cache: bool,
    pub(crate) dump_shaders: Option<PathBuf>,
    pub(crate) interrupt: Interrupt,
    pub(crate) progress: Option<fn(usize, usize)>,
}

/// A flag by which another thread ends a run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Interrupt(Option<Arc<AtomicBool>>);

impl Interrupt {
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.0.as_ref().is_none_or(|flag| !flag.load(Ordering::Relaxed)),
            Interrupted,
            "the run was interrupted"
        );
        Ok(())
    }
}

impl PartialEq for Interrupt {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Options {
    /// The defaults: the fragment engine, 32-bit floats, and tiles only where they are needed.
    pub fn new() -> Self {
        Self::default()
    }

    /// The engine that runs the convolutions.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// How tensors are stored between layers.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Whether to start early or to run fast.
    pub fn optimize(self, optimize: Optimize) -> Self {
        Self { optimize, ..self }
    }

    /// How long a session may spend on tuning: 15 seconds by default. A later session goes on where it stopped.
    pub fn tuning_time(self, time: Duration) -> Self {
        Self { tuning_time: Some(time), ..self }
    }

    /// Works in tiles of at most `side` input pixels each way, plus the halo that makes the result exact.
    pub fn tile(self, side: usize) -> Self {
        Self { tile: Some(side.max(1)), ..self }
    }

    /// Compares every layer with the CPU's result, and fails with the name of the first that differs. Slow.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Whether tuning choices and program binaries are kept in the user's cache folder. On by default.
    pub fn cache(self, cache: bool) -> Self {
        Self { no_cache: !cache, ..self }
    }

    /// While `flag` is set, a run ends at its next step with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    /// Once it is cleared, the session can be used again.
    pub fn interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Interrupt(Some(flag)), ..self }
    }

    /// `tell` hears how many of a run's tiles a GL engine has been given, and how many there are.
    #[doc(hidden)]
    pub fn progress(self, tell: fn(usize, usize)) -> Self {
        Self { progress: Some(tell), ..self }
    }

    /// Writes the GLSL of every shader that is used into `folder`.
    pub fn dump_shaders(self, folder: impl Into<PathBuf>) -> Self {
        Self { dump_shaders: Some(folder.into()), ..self }
    }
}
