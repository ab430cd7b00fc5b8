//! The integration tests, as one binary with a module for each topic.

mod batch;
mod bench;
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
