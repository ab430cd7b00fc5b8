//! The messages that travel inside coded frames: out of the source's packets, and into those of H.264, HEVC and AV1.
//!
//! Captions and dynamic HDR metadata are registered by ITU-T T.35, and so have the same bytes in every codec.

use anyhow::{Context, Result};
use dolby_vision::utils::{add_start_code_emulation_prevention_3_byte, clear_start_code_emulation_prevention_3_byte};

use super::rpu;

/// ATSC A/53, which holds all channels of CEA-608 and CEA-708.
const CAPTIONS: &[u8] = b"\xb5\0\x31GA94\x03";
/// HDR10+, and HDR Vivid.
const DYNAMIC_HDR: [&[u8]; 2] = [b"\xb5\0\x3c\0\x01\x04", b"\x26\0\x04\0\x05"];
const DOLBY_IN_AV1: &[u8] = b"\xb5\0\x3b\0\0\x08\0";
/// The types of two SEI messages.
const REGISTERED: usize = 4;
const FRAME_PACKING: usize = 45;
/// The types of three OBUs.
const FRAME_HEADER: u8 = 3;
const METADATA: u8 = 5;
const FRAME: u8 = 6;

/// Of one frame.
#[derive(Clone, Default)]
pub struct Found {
    pub captions: Vec<Vec<u8>>,
    pub dynamic_hdr: Vec<Vec<u8>>,
    /// Dolby Vision's.
    pub rpu: Option<Vec<u8>>,
}

impl Found {
    pub fn add(&mut self, message: &[u8]) {
        if message.starts_with(CAPTIONS) {
            self.captions.push(message.into());
        } else if DYNAMIC_HDR.iter().any(|start| message.starts_with(start)) {
            self.dynamic_hdr.push(message.into());
        } else if let Some(container) = message.strip_prefix(DOLBY_IN_AV1) {
            self.rpu = Some(unpadded(&rpu::out_of_emdf(container).unwrap_or_default()).into());
        }
    }

    pub fn add_packet(&mut self, codec: &str, packet: &[u8]) {
        let units: Vec<_> = match codec {
            "av1" => obus(packet).filter(|obu| obu.1 == METADATA).map(|obu| unpadded(obu.2)).collect(),
            _ => units(packet).collect(),
        };
        for unit in units {
            match (codec, unit) {
                ("av1", [4, message @ .., 0x80]) => self.add(message),
                ("h264", [6, sei @ ..]) | ("hevc", [0x4e, ..8, sei @ ..]) => {
                    registered(sei).iter().for_each(|message| self.add(message))
                }
                ("h264" | "hevc", [0x7c, 1, rpu @ ..]) => {
                    self.rpu = Some(clear_start_code_emulation_prevention_3_byte(rpu))
                }
                ("mpeg2video", [0xb2, user_data @ ..]) => self.add(&[&CAPTIONS[..3], user_data].concat()),
                _ => {}
            }
        }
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

/// Where each starts, its type and its content.
fn obus(packet: &[u8]) -> impl Iterator<Item = (usize, u8, &[u8])> {
    let mut rest = packet;
    std::iter::from_fn(move || {
        let (&header, after) = rest.split_first().filter(|(header, _)| *header & 2 != 0)?;
        let after = after.get(usize::from(header >> 2 & 1)..)?;
        let (digits, after) = after.split_at(after.iter().take(4).position(|&digit| digit < 0x80)? + 1);
        let (start, content) = (packet.len() - rest.len(), after);
        let length = digits.iter().rfold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f));
        rest = after.get(length..)?;
        Some((start, header >> 3, &content[..length]))
    })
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

/// AV1's temporal `unit`, with messages before its last frame, which is the one that is shown.
pub fn inserted_in_av1(unit: &[u8], messages: &[Vec<u8>]) -> Result<Vec<u8>> {
    let (at, ..) =
        obus(unit).filter(|obu| matches!(obu.1, FRAME_HEADER | FRAME)).last().context("a unit has no frame")?;
    let obu = |message: &Vec<u8>| {
        let length =
            [0, 7, 14, 21].map(|shift| ((message.len() + 2) >> shift) as u8 & 0x7f | u8::from(shift < 21) << 7);
        [&[METADATA << 3 | 2][..], &length, &[4], message, &[0x80]].concat()
    };
    Ok([&unit[..at], &messages.iter().flat_map(obu).collect::<Vec<_>>(), &unit[at..]].concat())
}

/// A `frame` of H.264 or HEVC, whose units follow their lengths, with messages before its slices and an RPU after.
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
