//! Carries plans out: executing, verifying and tuning, tile by tile.

pub mod cpu;
pub mod exec;
pub mod runner;
pub mod trials;
mod tune;
pub mod verify;
