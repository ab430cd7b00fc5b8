//! The integration tests, as one binary with a module for each topic.

// They need Mesa and a shell. `tests/portable.rs` has those for every system.
#![cfg(target_os = "linux")]

mod arithmetic;
mod batch;
mod bench;
mod brought;
mod browser;
mod buffers;
mod commands;
mod convolution;
mod course;
mod defaults;
#[cfg(feature = "viewer")]
mod desktop;
mod drivers;
mod exactness;
mod exercises;
mod explain;
mod export;
mod faults;
mod filter;
mod host;
mod kernel;
mod layering;
mod limits;
mod live;
mod media;
mod net;
mod operators;
mod pending;
mod pictures;
mod precision;
mod promise;
mod released;
mod rig;
mod run_pictures;
mod run_series;
mod segments;
mod subgraphs;
mod tiling;
mod timing;
mod tuning;
mod upscale;
mod video;
#[cfg(feature = "viewer")]
mod view;
