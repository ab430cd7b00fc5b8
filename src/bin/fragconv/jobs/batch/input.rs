//! Where a job reads from: a file, or a pipe that can be read only once.

use std::fs::File;
use std::io::{self, BufReader, Cursor, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::plan::{Kind, SNIFFED_BYTES, start_of};
use crate::files::picture::{Format, Source};
use crate::files::video::{self, Video, Wishes};
use crate::files::{PIPE, ffmpeg, heif, output, picture};
use crate::support::errors::usage;

/// A picture from a pipe is held in memory to be decoded, and an endless pipe must not fill it.
const MAX_PIPED_BYTES: u64 = 1 << 31;

pub enum Input {
    File(PathBuf),
    Pipe { name: String, source: Box<dyn Read + Send> },
}

impl Input {
    /// Opens the only input of a call, and tells what it holds, unless only ffmpeg can.
    pub fn sniff(path: &Path) -> Result<(Self, Option<Kind>)> {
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
        if path == PIPE || output::is_stream(path) {
            let kind = Kind::of_content(&start).with_context(|| {
                format!(
                    "{name} is not a {} picture, nor AVIF, HEIC or y4m video. Other formats are read from files only",
                    Format::LIST
                )
            })?;
            return Ok((Self::Pipe { name, source: Box::new(Cursor::new(start).chain(source)) }, Some(kind)));
        }
        Ok((Self::File(path.into()), Kind::of_file(path)))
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

    /// An error does not name the input.
    pub fn picture(self) -> Result<Source<'static>> {
        let file = match self {
            Self::File(path) => match start_of(&path)? {
                start if heif::is_heif(&start) => std::fs::read(path)?,
                start if Kind::of_content(&start).is_none() && Format::of_path(&path).is_none() => {
                    return ffmpeg::read_still(&path).map(Source::Still);
                }
                _ => return Source::open(BufReader::new(File::open(path)?)),
            },
            pipe => {
                let bytes = pipe.bytes()?;
                ensure!(
                    !picture::holds_several(&bytes) && !heif::holds_several(&bytes),
                    "it holds more than one picture. Pipe them as y4m video, or put them in a folder"
                );
                bytes
            }
        };
        if heif::is_heif(&file) { heif::open(file) } else { Source::open(Cursor::new(file)) }
    }

    pub fn video(self, wishes: &Wishes) -> Result<Video> {
        let name = self.name();
        let mut video = match self {
            Self::File(path) if !start_of(&path).with_context(|| name.clone())?.starts_with(video::MAGIC) => {
                Video::file(&path)
            }
            Self::File(path) => {
                let file = File::open(&path).with_context(|| name.clone())?;
                Video::y4m(Box::new(BufReader::new(file)), name, Some(&path))
            }
            Self::Pipe { source, .. } => Video::y4m(Box::new(BufReader::new(source)), name, None),
        }?;
        wishes.matrix.into_iter().for_each(|matrix| video.set_matrix(matrix));
        Ok(video)
    }
}
