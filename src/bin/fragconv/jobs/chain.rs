//! The flags that make a chain of picture networks.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fragconv::imaging::{Chain, ChainOptions, Denoise, Levels, Link, Size};

use crate::files::model_file;
use crate::files::picture::parse_range;
use crate::support::values::finite;

#[derive(clap::Args, Clone, Default)]
pub struct ChainArgs {
    /// Any picture-to-picture network. Several run in order [default: built-in, which is 2x]
    #[arg(long = "model", id = "model", value_name = "M.onnx")]
    pub models: Vec<PathBuf>,

    /// Make the picture X times as large, such as 1.5 or 3 [default: what the network gives]
    #[arg(long, value_name = "X", group = "size", value_parser = parse_scale)]
    scale: Option<f64>,

    /// Make it this many pixels wide
    #[arg(long, value_name = "N", group = "size", value_parser = clap::value_parser!(u32).range(1..))]
    width: Option<u32>,

    /// Make it this many pixels high
    #[arg(long, value_name = "N", group = "size", value_parser = clap::value_parser!(u32).range(1..))]
    height: Option<u32>,

    #[command(flatten)]
    network: NetworkArgs,
}

/// `None` is `auto`.
type Auto<T> = Option<T>;

fn denoise_names() -> impl TypedValueParser<Value = Auto<Denoise>> {
    let names = ["auto"].into_iter().chain(Denoise::ALL.iter().map(|level| level.name()));
    PossibleValuesParser::new(names).map(|name| name.parse().ok())
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|scale: &f64| scale.is_finite() && *scale > 0.0)
        .ok_or("give a number above 0, such as 1.5")
}

/// Which built-in model is meant, and what another network's shapes do not say.
#[derive(clap::Args, Clone, Default)]
pub struct NetworkArgs {
    /// Use the built-in model that takes a tenth of the work
    #[arg(long)]
    fast: bool,

    /// What the built-in model removes: so much JPEG noise, or grain [default: auto, by each picture's pixels]
    #[arg(long, value_name = "LEVEL", value_parser = denoise_names())]
    denoise: Option<Auto<Denoise>>,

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
    let setting = text.rsplit_once('=').and_then(|(name, value)| Some((name.into(), finite(value).ok()?)));
    setting.ok_or("give a name and a number, as in strength=0.5")
}

impl ChainArgs {
    pub fn chain(&self) -> Result<Chain> {
        let mut options = self.network.options();
        options.size = self.scale.map(Size::Scale).or(self.width.map(Size::Width)).or(self.height.map(Size::Height));
        chain_of(&self.models, &options)
    }
}

impl NetworkArgs {
    pub fn options(&self) -> ChainOptions {
        let levels = self.range.clone().into_iter().fold(Levels::default().bgr(self.bgr), Levels::input);
        let mut options = ChainOptions::default();
        options.levels = self.output_range.clone().into_iter().fold(levels, Levels::output);
        options.inputs = self.settings.clone();
        (options.fast, options.denoise) = (self.fast, self.denoise.flatten());
        options
    }
}

pub fn chain_of(models: &[impl AsRef<Path>], options: &ChainOptions) -> Result<Chain> {
    let link = |path: &Path| match path == model_file::BUILT_IN {
        true => Ok(Link::BuiltIn),
        false => model_file::load(path).map(|model| Link::Network(path.display().to_string(), model)),
    };
    Ok(Chain::new(models.iter().map(AsRef::as_ref).map(link).collect::<Result<_>>()?, options)?)
}
