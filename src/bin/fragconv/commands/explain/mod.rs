//! `fragconv explain`.

mod args;
mod layer;
mod live;
mod network;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::Engine;

pub use self::args::Args;
use crate::files::{model_file, output};
use crate::jobs::pixels::PixelArgs;
use crate::jobs::sample;
use crate::pages::explain::course;
use crate::support::errors::usage;

pub fn run(args: Args) -> Result<()> {
    if args.engine == Some(Engine::Cpu) {
        return Err(usage("the cpu engine has no passes to explain; try --engine classic"));
    }
    let html = match (&args.model, &args.inputs[..]) {
        (Some(model), _) => network::record(model, &args)?,
        (None, _) if args.pixels != PixelArgs::default() => {
            return Err(usage("--range, --mean, --std and --bgr describe a model's input, but no model was given"));
        }
        _ if args.course => return write_course(Args { live: true, ..args }),
        (None, [] | [_]) => layer::record(args.inputs.first().map(PathBuf::as_path), &args)?,
        (None, many) => return Err(usage(format!("the built-in layer takes one picture, not {}", many.len()))),
    };
    output::write_whole(&args.output, |file| Ok(file.write_all(html.as_bytes())?))?;
    if !args.to_stdout() {
        log::info!("open {} in a browser", args.output.display());
    }
    Ok(())
}

fn write_course(args: Args) -> Result<()> {
    if args.to_stdout() {
        return Err(usage("the course is many files, so give a folder for it"));
    }
    let photo = sample::photo(None)?.picture;
    let [colours, grey] = [3, 1].map(|channels| sample::tensor(&photo, channels, course::PICTURE_SIZE));
    let mut files = course::files(&[colours?.data(), grey?.data()].concat());
    files.insert(course::LAYER_PAGE.into(), course::in_site(&layer::record(None, &args)?));
    files.insert(
        course::NETWORK_PAGE.into(),
        course::in_site(&network::record(Path::new(model_file::BUILT_IN), &args)?),
    );
    for (name, contents) in files {
        let path = args.output.join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all).with_context(|| output::cannot_write(&path))?;
        output::write_whole(&path, |file| Ok(file.write_all(&contents)?))?;
    }
    log::info!("open {} in a browser", args.output.join("index.html").display());
    Ok(())
}
