//! A user's picture network, and the flags that say what its shapes do not.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use fragconv::imaging::{Effect, Levels};
use fragconv::{Model, Picture, Samples};

use super::engine::Backend;
use crate::files::picture::{floats, parse_range};
use crate::support::errors::usage;

#[derive(clap::Args, Default)]
pub struct NetworkArgs {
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
}

fn parse_setting(text: &str) -> Result<(String, f32), &'static str> {
    let setting = text.rsplit_once('=').and_then(|(name, value)| Some((name.into(), value.parse::<f32>().ok()?)));
    setting.filter(|(_, value)| value.is_finite()).ok_or("give a name and a number, as in strength=0.5")
}

impl NetworkArgs {
    /// Refuses flags that suit none of the user's `models`.
    pub fn check<'a>(&self, models: impl Iterator<Item = &'a Model>) -> Result<()> {
        let inputs: Vec<_> = models.flat_map(Model::inputs).collect();
        if let Some((name, _)) = self.settings.iter().find(|(name, _)| inputs.iter().all(|port| port.name() != name)) {
            let listed: Vec<_> = inputs.iter().map(ToString::to_string).collect();
            return Err(usage(format!("no model has an input named {name:?}; there are {}", listed.join(", "))));
        }
        if inputs.is_empty() && (self.bgr || self.range.is_some() || self.output_range.is_some()) {
            return Err(usage("--range, --output-range and --bgr are not for the built-in model"));
        }
        Ok(())
    }

    /// The network takes those of the settings that name one of its inputs.
    pub fn wrap(&self, path: PathBuf, model: Model) -> Result<Network> {
        let input = self.range.clone().unwrap_or(0.0..1.0);
        let output = self.output_range.clone().unwrap_or(input.clone());
        let levels = Levels::default().input(input).output(output).bgr(self.bgr);
        let mut settings = self.settings.clone();
        settings.retain(|(name, _)| model.inputs().iter().any(|port| port.name() == name));
        let effect = effect_of(&model, levels.clone(), &settings).map_err(|error| {
            let lacks_values = model.inputs().len() > settings.len() + 1;
            if lacks_values { anyhow::anyhow!("{error}. Give each with --set NAME=VALUE") } else { error.into() }
        });
        let effect = effect.with_context(|| path.display().to_string())?;
        Ok(Network { effect, path, model, levels, settings, has_range: self.output_range.is_some() })
    }
}

/// The user's own network.
#[derive(Clone)]
pub struct Network {
    path: PathBuf,
    model: Model,
    levels: Levels,
    settings: Vec<(String, f32)>,
    /// The user has said what its output's range is.
    has_range: bool,
    effect: Effect,
}

fn effect_of(model: &Model, levels: Levels, settings: &[(String, f32)]) -> fragconv::Result<Effect> {
    let settings: Vec<_> = settings.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    Effect::network_with(model, levels, &settings)
}

impl Network {
    #[cfg(feature = "viewer")]
    pub fn load(path: &std::path::Path) -> Result<Self> {
        NetworkArgs::default().wrap(path.into(), crate::files::model_file::load(path)?)
    }

    pub fn scale(&self) -> usize {
        self.effect.scale()
    }

    /// Style networks often take 0 to 1 and give 0 to 255, which would come out white. No file says so, but a run on
    /// a small pattern shows it.
    pub fn with_found_range(self, backend: &Backend) -> Result<Effect> {
        const SIDE: usize = 32;
        const FAR_PAST_WHITE: f32 = 8.0;
        if self.has_range {
            return Ok(self.effect);
        }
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
