//! How failures are told to the user.

use fragconv::{ErrorKind, Remedy};

use super::text::{printable, printable_lines};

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
        Some(Remedy::CpuEngine) => ". Try --engine cpu",
        Some(Remedy::InputRange) => ". Say which with --range, such as 0..255 or 0..1",
        Some(Remedy::OutputRange) => ". Give black and white with --output-range, such as -1..1, and perhaps --range",
        Some(Remedy::FurtherInputs) => ". Give each with --set NAME=VALUE",
        Some(Remedy::BuiltInModel) => ". Add --model built-in",
        _ => "",
    };
    let mut causes: Vec<_> = error.chain().map(cause).collect();
    // Some crates' errors end with their cause, and give it again.
    causes.dedup_by(|inner, outer| outer.ends_with(inner.as_str()));
    causes.join(": ") + advice
}

/// Only the library's lists have several lines. Any other line break has come with a name.
fn cause(cause: &(dyn std::error::Error + 'static)) -> String {
    let text = cause.to_string();
    match cause.downcast_ref::<fragconv::Error>() {
        Some(error) if matches!(error.kind(), ErrorKind::NoDriver | ErrorKind::Compile) => printable_lines(&text, "\n"),
        Some(error) if !error.refusals().is_empty() => printable_lines(&text, "\n  "),
        _ => printable(&text),
    }
}

/// A wrong call, as opposed to a run that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// An error that makes the command exit with 2.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

pub fn is_usage(error: &anyhow::Error) -> bool {
    let remedy = error.downcast_ref().and_then(fragconv::Error::remedy);
    error.is::<Usage>() || matches!(remedy, Some(Remedy::BuiltInModel | Remedy::OtherOptions))
}
