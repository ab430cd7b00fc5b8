//! When each packet is shown, in a file that does not say: a bare stream, or AVI. Only a decoder can tell.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Lines};
use std::process::{ChildStdout, Stdio};

use anyhow::Result;

use crate::files::ffmpeg::{Call, Probe};
use crate::files::video::clip::Clip;
use crate::files::video::decode::{self, Frames};

/// More packets than a decoder holds back.
const AHEAD: usize = 128;

/// ffprobe tells which packet each frame came from, and ffmpeg which time it gives that frame.
pub struct Order {
    lines: Lines<BufReader<ChildStdout>>,
    frames: Frames,
    _calls: [Call; 2],
    /// Each packet's position in the file, and its frame's time once that has come.
    packets: VecDeque<(String, Option<i64>)>,
}

impl Order {
    pub fn is_needed(source: &Probe) -> bool {
        matches!(source.format(), "h264" | "hevc" | "mpegvideo" | "obu" | "av1" | "avi")
    }

    pub fn start(source: &Probe, clip: &Clip) -> Result<Self> {
        let mut list = Call::start(source.list("packet=pos:frame=pkt_pos").stdout(Stdio::piped()))?;
        let lines = BufReader::new(list.child.stdout.take().expect("it is piped")).lines();
        let (decoder, frames) = decode::times(source, clip)?;
        Ok(Self { lines, frames, _calls: [list, decoder], packets: VecDeque::new() })
    }

    /// When the next packet is shown, unless it is a second field or damaged, and a time before which no later one is.
    pub fn next_packet(&mut self) -> Result<[Option<i64>; 2]> {
        while self.packets.len() < AHEAD
            && let Some(line) = self.lines.next().transpose()?
        {
            if let Some(place) = line.strip_prefix("pos=") {
                self.packets.push_back((place.into(), None));
            } else if let Some(place) = line.strip_prefix("pkt_pos=") {
                let time = self.frames.next().transpose()?.map(|frame| frame.1);
                let packet = self.packets.iter_mut().find(|packet| packet.0 == place && packet.1.is_none());
                packet.into_iter().for_each(|packet| packet.1 = time);
            }
        }
        let earliest = self.packets.iter().filter_map(|packet| packet.1).min();
        Ok([self.packets.pop_front().and_then(|packet| packet.1), earliest])
    }
}
