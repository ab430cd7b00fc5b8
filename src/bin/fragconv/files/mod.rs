//! The file formats that the command reads and writes.

mod boxes;
pub mod ffmpeg;
pub mod heif;
pub mod kernel_file;
pub mod model_file;
pub mod npy;
pub mod output;
pub mod picture;
pub mod results;
pub mod video;

/// The name that stands for standard input or output.
pub const PIPE: &str = "-";
