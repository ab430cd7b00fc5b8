//! `fragconv view`.
//!
//! The window's thread only draws. The engines run on a second thread with a context of their own, so a slow one
//! never freezes the window, and stepping through passes is simply a real run that waits between them.

mod app;
mod chooser;
mod compare;
mod context;
mod look;
mod passes;
mod setting;
mod window;
mod worker;

use std::path::PathBuf;

use anyhow::Result;
use fragconv::Engine;

use self::app::App;
use self::setting::Choices;
use self::worker::Worker;
use crate::jobs::chain::ChainArgs;
use crate::jobs::engine::{DeviceArgs, choice};

/// Compare before and after in a window, and step through the passes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv view photo.jpg
  fragconv view photo.jpg --model denoise.onnx")]
pub struct Args {
    /// A picture [default: a photograph]
    input: Option<PathBuf>,

    #[command(flatten)]
    chain: ChainArgs,

    /// The engine to start with [default: fragment]
    #[arg(long, help_heading = "Device", value_parser = choice(Engine::ALL, Engine::name))]
    engine: Option<Engine>,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let choices = Choices::new(args.input.as_deref(), &args.chain, args.engine)?;
    window::show(Box::new(move |egui| {
        let worker = Worker::start(args.device, args.engine, egui.clone())?;
        Ok(App::new(choices, worker, egui))
    }))
}
