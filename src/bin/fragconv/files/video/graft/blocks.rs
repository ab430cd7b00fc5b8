//! Goes through a Matroska file from its start, and holds one block at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files::video::ebml::{
    CLUSTER, SEGMENT, SIMPLE_BLOCK, TIMESTAMP, child, children, element, marked, number, read_head, read_marked, value,
    without,
};
use crate::files::video::header::Reader;

const GROUP: u32 = 0xa0;
const BLOCK: u32 = 0xa1;
const REFERENCE: u32 = 0xfb;
const ADDITIONS: u32 = 0x75a1;
const MORE: u32 = 0xa6;
const ADDITION_ID: u32 = 0xee;
const ADDITIONAL: u32 = 0xa5;
/// WebM's ID for an addition by ITU-T T.35, and Matroska's type for one.
pub const REGISTERED: u64 = 4;
pub const KEY_FRAME: u8 = 0x80;
/// ffmpeg reads no larger block.
const MOST_BYTES: u64 = 1 << 28;

pub enum Item {
    /// Its distance from the start of the segment, and its time.
    Cluster(u64, i64),
    Block(Block),
    /// An element's ID, and where its content lies.
    Other(u32, Range<u64>),
}

pub struct Block {
    pub track: u64,
    pub time: i64,
    pub flags: u8,
    pub frame: Vec<u8>,
    /// The other elements of its group, if it is in one.
    pub group: Option<Vec<u8>>,
}

pub struct Items {
    file: Reader,
    length: u64,
    /// Where the segment's content and the last cluster start, and that one's time.
    segment: u64,
    cluster: (u64, i64),
}

impl Items {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Ok(Self { length: file.metadata()?.len(), file: BufReader::new(file), segment: 0, cluster: (0, 0) })
    }

    /// The blocks of a source's track, as far as it is whole. ffmpeg tells of any damage.
    pub fn of_track(self, track: u64) -> impl Iterator<Item = Block> {
        self.map_while(Result::ok).filter_map(move |item| match item {
            Item::Block(block) if block.track == track => Some(block),
            _ => None,
        })
    }

    /// The lengths of segments and clusters are not heeded, since a live recording has none.
    fn read(&mut self) -> Result<Option<Item>> {
        while !self.file.fill_buf()?.is_empty() {
            let place = self.file.stream_position()?;
            let ((id, length), start) = (read_head(&mut self.file)?, self.file.stream_position()?);
            match id {
                SEGMENT => self.segment = start,
                CLUSTER => self.cluster.0 = place - self.segment,
                _ => return self.item(id, start..start.saturating_add(length)).map(Some),
            }
        }
        Ok(None)
    }

    fn item(&mut self, id: u32, place: Range<u64>) -> Result<Item> {
        ensure!(place.end <= self.length, "an element is cut off");
        if ![TIMESTAMP, SIMPLE_BLOCK, GROUP].contains(&id) {
            self.file.seek(SeekFrom::Start(place.end))?;
            return Ok(Item::Other(id, place));
        }
        ensure!(place.end - place.start <= MOST_BYTES, "a block is too large");
        let mut content = vec![0; (place.end - place.start) as usize];
        self.file.read_exact(&mut content)?;
        if id == TIMESTAMP {
            self.cluster.1 = value(&content) as i64;
            return Ok(Item::Cluster(self.cluster.0, self.cluster.1));
        }
        let mut bytes = if id == GROUP { child(&content, BLOCK).unwrap_or_default() } else { &content };
        let (track, mark) = read_marked(&mut bytes)?;
        let (&[high, low, flags], frame) = bytes.split_first_chunk().context("a block is cut off")?;
        let time = self.cluster.1.saturating_add(i16::from_be_bytes([high, low]).into());
        let group = (id == GROUP).then(|| without(&content, &[BLOCK]));
        Ok(Item::Block(Block { track: track & (mark - 1), time, flags, frame: frame.into(), group }))
    }
}

impl Iterator for Items {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        self.read().transpose()
    }
}

impl Block {
    pub fn is_key(&self) -> bool {
        self.group.as_ref().map_or(self.flags & KEY_FRAME != 0, |group| child(group, REFERENCE).is_none())
    }

    /// What lies beside the frame and is not the codec's own, which has the ID 1. Matroska leaves the others free.
    pub fn additions(&self) -> impl Iterator<Item = &[u8]> {
        let all = self.group.as_ref().and_then(|group| child(group, ADDITIONS)).unwrap_or_default();
        let others = children(all).filter(|(_, more)| child(more, ADDITION_ID).map(value) > Some(1));
        others.filter_map(|(_, more)| child(more, ADDITIONAL))
    }

    /// Only a group has room for a `message`. It has no flag for key frames: the others name a frame `before` them.
    pub fn add(&mut self, message: &[u8], before: i64) {
        let reference = (!self.is_key()).then(|| number(REFERENCE, (before - self.time) as u64));
        let more = element(MORE, &[number(ADDITION_ID, REGISTERED), element(ADDITIONAL, message)].concat());
        self.group.get_or_insert(reference.unwrap_or_default()).extend(element(ADDITIONS, &more));
        self.flags &= !(KEY_FRAME | 1);
    }

    /// As an element of a cluster that has this `time`.
    pub fn element(&self, time: i64) -> Vec<u8> {
        let time = self.time.saturating_sub(time).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        let content = [&marked(self.track)[..], &time.to_be_bytes(), &[self.flags], &self.frame].concat();
        match &self.group {
            Some(rest) => element(GROUP, &[&element(BLOCK, &content), &rest[..]].concat()),
            None => element(SIMPLE_BLOCK, &content),
        }
    }
}
