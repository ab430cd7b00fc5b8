//! `fragconv upscale`.

use anyhow::Result;

use crate::jobs::batch::{Files, Operation, Work};
use crate::jobs::chain::ChainArgs;
use crate::jobs::engine::EngineArgs;

/// Enlarge pictures or video with a network, or denoise or restyle them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv upscale photo.jpg -o large.png
  fragconv upscale clip.mp4 -o large.mp4 --height 1080
  fragconv upscale film.mkv -o trial.mkv --fast --start 12:30 --duration 10
  fragconv upscale holiday/ -o large/ --recursive --scale 3 --skip-existing
  fragconv upscale noisy.png -o clean.png --model denoise.onnx --model built-in")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    chain: ChainArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args) -> Result<()> {
    let chain = args.chain.chain()?;
    let batch = args.files.plan(&args.chain.models)?;
    if batch.is_empty() {
        return Ok(());
    }
    batch.run(Work { chain: &chain, operation: Operation::Network, array_effect: None, backend: &args.engine.open()? })
}
