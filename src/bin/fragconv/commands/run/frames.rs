//! Runs the model on each frame of a video.

use std::path::PathBuf;

use anyhow::Result;
use fragconv::imaging::Yuv;
use fragconv::{Picture, Samples, Session, Tensor};

use super::inputs::{Item, Series};
use super::work::{Outcome, Work};
use crate::files::picture::{Format, Metadata, Photo};
use crate::files::video::{Collect, Container, FrameWork, Side, Step, Target, Video, Wishes};
use crate::jobs::pixels::Values;

struct Frames<'a, 'b> {
    name: &'b str,
    series: Series<'a>,
    work: Work<'a>,
    lookahead: usize,
    /// From the video's YUV, and back to it.
    decoder: Option<Session>,
    encoder: Option<Session>,
    /// The index of the output that becomes a video.
    shown: Option<usize>,
}

/// `target` has the index of the output that is written as a video, if one is.
pub fn run<'a>(
    (video, name): (Video, &str),
    (series, mut work, lookahead): (Series<'a>, Work<'a>, usize),
    target: Option<(usize, &std::path::Path, &Container)>,
    wishes: &Wishes,
) -> Result<()> {
    let (yuv, shown) = (video.yuv()?, target.map(|target| target.0));
    let decoder = yuv.map(|yuv| anyhow::Ok(work.sessions()?.backend.session(&yuv.decoder())?)).transpose()?;
    let mut frames = Frames { name, series, work, lookahead, decoder, encoder: None, shown };
    let Some((index, path, container)) = target else {
        return video.for_each(wishes, lookahead, |step| frames.run(step).map(drop));
    };
    // The encoder must be told the size and the channels before the first frame. In EXR, no values are out of range.
    let blank = video.blank_frame()?;
    let outcome = frames.item(&blank, 0).and_then(|item| frames.work.run(item))?;
    let Values { width, height, channels, .. } = frames.work.picture(&outcome, index, Format::Exr)?;
    let sessions = frames.work.sessions()?;
    sessions.model.set_state(Vec::new());
    let yuv = yuv.filter(|_| channels == 1 || [channels, blank.channels()] == [3, 3]);
    frames.encoder = yuv.map(|yuv: Yuv| sessions.backend.session(&yuv.encoder())).transpose()?;
    let rgb_channels = yuv.is_none().then_some(channels);
    video.convert(
        &Target { path, container, size: [width, height], fixed: Side::Height, rgb_channels },
        wishes,
        &mut frames,
    )
}

fn blank(size: [usize; 2], channels: usize, like: &Samples) -> Result<Picture> {
    let count = size[0] * size[1] * channels;
    let samples = match like {
        Samples::U8(_) => Samples::U8(vec![0; count]),
        Samples::U16(_) => Samples::U16(vec![0; count]),
        _ => Samples::F32(vec![0.0; count]),
    };
    Ok(Picture::new(size[0], size[1], channels, samples)?)
}

impl Frames<'_, '_> {
    fn item(&mut self, frame: &Picture, number: u64) -> Result<Item> {
        // On its way to another video, a frame is neither rounded nor clipped.
        let floats = Samples::F32(Vec::new());
        let like = if self.shown.is_some() { &floats } else { frame.samples() };
        let picture = match &mut self.decoder {
            None => frame.clone(),
            Some(decoder) => {
                let mut picture = blank([frame.width(), frame.height()], frame.channels(), like)?;
                decoder.run_picture_into(frame, &mut picture).map(|()| picture)?
            }
        };
        self.series.frame(number, self.name, Photo { picture, profile: None, metadata: Metadata::default() })
    }

    /// Writes all but the video.
    fn run(&mut self, step: &Step) -> Result<Outcome> {
        let item = self.item(&step.newest, step.number)?;
        let (name, mut outcome): (PathBuf, _) = (item.name.clone(), self.work.run(item)?);
        if let Some((shown, _)) = &step.shown {
            if self.lookahead > 0 {
                outcome.origin = self.item(shown, step.number)?.origin();
            }
            self.work.write(&name, &outcome)?;
        }
        Ok(outcome)
    }
}

impl FrameWork for Frames<'_, '_> {
    fn lookahead(&mut self) -> usize {
        self.lookahead
    }

    fn submit(&mut self, step: &Step) -> Result<Collect> {
        let (outcome, like) = (self.run(step)?, step.newest.samples());
        let values = self.work.picture(&outcome, self.shown.expect("a video is written"), Format::Png)?;
        let Values { width, height, channels, .. } = values;
        let frame = match &mut self.encoder {
            None => Picture::new(width, height, channels, values.rounded(matches!(like, Samples::U16(_)))?)?,
            Some(encoder) => {
                let mut frame = blank([width, height], step.newest.channels(), like)?;
                encoder.run_picture_into(
                    &Picture::new(width, height, channels, Samples::F32(values.samples))?,
                    &mut frame,
                )?;
                frame
            }
        };
        Ok(Box::new(|| Ok(frame)))
    }

    fn state(&mut self) -> Result<Vec<Tensor>> {
        Ok(self.work.sessions()?.model.state()?)
    }

    fn set_state(&mut self, state: Vec<Tensor>) -> Result<()> {
        self.work.sessions().map(|sessions| sessions.model.set_state(state))
    }
}
