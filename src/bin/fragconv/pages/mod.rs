//! Reports for people and programs. They lay out what a command has found, and run nothing.

pub mod bench;
pub mod explain;
pub mod heat_map;
