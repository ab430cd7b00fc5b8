//! `fragconv upscale`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::imaging::{Effect, Levels};
use fragconv::{Model, Picture, Samples};

use crate::files::picture::{floats, parse_range};
use crate::jobs::batch::{Files, Work};
use crate::jobs::engine::{Backend, EngineArgs};
use crate::support::errors::usage;

/// Enlarge pictures or video with a network, or denoise or restyle them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv upscale photo.jpg -o large.png
  fragconv upscale holiday/ -o large/ --scale 4 --skip-existing
  fragconv upscale noisy.png -o clean.png --model denoise.onnx
  ffmpeg -v error -i in.mp4 -strict -1 -f yuv4mpegpipe - | fragconv upscale - -o - |
    ffmpeg -i - -i in.mp4 -map 0:v -map '1:a?' -c:a copy out.mp4")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    /// Any picture-to-picture network [default: the built-in 2x model]
    #[arg(long, value_name = "M.onnx")]
    model: Option<PathBuf>,

    /// Apply the network until the picture is N times as large [default: once]
    #[arg(long, value_name = "N")]
    scale: Option<u16>,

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

pub fn run(args: Args) -> Result<()> {
    let input = args.range.clone().unwrap_or(0.0..1.0);
    let output = args.output_range.clone().unwrap_or(input.clone());
    let levels = Levels::default().input(input).output(output).bgr(args.bgr);
    let network = args.model.as_deref().map(|path| Network::load(path, levels)).transpose()?;
    let once = network.as_ref().map_or_else(Effect::upscaler, |network| network.effect.clone());
    let times = times(once.scale(), args.scale)?;
    let batch = args.files.plan(args.model.as_slice())?;
    if batch.is_empty() {
        return Ok(());
    }
    let backend = args.engine.open()?;
    let once = match network {
        Some(network) if args.output_range.is_none() => network.with_found_range(&backend)?,
        _ => once,
    };
    let effect = (1..times).fold(once.clone(), |effect, _| effect.then(&once));
    batch.run(Work { effect: &effect, array_effect: None, backend: &backend })
}

/// How often a network of scale `once` must run to reach `wanted`.
fn times(once: usize, wanted: Option<u16>) -> Result<u32> {
    let Some(wanted) = wanted.map(usize::from) else { return Ok(1) };
    (1..=16).find(|&times| once.checked_pow(times) == Some(wanted)).ok_or_else(|| {
        let reachable =
            if once == 1 { "1 only".into() } else { format!("{once}, {}, {} ...", once.pow(2), once.pow(3)) };
        usage(format!("--scale {wanted} cannot be reached: this model gives {reachable}"))
    })
}

/// The user's own network.
#[derive(Clone)]
pub struct Network {
    path: PathBuf,
    model: Model,
    levels: Levels,
    effect: Effect,
}

impl Network {
    pub fn load(path: &Path, levels: Levels) -> Result<Self> {
        let model = Model::load(path)?;
        let effect = Effect::network(&model, levels.clone()).with_context(|| path.display().to_string())?;
        Ok(Self { path: path.into(), model, levels, effect })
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
        Ok(Effect::network(&self.model, self.levels.output(0.0..255.0))?)
    }
}
