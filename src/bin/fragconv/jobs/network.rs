//! A user's picture network, and the flags that say what its shapes do not.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use fragconv::Model;
use fragconv::imaging::{Effect, Levels};

use super::engine::Backend;
use crate::files::picture::parse_range;
use crate::support::errors::usage;

#[derive(clap::Args, Clone, Default)]
pub struct NetworkArgs {
    /// The value for a further input of the network, such as a strength
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = parse_setting, requires = "model")]
    settings: Vec<(String, f32)>,

    /// The values that the network takes for black and white [default: what its type or a trial shows]
    #[arg(long, value_name = "LOW..HIGH", value_parser = parse_range, allow_hyphen_values = true, requires = "model")]
    range: Option<Range<f32>>,

    /// The values that it gives [default: likewise]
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
        let levels = self.range.clone().into_iter().fold(Levels::default().bgr(self.bgr), Levels::input);
        let levels = self.output_range.clone().into_iter().fold(levels, Levels::output);
        let mut settings: Vec<_> = self.settings.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        settings.retain(|(name, _)| model.inputs().iter().any(|port| port.name() == *name));
        let effect = Effect::network_with(&model, levels, &settings).map_err(|error| {
            let lacks_values = model.inputs().len() > settings.len() + 1;
            if lacks_values { anyhow::anyhow!("{error}. Give each with --set NAME=VALUE") } else { error.into() }
        });
        let effect = effect.with_context(|| path.display().to_string())?;
        Ok(Network { effect, path })
    }
}

/// The user's own network.
#[derive(Clone)]
pub struct Network {
    path: PathBuf,
    effect: Effect,
}

impl Network {
    pub fn scale(&self) -> usize {
        self.effect.scale()
    }

    pub fn with_found_range(&self, backend: &Backend) -> Result<Effect> {
        let found = self.effect.with_found_levels(&mut backend.session(self.effect.model())?);
        found.with_context(|| self.path.display().to_string())
    }
}
