//! `fragconv explain`.

mod layer;
mod network;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fragconv::Engine;

use crate::files::output;
use crate::jobs::engine::{DeviceArgs, choice};
use crate::jobs::pixels::PixelArgs;
use crate::support::errors::usage;

/// Record a run, pass by pass, as a web page to step through
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv explain -o passes.html
  fragconv explain model.onnx -i photo.jpg -o layers.html")]
pub struct Args {
    /// An ONNX file [default: a built-in layer of 16 channels, on the classic engine]
    model: Option<PathBuf>,

    /// A picture or .npy file for each of the model's inputs, in order or as NAME=FILE [default: a photograph]
    #[arg(short, long = "input", value_name = "FILE")]
    inputs: Vec<PathBuf>,

    /// The page, which works offline; `-` is stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The engine that runs the model [default: fragment]; with no model, one more to compare
    #[arg(long, help_heading = "Device", value_parser = choice(Engine::ALL, Engine::name))]
    engine: Option<Engine>,

    #[command(flatten)]
    pixels: PixelArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    if args.engine == Some(Engine::Cpu) {
        return Err(usage("the cpu engine has no passes to explain; try --engine classic"));
    }
    let html = match (&args.model, &args.inputs[..]) {
        (Some(model), _) => network::record(model, &args)?,
        (None, _) if args.pixels != PixelArgs::default() => {
            return Err(usage("--range, --mean, --std and --bgr describe a model's input, but no model was given"));
        }
        (None, [] | [_]) => layer::record(args.inputs.first().map(PathBuf::as_path), &args)?,
        (None, many) => return Err(usage(format!("the built-in layer takes one picture, not {}", many.len()))),
    };
    if args.to_stdout() {
        return Ok(std::io::stdout().write_all(html.as_bytes())?);
    }
    output::write_whole(&args.output, |file| Ok(file.write_all(html.as_bytes())?))?;
    log::info!("open {} in a browser", args.output.display());
    Ok(())
}

impl Args {
    fn to_stdout(&self) -> bool {
        self.output == Path::new("-")
    }

    fn check_output<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        if self.to_stdout() {
            return Ok(());
        }
        output::check_distinct(inputs, [&self.output])?;
        output::check_writable(&self.output)
    }
}
