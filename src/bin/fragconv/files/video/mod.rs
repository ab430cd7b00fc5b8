//! Video, one frame after another, from a file or a pipe to a file or a pipe.

mod y4m;

use std::io::{self, BufRead, Write};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result};
use fragconv::Picture;
use log::warn;

pub use y4m::{Header, MAGIC};

use super::PIPE;
use super::output::{Output, cannot_write};
use crate::support::overlap::overlap;
use crate::support::progress;

/// A video whose header has been read.
pub struct Video {
    pub header: Header,
    name: String,
    source: Box<dyn BufRead + Send>,
    /// Known for a file, from its length.
    frames: Option<u64>,
}

impl Video {
    pub fn open(mut source: Box<dyn BufRead + Send>, name: String, bytes: Option<u64>) -> Result<Self> {
        let header = Header::read(&mut source).with_context(|| name.clone())?;
        let frames = bytes.map(|bytes| bytes / header.frame_stride() as u64);
        Ok(Self { header, name, source, frames })
    }

    /// Writes every frame to `path` as `work` returns it, which is `scale` times as large.
    pub fn convert(self, path: &Path, scale: usize, work: impl FnMut(&Picture) -> Result<Picture>) -> Result<()> {
        if self.header.interlaced {
            warn!("{}: the fields of this interlaced video will be mixed. Give ffmpeg -vf yadif first", self.name);
        }
        if path == PIPE {
            return self.stream(&mut io::stdout(), Path::new("stdout"), scale, work);
        }
        let mut output = Output::create(path)?;
        self.stream(&mut output.file, path, scale, work)?;
        output.finish()
    }

    fn stream(
        self,
        sink: &mut (impl Write + Send),
        path: &Path,
        scale: usize,
        mut work: impl FnMut(&Picture) -> Result<Picture>,
    ) -> Result<()> {
        let Self { header, name, mut source, frames } = self;
        let scaled = header.scaled(scale);
        scaled.write(sink).with_context(|| cannot_write(path))?;
        let bar = progress::bar(frames, "frames");
        bar.set_message(name.clone());
        overlap(
            iter::from_fn(move || header.read_frame(&mut source).transpose()).zip(1..),
            |(frame, number)| frame.and_then(|frame| work(&frame)).with_context(|| format!("{name}: frame {number}")),
            |frame| {
                bar.inc(1);
                scaled.write_frame(&frame, sink).with_context(|| cannot_write(path))
            },
        )
    }
}
