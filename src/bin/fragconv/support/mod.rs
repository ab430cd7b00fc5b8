//! What every part of the command may need: errors, progress bars, threads, signals and child processes.

pub mod children;
pub mod errors;
pub mod overlap;
pub mod progress;
#[cfg(unix)]
pub mod signals;
pub mod text;
pub mod values;
