//! How failures are told to the user.

use fragconv::Remedy;

/// The whole message, and the flag that may get round its cause.
pub fn told(error: impl Into<anyhow::Error>) -> String {
    let error = error.into();
    let advice = match error.downcast_ref().and_then(fragconv::Error::remedy) {
        Some(Remedy::FragmentEngine) => ". Try --engine fragment",
        Some(Remedy::FullPrecision) => ". Use --precision f32",
        Some(Remedy::FewerDemands) => ". Try --profile es3.0 or --precision f16, which ask for less",
        Some(Remedy::SmallerTiles) => "; try again, or with a smaller --tile",
        Some(Remedy::NoTiles) => ", and no --tile",
        Some(Remedy::AnotherDevice) => ". `fragconv info` lists them",
        Some(Remedy::Tensors) => ". `fragconv run` runs any model",
        _ => "",
    };
    format!("{error:#}{advice}")
}

/// A wrong call, as opposed to a run that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

/// An error that makes the command exit with 2.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}
