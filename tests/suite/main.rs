//! The integration tests, as one binary with a module for each topic.

mod batch;
mod bench;
mod browser;
mod course;
#[cfg(feature = "viewer")]
mod desktop;
mod explain;
mod filter;
mod host;
mod kernel;
mod media;
mod pictures;
mod run_pictures;
mod timing;
mod tuning;
mod upscale;
mod video;
#[cfg(feature = "viewer")]
mod view;
