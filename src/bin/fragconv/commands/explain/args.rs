//! The flags of `fragconv explain`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fragconv::Engine;

use crate::files::output;
use crate::jobs::engine::{DeviceArgs, choice};
use crate::jobs::pixels::PixelArgs;

/// Record a run, pass by pass, as a web page to step through, or to edit and run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv explain -o passes.html
  fragconv explain model.onnx -i photo.jpg -o layers.html
  fragconv explain --live -o live.html
  fragconv explain --course -o site/")]
pub struct Args {
    /// An ONNX file, or built-in for the upscaler [default: a built-in layer of 16 channels, on the classic engine]
    pub model: Option<PathBuf>,

    /// A picture or .npy file for each of the model's inputs, in order or as NAME=FILE [default: a photograph]
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,

    /// The page, which works offline; `-` is stdout. With --course, a folder
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,

    /// Run the shaders in the browser, where they can be edited
    #[arg(long)]
    pub live: bool,

    /// Write the lessons, with their live pages and exercises, as a static site
    #[arg(long, conflicts_with_all = ["live", "model", "inputs", "engine"])]
    pub course: bool,

    /// The engine that runs the model [default: fragment]; with no model, one more to compare
    #[arg(long, help_heading = "Device", value_parser = choice(Engine::ALL, Engine::name))]
    pub engine: Option<Engine>,

    #[command(flatten)]
    pub pixels: PixelArgs,

    #[command(flatten)]
    pub device: DeviceArgs,
}

impl Args {
    pub fn to_stdout(&self) -> bool {
        self.output == Path::new("-")
    }

    pub fn check_output<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        if self.course {
            return Ok(());
        }
        output::check_distinct(inputs, [&self.output])?;
        output::check_writable(&self.output)
    }
}
