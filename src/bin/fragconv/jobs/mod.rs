//! What several commands share: opening an engine, and taking files through a model.

pub mod batch;
pub mod chain;
pub mod engine;
pub mod fit;
pub mod mask;
pub mod pixels;
pub mod ports;
pub mod sample;
pub mod summary;
pub mod video;
