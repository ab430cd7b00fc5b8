//! Frames to ffmpeg, which adds the source's sound and subtitles and writes the file.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Stdio;

use anyhow::{Result, bail, ensure};
use fragconv::Picture;

use super::clip::Clip;
use super::matroska;
use super::options::Options;
use super::tracks::start_all_streams_together;
use crate::files::ffmpeg::{Call, Probe, ffmpeg, input};

/// The largest block that ffmpeg's Matroska reader takes.
const MAX_FRAME_BYTES: usize = (1 << 28) - 8;

pub struct Encoder<'a> {
    clip: &'a Clip,
    source: Option<&'a Probe>,
    options: Options,
    target: OsString,
    /// With the time of the first frame, which it must be told at its start.
    running: Option<(Call, i64)>,
}

impl<'a> Encoder<'a> {
    pub fn new(
        [clip, result]: [&'a Clip; 2],
        source: Option<&'a Probe>,
        options: Options,
        target: OsString,
    ) -> Result<Self> {
        let bytes = clip.raw.bytes().max(result.raw.bytes());
        ensure!(
            bytes <= MAX_FRAME_BYTES,
            "a frame would take {bytes} bytes, and ffmpeg is given {MAX_FRAME_BYTES} at most"
        );
        Ok(Self { clip, source, options, target, running: None })
    }

    fn start(&self, time: i64) -> Result<Call> {
        let mut command = ffmpeg();
        let from_first_frame = ["-itsoffset", &format!("{time}us")];
        command.arg("-y").args(&self.options.frames).args(from_first_frame).args(["-f", "matroska", "-i", "pipe:0"]);
        command.args(self.source.iter().flat_map(|source| source.input()));
        if let Some(captions) = &self.options.tracks.captions {
            command.args(from_first_frame).args(input(captions));
        }
        command.args(&self.options.words).arg(&self.target);
        self.source.iter().for_each(|source| start_all_streams_together(&mut command, source, 1));
        // The output that keeps the streams together holds nothing, so its complaints do not count.
        Call::start_filtered(command.stdin(Stdio::piped()).stdout(Stdio::inherit()), |line| {
            !line.starts_with("[null @")
        })
    }

    pub fn write(&mut self, picture: &Picture, time: i64) -> Result<()> {
        let ((mut call, first), start) = match self.running.take() {
            Some(running) => (running, Vec::new()),
            None => ((self.start(time)?, time), matroska::start(self.clip, &self.options.notes)),
        };
        let bytes = self.clip.raw.pack(picture);
        let parts = [start, matroska::before_frame((time - first) as u64, bytes.len()), bytes];
        let pipe = call.child.stdin.as_mut().expect("it is piped");
        if parts.iter().try_for_each(|part| pipe.write_all(part)).is_err() {
            finish(call)?;
            bail!("ffmpeg stopped before it had every frame");
        }
        self.running = Some((call, first));
        Ok(())
    }

    /// Returns ffmpeg's complaints.
    pub fn finish(self) -> Result<Vec<String>> {
        let Some((call, _)) = self.running else { bail!("the video has no frame that can be decoded") };
        finish(call)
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
