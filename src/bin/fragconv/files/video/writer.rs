//! Takes a result's frames to their file, in such a way that a job that is stopped can go on.
//!
//! Parts have a fixed number of frames, and the frames of an unfinished one are given to its encoder again. So the
//! file is the same however often the job was stopped.

use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::{Result, bail};
use fragconv::{Picture, Tensor};

use super::clip::Clip;
use super::encode::Encoder;
use super::graft::Source;
use super::options::Options;
use super::progress::{Progress, part_name};
use super::retiming::{FrameLog, Retiming};
use super::y4m::Header;
use crate::files::PIPE;
use crate::files::ffmpeg::{Probe, file_url};
use crate::files::output::Output;

/// Where the frames go.
pub enum Place {
    /// For a job from or to a stream.
    Plain(Output),
    Resumable(Progress),
}

/// How they get there.
pub enum Method<'a> {
    /// The journal is the file itself.
    Y4m(Box<Header>),
    Whole(&'a Options),
    /// So many frames at a time with the first options. The second join the parts.
    Parts(u64, [&'a Options; 2]),
}

pub struct Writer<'a> {
    clip: &'a Clip,
    source: Option<&'a Probe>,
    method: Method<'a>,
    /// With the time that it counts from. It ends before its files are deleted.
    encoder: Option<(Encoder<'a>, i64)>,
    place: Place,
    /// The time of the first frame that was encoded in this run.
    first_time: Option<i64>,
    complaints: Vec<String>,
}

impl<'a> Writer<'a> {
    pub fn new(clip: &'a Clip, source: Option<&'a Probe>, method: Method<'a>, place: Place) -> Result<Self> {
        let mut writer = Self { clip, source, method, encoder: None, place, first_time: None, complaints: Vec::new() };
        match (&writer.method, &mut writer.place) {
            (Method::Y4m(header), Place::Plain(output)) => header.write(&mut output.file)?,
            (Method::Y4m(header), Place::Resumable(progress)) if progress.done.frames == 0 => {
                header.write(&mut progress.journal)?
            }
            (Method::Whole(_) | Method::Parts(..), Place::Resumable(progress)) => {
                for frame in progress.replay(clip.raw.bytes())? {
                    frame.and_then(|(time, bytes)| writer.encode(&bytes, time))?;
                }
            }
            _ => {}
        }
        Ok(writer)
    }

    fn encode(&mut self, bytes: &[u8], time: i64) -> Result<()> {
        self.first_time.get_or_insert(time);
        let (encoder, origin) = self.encoder.get_or_insert_with(|| {
            let target = match &self.place {
                Place::Resumable(progress) => file_url(&progress.being_written()),
                Place::Plain(output) if output.being_written() == PIPE => "pipe:1".into(),
                Place::Plain(output) => file_url(output.being_written()),
            };
            match self.method {
                // With a log there is one part, whose filters must see the result's clock.
                Method::Parts(_, [options, _]) => {
                    (Encoder::new(self.clip, None, options, target), if options.log.is_some() { 0 } else { time })
                }
                Method::Whole(options) => (Encoder::new(self.clip, self.source, options, target), 0),
                Method::Y4m(_) => unreachable!("it has no encoder"),
            }
        });
        encoder.write(bytes, time - *origin)
    }

    /// `time` is the frame's in the source, and `shown` in the result. With the network's `state` after this frame, it
    /// makes a checkpoint. The last frame of a part must have one.
    pub fn write(&mut self, picture: &Picture, [time, shown]: [i64; 2], state: Option<Vec<Tensor>>) -> Result<()> {
        match (&self.method, &mut self.place) {
            (
                Method::Y4m(header),
                Place::Plain(Output { file, .. }) | Place::Resumable(Progress { journal: file, .. }),
            ) => {
                header.write_frame(picture, file)?;
            }
            (_, place) => {
                let bytes = self.clip.raw.pack(picture);
                if let Place::Resumable(progress) = place
                    && progress.keeps_frames
                {
                    progress.record(shown, &bytes)?;
                }
                self.encode(&bytes, shown)?;
            }
        }
        let Place::Resumable(progress) = &mut self.place else { return Ok(()) };
        (progress.done.frames, progress.done.last_time) = (progress.done.frames + 1, time);
        match (&self.method, state) {
            (Method::Parts(length, _), Some(state)) if progress.done.frames.is_multiple_of(*length) => {
                let (encoder, origin) = self.encoder.take().expect("it was just given a frame");
                self.complaints.extend(encoder.finish()?);
                progress.finish_part(origin, &state)
            }
            (_, state) => state.map_or(Ok(()), |state| progress.save(&state)),
        }
    }

    /// Whether the user's options want no more frames.
    pub fn has_ended(&self) -> bool {
        self.encoder.as_ref().is_some_and(|(encoder, _)| encoder.has_ended())
    }

    /// Returns ffmpeg's complaints.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let last =
            self.encoder.take().map(|(encoder, origin)| encoder.finish().map(|said| (said, origin))).transpose()?;
        let (said, last_origin) = last.unzip();
        self.complaints.extend(said.into_iter().flatten());
        let has_parts = matches!(&self.place, Place::Resumable(progress) if !progress.done.parts.is_empty());
        if last_origin.is_none() && !has_parts && !matches!(self.method, Method::Y4m(_)) {
            bail!("the video has no frame that can be decoded");
        }
        let result: PathBuf = match (&self.place, &self.method) {
            (Place::Plain(output), _) => output.being_written().into(),
            (Place::Resumable(progress), Method::Y4m(_)) => progress.journal_path(),
            (Place::Resumable(progress), _) => progress.being_written(),
        };
        let retiming = match self.method {
            Method::Whole(options) | Method::Parts(_, [options, _]) => {
                options.log.as_ref().map(FrameLog::read).transpose()?
            }
            Method::Y4m(_) => None,
        };
        let (retiming, origin) = (retiming.as_ref(), retiming.as_ref().map(Retiming::origin));
        let source = self.source.map(|probe| Source { probe, clip: self.clip, retiming });
        let graft = |options: &Options, origin| match source {
            Some(source) if options.graft.changes_result() => options.graft.apply(source, &result, origin),
            _ => Ok(()),
        };
        match (&self.method, &self.place) {
            (Method::Whole(options), _) => graft(options, origin.or(self.first_time).unwrap_or(0))?,
            (Method::Parts(_, [_, options]), Place::Resumable(progress)) => {
                last_origin
                    .iter()
                    .try_for_each(|_| std::fs::rename(&result, progress.part_path(progress.done.parts.len())))?;
                let starts: Vec<_> =
                    progress.done.parts.iter().map(|&(time, _)| time).chain(origin.or(last_origin)).collect();
                let (mut list, path, mut copies) = (String::new(), progress.folder.join("list"), Vec::new());
                for (part, start) in starts.iter().enumerate() {
                    // The part itself stays as it is, for a run that has to go on from here.
                    let name = part_name(part) + if options.graft.needs_parts() { "-grafted" } else { "" };
                    copies.push((progress.part_path(part), progress.folder.join(&name), *start));
                    writeln!(list, "file {name}")?;
                    starts
                        .get(part + 1)
                        .into_iter()
                        .try_for_each(|next| writeln!(list, "duration {}us", next - start))?;
                }
                std::fs::write(&path, list)?;
                if let Some(source) = source.filter(|_| options.graft.needs_parts()) {
                    options.graft.apply_to_parts(source, &copies)?;
                }
                // The clock of a part that is a movie starts at 0 even if a filter has moved frames before that.
                let start = if origin.is_some() { starts[0].max(0) } else { starts[0] };
                let joiner = Encoder::new(self.clip, self.source, options, file_url(&result));
                self.complaints.extend(joiner.join(&path, start)?);
                graft(options, starts[0])?;
            }
            _ => {}
        }
        match self.place {
            Place::Plain(output) => output.finish(),
            Place::Resumable(progress) => progress.folder.finish(&result),
        }
        .map(|()| self.complaints)
    }
}
