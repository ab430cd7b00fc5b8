//! Cuts a part out of subtitles that are pictures, so that the one that is showing at its start is kept.

use std::fs::File;
use std::io::{Read, Write};
use std::iter::from_fn;
use std::path::Path;

use anyhow::Result;

use super::blocks::{Block, Item, Items, KEY_FRAME};
use crate::files::video::ebml::{CLUSTER, TIMESTAMP, element, number};

/// `whole` is a Matroska file of one track, with no stated length and no checksums. The `part` has its header, and the
/// pictures from this millisecond on.
pub fn cut_subtitles(whole: &Path, part: &Path, start: i64) -> Result<()> {
    let (mut items, mut header, mut sink) = (Items::open(whole)?, Vec::new(), File::create(part)?);
    let ends_in_header = items.by_ref().map_while(|item| match item {
        Ok(Item::Other(_, place)) => Some(place.end),
        _ => None,
    });
    File::open(whole)?.take(ends_in_header.last().unwrap_or(0)).read_to_end(&mut header)?;
    // ffmpeg reads no file that lacks a cluster.
    sink.write_all(&[&header[..], &element(CLUSTER, &number(TIMESTAMP, 0))].concat())?;
    let is_dvds = header.windows(8).any(|codec| codec == b"S_VOBSUB");
    let mut blocks = items.of_track(1).peekable();
    // The others last until the next, which may be empty.
    let showing = from_fn(|| blocks.next_if(|block| block.time <= start)).last().and_then(|mut block| {
        let lasts = !is_dvds || hasten(&mut block.frame, start - block.time).is_some();
        lasts.then_some(Block { time: start, group: None, flags: KEY_FRAME, ..block })
    });
    for block in showing.into_iter().chain(blocks) {
        sink.write_all(&element(CLUSTER, &[number(TIMESTAMP, block.time as u64), block.element(block.time)].concat()))?;
    }
    Ok(())
}

/// A DVD's picture has a chain of commands, each with its delay and the place of the next. The last of several hides it.
fn hasten(picture: &mut [u8], milliseconds: i64) -> Option<()> {
    let word = |bytes: &[u8], at: usize| Some(usize::from(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?)));
    let (first, ticks) = (word(picture, 2)?, (milliseconds * 90 / 1024) as usize);
    let mut at = first;
    loop {
        let (delay, next) = (word(picture, at)?.saturating_sub(ticks), word(picture, at + 2)?);
        picture[at..at + 2].copy_from_slice(&(delay as u16).to_be_bytes());
        if next <= at {
            return (at == first || delay > 0).then_some(());
        }
        at = next;
    }
}
