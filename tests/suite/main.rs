//! The integration tests, as one binary with a module for each topic.

mod batch;
mod filter;
mod media;
mod pictures;
mod run_pictures;
mod upscale;
mod video;
