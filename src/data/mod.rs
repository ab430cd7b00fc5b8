//! Plain values, which every other tier builds on. Nothing here calls OpenGL or reads a file.

pub mod caps;
pub mod error;
pub mod memory;
pub mod op;
pub mod options;
pub mod picture;
pub mod policy;
pub mod port;
pub mod program;
pub mod tensor;
pub mod texture;

use std::hash::{Hash, Hasher};

/// A hash that is the same in every process.
pub fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}
