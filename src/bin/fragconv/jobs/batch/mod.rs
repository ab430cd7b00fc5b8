//! What `upscale` and `filter` share: taking one file or many through an effect.

mod input;
mod plan;

use std::fs;
use std::io::{self, Cursor, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fragconv::imaging::{Effect, Yuv};
use fragconv::{Session, Tensor};
use indicatif::ProgressBar;
use log::{error, info, warn};

use input::Input;
use plan::{Job, Kind};

use super::engine::Backend;
use crate::files::PIPE;
use crate::files::picture::{DEFAULT_QUALITY, Format, MAX_PIXELS, Photo};
use crate::files::{npy, output, picture};
use crate::support::errors::told;
use crate::support::errors::usage;
use crate::support::overlap::overlap;
use crate::support::progress;

/// The most pixels of a result: the largest input, enlarged 2x.
const MAX_RESULT_PIXELS: u64 = 4 * MAX_PIXELS;

/// The inputs and the output.
#[derive(clap::Args)]
pub struct Files {
    /// Pictures, folders of them, or y4m video; `-` reads stdin
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The output file, or a folder for several; `-` writes stdout
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format of pictures written to a folder [default: the input's] or to stdout [default: png]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The quality of JPEG output
    #[arg(long, value_name = "1-100", default_value_t = DEFAULT_QUALITY, value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: u8,
    /// Pass over outputs that exist, to resume a run
    #[arg(long)]
    skip_existing: bool,
}

/// Jobs whose names have been checked and whose outputs can be written.
pub struct Batch {
    jobs: Vec<(Job, Input)>,
    quality: u8,
}

impl Files {
    /// `also_read` are the command's other files, which no output may replace either.
    pub fn plan(&self, also_read: &[PathBuf]) -> Result<Batch> {
        if self.output == *PIPE && io::stdout().is_terminal() {
            return Err(usage("`-o -` writes binary data, but the output is a terminal. Pipe it, or name a file"));
        }
        let mut jobs = if plan::wants_folder(&self.inputs, &self.output) {
            let jobs = plan::many(&self.inputs, &self.output, self.format)?;
            fs::create_dir_all(&self.output)
                .with_context(|| format!("cannot make the folder {}", self.output.display()))?;
            jobs.into_iter().map(|job| (job.clone(), Input::File(job.input))).collect()
        } else {
            let (input, kind) = Input::sniff(&self.inputs[0])?;
            vec![(plan::single(&self.inputs[0], kind, &self.output, self.format)?, input)]
        };
        output::check_distinct(also_read, jobs.iter().map(|(job, _)| &job.output))?;
        if self.skip_existing {
            let planned = jobs.len();
            jobs.retain(|(job, _)| job.output == *PIPE || !job.output.is_file());
            if jobs.len() < planned {
                info!("{} of {planned} outputs exist already", planned - jobs.len());
            }
        }
        if let Some((job, _)) = jobs.iter().find(|(job, _)| job.output != *PIPE) {
            output::check_writable(&job.output)?;
        }
        Ok(Batch { jobs, quality: self.quality })
    }
}

/// What a command does to each kind of input.
pub struct Work<'a> {
    pub effect: &'a Effect,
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
            [(Job { kind: Kind::Video, .. }, _)] => ProgressBar::hidden(),
            _ => progress::bar(Some(total as u64), "files"),
        };
        let mut tally = Tally { total, failed: 0, bar };
        let (pictures, others): (Vec<_>, Vec<_>) =
            self.jobs.into_iter().partition(|(job, _)| matches!(job.kind, Kind::Picture(_)));
        if !pictures.is_empty() {
            run_pictures(pictures, &work, self.quality, &mut tally)?;
        }
        let mut video_session = None;
        for (job, input) in others {
            tally.count(match job.kind {
                Kind::Video => run_video(&job, input, &work, &mut video_session),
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

fn run_pictures(jobs: Vec<(Job, Input)>, work: &Work, quality: u8, tally: &mut Tally) -> Result<()> {
    let mut session = work.backend.session(work.effect.model())?;
    let bar = tally.bar.clone();
    let decoded = jobs.into_iter().filter_map(|(job, input)| match job.kind {
        Kind::Picture(format) => Some((job, format, input.name(), input.photo())),
        _ => None,
    });
    overlap(
        decoded,
        |(job, format, name, photo)| {
            bar.set_message(name.clone());
            let result = photo.and_then(|photo| process(photo, format, work.effect, &mut session).context(name));
            Ok((job, format, result))
        },
        |(job, format, photo)| tally.count(photo.and_then(|photo| save(photo, &job, format, quality))),
    )
}

fn process(mut photo: Photo, format: Format, effect: &Effect, session: &mut Session) -> Result<Photo> {
    let [width, height] = result_size(photo.picture.width(), photo.picture.height(), effect.scale())?;
    format.check_size(width, height)?;
    if format == Format::Exr {
        photo.picture = picture::in_floats(&photo.picture)?;
    }
    photo.picture = effect.apply(session, &photo.picture)?;
    Ok(photo)
}

fn result_size(width: usize, height: usize, scale: usize) -> Result<[usize; 2]> {
    let [width, height] = [width, height].map(|side| side.saturating_mul(scale));
    ensure!(
        (width as u64).saturating_mul(height as u64) <= MAX_RESULT_PIXELS,
        "the result would be {width}x{height}, past the limit of {} megapixels. Use a smaller scale",
        MAX_RESULT_PIXELS / 1_000_000
    );
    Ok([width, height])
}

fn save(photo: Photo, job: &Job, format: Format, quality: u8) -> Result<()> {
    if job.output != *PIPE && !output::is_stream(&job.output) {
        return picture::save(photo, &job.output, format, quality);
    }
    // TIFF and EXR are written with seeks, which a pipe cannot do.
    let mut encoded = Cursor::new(Vec::new());
    for loss in picture::write(photo, format, quality, &mut encoded)? {
        warn!("{loss}");
    }
    if job.output == *PIPE {
        return io::stdout()
            .write_all(encoded.get_ref())
            .and_then(|()| io::stdout().flush())
            .context("cannot write stdout");
    }
    output::write_whole(&job.output, |stream| Ok(stream.write_all(encoded.get_ref())?))
}

/// `session` is kept for the next video, which most often has the same format.
fn run_video(job: &Job, input: Input, work: &Work, session: &mut Option<(Yuv, Session)>) -> Result<()> {
    let video = input.video()?;
    result_size(video.header.width, video.header.height, work.effect.scale())?;
    let format = video.header.yuv()?;
    let effect = work.effect.for_video(format);
    let (_, session) = match session.take().filter(|(known, _)| *known == format) {
        Some(known) => session.insert(known),
        None => session.insert((format, work.backend.session(effect.model())?)),
    };
    video.convert(&job.output, effect.scale(), |frame| Ok(effect.apply(session, frame)?))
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
