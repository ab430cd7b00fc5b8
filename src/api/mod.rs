//! The core of the public API: a device, a model, and a session that joins them.

pub mod device;
pub mod host_texture;
pub mod layer;
pub mod model;
pub mod session;
