//! Video, one frame after another: y4m by ourselves, and all else through ffmpeg.

mod captions;
mod clip;
mod container;
mod crop;
mod damage;
mod decode;
mod ebml;
mod encode;
mod ending;
mod filters;
mod graft;
mod header;
mod matroska;
mod notes;
mod options;
mod progress;
mod projection;
mod raw;
mod retiming;
mod scan;
mod shape;
mod steps;
mod streams;
mod tracks;
mod wishes;
mod writer;
mod y4m;

use std::fs::File;
use std::io::{self, BufRead};
use std::iter;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fragconv::Picture;
use fragconv::imaging::Yuv;
use log::{info, warn};

pub use clip::Side;
pub use container::{Container, MATROSKA, Y4M};
pub use steps::{Collect, FrameWork, Step};
pub use wishes::{Deinterlace, Span, Wishes};
pub use y4m::MAGIC;

use super::ffmpeg::{Call, Probe, quotient, summary};
use super::output::{self, Output, cannot_write};
use crate::support::overlap::overlap;
use crate::support::progress::bar;
use clip::Clip;
use damage::Timeline;
use decode::Frames;
use graft::Stock;
use options::{Options, Task};
use progress::Progress;
use raw::Pixels;
use shape::Shape;
use writer::{Method, Place, Writer};
use y4m::Header;

/// About the most work that a job loses when it is stopped.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(10);
/// A part's frames lie on disk as they are until it is encoded. Each part starts with a key frame.
const PART_BYTES: u64 = 512 << 20;
const LEAST_PART_FRAMES: u64 = 50;
/// The same for a result that cannot be encoded in parts.
const MOST_JOURNAL_BYTES: u64 = 4 << 30;
/// Decoding starts so many seconds early, past any frames that lack their references.
const LEAD_IN: i64 = 10;
/// Microseconds by which a container may have rounded a frame's time down.
const ROUNDING: i64 = 500;

/// A video of which all but the frames has been read.
pub struct Video {
    clip: Clip,
    name: String,
    /// `None` for a pipe.
    path: Option<PathBuf>,
    source: Source,
    /// For all but y4m.
    probe: Option<Probe>,
    frames: Option<u64>,
}

/// A video to write.
pub struct Target<'a> {
    pub path: &'a Path,
    pub container: &'a Container,
    pub size: [usize; 2],
    /// Square pixels change the other side.
    pub fixed: Side,
    /// If the results are grey or RGB pictures whatever the source's frames are, their channels.
    pub rgb_channels: Option<usize>,
}

/// Each with its time.
type Pictures = Box<dyn Iterator<Item = Result<(Picture, i64)>> + Send>;

enum Source {
    Y4m(Box<Header>, Box<dyn BufRead + Send>),
    File(Shape),
}

impl Video {
    pub fn y4m(mut source: Box<dyn BufRead + Send>, name: String, path: Option<&Path>) -> Result<Self> {
        let header = Header::read(&mut source).with_context(|| name.clone())?;
        let frames = path.map(Path::metadata).transpose()?.map(|file| file.len() / header.frame_stride() as u64);
        Ok(Self {
            clip: header.clip.clone(),
            name,
            path: path.map(Into::into),
            source: Source::Y4m(header.into(), source),
            probe: None,
            frames,
        })
    }

    pub fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let probe = Probe::of(path).with_context(|| name.clone())?;
        let (mut clip, shape) = Clip::of(&probe).with_context(|| name.clone())?;
        graft::look_into(&probe, &mut clip).with_context(|| name.clone())?;
        if shape.views.is_some() {
            info!("{name}: its two views are put side by side");
        }
        if shape.varies() {
            info!("{name}: its shape changes on the way, so the narrower parts get bars");
        }
        Ok(Self {
            clip,
            name,
            path: Some(path.into()),
            frames: probe.frames(),
            source: Source::File(shape),
            probe: Some(probe),
        })
    }

    /// Takes the frames to have this matrix, by ffmpeg's name for it.
    pub fn set_matrix(&mut self, name: &str) {
        self.clip.space = Some(name.into());
    }

    pub fn size(&self) -> [usize; 2] {
        [self.clip.raw.width, self.clip.raw.height]
    }

    /// `None` if the frames are RGB pictures.
    pub fn yuv(&self) -> Result<Option<Yuv>> {
        self.clip.yuv().with_context(|| self.name.clone())
    }

    /// A frame of this video's kind.
    pub fn blank_frame(&self) -> Result<Picture> {
        self.clip.raw.unpack(vec![0; self.clip.raw.bytes()])
    }

    /// About how many frames lie in `span`.
    fn frames_in(&self, span: Span) -> Option<u64> {
        let frames = |time: i64| (time as f64 / 1e6 * quotient(self.clip.rate)).ceil() as u64;
        let left = self.frames.map(|all| all.saturating_sub(frames(span.start)));
        left.into_iter().chain(span.duration.map(frames)).min()
    }

    /// Has `work` see each step, and writes no video.
    pub fn for_each(self, wishes: &Wishes, lookahead: usize, mut work: impl FnMut(&Step) -> Result<()>) -> Result<()> {
        let (bar, mut timeline) = (bar(self.frames_in(wishes.span), "frames"), Timeline::default());
        let (probe, source) = (self.probe, self.source);
        let (decoder, frames) = source.read(probe.as_ref(), (&self.clip, &self.name), wishes, None)?;
        let visit = |step: Result<Step>| {
            let place = || format!("{}: frame {}", self.name, bar.position() + 1);
            let shown = step.and_then(|step| work(&step).map(|()| step.shown)).with_context(place)?;
            shown.iter().for_each(|&(_, time)| timeline.add(time));
            bar.inc(u64::from(shown.is_some()));
            Ok(|| Ok(()))
        };
        overlap(steps::steps(frames, lookahead, 0), visit, |()| Ok(()))?;
        report(&self.name, probe.as_ref().zip(decoder), &timeline, wishes.span, false)
    }

    /// The frames as `work` gives them, and as they are to be stored.
    fn results(&self, target: &Target, wishes: &Wishes) -> Result<[Clip; 2]> {
        let mut clip = self.clip.clone();
        if let Some(channels) = target.rgb_channels {
            clip.raw.pixels = if channels % 2 == 0 { Pixels::Rgba } else { Pixels::Rgb };
            (clip.raw.bits, clip.full_range) = (clip.raw.bits.next_multiple_of(8), false);
        }
        let mut resized = clip.resized(target.size);
        // Fields that are left must still be on alternate rows.
        resized.first_field.take_if(|_| wishes.deinterlace != Deinterlace::Off || target.size[1] != clip.raw.height);
        let result = if wishes.square_pixels { resized.with_square_pixels(target.fixed) } else { resized.clone() };
        if *target.container == Y4M && result.matrix()? != result.untagged().matrix()? {
            info!("y4m cannot name its colour matrix, so give its encoder -colorspace {}", result.space());
        }
        if clip.notes.has_interleaved_views() {
            warn!("{}: its two views take turns by row or column, and any filter mixes them", self.name);
        }
        Ok([resized, result])
    }

    /// Writes every frame as `work` returns it. If an earlier run of this job was stopped, it goes on from there.
    pub fn convert(self, target: &Target, wishes: &Wishes, work: &mut dyn FrameWork) -> Result<()> {
        let target = &Target { container: wishes.container().unwrap_or(target.container), ..*target };
        let (clips, count) = (self.results(target, wishes)?, self.frames_in(wishes.span));
        let (Self { clip, name, path, source, probe, .. }, [resized, result]) = (self, &clips);
        let (failed, shown) = (|| cannot_write(target.path), output::name(target.path));
        let is_stream = output::is_stream(target.path);
        let options = |task| {
            Options::new([resized, result], probe.as_ref(), target.container, (wishes, task), path.is_some())
                .with_context(failed)
        };

        let frame_bytes = resized.raw.bytes() as u64;
        let mut part_frames = wishes.part_frames.unwrap_or((PART_BYTES / frame_bytes).max(LEAST_PART_FRAMES));
        let (for_part, for_whole);
        let method = match &source {
            Source::Y4m(header, _)
                if *target.container == Y4M && (result.aspect, result.raw.pixels) == (clip.aspect, clip.raw.pixels) =>
            {
                if !wishes.encoder_args.is_empty() {
                    warn!("{shown}: --encoder-args does nothing from y4m to y4m, which needs no ffmpeg");
                }
                Method::Y4m(header.of_result(result.clone()).into())
            }
            _ => {
                clips.iter().try_for_each(encode::check_frame_size).with_context(failed)?;
                for_part = options(Task::Part)?;
                let allows_parts = for_part.allows_parts && !is_stream;
                let in_parts = allows_parts && count > Some(part_frames) || for_part.graft.needs_parts();
                part_frames = if allows_parts { part_frames } else { u64::MAX };
                for_whole = options(if in_parts { Task::Join } else { Task::Whole })?;
                for_whole.losses.iter().for_each(|loss| warn!("{shown}: {loss}"));
                if in_parts { Method::Parts(part_frames, [&for_part, &for_whole]) } else { Method::Whole(&for_whole) }
            }
        };
        // A pipe gets a file that is written with seeks once that is whole.
        let needs_seeks = match method {
            Method::Y4m(_) => false,
            Method::Whole(options) => options.graft.changes_result() || options.graft.stock == Some(Stock::Movie),
            Method::Parts(..) => true,
        };
        let spool = (is_stream && needs_seeks).then(|| Output::temporary("video")).transpose()?;
        spool.iter().for_each(|_| {
            info!("{shown}: it gets the video when all is done, since more than the frames must be written")
        });
        let is_too_long = matches!(method, Method::Whole(_) | Method::Parts(u64::MAX, _))
            && count.unwrap_or(0).saturating_mul(frame_bytes) > MOST_JOURNAL_BYTES;
        let is_between_files = path.is_some() && !is_stream;
        if is_too_long && is_between_files {
            info!("{shown}: with this kind of file and these encoder options, a job that is stopped must start again");
        }
        let is_resumable = is_between_files && !is_too_long;
        let (place, done) = match path.as_ref().filter(|_| !is_stream || needs_seeks) {
            None => (Place::Plain(Output::create(target.path)?), None),
            Some(input) => {
                let written = spool.as_ref().map_or(target.path, Output::being_written);
                let (progress, state) = Progress::open(input, written, is_resumable)?;
                let done =
                    state.map(|state| work.set_state(state).map(|()| (progress.done.frames, progress.done.last_time)));
                (Place::Resumable(progress), done.transpose()?)
            }
        };
        let (first, last_time) = (done.map_or(0, |done| done.0), done.map(|done| done.1));
        done.iter().for_each(|_| info!("{shown}: going on after frame {first}, where an earlier run was stopped"));
        let has_parts = matches!(method, Method::Parts(..));
        let mut writer = Writer::new(resized, probe.as_ref(), method, place).with_context(failed)?;

        // The last frame that was done is read again, since the steps after it need those that it looked ahead to.
        let (mut decoder, frames) = source.read(probe.as_ref(), (&clip, &name), wishes, last_time)?;
        let steps = steps::steps(frames, work.lookahead(), first.saturating_sub(1));
        let steps = steps.skip_while(move |step| step.as_ref().is_ok_and(|step| step.number < first));
        let (bar, mut timeline) =
            (bar(count, "frames").with_message(name.clone()).with_position(first), Timeline::default());
        let (mut saved, mut number) = (Instant::now(), first);
        bar.reset_eta();
        let submit = |step: Result<Step>| {
            let place = format!("{name}: frame {}", number + 1);
            let (collect, time) =
                step.and_then(|step| Ok((work.submit(&step)?, step.shown.map(|it| it.1)))).context(place.clone())?;
            number += u64::from(time.is_some());
            let is_due = saved.elapsed() > CHECKPOINT_EVERY || has_parts && number.is_multiple_of(part_frames);
            let state = (is_resumable && is_due && time.is_some()).then(|| work.state()).transpose()?;
            saved = if state.is_some() { Instant::now() } else { saved };
            Ok(move || Ok((collect().context(place)?, time, state)))
        };
        let mut has_enough = false;
        let written = overlap(steps, submit, |(picture, time, state)| {
            let Some(time) = time else { return Ok(()) };
            timeline.add(time);
            bar.inc(1);
            writer
                .write(
                    &picture,
                    [time, if wishes.span.start > 0 { (time - wishes.span.start).max(0) } else { time }],
                    state,
                )
                .with_context(failed)?;
            has_enough = writer.has_ended();
            decoder.take_if(|_| has_enough).into_iter().for_each(|call| damage::report_messages(&name, &call.stop()));
            ensure!(!has_enough, "no more frames are wanted");
            Ok(())
        });
        if !has_enough {
            written?;
            report(&name, probe.as_ref().zip(decoder), &timeline, wishes.span, done.is_some())?;
        }
        let complaints = writer.finish().with_context(failed)?;
        if !complaints.is_empty() {
            warn!("{shown}: ffmpeg says: {}", summary(&complaints));
        }
        let Some(spool) = spool else { return Ok(()) };
        output::write_whole(target.path, |sink| Ok(io::copy(&mut File::open(spool.being_written())?, sink).map(drop)?))
    }
}

impl Source {
    /// The frames that are wished for, from the time `from` on, as a player shows them.
    fn read(
        self,
        probe: Option<&Probe>,
        (clip, name): (&Clip, &str),
        wishes: &Wishes,
        from: Option<i64>,
    ) -> Result<(Option<Call>, Pictures)> {
        let Span { start, duration } = wishes.span;
        let from = from.or((start > 0).then_some(start - ROUNDING)).unwrap_or(i64::MIN);
        let end = duration.map_or(i64::MAX, |duration| start.saturating_add(duration) - ROUNDING);
        let lead_in = (from / 1_000_000 - LEAD_IN).max(0);
        let (decoder, frames, shape) = match (self, probe) {
            (Self::Y4m(header, source), _) => (None, steady_frames(*header, source), None),
            (Self::File(shape), probe) => {
                let started = decode::start(
                    probe.expect("a file has one"),
                    clip,
                    &shape,
                    (lead_in, duration.map(|_| end / 1_000_000 + 2)),
                );
                started.map(|(decoder, frames)| (Some(decoder), frames, Some(shape))).context(name.to_owned())?
            }
        };
        let is_before = |frame: &Result<(Vec<u8>, i64)>, time: i64| frame.as_ref().is_ok_and(|frame| frame.1 < time);
        let frames = frames.skip_while(move |frame| lead_in > 0 && is_before(frame, lead_in * 1_000_000));
        let raw = shape.as_ref().map_or(clip.raw, |shape| clip.raw.resized(shape.decoded()));
        let frames: Frames = match wishes.deinterlace {
            Deinterlace::Off => Box::new(frames),
            Deinterlace::Auto if clip.notes.has_interleaved_views() => Box::new(frames),
            asked => Box::new(scan::whole_frames(
                frames,
                name.into(),
                raw.planes(),
                clip.first_field,
                asked == Deinterlace::On,
            )),
        };
        let wanted = frames.skip_while(move |frame| is_before(frame, from));
        // The decoder stops soon after the end, and must be read until it has. A pipe may never.
        let is_wanted = move |frame: &Result<_>| frame.is_err() || is_before(frame, end);
        let is_file = decoder.is_some();
        let wanted = wanted.take_while(move |frame| is_file || is_wanted(frame)).filter(is_wanted);
        let show = move |frame: Result<(Vec<u8>, i64)>| {
            let (bytes, time) = frame?;
            let picture = raw.unpack(bytes)?;
            Ok((if let Some(shape) = &shape { shape.show(picture)? } else { picture }, time))
        };
        Ok((decoder, Box::new(wanted.map(show))))
    }
}

/// Tells of damage, once the frames have been read.
fn report(name: &str, file: Option<(&Probe, Call)>, timeline: &Timeline, span: Span, was_resumed: bool) -> Result<()> {
    let is_whole = span == Span::default();
    match file {
        Some((probe, decoder)) if is_whole && !was_resumed => {
            timeline.report(name, probe, &decoder.finish().context(name.to_owned())?)
        }
        Some((_, decoder)) => damage::report_messages(name, &decoder.finish().context(name.to_owned())?),
        None => {}
    }
    ensure!(is_whole || was_resumed || !timeline.is_empty(), "{name}: it has no frame in the time that was asked for");
    Ok(())
}

fn steady_frames(header: Header, mut source: Box<dyn BufRead + Send>) -> Frames {
    let period = 1e6 / quotient(header.clip.rate);
    let pictures = iter::from_fn(move || header.read_frame(&mut source).transpose());
    Box::new(pictures.zip(0..).map(move |(picture, index)| Ok((picture?, (f64::from(index) * period).round() as i64))))
}
