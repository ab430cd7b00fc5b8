//! Finds the messages of the source's frames, by the times at which those are shown.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Read};
use std::ops::Range;
use std::process::{ChildStdout, Stdio};

use anyhow::Result;

use super::blocks::{Block, Items};
use super::messages::Found;
use super::order::Order;
use crate::files::ffmpeg::{Call, Probe, ffmpeg, quotient, ratio};
use crate::files::video::clip::Clip;
use crate::files::video::ebml::{TRACK_NUMBER, child, value};
use crate::files::video::header;
use crate::files::video::streams::start_all_streams_together;

/// Microseconds by which a frame's time may have been rounded.
const ROUNDING: i64 = 1500;
/// No frame is decoded so many microseconds before one that is shown earlier.
const MOST_REORDERING: i64 = 60_000_000;

/// Goes through the source once. One call of ffmpeg lists its packets, and another gives their bytes.
pub struct Reader<'a> {
    list: Lines<BufReader<ChildStdout>>,
    bytes: ChildStdout,
    _calls: [Call; 2],
    codec: &'a str,
    order: Option<Order>,
    /// VP9 has its messages beside the frames, where those calls do not look.
    blocks: Option<Box<dyn Iterator<Item = Block>>>,
    /// Microseconds to a tick, and when the last packet is shown and decoded.
    tick: f64,
    last: [i64; 2],
    found: BTreeMap<i64, Found>,
    keeps_all: bool,
}

impl<'a> Reader<'a> {
    pub fn knows(source: &Probe) -> bool {
        matches!(source.video()["codec_name"].as_str(), Some("h264" | "hevc" | "mpeg2video" | "av1" | "vp9"))
    }

    /// Those of the first packet that is shown.
    pub fn first(source: &'a Probe) -> Result<Found> {
        let mut reader = Self::in_order(source, None)?;
        while reader.found.is_empty()
            && let Some(line) = reader.list.next().transpose()?
        {
            reader.read(&line)?;
        }
        Ok(reader.found.into_values().next().unwrap_or_default())
    }

    /// One that `keeps_all` can be asked for frames in any order.
    pub fn start(source: &'a Probe, clip: &Clip, keeps_all: bool) -> Result<Self> {
        let order = Order::is_needed(source).then(|| Order::start(source, clip)).transpose()?;
        Ok(Self { keeps_all, ..Self::in_order(source, order)? })
    }

    fn in_order(source: &'a Probe, order: Option<Order>) -> Result<Self> {
        let codec = source.video()["codec_name"].as_str().unwrap_or_default();
        let start = |format| {
            let mut command = ffmpeg();
            command.args(["-fflags", "+genpts"]).args(source.input());
            command.args(["-map", &format!("0:{}", source.index), "-c", "copy", "-copyinkf"]);
            if matches!(codec, "h264" | "hevc") {
                command.args(["-bsf", &format!("{codec}_mp4toannexb")]);
            }
            command.args(["-f", format, "pipe:1"]);
            start_all_streams_together(&mut command, source, 0);
            Call::start(command.stdout(Stdio::piped()))
        };
        let mut calls = [start("framecrc")?, start("data")?];
        let [list, bytes] = calls.each_mut().map(|call| call.child.stdout.take().expect("it is piped"));
        let entry = header::track_entry(source, source.index).filter(|_| codec == "vp9").unwrap_or_default();
        let blocks = child(&entry, TRACK_NUMBER)
            .map(|track| Items::open(&source.path).map(|items| Box::new(items.of_track(value(track))) as _));
        Ok(Self {
            list: BufReader::new(list).lines(),
            bytes,
            _calls: calls,
            codec,
            order,
            blocks: blocks.transpose()?,
            tick: 0.0,
            last: [i64::MIN; 2],
            found: BTreeMap::new(),
            keeps_all: false,
        })
    }

    /// For a result's frame that stands for these `times`, and shows the source's frame that is nearest to `shown`.
    /// It gets that one's light. Each caption goes to one frame only, however many are repeated or dropped.
    pub fn take(&mut self, times: Range<i64>, shown: i64) -> Result<Found> {
        let (from, to) = (times.start - ROUNDING, times.end.max(times.start) - ROUNDING);
        while self.last[1] < to.max(shown + ROUNDING)
            && let Some(line) = self.list.next().transpose()?
        {
            self.read(&line)?;
            if !self.keeps_all && self.found.keys().nth(1).is_some_and(|&second| second < from - MOST_REORDERING) {
                self.found.pop_first();
            }
        }
        let captions = self.found.range_mut(from..to).flat_map(|(_, found)| found.captions.drain(..)).collect();
        let around = self.found.range(..shown).next_back().into_iter().chain(self.found.range(shown..).next());
        let nearest = around.min_by_key(|(time, _)| time.abs_diff(shown)).map(|(_, found)| found.clone());
        Ok(Found { captions, ..nearest.unwrap_or_default() })
    }

    fn read(&mut self, line: &str) -> Result<()> {
        const HIDDEN: u8 = 4;
        if let Some(tick) = line.strip_prefix("#tb 0: ").and_then(ratio) {
            self.tick = 1e6 * quotient(tick);
        }
        let fields: Vec<_> = line.split(',').map(str::trim).collect();
        let ["0", decoded, shown, _, length, ..] = fields[..] else { return Ok(()) };
        let own = [shown, decoded].map(|time| {
            time.parse::<i64>()
                .ok()
                .filter(|&time| time != i64::MIN)
                .map(|time| (time as f64 * self.tick).round() as i64)
        });
        let times = self.order.as_mut().map_or(Ok(own), Order::next_packet)?;
        self.last = [0, 1].map(|at| times[at].unwrap_or(self.last[at]));
        let (mut packet, block) = (Vec::new(), self.blocks.as_mut().and_then(Iterator::next));
        self.bytes.by_ref().take(length.parse()?).read_to_end(&mut packet)?;
        let flags = fields.iter().find_map(|field| u8::from_str_radix(field.strip_prefix("F=0x")?, 16).ok());
        if flags.is_none_or(|flags| flags & HIDDEN == 0) {
            let found = self.found.entry(self.last[0]).or_default();
            found.add_packet(self.codec, &packet);
            block.iter().flat_map(Block::additions).for_each(|message| found.add(message));
        }
        Ok(())
    }
}
