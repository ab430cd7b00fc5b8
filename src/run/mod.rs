//! Runs graphs. Each part wraps the next: a `runner` goes through a schedule's tiles, an `engine` plans each and
//! chooses its shaders, and `exec` carries a plan out.

pub mod cpu;
mod engine;
pub mod estimate;
pub mod exec;
mod frames;
pub mod runner;
pub mod trials;
mod tune;
pub mod verify;
