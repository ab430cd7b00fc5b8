//! The one error type.

use std::fmt::Display;

/// A `Result` whose error is fragconv's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its text names the thing, the numbers and the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    remedy: Option<Remedy>,
    refusals: Box<[Refusal]>,
}

/// Nodes of a model that have one operator, and cannot run for one reason.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The operator, after its domain unless that is ONNX's own.
    pub operator: String,
    /// Why they cannot run, and the way out if one is known.
    pub reason: String,
    /// Their names. A node in a subgraph or a function has the name of the node that holds it in front.
    pub nodes: Vec<String>,
}

/// The broad cause of an [`Error`], for programs that react to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// A model, tensor or argument is malformed, or does not fit the others.
    Invalid,
    /// The model or the request is sound, but fragconv or this driver cannot run it.
    Unsupported,
    /// Something is past a stated limit.
    TooLarge,
    /// No OpenGL context could be opened.
    NoDriver,
    /// The driver refused a shader.
    Compile,
    /// The GPU's or main memory ran out.
    OutOfMemory,
    /// The driver reported an error, lost the context or dropped a draw.
    Driver,
    /// A value did not fit its storage, or a result differs from the CPU's.
    Numeric,
    /// The flag given to [`Options::interrupt`](crate::Options::interrupt) was set.
    Interrupted,
}

/// A choice that may get round an [`Error`]. The library names no way to make it, since that is up to each program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// Run on [`Engine::Fragment`](crate::Engine::Fragment).
    FragmentEngine,
    /// Store tensors as [`Precision::F32`](crate::Precision::F32).
    FullPrecision,
    /// Ask less of the driver, by a lower [`Profile`](crate::Profile) or by 16-bit storage.
    FewerDemands,
    /// Give [`Options::tile`](crate::Options::tile) a smaller side.
    SmallerTiles,
    /// Leave out [`Options::tile`](crate::Options::tile).
    NoTiles,
    /// Choose another device.
    AnotherDevice,
    /// Run the model on tensors, and not as an effect on pictures.
    Tensors,
    /// Run on [`Engine::Cpu`](crate::Engine::Cpu).
    CpuEngine,
    /// Say which values the network takes, with [`Levels::input`](crate::imaging::Levels::input).
    InputRange,
    /// Say which values the network gives, with [`Levels::output`](crate::imaging::Levels::output).
    OutputRange,
    /// Give each of a network's inputs but the picture a value.
    FurtherInputs,
    /// Add [`Link::BuiltIn`](crate::imaging::Link::BuiltIn) to the chain.
    BuiltInModel,
    /// Change or leave out one of the chain's options.
    OtherOptions,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remedy: None, refusals: Box::default() }
    }

    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    pub(crate) fn with_refusals(self, refusals: Vec<Refusal>) -> Self {
        Self { refusals: refusals.into(), ..self }
    }

    /// The nodes that kept a model from loading. It is empty for any other error.
    pub fn refusals(&self) -> &[Refusal] {
        &self.refusals
    }

    /// What may help, if anything is known to.
    pub fn remedy(&self) -> Option<Remedy> {
        self.remedy
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Says where the error happened: in which file, node or layer.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

/// Makes an [`Error`] from a kind, perhaps `with` a remedy, and a format string.
macro_rules! error {
    ($kind:ident with $remedy:ident, $($text:tt)*) => {
        $crate::data::error::error!($kind, $($text)*).with_remedy($crate::data::error::Remedy::$remedy)
    };
    ($kind:ident, $($text:tt)*) => {
        $crate::data::error::Error::new($crate::data::error::ErrorKind::$kind, format!($($text)*))
    };
}

/// Returns an [`Error`].
macro_rules! bail {
    ($($error:tt)*) => {
        return Err($crate::data::error::error!($($error)*))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            $crate::data::error::bail!($($error)*);
        }
    };
}

pub(crate) use {bail, ensure, error};
