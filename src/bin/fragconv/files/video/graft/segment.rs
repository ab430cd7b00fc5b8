//! Writes a Matroska or WebM file of ffmpeg's again, with other frames and more tracks. Its times are milliseconds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::iter::Peekable;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::blocks::{Block, Item, Items};
use super::movie::Change;
use crate::files::output;
use crate::files::video::ebml::{
    CLUSTER, EBML, INFO, SEGMENT, TIMESTAMP, TRACK_ENTRY, TRACK_NUMBER, TRACK_UID, TRACKS, VIDEO, child, children,
    edited, element, head, number, value, without,
};

const CUES: u32 = 0x1c53_bb6b;
/// The info, the chapters, the attachments and the tags.
const COPIED: [u32; 4] = [INFO, 0x1043_a770, 0x1941_a469, 0x1254_c367];

pub type Blocks<'a> = Box<dyn Iterator<Item = Result<Block>> + 'a>;

pub struct Additions<'a> {
    /// Elements for the first track's entry, and for the description of its video.
    pub entry: Vec<u8>,
    pub video: Vec<u8>,
    /// Each one's entry and blocks. On their clock, the first frame has the time `origin`.
    pub tracks: Vec<(&'a [u8], Blocks<'a>)>,
    pub origin: i64,
}

pub fn write(path: &Path, additions: Additions, mut change: Option<Change>) -> Result<()> {
    let (mut file, mut parts, mut times) = (File::open(path)?, BTreeMap::new(), Vec::new());
    let mut content = |place: Option<&Range<u64>>| {
        let (place, mut bytes) = (place.cloned().unwrap_or_default(), Vec::new());
        file.seek(SeekFrom::Start(place.start))?;
        (&file).take(place.end - place.start).read_to_end(&mut bytes).map(|_| bytes)
    };
    let (mut tracks, mut numbers) = (Vec::new(), Vec::new());
    for item in Items::open(path)? {
        match item? {
            Item::Other(TRACKS, place) => {
                tracks = content(Some(&place))?;
                numbers = children(&tracks).filter_map(|entry| child(entry.1, TRACK_NUMBER).map(value)).collect();
            }
            Item::Other(id, place) => drop(parts.insert(id, place)),
            Item::Block(block) if Some(&block.track) == numbers.first() => times.push(block.time),
            _ => {}
        }
    }
    times.sort_unstable();
    let (&first, free) = (times.first().context("it has no frame")?, numbers.iter().max().unwrap_or(&0) + 1);
    let (tracks, mut guests) = (entries(&tracks, &additions, free), Vec::new());
    for (track, (_, blocks)) in (free..).zip(additions.tracks) {
        // ffmpeg may have moved all times, so that none is negative.
        let moved =
            move |block: Block| Block { track, time: block.time.saturating_add(first - additions.origin), ..block };
        guests.push((Box::new(blocks.map(move |block| block.map(moved))) as Blocks).peekable());
    }

    output::write_whole(path, |sink| {
        let doc_type_version = 0x4287;
        sink.write_all(&element(
            EBML,
            &[without(&content(parts.get(&EBML))?, &[doc_type_version]), number(doc_type_version, 4)].concat(),
        ))?;
        let mut ids: Vec<_> = COPIED.into_iter().chain([CUES]).filter(|id| parts.contains_key(id)).collect();
        ids.insert(1, TRACKS);
        let mut places: Vec<_> = ids.iter().map(|&id| (id, 0)).collect();
        let opening = sink.stream_position()?;
        sink.write_all(&head(SEGMENT, 0))?;
        let mut clusters = Clusters { start: sink.stream_position()?, sink: &mut *sink, open: None, guests };
        clusters.sink.write_all(&seek_head(&places))?;
        for (id, place) in places.iter_mut().filter(|place| place.0 != CUES) {
            *place = clusters.position()?;
            let own = if *id == TRACKS { tracks.clone() } else { content(parts.get(id))? };
            clusters.sink.write_all(&element(*id, &own))?;
        }

        let (mut moved, mut before) = (BTreeMap::new(), first);
        for item in Items::open(path)? {
            match item? {
                Item::Cluster(place, time) => {
                    clusters.add_guests(time)?;
                    moved.insert(place, clusters.begin(time)?);
                }
                Item::Block(mut block) => {
                    if let Some(change) = change.as_mut().filter(|_| block.track == numbers[0]) {
                        let since = |time: i64| 1000 * (time - first);
                        let next = times.get(times.partition_point(|&other| other <= block.time)).copied();
                        let beside = change(&mut block.frame, since(block.time), next.map(since))?;
                        beside.iter().for_each(|message| block.add(message, before));
                        before = block.time;
                    }
                    clusters.add_guests(block.time)?;
                    clusters.add(&block)?;
                }
                Item::Other(..) => {}
            }
        }
        clusters.add_guests(i64::MAX)?;
        clusters.end()?;
        if let Some((CUES, place)) = places.last_mut() {
            *place = clusters.position()?;
            clusters.sink.write_all(&element(CUES, &cues(&content(parts.get(&CUES))?, &moved)))?;
        }
        let length = clusters.position()?;
        sink.seek(SeekFrom::Start(opening))?;
        Ok(sink.write_all(&[head(SEGMENT, length), seek_head(&places)].concat())?)
    })
}

/// The new tracks have the numbers from `free` on.
fn entries(tracks: &[u8], additions: &Additions, free: u64) -> Vec<u8> {
    let mut is_first = true;
    let own = edited(tracks, |id, entry| {
        (id == TRACK_ENTRY && std::mem::take(&mut is_first)).then(|| {
            let entry = edited(entry, |id, video| match id {
                VIDEO => Some(element(id, &[video, &additions.video].concat())),
                _ => child(&additions.entry, id).map(|_| Vec::new()),
            });
            element(id, &[&entry[..], &additions.entry].concat())
        })
    });
    let more = (free..).zip(&additions.tracks).flat_map(|(track, (entry, _))| {
        element(TRACK_ENTRY, &[&number(TRACK_NUMBER, track), &number(TRACK_UID, track), *entry].concat())
    });
    own.into_iter().chain(more).collect()
}

/// It has the same length whatever the places are.
fn seek_head(places: &[(u32, u64)]) -> Vec<u8> {
    let [seek_head, seek, seek_id, position] = [0x114d_9b74, 0x4dbb, 0x53ab, 0x53ac];
    let one = |&(id, place): &(u32, u64)| {
        element(seek, &[element(seek_id, &id.to_be_bytes()), number(position, place)].concat())
    };
    element(seek_head, &places.iter().flat_map(one).collect::<Vec<_>>())
}

/// They lead to where the clusters have `moved`. A place inside a cluster need not be given.
fn cues(old: &[u8], moved: &BTreeMap<u64, u64>) -> Vec<u8> {
    let [track_positions, cluster_position, relative_position] = [0xb7, 0xf1, 0xf0];
    let place = |id, old: &[u8]| Some(number(id, *moved.get(&value(old)).filter(|_| id == cluster_position)?));
    let positions = |id, old: &[u8]| {
        (id == track_positions).then(|| element(id, &edited(&without(old, &[relative_position]), place)))
    };
    edited(old, |id, point| Some(element(id, &edited(point, positions))))
}

struct Clusters<'a, W> {
    sink: W,
    /// Where the segment's content starts.
    start: u64,
    /// Where the last one starts, and its time.
    open: Option<(u64, i64)>,
    guests: Vec<Peekable<Blocks<'a>>>,
}

impl<W: Write + Seek> Clusters<'_, W> {
    fn position(&mut self) -> io::Result<u64> {
        Ok(self.sink.stream_position()? - self.start)
    }

    /// Returns its position.
    fn begin(&mut self, time: i64) -> io::Result<u64> {
        self.end()?;
        let place = self.position()?;
        self.open = Some((place, time));
        self.sink.write_all(&[head(CLUSTER, 0), number(TIMESTAMP, time as u64)].concat()).map(|()| place)
    }

    fn end(&mut self) -> io::Result<()> {
        let Some((place, _)) = self.open.take() else { return Ok(()) };
        let length = self.position()? - place - head(CLUSTER, 0).len() as u64;
        self.sink.seek(SeekFrom::Start(self.start + place))?;
        self.sink.write_all(&head(CLUSTER, length))?;
        self.sink.seek(SeekFrom::End(0)).map(drop)
    }

    fn add(&mut self, block: &Block) -> io::Result<()> {
        if self.open.is_none_or(|(_, time)| block.time.saturating_sub(time) > i16::MAX.into()) {
            self.begin(block.time.max(0))?;
        }
        self.sink.write_all(&block.element(self.open.unwrap_or_default().1))
    }

    /// Those of the new tracks' blocks that come before `end`, in the order of time.
    fn add_guests(&mut self, end: i64) -> Result<()> {
        let due = |blocks: &mut Peekable<Blocks>| Some(blocks.peek()?.as_ref().map_or(i64::MIN, |block| block.time));
        while let Some((time, at)) = self.guests.iter_mut().zip(0..).filter_map(|(it, at)| Some((due(it)?, at))).min()
            && time < end
            && let Some(block) = self.guests[at].next()
        {
            self.add(&block?)?;
        }
        Ok(())
    }
}
