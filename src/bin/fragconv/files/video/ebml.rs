//! The elements of which Matroska is made (RFC 8794).

use std::io::{self, Read};

/// The IDs that several modules need.
pub const EBML: u32 = 0x1a45_dfa3;
pub const SEGMENT: u32 = 0x1853_8067;
pub const INFO: u32 = 0x1549_a966;
pub const TRACKS: u32 = 0x1654_ae6b;
pub const TRACK_ENTRY: u32 = 0xae;
pub const TRACK_NUMBER: u32 = 0xd7;
pub const TRACK_UID: u32 = 0x73c5;
pub const TRACK_TYPE: u32 = 0x83;
pub const LANGUAGE: u32 = 0x22_b59c;
pub const CODEC_ID: u32 = 0x86;
pub const VIDEO: u32 = 0xe0;
pub const PIXEL_WIDTH: u32 = 0xb0;
pub const PIXEL_HEIGHT: u32 = 0xba;
pub const CLUSTER: u32 = 0x1f43_b675;
pub const TIMESTAMP: u32 = 0xe7;
pub const SIMPLE_BLOCK: u32 = 0xa3;

/// It has the same length whatever the content's is, so it can be written again when that is known.
pub fn head(id: u32, length: u64) -> Vec<u8> {
    let id = id.to_be_bytes().into_iter().skip_while(|&byte| byte == 0);
    id.chain((1 << 56 | length).to_be_bytes()).collect()
}

/// Its length takes as few bytes as it can.
pub fn element(id: u32, content: &[u8]) -> Vec<u8> {
    let id = id.to_be_bytes().into_iter().skip_while(|&byte| byte == 0);
    id.chain(marked(content.len() as u64)).chain(content.iter().copied()).collect()
}

/// A number whose first bits count its bytes.
pub fn marked(value: u64) -> Vec<u8> {
    let bytes = (value + 1).ilog2() as usize / 7 + 1;
    (1 << (7 * bytes) | value).to_be_bytes()[8 - bytes..].into()
}

pub fn number(id: u32, value: u64) -> Vec<u8> {
    element(id, &value.to_be_bytes())
}

/// Elements with successive IDs.
pub fn floats(first: u32, values: &[f64]) -> Vec<u8> {
    values.iter().zip(first..).flat_map(|(value, id)| element(id, &value.to_be_bytes())).collect()
}

pub fn value(content: &[u8]) -> u64 {
    content.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// The IDs and contents of the whole elements in `rest`.
pub fn children(mut rest: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let ((id, length), content) = (read_head(&mut rest).ok()?, rest);
        rest = rest.get(length.try_into().ok()?..)?;
        Some((id, &content[..length as usize]))
    })
}

pub fn child(parent: &[u8], id: u32) -> Option<&[u8]> {
    children(parent).find(|child| child.0 == id).map(|child| child.1)
}

/// `edit` gives what is to stand in a child's place, if anything is. A checksum would no longer hold.
pub fn edited(parent: &[u8], mut edit: impl FnMut(u32, &[u8]) -> Option<Vec<u8>>) -> Vec<u8> {
    const CRC: u32 = 0xbf;
    let kept = children(parent).filter(|child| child.0 != CRC);
    kept.flat_map(|(id, content)| edit(id, content).unwrap_or_else(|| element(id, content))).collect()
}

pub fn without(parent: &[u8], ids: &[u32]) -> Vec<u8> {
    edited(parent, |id, _| ids.contains(&id).then(Vec::new))
}

/// A number with the one that marks the end of its leading zeros, which count its further bytes, and that one alone.
pub fn read_marked(file: &mut impl Read) -> io::Result<(u64, u64)> {
    let first = read_number(file, 1)?;
    let more = (first as u8).leading_zeros().min(7);
    Ok((first << (8 * more) | read_number(file, more.into())?, 1 << (7 * more + 7)))
}

pub fn read_head(file: &mut impl Read) -> io::Result<(u32, u64)> {
    let ((id, _), (length, mark)) = (read_marked(file)?, read_marked(file)?);
    let length = length & (mark - 1);
    Ok((id as u32, if length == mark - 1 { u64::MAX } else { length }))
}

pub fn read_number(file: &mut impl Read, length: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes[8 - length.min(8) as usize..])?;
    Ok(u64::from_be_bytes(bytes))
}
