//! `fragconv bench`: a `workload` goes through a `race`, whose `results` are shown in the `terminal`, as `json` or
//! as `html`.

mod layer;
mod race;
mod workload;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use fragconv::{Engine, Precision};

use self::layer::{Layer, Sweep};
use self::race::{Entry, Race};
use self::workload::{Recipe, SUITE};
use crate::files::results::Saved;
use crate::files::{PIPE, model_file, output};
use crate::jobs::engine::{DeviceArgs, choice};
use crate::pages::bench::results::{Axis, Heat, Report};
use crate::pages::bench::stats::Quota;
use crate::pages::bench::{compare, html, json, terminal};
use crate::support::errors::usage;
use crate::support::progress;
use crate::support::values::size;

const EXAMPLES: &str = "Examples:
  fragconv bench --html report.html
  fragconv bench model.onnx -i x.npy --per-layer
  fragconv bench --layer kernel=5,in=32,out=64,size=640x360
  fragconv bench --compare laptop.json board.json --html both.html
  fragconv bench --sweep channels --engine fragment --engine compute";

/// Race the engines on a built-in suite, a model or a layer, and check their results
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    // Left to choose, a session could start tuning in the middle of the timed runs.
    mut_arg("optimize", |arg| arg.default_value("throughput").help("Start early, or tune for this driver first")),
    mut_arg("tune_seconds", |arg| arg.help("Tune each engine for at most this long [default: 8 in the short suite, else no limit]")),
    mut_arg("verify", |arg| arg.hide(true)),
)]
pub struct Args {
    /// An ONNX file, or `built-in` for the upscaler [default: the built-in suite, which takes about two minutes]
    #[arg(group = "network", conflicts_with_all = ["only", "layers"])]
    model: Option<PathBuf>,

    /// Time the built-in upscaler that `upscale --fast` uses
    #[arg(long, group = "network", conflicts_with_all = ["only", "layers", "full", "compare"])]
    fast: bool,

    /// A .npy file or a picture for each of the model's inputs, in order or as NAME=FILE [default: random values]
    #[arg(short, long = "input", value_name = "FILE", requires = "network", conflicts_with_all = ["only", "layers"])]
    inputs: Vec<PathBuf>,

    /// The size of the model's random input: N or WxH [default: as declared, or else 256]
    #[arg(long, requires = "network", conflicts_with_all = ["only", "layers"], value_parser = size::<{ u32::MAX }>)]
    size: Option<[usize; 2]>,

    /// Only this workload of the suite; repeatable
    #[arg(long, value_name = "NAME", conflicts_with_all = ["layers", "sweep"])]
    #[arg(value_parser = PossibleValuesParser::new(SUITE.iter().map(|built_in| built_in.name)))]
    only: Vec<String>,

    /// The whole suite, with no limit on tuning
    #[arg(long, conflicts_with_all = ["model", "only", "layers", "sweep"])]
    full: bool,

    /// Time nothing, but set the results that --json has saved side by side
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["model", "only", "layers", "sweep", "full", "json"])]
    compare: Vec<PathBuf>,

    /// One convolution, as in kernel=3,in=16,out=16,size=128; also stride=N, dilation=N, groups=N, depthwise;
    /// repeatable
    #[arg(long = "layer", value_name = "SETTINGS")]
    layers: Vec<Layer>,

    /// Vary the layer's size, channels or kernel, or the model's size, as in `size` or `size=64,128,256`
    #[arg(long, value_name = "AXIS", conflicts_with = "size")]
    sweep: Option<Sweep>,

    /// An engine to time; repeatable [default: all]
    #[arg(long = "engine", value_name = "ENGINE", value_parser = choice(Engine::ALL, Engine::name))]
    engines: Vec<Engine>,

    /// Time each engine exactly N times [default: for two seconds, and 5 to 200 times]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,

    /// Show the GPU's time for each layer
    #[arg(long)]
    per_layer: bool,

    /// Print one JSON object a line, for each workload and engine
    #[arg(long)]
    json: bool,

    /// Also write a self-contained page with charts; - writes it to stdout, and the tables to stderr
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    device: DeviceArgs,
}

/// A workload, and where in a sweep it is.
type Job = (Recipe, Option<(Axis, usize)>);

/// One workload each that is bound by arithmetic, by fetches and by memory, and a filter.
const SHORT_SUITE: [&str; 4] = ["conv3-64", "conv1-128", "dw3-128", "mask-r2"];
const SHORT_TUNING: u64 = 8;

impl Args {
    fn is_short_suite(&self) -> bool {
        !self.full && self.model.is_none() && self.only.is_empty() && self.layers.is_empty() && self.sweep.is_none()
    }

    fn has_page_on_stdout(&self) -> bool {
        self.html.as_ref().is_some_and(|page| page == PIPE)
    }

    /// A page is still wanted when the reader of the tables has had enough.
    fn print(&self, text: &str) -> io::Result<()> {
        let out: &mut dyn Write = if self.has_page_on_stdout() { &mut io::stderr() } else { &mut io::stdout() };
        match out.write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && self.html.is_some() => Ok(()),
            written => written,
        }
    }

    fn jobs(&self) -> Result<Vec<Job>> {
        let file = |path: &PathBuf, size| Recipe::File { path: path.clone(), inputs: self.inputs.clone(), size };
        let Some(Sweep { axis, values }) = &self.sweep else {
            let wanted = |name: &str| match self.is_short_suite() {
                true => SHORT_SUITE.contains(&name),
                false => self.full || self.only.iter().any(|only| only == name),
            };
            let recipes: Vec<_> = match &self.model {
                Some(path) => vec![file(path, self.size)],
                None if !self.layers.is_empty() => self.layers.iter().copied().map(Recipe::Layer).collect(),
                None => SUITE.iter().filter(|built_in| wanted(built_in.name)).map(Recipe::BuiltIn).collect(),
            };
            return Ok(recipes.into_iter().map(|recipe| (recipe, None)).collect());
        };
        let at = |value: usize| match (&self.model, axis, &self.layers[..]) {
            (Some(path), Axis::Size, _) => Ok(file(path, Some([value; 2]))),
            (Some(_), ..) => {
                Err(format!("a model can be swept over size only; --sweep {} needs a --layer", axis.name()))
            }
            (None, _, []) => Layer::DEFAULT.with(*axis, value).map(Recipe::Layer),
            (None, _, [layer]) => layer.with(*axis, value).map(Recipe::Layer),
            (None, _, layers) => Err(format!("--sweep varies one --layer, but {} were given", layers.len())),
        };
        values.iter().map(|&value| Ok((at(value).map_err(usage)?, Some((*axis, value))))).collect()
    }

    fn entries(&self) -> Vec<Entry> {
        let entry = |engine| {
            // The engines that the question is about get their full share of runs however slow they are.
            let in_question = self.engines.contains(&engine) || matches!(engine, Engine::Fragment | Engine::Compute);
            let quota = self.runs.map(|runs| Quota::exactly(runs.get())).or(in_question.then_some(Quota::FULL));
            // A first run that found its programs in the cache would not be one.
            let options = self.device.options(engine).cache(false);
            let seconds = self.device.tune_seconds.map(u64::from).or(self.is_short_suite().then_some(SHORT_TUNING));
            Entry { engine, options: options.tuning_time(seconds.map_or(Duration::MAX, Duration::from_secs)), quota }
        };
        let wanted = |engine: &Engine| self.engines.is_empty() || self.engines.contains(engine);
        Engine::ALL.iter().copied().filter(wanted).map(entry).collect()
    }
}

pub fn run(mut args: Args) -> Result<()> {
    args.model = args.model.or(args.fast.then(|| model_file::FAST.into()));
    if args.device.verify {
        return Err(usage("bench checks every output anyway, and --verify would be timed; use it with `fragconv run`"));
    }
    if args.json && args.has_page_on_stdout() {
        return Err(usage("--json and `--html -` would both write to stdout. Name a file for the page"));
    }
    let (jobs, entries) = (args.jobs()?, args.entries());
    output::check_distinct(args.model.iter().chain(&args.inputs).chain(&args.compare), &args.html)?;
    args.html.iter().try_for_each(|page| output::check_writable(page))?;
    if !args.compare.is_empty() {
        let saved = args.compare.iter().map(|path| Saved::read(path)).collect::<Result<Vec<_>>>()?;
        if let Some(page) = &args.html {
            output::write_whole(page, |file| Ok(file.write_all(compare::page(&saved)?.as_bytes())?))?;
        }
        return Ok(args.print(&compare::text(&saved))?);
    }
    let device = entries.iter().any(|entry| entry.engine != Engine::Cpu).then(|| args.device.open()).transpose()?;
    let driver = device.as_ref().map(fragconv::Device::info);
    let only_halves = driver.iter().any(|driver| !driver.features.iter().any(|name| name == "float32-targets"));
    let precision = if only_halves { Precision::F16 } else { args.device.precision.unwrap_or_default() };
    let optimize = args.device.optimize.unwrap_or_default();

    let mut race = Race::new(device, entries, if precision == Precision::F32 { 1e-3 } else { 3e-2 });
    let mut report =
        Report { driver, cpu: cpu_name(), optimize, precision, per_layer: args.per_layer, heats: Vec::new() };
    let bar = progress::bar(Some(jobs.len() as u64), "workloads");
    for (recipe, point) in jobs {
        let workload = recipe.prepare()?;
        let heat = Heat { point, ..race.run(&workload, &bar).with_context(|| workload.name.clone())? };
        let text = if args.json { json::heat(&report, &heat) } else { terminal::heat(&heat, args.per_layer) };
        bar.suspend(|| args.print(&text))?;
        bar.inc(1);
        report.heats.push(heat);
    }
    drop(bar);

    if let Some(page) = &args.html {
        output::write_whole(page, |file| Ok(file.write_all(html::page(&report)?.as_bytes())?))?;
    }
    if !args.json {
        args.print(&terminal::ending(&report))?;
    }
    conclude(&report)
}

/// The processor's own name for itself.
#[cfg(target_arch = "x86_64")]
fn cpu_name() -> String {
    let words = (0x8000_0002..=0x8000_0004)
        .map(std::arch::x86_64::__cpuid)
        .flat_map(|all| [all.eax, all.ebx, all.ecx, all.edx]);
    let name = String::from_utf8_lossy(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).into_owned();
    // A virtual machine's has no model number in it, so its family tells the generation.
    let signature = std::arch::x86_64::__cpuid(1).eax;
    let (family, model) =
        ((signature >> 8 & 15) + (signature >> 20 & 255), (signature >> 12 & 240) + (signature >> 4 & 15));
    format!("{} (family {family}, model {model})", name.trim_matches(['\0', ' ']))
}

/// The board's name, where Linux gives one.
#[cfg(not(target_arch = "x86_64"))]
fn cpu_name() -> String {
    let name = std::fs::read_to_string("/proc/device-tree/model");
    name.map_or_else(|_| std::env::consts::ARCH.to_owned(), |name| name.trim_end_matches('\0').to_owned())
}

/// Fails if an engine was wrong or broke down, or if none could run.
fn conclude(report: &Report) -> Result<()> {
    let none_ran = report.rows().all(|row| row.result.is_err());
    let mut faults = Vec::new();
    for heat in &report.heats {
        for row in heat.rows.iter().filter(|row| none_ran || row.is_fault()) {
            faults.extend(row.result.as_ref().err().map(|why| format!("{} on {}: {why}", heat.label(), row.engine)));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}
