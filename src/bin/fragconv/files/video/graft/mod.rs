//! What ffmpeg cannot carry from a source to its result is grafted onto an MP4 file that it has written: messages in
//! the frames, boxes in the video's header, and whole tracks. Another container is joined from such files.

mod dolby;
mod messages;
mod movie;

use std::path::Path;

use anyhow::Result;
use log::warn;

pub use self::messages::frame_packing;
use self::messages::{Found, Reader};
pub use self::movie::{Movie, Track};
use super::clip::Clip;
use super::notes::Dolby;
use crate::files::ffmpeg::{Probe, quotient};

#[derive(Default)]
pub struct Graft {
    pub is_hevc: bool,
    /// The starts of the source's registered messages that are taken over.
    wanted: Vec<&'static [u8]>,
    dolby: Option<(Dolby, [usize; 2])>,
    /// For every frame.
    pub packing: Option<Vec<u8>>,
    pub boxes: Vec<Vec<u8>>,
    pub tracks: Vec<Track>,
}

impl Graft {
    /// Whether the messages in this source's frames can be found, each with its time.
    pub fn can_read(source: &Probe) -> bool {
        matches!(source.video()["codec_name"].as_str(), Some("h264" | "hevc" | "mpeg2video" | "av1"))
            && !matches!(source.format(), "h264" | "hevc" | "avi")
    }

    pub fn take_captions(&mut self) {
        self.wanted.push(messages::CAPTIONS);
    }

    pub fn takes_captions(&self) -> bool {
        self.wanted.contains(&messages::CAPTIONS)
    }

    pub fn take_dynamic_hdr(&mut self) {
        self.wanted.extend(messages::DYNAMIC_HDR);
    }

    pub fn take_dolby(&mut self, dolby: &Dolby, result: &Clip) {
        self.boxes.extend(dolby.boxed(result));
        self.dolby = Some((dolby.clone(), [result.raw.width, result.raw.height]));
    }

    pub fn changes_frames(&self) -> bool {
        !self.wanted.is_empty() || self.dolby.is_some() || self.packing.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.changes_frames() && self.boxes.is_empty() && self.tracks.is_empty()
    }

    /// Each of `files` is one to read, one to write, and the time that its first frame has in the source.
    pub fn apply(
        &self,
        source: &Probe,
        clip: &Clip,
        files: &[(impl AsRef<Path>, impl AsRef<Path>, i64)],
    ) -> Result<()> {
        let needs_source = !self.wanted.is_empty() || self.dolby.is_some();
        let mut reader = needs_source.then(|| Reader::start(source, &self.wanted, self.dolby.is_some())).transpose()?;
        let (period, mut carried, mut damaged) = ((1e6 / quotient(clip.rate)) as i64, 0, 0);
        for (from, to, origin) in files {
            let mut change = |frame: &[u8], time: i64, next: Option<i64>| {
                let times = origin + time..origin + next.unwrap_or(time + period);
                let Found { messages, rpu } = reader.as_mut().map(|it| it.take(times)).transpose()?.unwrap_or_default();
                let rpu = rpu.zip(self.dolby.as_ref()).map(|(rpu, (dolby, size))| dolby.adapted(&rpu, *size));
                (carried, damaged) =
                    (carried + messages.len() + rpu.iter().len(), damaged + u64::from(rpu == Some(None)));
                messages::inserted(frame, self.is_hevc, &messages, self.packing.as_deref(), rpu.flatten())
            };
            let change = self.changes_frames().then_some(&mut change as movie::Change);
            Movie::open(from.as_ref())?.write(to.as_ref(), &self.boxes, (&self.tracks, &source.path), change)?;
        }
        let name = source.path.display();
        if damaged > 0 {
            warn!("{name}: the Dolby Vision metadata of {damaged} frames is damaged, and is left out");
        }
        if needs_source && carried == 0 {
            warn!("{name}: its captions or dynamic HDR metadata are not in these frames, and so not in the result's");
        }
        Ok(())
    }
}
