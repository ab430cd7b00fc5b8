//! `fragconv run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use fragconv::{Model, Port};

use crate::files::output;
use crate::files::picture::Format;
use crate::jobs::engine::EngineArgs;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::summary::SummaryArgs;
use crate::support::errors::usage;

/// Run an ONNX model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv run model.onnx -i x.npy -o y.npy
  fragconv run segment.onnx -i photo.jpg -o mask.png
  fragconv run resnet18.onnx -i cat.png --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels labels.txt")]
pub struct Args {
    /// The ONNX file
    model: PathBuf,

    /// A .npy file or a picture for each of the model's inputs, in order or as NAME=FILE
    #[arg(short, long = "input", value_name = "FILE")]
    inputs: Vec<PathBuf>,

    /// A .npy file or a picture for each output that is wanted, in order or as NAME=FILE [default: print a summary]
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,

    #[command(flatten)]
    pixels: PixelArgs,

    #[command(flatten)]
    summary: SummaryArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

/// The file for each port, if there is one. Those given as `NAME=FILE` go first, and the rest fill up in order.
pub fn pair(ports: &[Port], arguments: &[PathBuf], kind: &str) -> Result<Vec<Option<PathBuf>>> {
    let listed = || ports.iter().map(Port::to_string).collect::<Vec<_>>().join(", ");
    let (mut files, mut unnamed) = (vec![None; ports.len()], Vec::new());
    for argument in arguments {
        let text = argument.to_str().unwrap_or_default();
        let named = ports
            .iter()
            .enumerate()
            .find_map(|(index, port)| Some((index, text.strip_prefix(port.name())?.strip_prefix('=')?)));
        // A path can hold an equals sign too, but hardly before its first folder unless the file is there.
        let stray_name =
            text.split_once('=').map(|(name, _)| name).filter(|name| !name.contains(['/', '\\']) && !argument.exists());
        match (named, stray_name) {
            (Some((index, _)), _) if files[index].is_some() => {
                return Err(usage(format!("the {kind} {:?} is given twice", ports[index].name())));
            }
            (Some((index, file)), _) => files[index] = Some(file.into()),
            (None, Some(name)) => {
                return Err(usage(format!("the model has no {kind} named {name:?}; it has {}", listed())));
            }
            (None, None) => unnamed.push(argument.clone()),
        }
    }
    if arguments.len() > ports.len() {
        return Err(usage(format!(
            "{} {kind}s were given, but the model has {}: {}",
            arguments.len(),
            ports.len(),
            listed()
        )));
    }
    files.iter_mut().filter(|file| file.is_none()).zip(unnamed).for_each(|(file, argument)| *file = Some(argument));
    Ok(files)
}

pub fn run(args: Args) -> Result<()> {
    let model = Model::load(&args.model)?;
    let (inputs, outputs) =
        (pair(model.inputs(), &args.inputs, "input")?, pair(model.outputs(), &args.outputs, "output")?);
    output::check_distinct(inputs.iter().flatten().chain([&args.model]), outputs.iter().flatten())?;
    outputs.iter().flatten().try_for_each(|file| output::check_writable(file))?;
    let summary = args.summary.load()?;

    let load = |(port, file): (&Port, Option<PathBuf>)| {
        args.pixels.load(&file.ok_or_else(|| usage(format!("the input {port} needs a file; give it with -i")))?, port)
    };
    let (inputs, origins): (Vec<_>, Vec<_>) = model.inputs().iter().zip(inputs).map(load).collect::<Result<_>>()?;
    let origin = origins.iter().flatten().next();
    let writes_picture = outputs.iter().flatten().any(|file| Format::of_path(file).is_some());
    if origin.is_none() && !writes_picture && args.pixels != PixelArgs::default() {
        return Err(usage("--range, --mean, --std and --bgr are for pictures, but the files here are arrays"));
    }

    let results =
        args.engine.open()?.session(&model)?.run(&inputs).with_context(|| args.model.display().to_string())?;
    for (file, result) in outputs.iter().zip(&results) {
        file.iter().try_for_each(|file| args.pixels.save(file, result, origin))?;
    }
    if args.outputs.is_empty() || summary.was_asked_for() {
        summary.print(model.outputs(), &results)?;
    }
    Ok(())
}
