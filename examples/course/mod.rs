//! What the lessons in `docs/tutorial` share. None of it uses the fragconv library.

#![allow(dead_code, reason = "each lesson uses only some of the helpers")]

pub mod context;
pub mod cpu;
pub mod gpu;
pub mod picture;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
