//! `fragconv run`.

mod args;
mod frames;
mod inputs;
mod outputs;
mod placing;
mod ranges;
mod work;

use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fragconv::imaging::FrameModel;
use fragconv::{Model, Port};

pub use self::args::Args;
use self::inputs::{Item, Series};
use self::outputs::Targets;
use self::placing::Placing;
use self::work::Work;
use crate::files::output::is_closed_pipe;
use crate::files::{PIPE, video};
use crate::jobs::batch::{Input, Kind};
use crate::jobs::ports::{assign, named, pair};
use crate::support::errors::{is_usage, told, usage};

/// The model as it is, or with other outputs if the call names tensors inside it.
fn load(args: &Args) -> Result<Model> {
    let whole = Model::load(&args.model);
    let ports = match &whole {
        Ok(model) => model.outputs(),
        Err(error) if error.refusals().is_empty() => return Ok(whole?),
        Err(_) => &[],
    };
    let (mut names, mut unnamed) = (Vec::new(), 0);
    for argument in &args.outputs {
        let inner = || Some(argument.to_str()?.split_once('=')?.0).filter(|_| !argument.exists());
        match named(ports, argument).map(|(index, _)| ports[index].name()).or_else(inner) {
            Some(name) => names.push(name),
            None => unnamed += 1,
        }
    }
    let (is_port, fed_back) = (|name: &&str| ports.iter().any(|port| port.name() == *name), args.feedback.iter());
    if names.iter().copied().chain(fed_back.clone().map(|(output, _)| &**output)).all(|name| is_port(&name)) {
        return Ok(whole?);
    }
    let in_order = ports.iter().map(Port::name).filter(|name| !names.contains(name));
    let mut wanted: Vec<_> = in_order.take(if args.outputs.is_empty() { usize::MAX } else { unnamed }).collect();
    if wanted.len() < unnamed {
        return Ok(whole?);
    }
    for name in names.into_iter().chain(fed_back.map(|(output, _)| &**output)) {
        wanted.extend((!wanted.contains(&name)).then_some(name));
    }
    match Model::load_with_outputs(&args.model, &wanted) {
        // What looked like a name may be part of a path. If it is not, pairing the files will say so.
        Err(error) if whole.is_ok() && error.kind() == fragconv::ErrorKind::Invalid => Ok(whole?),
        part => Ok(part?),
    }
}

fn position(ports: &[Port], name: &str, kind: &str) -> Result<usize> {
    let missing = || usage(format!("the model has no {kind} named {name:?}; it has {}", Port::listed(ports)));
    ports.iter().position(|port| port.name() == name).ok_or_else(missing)
}

/// The index and the file of each input that is given one.
fn input_files(args: &Args, ports: &[Port]) -> Result<Vec<(usize, PathBuf)>> {
    // Files with no name pass over the inputs that have a value already.
    let is_open = |&index: &usize| {
        let is_named = args.inputs.iter().any(|argument| named(ports, argument).is_some_and(|(at, _)| at == index));
        let is_set = args.settings.iter().any(|(name, _)| name == ports[index].name());
        is_named || !is_set
    };
    let open: Vec<_> = (0..ports.len()).filter(is_open).collect();
    let files = assign(&Vec::from_iter(open.iter().map(|&index| ports[index].clone())), &args.inputs, "input")?;
    let mut files: Vec<_> = files.into_iter().map(|(at, file)| (open[at], file)).collect();
    let last = files.last().map(|&(index, _)| index);
    files.extend(args.more.iter().filter_map(|file| Some((last?, file.clone()))));
    Ok(files)
}

fn is_video(path: &Path) -> bool {
    let starts_y4m = || io::stdin().lock().fill_buf().is_ok_and(|start| start.first() == video::MAGIC.first());
    if path == PIPE {
        !io::stdin().is_terminal() && starts_y4m()
    } else {
        path.is_file() && matches!(Kind::of_file(path), Some(Kind::Video(_)))
    }
}

fn series<'a>(
    args: &'a Args,
    model: &'a Model,
    files: Vec<(usize, PathBuf)>,
    feeds: (&[(usize, usize)], Option<usize>),
) -> Result<Series<'a>> {
    let settings =
        args.settings.iter().map(|(name, values)| Ok((position(model.inputs(), name, "input")?, &values[..])));
    Series::new(
        model.inputs(),
        files,
        feeds,
        (&args.pixels, Placing::new(model, args.fit, settings.collect::<Result<_>>()?)),
    )
}

pub fn run(args: Args) -> Result<()> {
    let model = load(&args)?;
    let link = |(output, input): &(String, String)| {
        Ok((position(model.outputs(), output, "output")?, position(model.inputs(), input, "input")?))
    };
    let mut links = args.feedback.iter().map(link).collect::<Result<Vec<_>>>()?;
    let (files, outputs) = (input_files(&args, model.inputs())?, pair(model.outputs(), &args.outputs, "output")?);
    let is_unfed = |&(_, input): &(usize, usize)| {
        links.iter().all(|link| link.1 != input)
            && files.iter().all(|file| file.0 != input)
            && args.settings.iter().all(|(name, _)| name != model.inputs()[input].name())
    };
    let by_name: Vec<_> = FrameModel::feedback_by_name(&model).into_iter().filter(is_unfed).collect();
    links.extend(by_name);
    match files.iter().position(|(_, file)| is_video(file)) {
        Some(video) => run_video(&args, (&model, &links), (files, video), outputs),
        None => run_files(&args, (&model, &links), files, outputs),
    }
}

/// `video` is the index of the one among the `files`.
fn run_video(
    args: &Args,
    (network, links): (&Model, &[(usize, usize)]),
    (mut files, video): (Vec<(usize, PathBuf)>, usize),
    outputs: Vec<Option<PathBuf>>,
) -> Result<()> {
    // Outputs that nobody wants stay on the GPU.
    let is_wanted = |&index: &usize| {
        if args.outputs.is_empty() { links.iter().all(|link| link.0 != index) } else { outputs[index].is_some() }
    };
    let wanted: Vec<_> = (0..outputs.len()).filter(is_wanted).collect();
    let frame_model = FrameModel::new(network, links, &wanted)?;
    let (model, wishes) = (frame_model.model(), args.video.wishes(args.quality, false)?);
    for (index, _) in &mut files {
        let name = network.inputs()[*index].name();
        let fed_back = |_| usage(format!("for a video, the input {name:?} starts as zeros, and takes no file"));
        *index = position(model.inputs(), name, "input").map_err(fed_back)?;
    }
    let (port, path) = files[video].clone();
    let series = series(args, model, files, (&[], Some(port)))?;
    let targets =
        Targets::new(wanted.iter().map(|&index| outputs[index].clone()).collect(), (&series, Some(&path)), args)?;
    let (work, (input, _)) = (Work::new(args, model, &targets, true)?, Input::sniff(&path)?);
    let name = input.name();
    frames::run((input.video(&wishes)?, &name), (series, work, frame_model.lookahead()), targets.video(), &wishes)
}

fn run_files(
    args: &Args,
    (model, links): (&Model, &[(usize, usize)]),
    files: Vec<(usize, PathBuf)>,
    outputs: Vec<Option<PathBuf>>,
) -> Result<()> {
    args.video.given().for_each(|flag| log::warn!("{flag} does nothing here: it is for video"));
    let mut series = series(args, model, files, (links, None))?;
    let targets = Targets::new(outputs, (&series, None), args)?;
    let (mut work, mut failures, mut count) = (Work::new(args, model, &targets, series.is_several())?, 0, 0);
    while let Some(item) = series.next(targets.holds_several()) {
        let mut run = |item: Item| {
            let (name, outcome) = (item.name.clone(), work.run(item)?);
            work.write(&name, &outcome).map(|()| outcome.results)
        };
        count += 1;
        match item.and_then(&mut run) {
            Ok(results) => links.iter().for_each(|&(output, input)| series.feed(input, results[output].clone())),
            // One bad file does not end a thousand, unless the rest depend on it.
            Err(error) if series.can_skip() && links.is_empty() && !targets.uses_stdout() && !ends_all(&error) => {
                log::error!("{}", told(error));
                failures += 1;
            }
            Err(error) => return Err(error),
        }
    }
    ensure!(failures == 0, "{failures} of {count} inputs failed");
    Ok(())
}

fn ends_all(error: &anyhow::Error) -> bool {
    let lacks_driver =
        error.downcast_ref().is_some_and(|error: &fragconv::Error| error.kind() == fragconv::ErrorKind::NoDriver);
    is_usage(error) || lacks_driver || is_closed_pipe(error)
}
