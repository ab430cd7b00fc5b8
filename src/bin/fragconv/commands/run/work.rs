//! One run of the model, from its inputs to its files.

use std::rc::Rc;

use anyhow::{Context, Result};
use fragconv::imaging::Matte;
use fragconv::{Model, Session, Tensor};

use super::args::Args;
use super::inputs::Item;
use super::outputs::Targets;
use super::ranges::Ranges;
use crate::files::output::is_closed_pipe;
use crate::files::picture::Format;
use crate::jobs::engine::Backend;
use crate::jobs::fit::FitArgs;
use crate::jobs::mask::finished;
use crate::jobs::pixels::{Origin, PixelArgs, Values};
use crate::jobs::summary::Summary;
use crate::support::errors::usage;

pub struct Work<'a> {
    args: &'a Args,
    model: &'a Model,
    targets: &'a Targets<'a>,
    summary: Summary,
    matte: Option<Matte>,
    is_several: bool,
    /// They are opened once the first inputs have been read.
    sessions: Option<Sessions>,
    /// For arrays and for pictures, since a folder may hold both.
    ranges: [Option<Ranges>; 2],
}

pub struct Sessions {
    pub backend: Backend,
    pub model: Session,
    matte: Option<Session>,
}

/// What a run gave, and the picture that it was for.
pub struct Outcome {
    pub results: Vec<Tensor>,
    pub origin: Option<Rc<Origin>>,
}

impl<'a> Work<'a> {
    pub fn new(args: &'a Args, model: &'a Model, targets: &'a Targets, is_several: bool) -> Result<Self> {
        let (summary, matte) = (args.summary.load()?, args.mask.matte()?);
        if summary.was_asked_for() && targets.uses_stdout() {
            return Err(usage("--top and --labels print to standard output, which `-o -` has taken"));
        }
        Ok(Self { args, model, targets, summary, matte, is_several, sessions: None, ranges: [None, None] })
    }

    pub fn sessions(&mut self) -> Result<&mut Sessions> {
        if self.sessions.is_none() {
            let backend = self.args.engine.open()?;
            let matte = self.matte.as_ref().map(|matte| backend.session(&matte.model())).transpose()?;
            self.sessions = Some(Sessions { model: backend.session(self.model)?, matte, backend });
        }
        Ok(self.sessions.as_mut().expect("they are open"))
    }

    pub fn run(&mut self, mut item: Item) -> Result<Outcome> {
        let (args, origin, has_pictures) = (self.args, item.origin(), self.targets.has_pictures());
        if origin.is_none() && !has_pictures && args.pixels != PixelArgs::default() {
            return Err(usage("--range, --mean, --std and --bgr are for pictures, but the files here are arrays"));
        }
        if origin.is_none() && args.fit != FitArgs::default() {
            return Err(usage("--size and --fit are for pictures, but the inputs here are arrays"));
        }
        if self.matte.is_some() && (origin.is_none() || !has_pictures) {
            return Err(usage(
                "--match-input, --cutout and --background need a picture as the input, and one as the output",
            ));
        }
        self.sessions()?;
        let session = &mut self.sessions.as_mut().expect("they are open").model;
        let name = if self.is_several { item.name.clone() } else { args.model.clone() };
        let place = || name.display().to_string();
        let ranges = match &mut self.ranges[usize::from(origin.is_some())] {
            Some(ranges) => ranges,
            none => {
                none.insert(Ranges::find(&args.pixels, &self.targets.formats(), &item, session).with_context(place)?)
            }
        };
        ranges.apply(&mut item);
        Ok(Outcome { results: session.run(&item.inputs).with_context(place)?, origin })
    }

    /// The output with this index, as it is to be written in `format`.
    pub fn picture(&mut self, outcome: &Outcome, index: usize, format: Format) -> Result<Values> {
        let (origin, may_clip) =
            (outcome.origin.as_deref(), self.args.pixels.output_range.is_some() || format == Format::Exr);
        let ranges = self.ranges[usize::from(origin.is_some())].as_ref().expect("it has run");
        let values = ranges.of_output(index, &outcome.results[index], origin, may_clip)?;
        finished(values, origin, self.matte.as_ref().zip(self.sessions.as_mut().and_then(|it| it.matte.as_mut())))
    }

    /// Writes the files of the run of this name, and prints its summary.
    pub fn write(&mut self, name: &std::path::Path, outcome: &Outcome) -> Result<()> {
        let (ports, targets, has_files) = (self.model.outputs(), self.targets, !self.args.outputs.is_empty());
        targets.write(name, (ports, &outcome.results), outcome.origin.as_deref(), |index, format| {
            self.picture(outcome, index, format)
        })?;
        if has_files && !self.summary.was_asked_for() {
            return Ok(());
        }
        let printed = self.summary.print(self.is_several.then_some(name), ports, &outcome.results);
        // The files are still wanted when the reader of the summary has had enough.
        printed.or_else(|error| if is_closed_pipe(&error) && has_files { Ok(()) } else { Err(error) })
    }
}
