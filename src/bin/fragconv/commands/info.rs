//! `fragconv info`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fragconv::{Compiled, Device, DeviceOptions, Engine, Model, Port, Tensor};
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use crate::jobs::engine::EngineArgs;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::ports::pair;
use crate::support::errors::told;

/// The length that a free height or width is given for the figures.
const NOMINAL_SIDE: usize = 256;

/// Show the driver, its limits and the engines it can run, or what a model needs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fragconv info\n  fragconv info model.onnx --json\n  fragconv info model.onnx --compile"
)]
pub struct Args {
    /// An ONNX file to describe
    model: Option<PathBuf>,

    /// Build the model's programs on this driver, and show the time and what its compiler says
    #[arg(long, requires = "model")]
    compile: bool,

    /// A .npy file or a picture for each of the model's inputs, in order or as NAME=FILE [default: nominal shapes]
    #[arg(short, long = "input", value_name = "FILE", requires = "model")]
    inputs: Vec<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,
}

/// The same facts for people and for programs.
struct Report {
    rows: Vec<(&'static str, String)>,
    json: serde_json::Value,
    /// How many programs the driver would not build.
    refused: usize,
}

pub fn run(args: Args) -> Result<()> {
    let report = match &args.model {
        Some(path) => describe_model(path, &args)?,
        None => describe_driver(&args.engine)?,
    };
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", report.json)?;
    } else {
        report.rows.iter().try_for_each(|(label, text)| writeln!(out, "{label:15}{text}"))?;
    }
    ensure!(report.refused == 0, "the driver refused {} program(s)", report.refused);
    Ok(())
}

fn describe_driver(args: &EngineArgs) -> Result<Report> {
    let device = Device::open_with(&args.device.driver.options(args.device.assume))?;
    let info = device.info();
    let kind = |software| if software { "software" } else { "hardware" };
    let mut rows = vec![
        ("renderer", format!("{} ({})", info.renderer, kind(info.software))),
        ("driver", format!("{}, {}", info.vendor, info.version)),
        ("level", format!("{}, GLSL {}", info.level, info.glsl)),
        ("context", info.context.clone()),
        (
            "limits",
            format!(
                "textures of {0}x{0}, {1} layers, {2} draw buffers",
                info.texture_size, info.array_layers, info.draw_buffers
            ),
        ),
        ("features", info.features.join(", ")),
    ];
    rows.push(("shaped for", info.shaped_for.clone()));
    rows.extend(info.workarounds.iter().map(|workaround| ("workaround", workaround.clone())));
    rows.extend(info.defect.iter().map(|defect| ("defect", defect.clone())));
    let mut json = serde_json::to_value(&info)?;
    let (mut engines, mut devices) = (Vec::new(), Vec::new());
    for &engine in Engine::ALL {
        let reason = device.supports(engine).err().map(told);
        rows.push(("engine", format!("{engine:15}{}", reason.as_deref().unwrap_or("available"))));
        engines.push(json!({"name": engine.name(), "available": reason.is_none(), "reason": reason}));
    }
    for index in 0..Device::count() {
        let opened = Device::open_with(&DeviceOptions::new().index(index)).map(|device| device.info()).ok();
        let text = opened.as_ref().map(|info| format!("{} ({}, {})", info.renderer, info.level, kind(info.software)));
        rows.push(("device", format!("{index}: {}", text.as_deref().unwrap_or("cannot be opened"))));
        devices.push(json!({"index": index, "renderer": opened.as_ref().map(|info| &info.renderer), "software": opened.as_ref().map(|info| info.software)}));
    }
    (json["engines"], json["devices"]) = (engines.into(), devices.into());
    Ok(Report { rows, json, refused: 0 })
}

/// A shape for an input: the declared one, with a batch of one and a nominal picture size where it is free.
pub fn nominal_shape(port: &Port) -> Option<Vec<usize>> {
    let length = |(axis, length): (usize, &Option<usize>)| length.unwrap_or(if axis == 0 { 1 } else { NOMINAL_SIDE });
    Some(port.shape()?.iter().enumerate().map(length).collect())
}

/// With `json`, the nodes that cannot run are a result too.
fn load(path: &Path, json: bool) -> Result<Model> {
    let loaded = Model::load(path);
    if let Some(error) = loaded.as_ref().err().filter(|error| json && !error.refusals().is_empty()) {
        writeln!(std::io::stdout(), "{}", json!({"refused": error.refusals()}))?;
    }
    Ok(loaded?)
}

fn describe_model(path: &Path, args: &Args) -> Result<Report> {
    let model = load(path, args.json)?;
    let mut rows: Vec<_> = model.inputs().iter().map(|port| ("input", port.to_string())).collect();
    rows.extend(model.outputs().iter().map(|port| ("output", port.to_string())));
    rows.push((
        "operators",
        model.operators().map(|(name, count)| format!("{name} x{count}")).collect::<Vec<_>>().join(", "),
    ));
    let ports = |ports: &[Port]| {
        ports.iter().map(|port| json!({"name": port.name(), "shape": port.shape()})).collect::<Vec<_>>()
    };
    let operators: std::collections::BTreeMap<_, _> = model.operators().collect();
    let mut json = json!({"inputs": ports(model.inputs()), "outputs": ports(model.outputs()), "operators": operators, "estimate": null});
    rows.extend(model.cpu_nodes().map(|(name, operator)| ("on the CPU", format!("{name:?} ({operator})"))));
    json["cpu_nodes"] = model.cpu_nodes().map(|(name, operator)| json!({"name": name, "operator": operator})).collect();

    let (backend, files) = (args.engine.open()?, pair(model.inputs(), &args.inputs, "input")?);
    let input = |(port, file): (&Port, &Option<PathBuf>)| match file {
        Some(file) => PixelArgs::default().load(file, port),
        None => Ok(Tensor::zeros(nominal_shape(port).context("an input declares no shape")?)?),
    };
    let mut programs = None;
    let mut estimate = || -> Result<_> {
        let inputs = model.inputs().iter().zip(&files).map(input).collect::<Result<Vec<_>>>()?;
        let mut session = backend.session(&model)?;
        programs = args.compile.then(|| session.compile(&inputs)).transpose()?;
        Ok((session.estimate(&inputs)?, inputs.iter().map(|input| input.shape().to_vec()).collect::<Vec<_>>()))
    };
    match estimate() {
        Ok((estimate, shapes)) => {
            rows.push((
                "figures for",
                format!(
                    "{} on the {} engine",
                    shapes.iter().map(|shape| format!("{shape:?}")).collect::<Vec<_>>().join(", "),
                    backend.engine
                ),
            ));
            rows.push(("multiply-adds", HumanCount(estimate.multiply_adds).to_string()));
            let (passes, programs) = (estimate.draws + estimate.dispatches, estimate.programs);
            rows.push((
                "passes",
                format!(
                    "{passes}, for {} layers in {} tile(s), with {programs} programs",
                    estimate.layers, estimate.tiles
                ),
            ));
            rows.push(("GPU memory", HumanBytes(estimate.gpu_bytes).to_string()));
            json["estimate"] = serde_json::to_value(&estimate)?;
            json["estimate"]["input_shapes"] = shapes.into();
        }
        Err(error) if args.compile || !args.inputs.is_empty() => return Err(error.context(path.display().to_string())),
        // Without free sizes, further inputs or made-up values to blame, the model itself is at fault.
        Err(error)
            if model.cpu_nodes().next().is_none()
                && matches!(model.inputs(), [only] if only.shape().is_some_and(|shape| !shape.contains(&None))) =>
        {
            return Err(error.context(path.display().to_string()));
        }
        Err(error) => log::warn!("there are no figures for passes and memory without real inputs: {error:#}"),
    }
    if let Some(programs) = programs {
        json["programs"] = programs.iter().map(program_json).collect();
        rows.extend(programs.iter().flat_map(program_rows));
        let count = |has: fn(&Compiled) -> bool| programs.iter().filter(|&program| has(program)).count();
        let (spilled, refused) = (count(|program| program.spills), count(|program| program.refusal.is_some()));
        let time: Duration = programs.iter().map(|program| program.time).sum();
        rows.push((
            "compiled",
            format!("{} programs in {time:.2?}; {spilled} reported spills, {refused} refused", programs.len()),
        ));
        return Ok(Report { rows, json, refused });
    }
    Ok(Report { rows, json, refused: 0 })
}

fn program_rows(program: &Compiled) -> impl Iterator<Item = (&'static str, String)> {
    let Compiled { layer, shader, multiply_adds, fetches, time, .. } = program;
    let head = format!("{time:.1?} for {layer:?}, {shader}; {multiply_adds} multiply-adds and {fetches} fetches");
    let said = program.messages.iter().chain(&program.refusal).map(|message| ("", format!("  {message}")));
    [("program", head)].into_iter().chain(said)
}

fn program_json(program: &Compiled) -> serde_json::Value {
    let Compiled { layer, shader, multiply_adds, fetches, run, time, messages, spills, refusal, .. } = program;
    json!({"layer": layer, "shader": shader, "multiply_adds": multiply_adds, "fetches": fetches, "run": run,
           "compile_ms": time.as_secs_f64() * 1e3, "messages": messages, "spills": spills, "refusal": refusal})
}
