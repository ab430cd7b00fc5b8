//! Takes still pictures, animations and pages through a chain.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use fragconv::imaging::{PictureInfo, Pipeline};
use fragconv::{Pending, Picture};

use super::input::Input;
use super::plan::{Job, Kind};
use crate::files::picture::{Animation, Curve, DEFAULT_QUALITY, Format, Pages, Photo, Source, TiffWriter};
use crate::files::video::Wishes;
use crate::files::{output, picture};
use crate::support::overlap::overlap;
use crate::support::progress;
use crate::support::text::printable;

/// What a chain does, which decides what becomes of linear light.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// It was trained on coded values, and gets those.
    Network,
    /// It weighs the samples as they are stored.
    Filter,
    /// A filter whose weights sum to 0. Its results are no colours, and go into EXR and out of it as they are.
    Difference,
}

/// `start` hears of each file as its turn comes, and `count` of how it went.
pub fn run(
    jobs: Vec<(Job, Input)>,
    (pipeline, operation): (&mut Pipeline, Operation),
    wishes: &Wishes,
    start: impl Fn(String),
    mut count: impl FnMut(Result<()>) -> Result<()> + Send,
) -> Result<()> {
    let opened = jobs.into_iter().filter_map(|(job, input)| {
        let (Kind::Picture(format), name) = (job.kind, input.name()) else { return None };
        Some((job.output, format, name, surviving(|| input.picture())))
    });
    overlap(
        opened,
        |(path, format, name, source)| {
            start(printable(&name));
            let mut task = Task { path: &path, format, pipeline, operation, strip: wishes.strip };
            let started = source.and_then(|source| surviving(|| task.start(source, &name)));
            Ok(move || {
                Ok((path, format, started.and_then(|still| still.map(Started::collect).transpose()).context(name)))
            })
        },
        |(path, format, result)| {
            let quality = wishes.quality.unwrap_or(DEFAULT_QUALITY);
            count(result.and_then(|still| still.map_or(Ok(()), |photo| picture::save(photo, &path, format, quality))))
        },
    )
}

/// One file that upsets a decoder must not end a batch of a thousand.
fn surviving<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("the decoder gave up on this file")))
}

/// The work on one file.
struct Task<'a> {
    path: &'a Path,
    format: Format,
    pipeline: &'a mut Pipeline,
    operation: Operation,
    strip: bool,
}

/// A photo with its new metadata, whose new picture is under way.
pub struct Started {
    photo: Photo,
    pending: Pending<Picture>,
    curve: Option<Curve>,
}

impl Started {
    /// `format` is the one that it is to be saved in.
    pub fn new(mut photo: Photo, pipeline: &mut Pipeline, operation: Operation, format: Format) -> Result<Self> {
        let (size, mut info) = ([photo.picture.width(), photo.picture.height()], PictureInfo::default());
        info.jpeg_quality = photo.metadata.jpeg_quality;
        let (prepared, new_size) = pipeline.prepare(size, &info)?;
        format.check_size(new_size[0], new_size[1])?;
        let is_linear = photo.linear_space().is_some();
        if format == Format::Exr && !photo.has_floats() {
            (photo.profile, photo.picture) = (photo.profile_for_floats(), picture::in_floats(&photo.picture));
        }
        if operation == Operation::Difference && photo.has_floats() {
            (photo.profile, photo.metadata.colour_chunks) = Default::default();
        }
        let curve = (is_linear && operation == Operation::Network).then(|| Curve::fitting(&photo.picture));
        let pending = prepared
            .submit(curve.as_ref().map(|curve| curve.encode(&photo.picture)).as_ref().unwrap_or(&photo.picture))?;
        photo.metadata.resize(size, new_size);
        Ok(Self { photo, pending, curve })
    }

    pub fn collect(self) -> Result<Photo> {
        let (result, source) = (self.pending.collect()?, &self.photo.picture);
        let picture = match self.curve {
            Some(curve) if result.width() != source.width() => curve.decode_resized(&result, source),
            Some(curve) => curve.decode(&result),
            None => result,
        };
        Ok(Photo { picture, ..self.photo })
    }
}

impl Task<'_> {
    /// Starts a still picture. Frames and pages are done and written at once.
    fn start(&mut self, source: Source, name: &str) -> Result<Option<Started>> {
        match source {
            Source::Animation(animation) if self.format.holds_animation() => self.animate(animation).map(|()| None),
            Source::Animation(mut animation) if self.format == Format::Tiff && animation.count > 1 => {
                animation.metadata.lost.push("the timing of the frames, which become pages,");
                let sizes = vec![(animation.size, 8); animation.count as usize];
                self.paginate(&sizes, animation.photos()?).map(|()| None)
            }
            Source::Pages(Pages { sizes, decode }) if self.format == Format::Tiff => {
                self.paginate(&sizes, (0..sizes.len()).map(decode)).map(|()| None)
            }
            source => self.submit(source.first(name)?).map(Some),
        }
    }

    fn submit(&mut self, photo: Photo) -> Result<Started> {
        let mut started = Started::new(photo, self.pipeline, self.operation, self.format)?;
        if self.strip {
            started.photo.metadata.strip();
        }
        Ok(started)
    }

    fn animate(&mut self, mut animation: Animation) -> Result<()> {
        let (prepared, size) = self.pipeline.prepare(animation.size, &PictureInfo::default())?;
        self.format.check_size(size[0], size[1])?;
        animation.metadata.resize(animation.size, size);
        if self.strip {
            animation.metadata.strip();
        }
        let mut encoded = Vec::new();
        let losses = animation.convert(self.format, size, &mut encoded, |frame| Ok(prepared.submit(frame)?))?;
        output::write_whole(self.path, |sink| Ok(sink.write_all(&encoded)?))?;
        picture::warn_of(&losses, self.path);
        Ok(())
    }

    /// `sizes` has each page's width and height, and the bytes of its pixels.
    fn paginate(&mut self, sizes: &[([usize; 2], u64)], mut pages: impl Iterator<Item = Result<Photo>>) -> Result<()> {
        let (path, mut losses, mut bytes) = (self.path, Vec::new(), 0);
        for &(size, pixel_bytes) in sizes {
            let [width, height] = self.pipeline.prepare(size, &PictureInfo::default())?.1;
            bytes += width as u64 * height as u64 * pixel_bytes;
        }
        let bar = progress::bar(Some(sizes.len() as u64), "pages");
        output::write_seeking(path, |sink| {
            let mut writer = TiffWriter::new(sink, bytes).with_context(|| output::cannot_write(path))?;
            overlap(
                1..=sizes.len(),
                |number| {
                    let (page, place) = (pages.next().expect("each has a size"), move || format!("page {number}"));
                    let started = page.and_then(|page| self.submit(page)).with_context(place)?;
                    Ok(move || started.collect().with_context(place))
                },
                |page| writer.page(page, &mut losses).map(|()| bar.inc(1)).with_context(|| output::cannot_write(path)),
            )
        })?;
        picture::warn_of(&losses, path);
        Ok(())
    }
}
