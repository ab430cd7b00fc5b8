//! `fragconv upscale`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use fragconv::imaging::Denoise;

use crate::files::model_file;
use crate::jobs::batch::{Chain, Files, Operation, Size, Step, Work};
use crate::jobs::engine::EngineArgs;
use crate::jobs::network::{Network, NetworkArgs};
use crate::support::errors::usage;

/// Enlarge pictures or video with a network, or denoise or restyle them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv upscale photo.jpg -o large.png
  fragconv upscale clip.mp4 -o large.mp4 --height 1080
  fragconv upscale holiday/ -o large/ --recursive --scale 3 --skip-existing
  fragconv upscale noisy.png -o clean.png --model denoise.onnx --model built-in")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    /// Any picture-to-picture network. Several run in order [default: built-in, which is 2x]
    #[arg(long = "model", id = "model", value_name = "M.onnx")]
    models: Vec<PathBuf>,

    /// Make the picture X times as large, such as 1.5 or 3 [default: what the network gives]
    #[arg(long, value_name = "X", group = "size", value_parser = parse_scale)]
    scale: Option<f64>,

    /// Make it this many pixels wide
    #[arg(long, value_name = "N", group = "size", value_parser = clap::value_parser!(u32).range(1..))]
    width: Option<u32>,

    /// Make it this many pixels high
    #[arg(long, value_name = "N", group = "size", value_parser = clap::value_parser!(u32).range(1..))]
    height: Option<u32>,

    /// How much JPEG noise the built-in model removes [default: auto, by each file's quality]
    #[arg(long, value_name = "LEVEL")]
    denoise: Option<DenoiseName>,

    #[command(flatten)]
    network: NetworkArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum DenoiseName {
    Auto,
    None,
    Light,
    Medium,
    Strong,
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|scale: &f64| scale.is_finite() && *scale > 0.0)
        .ok_or("give a number above 0, such as 1.5")
}

pub fn run(args: Args) -> Result<()> {
    let load = |path: &PathBuf| {
        (path != model_file::BUILT_IN).then(|| model_file::load(path).map(|model| (path.clone(), model))).transpose()
    };
    let mut models = args.models.iter().map(load).collect::<Result<Vec<_>>>()?;
    if models.is_empty() {
        models.push(None);
    }
    args.network.check(models.iter().flatten().map(|(_, model)| model))?;
    if args.denoise.is_some() && models.iter().all(Option::is_some) {
        return Err(usage("--denoise chooses the weights of the built-in model. Add --model built-in to use it"));
    }
    let wrap = |(path, model)| args.network.wrap(path, model);
    let networks = models.into_iter().map(|model| model.map(wrap).transpose()).collect::<Result<Vec<_>>>()?;
    let enlarges = networks.iter().any(|network| network.as_ref().is_none_or(|network| network.scale() > 1));
    if let Some(scale) = args.scale.filter(|&scale| scale > 1.0 && !enlarges) {
        return Err(usage(format!("--scale {scale} cannot be reached: this model gives 1 only. Add --model built-in")));
    }

    let batch = args.files.plan(&args.models)?;
    if batch.is_empty() {
        return Ok(());
    }
    let backend = args.engine.open()?;
    let step = |network: Option<Network>| match network {
        Some(network) => network.with_found_range(&backend).map(Step::Effect),
        None => Ok(Step::BuiltIn),
    };
    let chain = Chain {
        steps: networks.into_iter().map(step).collect::<Result<_>>()?,
        size: args.scale.map(Size::Scale).or(args.width.map(Size::Width)).or(args.height.map(Size::Height)),
        denoise: args.denoise.and_then(|name| match name {
            DenoiseName::Auto => None,
            DenoiseName::None => Some(Denoise::None),
            DenoiseName::Light => Some(Denoise::Light),
            DenoiseName::Medium => Some(Denoise::Medium),
            DenoiseName::Strong => Some(Denoise::Strong),
        }),
    };
    batch.run(Work { chain: &chain, operation: Operation::Network, array_effect: None, backend: &backend })
}
