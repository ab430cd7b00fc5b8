//! One module for each subcommand: its flags, and what it does with them.

pub mod bench;
pub mod completions;
pub mod conv;
pub mod explain;
pub mod export;
pub mod filter;
pub mod info;
pub mod run;
pub mod selftest;
pub mod shader;
pub mod upscale;
#[cfg(feature = "viewer")]
pub mod view;
