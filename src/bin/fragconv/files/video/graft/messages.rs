//! The messages that travel inside coded frames: out of the source's packets, and into those of H.264 and HEVC.
//!
//! Captions and dynamic HDR metadata are registered by ITU-T T.35, and so have the same bytes in every codec.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Read};
use std::ops::Range;
use std::process::{ChildStdout, Stdio};

use anyhow::{Context, Result};
use dolby_vision::utils::{add_start_code_emulation_prevention_3_byte, clear_start_code_emulation_prevention_3_byte};

use crate::files::ffmpeg::{Call, Probe, ffmpeg, quotient, ratio};
use crate::files::video::streams::start_all_streams_together;

/// ATSC A/53, which holds all channels of CEA-608 and CEA-708.
pub const CAPTIONS: &[u8] = b"\xb5\0\x31GA94\x03";
/// HDR10+, and HDR Vivid.
pub const DYNAMIC_HDR: [&[u8]; 2] = [b"\xb5\0\x3c\0\x01\x04", b"\x26\0\x04\0\x05"];
const DOLBY_IN_AV1: &[u8] = b"\xb5\0\x3b\0\0\x08\0";
/// The types of two SEI messages.
const REGISTERED: usize = 4;
const FRAME_PACKING: usize = 45;
/// Microseconds by which a frame's time may have been rounded.
const ROUNDING: i64 = 1500;
/// No frame is decoded so many microseconds before one that is shown earlier.
const MOST_REORDERING: i64 = 60_000_000;

pub enum Rpu {
    Hevc(Vec<u8>),
    Av1(Vec<u8>),
}

/// Of one frame.
#[derive(Default)]
pub struct Found {
    pub messages: Vec<Vec<u8>>,
    pub rpu: Option<Rpu>,
}

/// Goes through the source once. One call of ffmpeg lists its packets, and another gives their bytes.
pub struct Reader<'a> {
    list: Lines<BufReader<ChildStdout>>,
    bytes: ChildStdout,
    _calls: [Call; 2],
    codec: &'a str,
    wanted: &'a [&'static [u8]],
    wants_rpu: bool,
    /// Microseconds to a tick, and when the last packet is shown and decoded.
    tick: f64,
    last: [i64; 2],
    found: BTreeMap<i64, Found>,
}

impl<'a> Reader<'a> {
    pub fn start(source: &'a Probe, wanted: &'a [&'static [u8]], wants_rpu: bool) -> Result<Self> {
        let codec = source.video()["codec_name"].as_str().unwrap_or_default();
        let start = |format| {
            let mut command = ffmpeg();
            command.args(["-fflags", "+genpts"]).args(source.input());
            command.args(["-map", &format!("0:{}", source.index), "-c", "copy"]);
            if matches!(codec, "h264" | "hevc") {
                command.args(["-bsf", &format!("{codec}_mp4toannexb")]);
            }
            command.args(["-f", format, "pipe:1"]);
            start_all_streams_together(&mut command, source, 0);
            Call::start(command.stdout(Stdio::piped()))
        };
        let mut calls = [start("framecrc")?, start("data")?];
        let [list, bytes] = calls.each_mut().map(|call| call.child.stdout.take().expect("it is piped"));
        let (list, found) = (BufReader::new(list).lines(), BTreeMap::new());
        Ok(Self { list, bytes, _calls: calls, codec, wanted, wants_rpu, tick: 0.0, last: [i64::MIN; 2], found })
    }

    /// What is shown in that time, which may be two fields' packets.
    pub fn take(&mut self, times: Range<i64>) -> Result<Found> {
        let (from, to) = (times.start - ROUNDING, times.end.max(times.start) - ROUNDING);
        while self.last[1] < to
            && let Some(line) = self.list.next().transpose()?
        {
            self.read(&line)?;
            self.found.first_entry().filter(|first| *first.key() < from - MOST_REORDERING).map(|first| first.remove());
        }
        let mut all = Found::default();
        for (_, found) in self.found.extract_if(from..to, |_, _| true) {
            all.messages.extend(found.messages);
            all.rpu = all.rpu.or(found.rpu);
        }
        Ok(all)
    }

    fn read(&mut self, line: &str) -> Result<()> {
        const HIDDEN: u8 = 4;
        if let Some(tick) = line.strip_prefix("#tb 0: ").and_then(ratio) {
            self.tick = 1e6 * quotient(tick);
        }
        let fields: Vec<_> = line.split(',').map(str::trim).collect();
        let ["0", decoded, shown, _, length, ..] = fields[..] else { return Ok(()) };
        for (last, time) in self.last.iter_mut().zip([shown, decoded]) {
            let time = time.parse::<i64>().ok().filter(|&time| time != i64::MIN);
            *last = time.map_or(*last, |time| (time as f64 * self.tick).round() as i64);
        }
        let mut packet = Vec::new();
        self.bytes.by_ref().take(length.parse()?).read_to_end(&mut packet)?;
        let flags = fields.iter().find_map(|field| u8::from_str_radix(field.strip_prefix("F=0x")?, 16).ok());
        if flags.is_some_and(|flags| flags & HIDDEN != 0) {
            return Ok(());
        }
        let (found, mut messages) = (self.found.entry(self.last[0]).or_default(), Vec::new());
        let units: Vec<_> =
            if self.codec == "av1" { av1_metadata(&packet).collect() } else { units(&packet).collect() };
        for unit in units {
            match (self.codec, unit) {
                ("av1", [4, message @ .., 0x80]) if message.starts_with(DOLBY_IN_AV1) && self.wants_rpu => {
                    found.rpu = Some(Rpu::Av1(message.into()));
                }
                ("av1", [4, message @ .., 0x80]) => messages.push(message.into()),
                ("h264", [6, sei @ ..]) | ("hevc", [0x4e, ..8, sei @ ..]) => messages.extend(registered(sei)),
                ("hevc", [0x7c, 1, rpu @ ..]) if self.wants_rpu => {
                    found.rpu = Some(Rpu::Hevc(clear_start_code_emulation_prevention_3_byte(rpu)));
                }
                ("mpeg2video", [0xb2, user_data @ ..]) => messages.push([&CAPTIONS[..3], user_data].concat()),
                _ => {}
            }
        }
        messages.retain(|message| self.wanted.iter().any(|start| message.starts_with(start)));
        found.messages.extend(messages);
        Ok(())
    }
}

/// What lies between start codes.
fn units(packet: &[u8]) -> impl Iterator<Item = &[u8]> {
    let starts: Vec<_> = (0..packet.len()).filter(|&at| matches!(packet[at..], [0, 0, 1, ..])).collect();
    (0..starts.len())
        .map(move |at| unpadded(&packet[starts[at] + 3..starts.get(at + 1).map_or(packet.len(), |&end| end)]))
}

fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

/// The contents of the OBUs that hold metadata.
fn av1_metadata(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    let next = move || {
        let (&header, after) = rest.split_first().filter(|(header, _)| *header & 2 != 0)?;
        let after = after.get(usize::from(header >> 2 & 1)..)?;
        let (digits, after) = after.split_at(after.iter().take(4).position(|&digit| digit < 0x80)? + 1);
        let content;
        (content, rest) =
            after.split_at_checked(digits.iter().rfold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f)))?;
        Some((header >> 3 == 5).then(|| unpadded(content)))
    };
    std::iter::from_fn(next).flatten()
}

/// Among the messages of an SEI unit.
fn registered(sei: &[u8]) -> Vec<Vec<u8>> {
    fn number(bytes: &[u8]) -> Option<(usize, &[u8])> {
        let full = bytes.iter().position(|&byte| byte != 255)?;
        Some((255 * full + usize::from(bytes[full]), &bytes[full + 1..]))
    }
    let (bytes, mut found) = (clear_start_code_emulation_prevention_3_byte(sei), Vec::new());
    let mut rest = &bytes[..];
    while let Some((kind, after)) = number(rest)
        && let Some((message, after)) = number(after).and_then(|(length, after)| after.split_at_checked(length))
    {
        found.extend((kind == REGISTERED).then(|| message.into()));
        rest = after;
    }
    found
}

/// The message that names one of `STEREO_MODES`, if the codec has one.
pub fn frame_packing(mode: usize, is_hevc: bool) -> Option<Vec<u8>> {
    // By the codecs' numbers: the modes with the left view first, and with the right.
    const MODES: [[usize; 2]; 5] = [[5, 4], [9, 8], [7, 6], [1, 11], [3, 2]];
    let kind = MODES.iter().position(|both| both.contains(&mode)).filter(|&kind| kind >= 3 || !is_hevc)? as u8;
    let (is_checkered, first) = (kind == 0, if MODES[usize::from(kind)][0] == mode { 1 } else { 2 });
    let grid = if is_checkered { &[][..] } else { &[0; 2] };
    Some([&[0x80 | kind >> 1, kind << 7 | u8::from(is_checkered) << 6 | first], grid, &[0, 2]].concat())
}

/// A `frame` of MP4, in which each unit follows its length, with messages before its first slice and an RPU at its end.
pub fn inserted(
    frame: &[u8],
    is_hevc: bool,
    messages: &[Vec<u8>],
    packing: Option<&[u8]>,
    rpu: Option<Vec<u8>>,
) -> Result<Vec<u8>> {
    let mut at = 0;
    let layer = loop {
        let &[a, b, c, d, first, second] =
            frame.get(at..).and_then(<[u8]>::first_chunk).context("a frame has no slice")?;
        if if is_hevc { first >> 1 < 32 } else { matches!(first & 31, 1..=5) } {
            break second;
        }
        at = at.saturating_add(4 + u32::from_be_bytes([a, b, c, d]) as usize);
    };
    let all = messages.iter().map(|message| (REGISTERED, &message[..])).chain(packing.map(|it| (FRAME_PACKING, it)));
    let units = all.map(|(kind, message)| {
        let mut unit = if is_hevc { vec![0x4e, layer] } else { vec![6] };
        unit.extend(
            [&[kind as u8], &vec![255; message.len() / 255][..], &[(message.len() % 255) as u8], message, &[0x80]]
                .concat(),
        );
        add_start_code_emulation_prevention_3_byte(&mut unit);
        unit
    });
    let with_length = |unit: Vec<u8>| (unit.len() as u32).to_be_bytes().into_iter().chain(unit);
    let (before, after): (Vec<_>, Vec<_>) =
        (units.flat_map(with_length).collect(), rpu.into_iter().flat_map(with_length).collect());
    Ok([&frame[..at], &before, &frame[at..], &after].concat())
}
