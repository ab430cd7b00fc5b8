//! Where a job reads from: a file, or a pipe that can be read only once.

use std::fs::File;
use std::io::{self, BufReader, Cursor, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::plan::{Kind, SNIFFED_BYTES};
use crate::files::picture::{Format, Photo};
use crate::files::video::Video;
use crate::files::{PIPE, output, picture};
use crate::support::errors::usage;

/// A picture from a pipe is held in memory to be decoded, and an endless pipe must not fill it.
const MAX_PIPED_BYTES: u64 = 1 << 31;

pub enum Input {
    File(PathBuf),
    Pipe { name: String, source: Box<dyn Read + Send> },
}

impl Input {
    /// Opens the only input of a call, and tells what it holds.
    pub fn sniff(path: &Path) -> Result<(Self, Kind)> {
        if path == PIPE && io::stdin().is_terminal() {
            return Err(usage("`-` reads a picture or y4m video from a pipe, but the input is a terminal"));
        }
        let name = if path == PIPE { "stdin".into() } else { path.display().to_string() };
        let mut source: Box<dyn Read + Send> = if path == PIPE {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(|| name.clone())?)
        };
        let mut start = Vec::new();
        source.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start).with_context(|| name.clone())?;
        ensure!(!start.is_empty(), "{name} is empty");
        let kind = Kind::of_content(&start).with_context(|| {
            format!("{name} is not a {} picture, nor y4m video. ffmpeg converts other formats to these", Format::LIST)
        })?;
        if path == PIPE || output::is_stream(path) {
            return Ok((Self::Pipe { name, source: Box::new(Cursor::new(start).chain(source)) }, kind));
        }
        Ok((Self::File(path.into()), kind))
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Pipe { name, .. } => name.clone(),
        }
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let (name, mut bytes) = (self.name(), Vec::new());
        match self {
            Self::File(path) => std::fs::read(path),
            Self::Pipe { source, .. } => source.take(MAX_PIPED_BYTES).read_to_end(&mut bytes).map(|_| bytes),
        }
        .context(name)
    }

    pub fn photo(self) -> Result<Photo> {
        let name = self.name();
        let decode = || match self {
            Self::File(path) => picture::read(&path),
            Self::Pipe { .. } => picture::decode(Cursor::new(self.bytes()?), &name).with_context(|| name.clone()),
        };
        // One file that upsets a decoder must not end a batch of a thousand.
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode))
            .unwrap_or_else(|_| Err(anyhow!("{name}: the decoder gave up on this file")))
    }

    pub fn video(self) -> Result<Video> {
        let name = self.name();
        match self {
            Self::File(path) => {
                let file = File::open(path).with_context(|| name.clone())?;
                let bytes = file.metadata()?.len();
                Video::open(Box::new(BufReader::new(file)), name, Some(bytes))
            }
            Self::Pipe { source, .. } => Video::open(Box::new(BufReader::new(source)), name, None),
        }
    }
}
