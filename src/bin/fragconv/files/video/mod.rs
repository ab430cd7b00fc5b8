//! Video, one frame after another: y4m by ourselves, and all else through ffmpeg.

mod clip;
mod container;
mod decode;
mod encode;
mod matroska;
mod options;
mod raw;
mod y4m;

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result};
use fragconv::imaging::Yuv;
use fragconv::{Pending, Picture};
use log::{info, warn};

pub use container::{Container, MATROSKA, Y4M};
pub use options::Wishes;
pub use y4m::MAGIC;

use super::PIPE;
use super::ffmpeg::{Probe, file_url, summary};
use super::output::{Output, cannot_write};
use crate::support::overlap::overlap;
use crate::support::progress;
use clip::{Clip, quotient};
use decode::{Frame, Frames};
use encode::Encoder;
use options::Options;
use y4m::Header;

/// A video of which all but the frames has been read.
pub struct Video {
    clip: Clip,
    name: String,
    source: Source,
    frames: Option<u64>,
}

enum Source {
    Y4m(Header, Box<dyn BufRead + Send>),
    File(Probe),
}

impl Video {
    /// `bytes` is a file's length.
    pub fn y4m(mut source: Box<dyn BufRead + Send>, name: String, bytes: Option<u64>) -> Result<Self> {
        let header = Header::read(&mut source).with_context(|| name.clone())?;
        let (clip, frames) = (header.clip.clone(), bytes.map(|bytes| bytes / header.frame_stride() as u64));
        if clip.interlaced {
            warn!("{name}: the fields of this interlaced video will be mixed. Give ffmpeg -vf yadif first");
        }
        Ok(Self { clip, name, source: Source::Y4m(header, source), frames })
    }

    pub fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let probe = Probe::of(path).with_context(|| name.clone())?;
        let clip = Clip::of(&probe).with_context(|| name.clone())?;
        if clip.interlaced {
            info!("{name}: it is interlaced, so ffmpeg's yadif makes whole frames of it first");
        }
        Ok(Self { clip, name, frames: probe.frames(), source: Source::File(probe) })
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

    /// Writes every frame to `path` as `work` returns it, at `size`.
    pub fn convert(
        self,
        (path, container): (&Path, &Container),
        size: [usize; 2],
        wishes: &Wishes,
        mut work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
    ) -> Result<()> {
        let Self { clip, name, source, frames: count } = self;
        let (resized, shown) = (clip.resized(size), if path == PIPE { Path::new("stdout") } else { path });
        if *container == Y4M && resized.matrix()? != resized.untagged().matrix()? {
            info!("y4m cannot name its colour matrix, so give its encoder -colorspace {}", resized.space());
        }
        let output = (path != PIPE).then(|| Output::create(path)).transpose()?;
        let mut pump = |frames: Frames, write: &mut (dyn FnMut(Frame) -> Result<()> + Send)| {
            let bar = progress::bar(count, "frames");
            bar.set_message(name.clone());
            overlap(
                frames.zip(1..),
                |(frame, number)| {
                    let place = format!("{name}: frame {number}");
                    let submitted = frame.and_then(|(picture, time)| Ok((work(&picture)?, time)));
                    let (pending, time) = submitted.context(place.clone())?;
                    Ok(move || Ok((pending.collect().context(place)?, time)))
                },
                |frame| write(frame).map(|()| bar.inc(1)).with_context(|| cannot_write(shown)),
            )
        };
        let (probe, decoder, frames) = match source {
            Source::Y4m(header, source) if *container == Y4M => {
                let mut sink: Box<dyn Write + Send> = match &output {
                    Some(output) => Box::new(&output.file),
                    None => Box::new(io::stdout()),
                };
                let written = header.resized(size);
                written.write(&mut sink).with_context(|| cannot_write(shown))?;
                pump(steady_frames(header, source), &mut |(picture, _)| Ok(written.write_frame(&picture, &mut sink)?))?;
                drop(sink);
                return output.map_or(Ok(()), Output::finish);
            }
            Source::Y4m(header, source) => (None, None, steady_frames(header, source)),
            Source::File(probe) => {
                let (decoder, frames) = decode::start(&probe, &clip).with_context(|| name.clone())?;
                (Some(probe), Some(decoder), frames)
            }
        };
        let options = Options::new(&resized, probe.as_ref(), container, wishes).with_context(|| cannot_write(shown))?;
        options.losses.iter().for_each(|loss| warn!("{}: {loss}", shown.display()));
        let target = output.as_ref().map_or("pipe:1".into(), |output| file_url(output.being_written()));
        let words = options.words.into_iter().map(OsString::from).chain([target]).collect();
        let mut encoder = Encoder::new(&resized, probe.as_ref(), words).with_context(|| cannot_write(shown))?;
        pump(frames, &mut |frame| encoder.write(frame))?;

        let damage = decoder.map(|decoder| decoder.finish().with_context(|| name.clone())).transpose()?;
        if let Some(damage) = damage.filter(|messages| !messages.is_empty()) {
            warn!("{name}: ffmpeg met damage, so frames may be missing or marred: {}", summary(&damage));
        }
        let complaints = encoder.finish().with_context(|| cannot_write(shown))?;
        if !complaints.is_empty() {
            warn!("{}: ffmpeg says: {}", shown.display(), summary(&complaints));
        }
        output.map_or(Ok(()), Output::finish)
    }
}

fn steady_frames(header: Header, mut source: Box<dyn BufRead + Send>) -> Frames {
    let period = 1e6 / quotient(header.clip.rate);
    let pictures = iter::from_fn(move || header.read_frame(&mut source).transpose());
    Box::new(pictures.zip(0..).map(move |(picture, index)| Ok((picture?, (f64::from(index) * period).round() as i64))))
}
