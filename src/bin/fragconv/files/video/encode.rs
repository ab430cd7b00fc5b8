//! Frames to ffmpeg, which adds the source's sound and subtitles and writes the file.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::clip::Clip;
use super::matroska;
use super::options::Options;
use super::streams::{is_from_wrong_decoder, start_all_streams_together};
use crate::files::ffmpeg::{Call, Probe, ffmpeg, input};

/// The largest block that ffmpeg's Matroska reader takes.
const MAX_FRAME_BYTES: usize = (1 << 28) - 8;

pub struct Encoder<'a> {
    clip: &'a Clip,
    source: Option<&'a Probe>,
    options: &'a Options,
    target: OsString,
    /// With the time of the first frame, which it must be told at its start.
    running: Option<(Call, i64)>,
    /// Its complaints, if it has had all the frames that the user's options want.
    ended: Option<Vec<String>>,
}

pub fn check_frame_size(clip: &Clip) -> Result<()> {
    let bytes = clip.raw.bytes();
    ensure!(
        bytes <= MAX_FRAME_BYTES,
        "a frame would take {bytes} bytes, and ffmpeg is given {MAX_FRAME_BYTES} at most"
    );
    Ok(())
}

impl<'a> Encoder<'a> {
    pub fn new(clip: &'a Clip, source: Option<&'a Probe>, options: &'a Options, target: OsString) -> Self {
        Self { clip, source, options, target, running: None, ended: None }
    }

    /// `frames` are the arguments that read them, and `time` is that of the first.
    fn start(&self, frames: Vec<OsString>, time: i64) -> Result<Call> {
        let (mut command, start) = (ffmpeg(), self.options.span.start);
        let from_first_frame = ["-itsoffset".into(), format!("{time}us")];
        let from_start =
            Vec::from_iter((start > 0).then(|| ["-ss".into(), format!("{start}us")]).into_iter().flatten());
        command.arg("-y").args(&self.options.frames).args(&from_first_frame).args(frames);
        if let Some(source) = self.source {
            command.args(&from_start).args(&self.options.other_inputs).args(source.input());
        }
        // Without the first, a file's clock would start at its first subtitle.
        let before_start = ["-seek_timestamp", "1", "-itsoffset", &format!("-{start}us")].map(String::from);
        for text in &self.options.tracks.texts {
            command.args(if start > 0 { &before_start[..] } else { &from_first_frame });
            command.args(&self.options.other_inputs).args(input(text));
        }
        command.args(&self.options.words).arg(&self.target);
        self.source.iter().for_each(|source| start_all_streams_together(&mut command, source, 1));
        let is_harmless = self.source.map(is_from_wrong_decoder);
        // The output that keeps the streams together holds nothing, so its complaints do not count.
        Call::start_filtered(command.stdin(Stdio::piped()).stdout(Stdio::inherit()), move |line| {
            !line.starts_with("[null @") && !is_harmless.as_ref().is_some_and(|is_harmless| is_harmless(line))
        })
    }

    /// Copies the parts in a `list` for ffmpeg's concat reader. Returns its complaints.
    pub fn join(self, list: &Path, time: i64) -> Result<Vec<String>> {
        let reader = ["-f", "concat", "-auto_convert", "0"].map(OsString::from).into_iter().chain(input(list));
        finish(self.start(reader.collect(), time)?)
    }

    /// `bytes` are a frame as [`Raw::pack`](super::raw::Raw::pack) gives it.
    pub fn write(&mut self, bytes: &[u8], time: i64) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        let ((mut call, first), start) = match self.running.take() {
            Some(running) => (running, Vec::new()),
            None => {
                let pipe = ["-f", "matroska", "-i", "pipe:0"].map(OsString::from).into();
                ((self.start(pipe, time)?, time), matroska::start(self.clip, &self.options.notes))
            }
        };
        let parts = [&start, &matroska::before_frame((time - first) as u64, bytes.len()), bytes];
        let pipe = call.child.stdin.as_mut().expect("it is piped");
        if parts.iter().try_for_each(|part| pipe.write_all(part)).is_err() {
            self.ended = Some(finish(call)?);
            ensure!(self.options.may_end_early, "ffmpeg stopped before it had every frame");
            return Ok(());
        }
        self.running = Some((call, first));
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Returns ffmpeg's complaints.
    pub fn finish(self) -> Result<Vec<String>> {
        match self.running {
            Some((call, _)) => finish(call),
            None => self.ended.context("the video has no frame that can be decoded"),
        }
    }
}

fn finish(call: Call) -> Result<Vec<String>> {
    // ffmpeg 5 reports success when it cannot write the end of a file.
    let is_failure =
        |line: &&String| line.starts_with("Error writing trailer") || line.starts_with("Error closing file");
    let outcome = call.finish().and_then(|messages| match messages.iter().find(is_failure) {
        Some(line) => bail!("ffmpeg failed: {line}"),
        None => Ok(messages),
    });
    outcome.map_err(|error| match error.to_string().contains("Broken pipe") {
        true => io::Error::from(io::ErrorKind::BrokenPipe).into(),
        false => error,
    })
}
