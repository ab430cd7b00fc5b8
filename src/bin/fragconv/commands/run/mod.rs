//! `fragconv run`.

mod args;
mod inputs;
mod outputs;
mod ranges;

use anyhow::{Context, Result, ensure};
use fragconv::{Model, Port};

pub use self::args::Args;
use self::inputs::{Item, Series};
use self::outputs::Targets;
use self::ranges::Ranges;
use crate::files::output::is_closed_pipe;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::ports::{assign, listed, named, pair};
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

pub fn run(args: Args) -> Result<()> {
    let model = load(&args)?;
    let position = |ports: &[Port], name: &str, kind| {
        let missing = || usage(format!("the model has no {kind} named {name:?}; it has {}", listed(ports)));
        ports.iter().position(|port| port.name() == name).ok_or_else(missing)
    };
    let link = |(output, input): &(String, String)| {
        Ok((position(model.outputs(), output, "output")?, position(model.inputs(), input, "input")?))
    };
    let links = args.feedback.iter().map(link).collect::<Result<Vec<_>>>()?;
    let mut files = assign(model.inputs(), &args.inputs, "input")?;
    let last = files.last().map(|&(index, _)| index);
    files.extend(args.more.iter().filter_map(|file| Some((last?, file.clone()))));
    let mut series = Series::new(model.inputs(), files, &links, &args.pixels)?;
    let targets = Targets::new(pair(model.outputs(), &args.outputs, "output")?, &series, &args)?;
    let summary = args.summary.load()?;
    if summary.was_asked_for() && targets.uses_stdout() {
        return Err(usage("--top and --labels print to standard output, which `-o -` has taken"));
    }

    let (mut session, mut ranges, mut failures, mut count) = (None, [None, None], 0, 0);
    while let Some(item) = series.next(targets.holds_several()) {
        let mut run = |mut item: Item| {
            let (name, origin) = (item.name.clone(), item.origins.iter().flatten().next().cloned());
            if origin.is_none() && !targets.has_pictures() && args.pixels != PixelArgs::default() {
                return Err(usage("--range, --mean, --std and --bgr are for pictures, but the files here are arrays"));
            }
            args.mask.check(origin.as_deref(), targets.has_pictures())?;
            let session = match &mut session {
                Some(session) => session,
                None => session.insert(args.engine.open()?.session(&model)?),
            };
            let place = || if series.is_several() { name.display() } else { args.model.display() }.to_string();
            // A folder may hold arrays and pictures.
            let ranges = match &mut ranges[usize::from(origin.is_some())] {
                Some(ranges) => ranges,
                none => {
                    none.insert(Ranges::find(&args.pixels, &targets.formats(), &item, session).with_context(place)?)
                }
            };
            ranges.apply(&mut item);
            let results = session.run(&item.inputs).with_context(place)?;
            targets.write(&name, model.outputs(), (&results, ranges), origin.as_deref())?;
            if args.outputs.is_empty() || summary.was_asked_for() {
                let printed = summary.print(series.is_several().then_some(&name), model.outputs(), &results);
                // The files are still wanted when the reader of the summary has had enough.
                printed.or_else(|error| {
                    if is_closed_pipe(&error) && !args.outputs.is_empty() { Ok(()) } else { Err(error) }
                })?;
            }
            Ok(results)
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
