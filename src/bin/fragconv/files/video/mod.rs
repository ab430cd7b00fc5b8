//! Video, one frame after another: y4m by ourselves, and all else through ffmpeg.

mod captions;
mod clip;
mod container;
mod crop;
mod damage;
mod decode;
mod encode;
mod ending;
mod filters;
mod matroska;
mod notes;
mod options;
mod raw;
mod scan;
mod shape;
mod tracks;
mod wishes;
mod y4m;

use std::io::{self, BufRead, Write};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result};
use fragconv::imaging::Yuv;
use fragconv::{Pending, Picture};
use log::{info, warn};

pub use clip::Side;
pub use container::{Container, MATROSKA, Y4M};
pub use wishes::{Deinterlace, Wishes};
pub use y4m::MAGIC;

use super::PIPE;
use super::ffmpeg::{Probe, file_url, quotient, summary};
use super::output::{Output, cannot_write};
use crate::support::overlap::overlap;
use crate::support::progress;
use clip::Clip;
use damage::Timeline;
use decode::Frames;
use encode::Encoder;
use options::Options;
use shape::Shape;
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
    File(Probe, Shape),
}

impl Video {
    /// `bytes` is a file's length.
    pub fn y4m(mut source: Box<dyn BufRead + Send>, name: String, bytes: Option<u64>) -> Result<Self> {
        let header = Header::read(&mut source).with_context(|| name.clone())?;
        let (clip, frames) = (header.clip.clone(), bytes.map(|bytes| bytes / header.frame_stride() as u64));
        Ok(Self { clip, name, source: Source::Y4m(header, source), frames })
    }

    pub fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let probe = Probe::of(path).with_context(|| name.clone())?;
        let (clip, shape) = Clip::of(&probe).with_context(|| name.clone())?;
        if shape.varies() {
            info!("{name}: its shape changes on the way, so the narrower parts get bars");
        }
        Ok(Self { clip, name, frames: probe.frames(), source: Source::File(probe, shape) })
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

    /// Writes every frame to `path` as `work` returns it, at `size`. Square pixels change the side that is not `fixed`.
    pub fn convert(
        self,
        (path, container): (&Path, &Container),
        (size, fixed): ([usize; 2], Side),
        wishes: &Wishes,
        mut work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
    ) -> Result<()> {
        let Self { clip, name, source, frames: count } = self;
        let shown = if path == PIPE { Path::new("stdout") } else { path };
        let mut resized = clip.resized(size);
        // Fields that are left must still be on alternate rows.
        resized.first_field.take_if(|_| wishes.deinterlace != Deinterlace::Off || size[1] != clip.raw.height);
        let result = if wishes.square_pixels { resized.with_square_pixels(fixed) } else { resized.clone() };
        if *container == Y4M && result.matrix()? != result.untagged().matrix()? {
            info!("y4m cannot name its colour matrix, so give its encoder -colorspace {}", result.space());
        }
        if clip.notes.has_interleaved_views() {
            warn!("{name}: its two views take turns by row or column, and any filter mixes them");
        }
        let output = (path != PIPE).then(|| Output::create(path)).transpose()?;
        let mut pump = |frames: Frames, shape, write: &mut (dyn FnMut(&Picture, i64) -> Result<()> + Send)| {
            let bar = progress::bar(count, "frames");
            bar.set_message(name.clone());
            overlap(
                pictures(frames, &name, &clip, shape, wishes.deinterlace).zip(1..),
                |(frame, number)| {
                    let place = format!("{name}: frame {number}");
                    let submitted = frame.and_then(|(picture, time)| Ok((work(&picture)?, time)));
                    let (pending, time) = submitted.context(place.clone())?;
                    Ok(move || Ok((pending.collect().context(place)?, time)))
                },
                |(picture, time)| write(&picture, time).map(|()| bar.inc(1)).with_context(|| cannot_write(shown)),
            )
        };
        let (file, shape, frames) = match source {
            Source::Y4m(header, source) if *container == Y4M && result.aspect == clip.aspect => {
                let mut sink: Box<dyn Write + Send> = match &output {
                    Some(output) => Box::new(&output.file),
                    None => Box::new(io::stdout()),
                };
                let written = header.of_result(result);
                written.write(&mut sink).with_context(|| cannot_write(shown))?;
                pump(steady_frames(header, source), None, &mut |picture, _| {
                    Ok(written.write_frame(picture, &mut sink)?)
                })?;
                drop(sink);
                return output.map_or(Ok(()), Output::finish);
            }
            Source::Y4m(header, source) => (None, None, steady_frames(header, source)),
            Source::File(probe, shape) => {
                let (decoder, frames) = decode::start(&probe, &clip, &shape).with_context(|| name.clone())?;
                (Some((probe, decoder)), Some(shape), frames)
            }
        };
        let (probe, decoder) = file.unzip();
        let options = Options::new([&resized, &result], probe.as_ref(), container, wishes);
        let options = options.with_context(|| cannot_write(shown))?;
        options.losses.iter().for_each(|loss| warn!("{}: {loss}", shown.display()));
        let target = output.as_ref().map_or("pipe:1".into(), |output| file_url(output.being_written()));
        let mut encoder =
            Encoder::new([&resized, &result], probe.as_ref(), options, target).with_context(|| cannot_write(shown))?;
        let mut timeline = Timeline::default();
        pump(frames, shape, &mut |picture, time| {
            timeline.add(time);
            encoder.write(picture, time)
        })?;

        if let Some((probe, decoder)) = probe.as_ref().zip(decoder) {
            timeline.report(&name, probe, &decoder.finish().with_context(|| name.clone())?);
        }
        let complaints = encoder.finish().with_context(|| cannot_write(shown))?;
        if !complaints.is_empty() {
            warn!("{}: ffmpeg says: {}", shown.display(), summary(&complaints));
        }
        output.map_or(Ok(()), Output::finish)
    }
}

/// Stored frames as a player shows them.
fn pictures(
    frames: Frames,
    name: &str,
    clip: &Clip,
    shape: Option<Shape>,
    deinterlace: Deinterlace,
) -> impl Iterator<Item = Result<(Picture, i64)>> + Send + use<> {
    let raw = shape.as_ref().map_or(clip.raw, |shape| clip.raw.resized(shape.stored));
    let frames: Frames = match deinterlace {
        Deinterlace::Off => frames,
        Deinterlace::Auto if clip.notes.has_interleaved_views() => frames,
        _ => Box::new(scan::whole_frames(
            frames,
            name.into(),
            raw.planes(),
            clip.first_field,
            deinterlace == Deinterlace::On,
        )),
    };
    frames.map(move |frame| {
        let (bytes, time) = frame?;
        let picture = raw.unpack(bytes)?;
        Ok((if let Some(shape) = &shape { shape.show(picture)? } else { picture }, time))
    })
}

fn steady_frames(header: Header, mut source: Box<dyn BufRead + Send>) -> Frames {
    let period = 1e6 / quotient(header.clip.rate);
    let pictures = iter::from_fn(move || header.read_frame(&mut source).transpose());
    Box::new(pictures.zip(0..).map(move |(picture, index)| Ok((picture?, (f64::from(index) * period).round() as i64))))
}
