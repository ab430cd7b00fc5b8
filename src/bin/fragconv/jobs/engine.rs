//! The flags that choose a device and an engine, which most commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fragconv::imaging::{Chain, Pipeline};
use fragconv::{
    Assume, Device, DeviceOptions, Engine, ErrorKind, Model, Optimize, Options, Precision, Profile, Session,
};

/// A parser for one of the library's named choices, which lists them in the help.
pub fn choice<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + std::str::FromStr<Err = fragconv::Error> + 'static,
{
    PossibleValuesParser::new(all.iter().map(|&choice| name(choice))).try_map(|name| name.parse())
}

/// All that a command takes which runs no model.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Device")]
pub struct DriverArgs {
    /// Use this GPU; `fragconv info` lists them [default: the first that is real hardware]
    #[arg(long, value_name = "N")]
    device: Option<usize>,

    /// Act as the weakest driver of this level
    #[arg(long, value_parser = choice(Profile::ALL, Profile::name))]
    profile: Option<Profile>,
}

/// Everything but the engine, which `bench` takes several of.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    #[command(flatten)]
    pub driver: DriverArgs,

    /// Shape shaders and textures for this kind of driver [default: the kind that it is]
    #[arg(long, value_name = "KIND", value_parser = choice(Assume::ALL, Assume::name))]
    pub assume: Option<Assume>,

    /// Start early, or tune for this driver first [default: chosen from the amount of work]
    #[arg(long, value_name = "GOAL", value_parser = choice(Optimize::ALL, Optimize::name))]
    pub optimize: Option<Optimize>,

    /// Tune for at most this long; a later run goes on from there [default: 15]
    #[arg(long, value_name = "N")]
    pub tune_seconds: Option<u32>,

    /// How tensors are stored between layers; sums are always f32 [default: f32]
    #[arg(long, value_parser = choice(Precision::ALL, Precision::name))]
    pub precision: Option<Precision>,

    /// Work in tiles of at most N input pixels a side [default: from the driver's limits]
    #[arg(long, value_name = "N")]
    tile: Option<NonZeroUsize>,

    /// Compare every layer with the CPU, and name the first that differs
    #[arg(long)]
    pub verify: bool,

    /// Write the generated GLSL to this folder
    #[arg(long, value_name = "DIR")]
    dump_shaders: Option<PathBuf>,
}

impl DriverArgs {
    pub fn options(&self, assume: Option<Assume>) -> DeviceOptions {
        let options = self.device.into_iter().fold(DeviceOptions::new(), DeviceOptions::index);
        let options = assume.into_iter().fold(options, DeviceOptions::assume);
        self.profile.into_iter().fold(options, DeviceOptions::profile)
    }

    pub fn open(&self, assume: Option<Assume>) -> fragconv::Result<Device> {
        let device = Device::open_with(&self.options(assume))?;
        let info = device.info();
        if info.software && self.device.is_none() {
            log::info!("no GPU was found, so shaders run in software, on {}", info.renderer);
        }
        log::debug!("{}, {}, through {}", info.renderer, info.level, info.context);
        info.workarounds.iter().for_each(|workaround| log::debug!("{workaround}"));
        Ok(device)
    }
}

impl DeviceArgs {
    pub fn open(&self) -> fragconv::Result<Device> {
        self.driver.open(self.assume)
    }

    pub fn options(&self, engine: Engine) -> Options {
        let options = Options::new().engine(engine).verify(self.verify);
        let options = options.optimize(self.optimize.unwrap_or_default()).precision(self.precision.unwrap_or_default());
        let options = self.tile.map(NonZeroUsize::get).into_iter().fold(options, Options::tile);
        let options = self
            .tune_seconds
            .iter()
            .fold(options, |options, &seconds| options.tuning_time(Duration::from_secs(seconds.into())));
        self.dump_shaders.iter().fold(options, Options::dump_shaders)
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Device")]
pub struct EngineArgs {
    /// How convolutions run [default: fragment]
    #[arg(long, value_parser = choice(Engine::ALL, Engine::name))]
    engine: Option<Engine>,

    #[command(flatten)]
    pub device: DeviceArgs,
}

/// An engine that is ready for models. Its sessions share one context.
pub struct Backend {
    /// `None` for the `cpu` engine.
    pub device: Option<Device>,
    pub engine: Engine,
    options: Options,
}

impl EngineArgs {
    /// Falls back to the CPU only if there is no driver and nothing about one was asked for.
    pub fn open(&self) -> Result<Backend> {
        let asked = self.engine.is_some() || self.device.driver != DriverArgs::default();
        let device = match (self.engine != Some(Engine::Cpu)).then(|| self.device.open()).transpose() {
            Err(error) if error.kind() == ErrorKind::NoDriver && !asked => {
                log::warn!(target: crate::support::text::LINES, "{error}\nRunning on the cpu engine instead, which is slow");
                None
            }
            opened => opened?,
        };
        let engine = if device.is_some() { self.engine.unwrap_or_default() } else { Engine::Cpu };
        device.iter().try_for_each(|device| device.supports(engine))?;
        Ok(Backend::new(device, engine, &self.device))
    }
}

impl Backend {
    pub fn new(device: Option<Device>, engine: Engine, args: &DeviceArgs) -> Self {
        Self { device, engine, options: args.options(engine) }
    }

    pub fn session(&self, model: &Model) -> fragconv::Result<Session> {
        Session::on(self.device.as_ref(), model, &self.options)
    }

    pub fn pipeline(&self, chain: &Chain) -> fragconv::Result<Pipeline> {
        Pipeline::new(chain, self.device.as_ref(), &self.options)
    }
}
