//! Takes still pictures and animations through a chain.

use std::io::{self, Cursor, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use fragconv::{Pending, Picture};
use log::warn;

use super::chain::{Pipelines, Subject};
use super::input::{Content, Input};
use super::plan::{Job, Kind};
use crate::files::picture::{Animation, DEFAULT_QUALITY, Format, Photo};
use crate::files::video::Wishes;
use crate::files::{PIPE, output, picture};
use crate::support::overlap::overlap;
use crate::support::text::printable;

/// `start` hears of each file as its turn comes, and `count` of how it went.
pub fn run(
    jobs: Vec<(Job, Input)>,
    pipelines: &mut Pipelines,
    wishes: &Wishes,
    start: impl Fn(String),
    mut count: impl FnMut(Result<()>) -> Result<()> + Send,
) -> Result<()> {
    let decoded = jobs.into_iter().filter_map(|(job, input)| {
        let (Kind::Picture(format), name) = (job.kind, input.name()) else { return None };
        let content = surviving(|| input.content(format.holds_animation()));
        Some((job.output, format, name, content))
    });
    overlap(
        decoded,
        |(path, format, name, content)| {
            start(printable(&name));
            let result = content.and_then(|content| match content {
                Content::Still(photo) => process(photo, format, pipelines, wishes).map(Some),
                Content::Animated(animation) => {
                    surviving(|| animate(animation, &path, format, pipelines, wishes)).map(|()| None)
                }
            });
            let collect =
                |(photo, pending): (Photo, Pending<Picture>)| Ok(Photo { picture: pending.collect()?, ..photo });
            Ok(move || Ok((path, format, result.and_then(|still| still.map(collect).transpose()).context(name))))
        },
        |(path, format, result)| {
            let quality = wishes.quality.unwrap_or(DEFAULT_QUALITY);
            count(result.and_then(|still| still.map_or(Ok(()), |photo| save(photo, &path, format, quality))))
        },
    )
}

/// One file that upsets a decoder must not end a batch of a thousand.
fn surviving<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("the decoder gave up on this file")))
}

/// The photo with its new metadata, and its new picture.
fn process(
    mut photo: Photo,
    format: Format,
    pipelines: &mut Pipelines,
    wishes: &Wishes,
) -> Result<(Photo, Pending<Picture>)> {
    let size = [photo.picture.width(), photo.picture.height()];
    let (pipeline, new_size) =
        pipelines.get(&Subject { size, jpeg_quality: photo.metadata.jpeg_quality, ..Subject::default() })?;
    format.check_size(new_size[0], new_size[1])?;
    if format == Format::Exr {
        photo.picture = picture::in_floats(&photo.picture)?;
    }
    let pending = pipeline.submit(&photo.picture)?;
    photo.metadata.resize(size, new_size);
    if wishes.strip {
        photo.metadata.strip();
    }
    Ok((photo, pending))
}

fn animate(
    mut animation: Animation,
    path: &Path,
    format: Format,
    pipelines: &mut Pipelines,
    wishes: &Wishes,
) -> Result<()> {
    let (pipeline, size) = pipelines.get(&Subject { size: animation.size, ..Subject::default() })?;
    format.check_size(size[0], size[1])?;
    animation.metadata.resize(animation.size, size);
    if wishes.strip {
        animation.metadata.strip();
    }
    let mut encoded = Vec::new();
    let losses = animation.convert(format, size, &mut encoded, |frame| pipeline.submit(frame))?;
    deliver(&encoded, losses, path)
}

fn save(photo: Photo, path: &Path, format: Format, quality: u8) -> Result<()> {
    if path != PIPE && !output::is_stream(path) {
        return picture::save(photo, path, format, quality);
    }
    // Some formats are written with seeks, which a pipe cannot do.
    let mut encoded = Cursor::new(Vec::new());
    let losses = picture::write(photo, format, quality, &mut encoded)?;
    deliver(encoded.get_ref(), losses, path)
}

fn deliver(file: &[u8], losses: Vec<String>, path: &Path) -> Result<()> {
    let name = if path == PIPE { Path::new("stdout") } else { path };
    losses.iter().for_each(|loss| warn!("{}: {loss}", name.display()));
    if path == PIPE {
        return io::stdout().write_all(file).and_then(|()| io::stdout().flush()).context("cannot write stdout");
    }
    output::write_whole(path, |sink| Ok(sink.write_all(file)?))
}
