//! What `upscale` and `filter` share: taking one file or many through an effect.

mod input;
mod pictures;
mod plan;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fragconv::Tensor;
use fragconv::imaging::{Chain, Effect, PictureInfo, Pipeline, Prepared, Size};
use indicatif::ProgressBar;
use log::{debug, error, info, warn};

pub use input::Input;
pub use pictures::{Operation, Started};
use plan::Job;
pub use plan::Kind;

use super::engine::Backend;
use super::video::VideoArgs;
use crate::files::picture::Format;
use crate::files::video::{Collect, Container, FrameWork, Side, Step, Target, Wishes, Y4M};
use crate::files::{PIPE, npy, output};
use crate::support::errors::{told, usage};
use crate::support::progress;

/// The inputs and the output.
#[derive(clap::Args)]
pub struct Files {
    /// Pictures, videos, or folders of them; `-` reads a picture or y4m video from stdin
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The output file, or a folder for several; `-` writes stdout
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format of pictures written to a folder [default: the input's] or to stdout [default: png]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The quality of JPEG output [default: 95] or of video [default: 85]
    #[arg(long, value_name = "1-100", value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: Option<u8>,
    /// Pass over outputs that exist, to resume a run
    #[arg(long)]
    skip_existing: bool,
    /// Read subfolders too, and make the same tree in the output folder
    #[arg(long)]
    recursive: bool,
    /// Leave out dates, places, names and all other metadata that does not affect the look
    #[arg(long)]
    strip: bool,
    #[command(flatten)]
    video: VideoArgs,
}

/// Jobs whose names have been checked and whose outputs can be written.
pub struct Batch {
    jobs: Vec<(Job, Input)>,
    wishes: Wishes,
}

impl Files {
    /// `also_read` are the command's other files, which no output may replace either.
    pub fn plan(&self, also_read: &[PathBuf]) -> Result<Batch> {
        if self.output == *PIPE && io::stdout().is_terminal() {
            return Err(usage("`-o -` writes binary data, but the output is a terminal. Pipe it, or name a file"));
        }
        let wishes = self.video.wishes(self.quality, self.strip)?;
        let mut jobs = if plan::wants_folder(&self.inputs, &self.output) {
            let jobs = plan::many(&self.inputs, &self.output, self.format, self.recursive)?;
            for folder in jobs.iter().filter_map(|job| job.output.parent()) {
                fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
            }
            jobs.into_iter().map(|job| (job.clone(), Input::File(job.input))).collect()
        } else {
            let (input, kind) = Input::sniff(&self.inputs[0])?;
            vec![(plan::single(&self.inputs[0], kind, &self.output, self.format)?, input)]
        };
        output::check_distinct(also_read, jobs.iter().map(|(job, _)| &job.output))?;
        self.warn_of_idle_options(&jobs, &wishes);
        if self.skip_existing {
            let planned = jobs.len();
            for (job, _) in jobs.extract_if(.., |(job, _)| job.output != *PIPE && job.output.is_file()) {
                debug!("{} exists already", job.output.display());
            }
            if jobs.len() < planned {
                info!("{} of {planned} outputs exist already", planned - jobs.len());
            }
        }
        if let Some((job, _)) = jobs.iter().find(|(job, _)| job.output != *PIPE) {
            output::check_writable(&job.output)?;
        }
        Ok(Batch { jobs, wishes })
    }

    fn warn_of_idle_options(&self, jobs: &[(Job, Input)], wishes: &Wishes) {
        let kinds = || jobs.iter().map(|(job, _)| job.kind);
        let is_encoded = |kind| matches!(kind, Kind::Video(named) if *wishes.container().unwrap_or(named) != Y4M);
        let has_pictures = kinds().any(|kind| matches!(kind, Kind::Picture(_)));
        let has_video = kinds().any(|kind| matches!(kind, Kind::Video(_)));
        let has_encoded = kinds().any(is_encoded);
        let has_lossless = kinds().any(|kind| kind != Kind::Picture(Format::Jpg) && !is_encoded(kind));
        let idle = [
            (
                self.quality.is_some() && has_lossless,
                "--quality does nothing for outputs but JPEG and encoded video; WebP is lossless",
            ),
            (self.format.is_some() && !has_pictures, "--format does nothing here: it is for pictures"),
            (self.strip && !has_pictures && !has_encoded, "--strip does nothing here: these outputs hold no metadata"),
            (
                self.recursive && !self.inputs.iter().any(|input| input.is_dir()),
                "--recursive does nothing here: no input is a folder",
            ),
        ];
        idle.into_iter().filter(|&(applies, _)| applies).for_each(|(_, warning)| warn!("{warning}"));
        self.video.given().filter(|_| !has_video).for_each(|flag| warn!("{flag} does nothing here: it is for video"));
    }
}

/// What a command does to each kind of input.
pub struct Work<'a> {
    pub chain: &'a Chain,
    pub operation: Operation,
    /// For arrays, where the command takes them.
    pub array_effect: Option<&'a Effect>,
    pub backend: &'a Backend,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Does every job. One that fails is reported and the rest go on.
    pub fn run(self, work: Work) -> Result<()> {
        let total = self.jobs.len();
        let bar = match &self.jobs[..] {
            // It counts its own frames.
            [(Job { kind: Kind::Video(_), .. }, _)] => ProgressBar::hidden(),
            _ => progress::bar(Some(total as u64), "files"),
        };
        let mut tally = Tally { total, failed: 0, bar };
        let (pictures, others): (Vec<_>, Vec<_>) =
            self.jobs.into_iter().partition(|(job, _)| matches!(job.kind, Kind::Picture(_)));
        let (mut pipeline, bar) = (work.backend.pipeline(work.chain)?, tally.bar.clone());
        pictures::run(
            pictures,
            (&mut pipeline, work.operation),
            &self.wishes,
            |name| bar.set_message(name),
            |outcome| tally.count(outcome),
        )?;
        for (job, input) in others {
            tally.count(match job.kind {
                Kind::Video(container) => {
                    let fixed =
                        if matches!(work.chain.size(), Some(Size::Width(_))) { Side::Width } else { Side::Height };
                    run_video((&job.output, container), input, fixed, &self.wishes, &mut pipeline)
                }
                _ => run_array(&job, input, &work),
            })?;
        }
        ensure!(tally.failed == 0, "{} of {total} files failed", tally.failed);
        Ok(())
    }
}

struct Tally {
    total: usize,
    failed: usize,
    bar: ProgressBar,
}

impl Tally {
    /// Reports a failure among several, and hands a lone job's on.
    fn count(&mut self, outcome: Result<()>) -> Result<()> {
        self.bar.inc(1);
        match outcome {
            Err(error) if output::is_closed_pipe(&error) => Ok(()),
            Err(error) if self.total > 1 => {
                error!("{}", told(error));
                self.failed += 1;
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn run_video(
    (path, container): (&Path, &Container),
    input: Input,
    fixed: Side,
    wishes: &Wishes,
    pipeline: &mut Pipeline,
) -> Result<()> {
    let (video, mut info) = (input.video(wishes)?, PictureInfo::default());
    (info.yuv, info.is_video) = (video.yuv()?, true);
    let (prepared, size) = pipeline.prepare(video.size(), &info)?;
    video.convert(&Target { path, container, size, fixed, rgb_channels: None }, wishes, prepared)
}

impl FrameWork for Prepared {
    fn lookahead(&mut self) -> usize {
        self.lookahead()
    }

    fn submit(&mut self, step: &Step) -> Result<Collect> {
        let pending = self.submit(&step.newest)?;
        Ok(Box::new(|| Ok(pending.collect()?)))
    }

    fn state(&mut self) -> Result<Vec<Tensor>> {
        Ok(self.state()?)
    }

    fn set_state(&mut self, state: Vec<Tensor>) -> Result<()> {
        Ok(self.set_state(state)?)
    }
}

/// Each plane of the last two axes is a grey picture of its own.
fn run_array(job: &Job, input: Input, work: &Work) -> Result<()> {
    let name = input.name();
    let effect = work.array_effect.ok_or_else(|| usage(format!("{name} is an array. `fragconv run` takes those")))?;
    let array = npy::decode(&input.bytes()?).with_context(|| name.clone())?;
    let shape = array.shape().to_vec();
    let ([.., height, width], false) = (&shape[..], shape.contains(&0)) else {
        bail!("{name}: an array needs rows and columns, but its shape is {shape:?}");
    };
    let planes = Tensor::new([array.data().len() / (height * width), 1, *height, *width], array.into_data())?;
    let result = work.backend.session(effect.model())?.run(&[planes]).context(name)?.swap_remove(0);
    let result = Tensor::new(shape, result.into_data())?;
    if job.output == *PIPE { npy::encode(io::stdout(), &result) } else { npy::save(&job.output, &result) }
}
