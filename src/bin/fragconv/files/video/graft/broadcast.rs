//! Copies streams from one transport stream into another, packet by packet, and moves their times to its clock.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::transport::{Packet, Tables, WRAP, field, packets, set_field, set_time, time};
use crate::files::ffmpeg::Probe;
use crate::files::output;
use crate::files::video::ebml::value;
use crate::files::video::streams::origin;
use crate::files::video::wishes::Span;

/// The IDs of the table that lists a programme's streams, and of SCTE 35's marks for splicing.
const PROGRAMME_MAP: u8 = 2;
const SPLICE: u8 = 0xfc;
/// The type of a stream of those marks, and the descriptor that gives it that meaning.
const SPLICES: u8 = 0x86;
const HAS_SPLICES: &[u8] = b"\x05\x04CUEI";
/// ffmpeg takes a longer jump in a broadcast's clock for the time of one frame.
const LONGEST_GAP: i64 = 10 * 90_000;

pub struct Stream {
    pid: u16,
    /// In its programme's map: its type, PID and descriptors.
    entry: Vec<u8>,
    has_splices: bool,
}

impl Stream {
    /// Only the video's own programme has the video's clock.
    pub fn of(source: &Probe, index: usize) -> Option<Self> {
        let (pid, video) = (source.id(index)? as u16, source.id(source.index)? as u16);
        maps(&source.path).ok()?.find_map(|(_, map)| {
            let entry = |pid| entries(&map).find(|entry| field(entry, 1, 13) == Some(pid));
            let entry = entry(video).and(entry(pid))?.to_vec();
            let has_splices = entry[0] == SPLICES && map.windows(HAS_SPLICES.len()).any(|it| it == HAS_SPLICES);
            Some(Self { pid, entry, has_splices })
        })
    }
}

/// Each with its PID.
fn maps(path: &Path) -> Result<impl Iterator<Item = (u16, Vec<u8>)>> {
    let mut tables = HashMap::<u16, Tables>::new();
    Ok(packets(path)?
        .filter_map(move |mut it| Some((it.pid(), tables.entry(it.pid()).or_default().read(&mut it, PROGRAMME_MAP)?))))
}

fn entries(map: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest =
        field(map, 10, 12).and_then(|descriptors| map.get(12 + usize::from(descriptors)..)).unwrap_or_default();
    std::iter::from_fn(move || rest.split_off(..5 + usize::from(field(rest, 3, 12)?)))
}

/// Follows the times at which a file's frames are decoded.
struct Clock {
    video: u16,
    /// The last of them as the file has it, and from the start of the result.
    stamp: i64,
    now: i64,
    /// From the frame before.
    step: i64,
}

impl Clock {
    fn at(&self, stamp: i64) -> i64 {
        self.now + (stamp - self.stamp + WRAP / 2).rem_euclid(WRAP) - WRAP / 2
    }

    fn follow(&mut self, packet: &mut Packet) {
        if let (true, Some(stamp)) = (packet.pid() == self.video, packet.stamps().last().map(time)) {
            let step = Some(self.at(stamp) - self.now).filter(|step| step.abs() <= LONGEST_GAP).unwrap_or(self.step);
            *self = Self { stamp, now: self.now + step, step, ..*self };
        }
    }
}

fn ticks(microseconds: i64) -> i64 {
    (microseconds as f64 * 0.09).round() as i64
}

/// The first frame of ffmpeg's file at `path` is shown `start` microseconds into the `span`.
pub fn add_streams(path: &Path, start: i64, source: &Probe, streams: &[Stream], span: Span) -> Result<()> {
    let (map_pid, mut map) = maps(path)?.next().context("it lists no streams")?;
    let own: Vec<_> = entries(&map).filter_map(|entry| field(entry, 1, 13)).collect();
    let video = *own.first().context("it lists no streams")?;
    let first = packets(path)?.filter(|it| it.pid() == video).find_map(|mut it| it.stamps().first().map(time));
    let mut clock = Clock { video, stamp: first.context("it has no frame")?, now: ticks(start), step: 0 };
    let free: Vec<_> =
        (0x100..0x1fff).filter(|pid| *pid != map_pid && !own.contains(pid)).take(streams.len()).collect();
    for (stream, &pid) in streams.iter().zip(&free) {
        let at = map.len();
        map.extend(&stream.entry);
        set_field(&mut map, at + 1, 13, pid);
    }
    if streams.iter().any(|stream| stream.has_splices) {
        let length = field(&map, 10, 12).unwrap_or(0) + HAS_SPLICES.len() as u16;
        set_field(&mut map, 10, 12, length);
        map.splice(12..12, HAS_SPLICES.iter().copied());
    }
    let mut guests = guests(source, streams, &free, span, clock.stamp - clock.now)?.peekable();
    output::write_whole(path, |sink| {
        let mut tables = Tables::default();
        for mut packet in packets(path)? {
            clock.follow(&mut packet);
            if packet.pid() == map_pid {
                let new = if packet.is_start() { tables.write(map_pid, map.clone()) } else { Vec::new() };
                new.iter().try_for_each(|packet| sink.write_all(&packet.0))?;
                continue;
            }
            sink.write_all(&packet.0)?;
            while let Some((_, guest)) = guests.next_if(|(due, _)| packet.pid() == video && *due <= clock.now) {
                sink.write_all(&guest.0)?;
            }
        }
        Ok(guests.try_for_each(|(_, guest)| sink.write_all(&guest.0))?)
    })
}

/// The packets of these streams under new `pids`, each with the time at which it is due. The result's stamps start at `zero`.
fn guests(
    source: &Probe,
    streams: &[Stream],
    pids: &[u16],
    span: Span,
    zero: i64,
) -> Result<impl Iterator<Item = (i64, Packet)>> {
    let seconds = |seconds: Option<f64>| ticks((seconds.unwrap_or(0.0) * 1e6) as i64);
    let (video, first) = (source.id(source.index).unwrap_or(0) as u16, seconds(source.packets(source.index).start));
    let mut clock = Clock { video, stamp: first, now: first - seconds(origin(source)) - ticks(span.start), step: 0 };
    let wanted = (if span.start > 0 { 0 } else { i64::MIN })..span.duration.map_or(i64::MAX, ticks);
    let mut states: Vec<(bool, Tables)> = streams.iter().map(|_| Default::default()).collect();
    let moved = move |mut packet: Packet| {
        clock.follow(&mut packet);
        let at = streams.iter().position(|stream| stream.pid == packet.pid())?;
        let ((is_wanted, tables), shift) = (&mut states[at], zero + clock.now - clock.stamp);
        if packet.is_start() {
            *is_wanted = wanted.contains(&packet.stamps().first().map_or(clock.now, |stamp| clock.at(time(stamp))));
        }
        let new = if streams[at].has_splices {
            // A mark has a field that is added to all its times.
            let mut mark = tables.read(&mut packet, SPLICE)?;
            let old = value(&mark[4..9]) as i64;
            mark[4..9].copy_from_slice(&(old & !(WRAP - 1) | (old + shift) & (WRAP - 1)).to_be_bytes()[3..]);
            tables.write(pids[at], mark)
        } else {
            packet.stamps().iter_mut().for_each(|stamp| set_time(stamp, time(stamp) + shift));
            set_field(&mut packet.0, 1, 13, pids[at]);
            vec![packet]
        };
        let due = clock.now;
        is_wanted.then(|| new.into_iter().map(move |packet| (due, packet)))
    };
    Ok(packets(&source.path)?.filter_map(moved).flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_goes_on_through_a_wrap_and_a_jump() {
        let mut clock = Clock { video: 0, stamp: WRAP - 3600, now: 0, step: 0 };
        let times = [WRAP - 3600, 0, 45_000_000, 45_003_600].map(|stamp| {
            let mut packet = Packet([0; 188]);
            packet.0[..13].copy_from_slice(b"G\x40\0\x10\0\0\x01\xe0\0\0\x80\x80\x05");
            set_time(&mut packet.stamps()[0], stamp);
            clock.follow(&mut packet);
            clock.now
        });
        assert_eq!(times, [0, 3600, 7200, 10_800]);
    }
}
