//! The tuned engines.

mod direct;
mod staged;
pub mod variant;
pub mod weights;
