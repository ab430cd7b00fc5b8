//! `fragconv filter`.

use std::path::PathBuf;

use anyhow::Result;
use fragconv::imaging::{Chain, ChainOptions, Edge, Effect, Filter, Link};

use crate::files::kernel_file;
use crate::jobs::batch::{Files, Operation, Work};
use crate::jobs::engine::{EngineArgs, choice};

/// Blur, sharpen or find edges in pictures, video or .npy arrays
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv filter photo.jpg -o sharp.png --kernel unsharp
  fragconv filter photo.jpg -o edges.exr --kernel gaussian:1.5 --kernel sobel-x
  fragconv filter tiles/ -o soft/ --kernel mine.csv --edge wrap")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    #[arg(long = "kernel", value_name = "NAME|FILE", required = true, help = kernel_help())]
    kernels: Vec<PathBuf>,

    /// What lies outside the picture [default: clamp, and zero for arrays]
    #[arg(long, value_parser = choice(Edge::ALL, Edge::name))]
    edge: Option<Edge>,

    #[command(flatten)]
    engine: EngineArgs,
}

fn kernel_help() -> String {
    format!("{}, or a text or .npy file. Several run in order", Filter::NAMES.join(", "))
}

pub fn run(args: Args) -> Result<()> {
    let filters = args.kernels.iter().map(|kernel| kernel_file::load(kernel)).collect::<Result<Vec<_>>>()?;
    let chain = |default| {
        let edge = args.edge.unwrap_or(default);
        let effects = filters.iter().map(|filter| Effect::filter(filter, edge));
        effects.reduce(|first, next| first.then(&next)).expect("--kernel is required")
    };
    let batch = args.files.plan(&args.kernels)?;
    if batch.is_empty() {
        return Ok(());
    }
    let backend = args.engine.open()?;
    let for_pictures = Chain::new(vec![Link::Effect(chain(Edge::Clamp))], &ChainOptions::default())?;
    let is_difference = |filter: &Filter| {
        let (sum, size) =
            filter.weights().iter().fold((0.0, 0.0), |(sum, size), weight| (sum + weight, size + weight.abs()));
        f32::abs(sum) <= 1e-4 * size
    };
    let operation = if filters.iter().any(is_difference) { Operation::Difference } else { Operation::Filter };
    batch.run(Work { chain: &for_pictures, operation, array_effect: Some(&chain(Edge::Zero)), backend: &backend })
}
