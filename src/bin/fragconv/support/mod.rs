//! What every part of the command may need: errors, progress bars and threads.

pub mod errors;
pub mod overlap;
pub mod progress;
