//! `fragconv upscale`.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use fragconv::imaging::{Denoise, Effect, Levels};
use fragconv::{Model, Picture, Samples};

use crate::files::model_file;
use crate::files::picture::{floats, parse_range};
use crate::jobs::batch::{Chain, Files, Size, Step, Work};
use crate::jobs::engine::{Backend, EngineArgs};
use crate::support::errors::usage;

const BUILT_IN: &str = "built-in";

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

    /// The value for a further input of the network, such as a strength
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = parse_setting, requires = "model")]
    settings: Vec<(String, f32)>,

    /// The values that the network takes for black and white [default: 0..1]
    #[arg(long, value_name = "LOW..HIGH", value_parser = parse_range, allow_hyphen_values = true, requires = "model")]
    range: Option<Range<f32>>,

    /// The values that it gives [default: as --range, or 0..255 if a trial run shows that]
    #[arg(long, value_name = "LOW..HIGH", value_parser = parse_range, allow_hyphen_values = true, requires = "model")]
    output_range: Option<Range<f32>>,

    /// The network's channels are blue, green, red
    #[arg(long, requires = "model")]
    bgr: bool,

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

fn parse_setting(text: &str) -> Result<(String, f32), &'static str> {
    let setting = text.rsplit_once('=').and_then(|(name, value)| Some((name.into(), value.parse::<f32>().ok()?)));
    setting.filter(|(_, value)| value.is_finite()).ok_or("give a name and a number, as in strength=0.5")
}

pub fn run(args: Args) -> Result<()> {
    let input = args.range.clone().unwrap_or(0.0..1.0);
    let output = args.output_range.clone().unwrap_or(input.clone());
    let levels = Levels::default().input(input).output(output).bgr(args.bgr);
    let load = |path: &PathBuf| {
        (path != BUILT_IN).then(|| model_file::load(path).map(|model| (path.clone(), model))).transpose()
    };
    let mut models = args.models.iter().map(load).collect::<Result<Vec<_>>>()?;
    if models.is_empty() {
        models.push(None);
    }
    let inputs: Vec<_> = models.iter().flatten().flat_map(|(_, model)| model.inputs()).collect();
    if let Some((name, _)) = args.settings.iter().find(|(name, _)| inputs.iter().all(|port| port.name() != name)) {
        let listed: Vec<_> = inputs.iter().map(ToString::to_string).collect();
        return Err(usage(format!("no model has an input named {name:?}; there are {}", listed.join(", "))));
    }
    if args.denoise.is_some() && models.iter().all(Option::is_some) {
        return Err(usage("--denoise chooses the weights of the built-in model. Add --model built-in to use it"));
    }
    if inputs.is_empty() && (args.bgr || args.range.is_some() || args.output_range.is_some()) {
        return Err(usage("--range, --output-range and --bgr are not for the built-in model"));
    }
    let wrap = |(path, model)| Network::new(path, model, levels.clone(), &args.settings);
    let networks = models.into_iter().map(|model| model.map(wrap).transpose()).collect::<Result<Vec<_>>>()?;
    let enlarges = networks.iter().any(|network| network.as_ref().is_none_or(|network| network.effect.scale() > 1));
    if let Some(scale) = args.scale.filter(|&scale| scale > 1.0 && !enlarges) {
        return Err(usage(format!("--scale {scale} cannot be reached: this model gives 1 only. Add --model built-in")));
    }

    let batch = args.files.plan(&args.models)?;
    if batch.is_empty() {
        return Ok(());
    }
    let backend = args.engine.open()?;
    let step = |network: Option<Network>| match network {
        Some(network) if args.output_range.is_none() => network.with_found_range(&backend).map(Step::Effect),
        Some(network) => Ok(Step::Effect(network.effect)),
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
    batch.run(Work { chain: &chain, array_effect: None, backend: &backend })
}

/// The user's own network.
#[derive(Clone)]
pub struct Network {
    path: PathBuf,
    model: Model,
    levels: Levels,
    settings: Vec<(String, f32)>,
    effect: Effect,
}

fn effect_of(model: &Model, levels: Levels, settings: &[(String, f32)]) -> fragconv::Result<Effect> {
    let settings: Vec<_> = settings.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    Effect::network_with(model, levels, &settings)
}

impl Network {
    #[cfg(feature = "viewer")]
    pub fn load(path: &std::path::Path, levels: Levels) -> Result<Self> {
        Self::new(path.into(), model_file::load(path)?, levels, &[])
    }

    /// Takes those of the `settings` that name one of its inputs.
    fn new(path: PathBuf, model: Model, levels: Levels, settings: &[(String, f32)]) -> Result<Self> {
        let mut settings = settings.to_vec();
        settings.retain(|(name, _)| model.inputs().iter().any(|port| port.name() == name));
        let effect = effect_of(&model, levels.clone(), &settings).map_err(|error| {
            let lacks_values = model.inputs().len() > settings.len() + 1;
            if lacks_values { anyhow::anyhow!("{error}. Give each with --set NAME=VALUE") } else { error.into() }
        });
        Ok(Self { effect: effect.with_context(|| path.display().to_string())?, path, model, levels, settings })
    }

    /// Style networks often take 0 to 1 and give 0 to 255, which would come out white. No file says so, but a run on
    /// a small pattern shows it.
    pub fn with_found_range(self, backend: &Backend) -> Result<Effect> {
        const SIDE: usize = 32;
        const FAR_PAST_WHITE: f32 = 8.0;
        let ramps =
            (0..SIDE * SIDE).flat_map(|at| [at % SIDE, at / SIDE, at % 7].map(|step| 0.25 + step as f32 / 64.0));
        let pattern = Picture::new(SIDE, SIDE, 3, Samples::F32(ramps.collect()))?;
        let result = self.effect.apply(&mut backend.session(self.effect.model())?, &pattern);
        let values = floats(&result.with_context(|| self.path.display().to_string())?);
        if values.iter().sum::<f32>() <= FAR_PAST_WHITE * values.len() as f32 {
            return Ok(self.effect);
        }
        log::info!(
            "{} gives values far past white, so they are read as 0..255. See --output-range",
            self.path.display()
        );
        Ok(effect_of(&self.model, self.levels.output(0.0..255.0), &self.settings)?)
    }
}
