//! Cuts a part out of an MP4 or QuickTime track, whatever its samples are.

use std::ops::Range;

use anyhow::{Context, Result};
use mp4_atom::{Atom, Elst, ElstEntry, Mdhd, Stsc, StscEntry, Stss, StszSamples, Tkhd};

use super::track::{Track, edited, encoded, table};
use crate::files::boxes::{Boxes, boxed};

/// The part in these microseconds, unless it is empty. It has only the samples that are needed, from the last key frame
/// on, and its edit list hides what of those lies outside.
pub fn cut(track: &Track, times: Range<i64>) -> Result<Option<Track>> {
    let rate = track.rate()?;
    let ticks = |time: u64| (time as f64 * rate / 1e6).round() as u64;
    let (mut edits, mut next) = (Vec::new(), 0_i64);
    for edit in track.edits()? {
        let start = next;
        next = start.saturating_add((edit.segment_duration as f64 * 1e6 / track.scale as f64).round() as i64);
        let (from, to) = (start.max(times.start), next.min(times.end));
        let media_time = edit.media_time.map(|time| time.saturating_add(ticks((from - start) as u64)));
        edits.extend((from < to).then(|| ElstEntry { segment_duration: (to - from) as u64, media_time, ..edit }));
    }
    let shown = edits.iter().filter_map(|edit| {
        edit.media_time.map(|time| (time as i64, time.saturating_add(ticks(edit.segment_duration)) as i64))
    });
    let (from, to) = shown.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).unwrap_or((0, i64::MIN));
    let mut wanted = track.timing()?.enumerate().filter_map(|(at, sample)| {
        (sample.shown < to && sample.shown.saturating_add(sample.length.max(1).into()) > from).then_some(at)
    });
    let Some(first) = wanted.next() else { return Ok(None) };
    let (table, end) = (table(&track.trak), wanted.last().unwrap_or(first) + 1);
    let key =
        table.find::<Stss>()?.and_then(|keys| keys.entries.into_iter().filter(|&key| key as usize <= first + 1).max());
    let kept = key.map_or(first, |key| key.saturating_sub(1) as usize)..end;

    let (mut chunks, mut runs, old) = (Vec::new(), Vec::new(), table.get::<Stsc>()?.entries);
    for (number, (start, samples)) in (1..).zip(&track.chunks) {
        let (first, end) = (samples.start.max(kept.start), samples.end.min(kept.end));
        if first < end {
            chunks.push((start + track.bytes(samples.start..first), first - kept.start..end - kept.start));
            let run = old[..old.partition_point(|run| run.first_chunk <= number)].last().cloned().unwrap_or_default();
            runs.push(StscEntry { first_chunk: chunks.len() as u32, samples_per_chunk: (end - first) as u32, ..run });
        }
    }
    runs.dedup_by_key(|run| (run.samples_per_chunk, run.sample_description_index));
    let skipped = track.timing()?.nth(kept.start).map_or(0, |sample| sample.decoded as u64);
    edits.iter_mut().flat_map(|edit| &mut edit.media_time).for_each(|time| *time = time.saturating_sub(skipped));
    let length = track.timing()?.take(kept.end).skip(kept.start).map(|sample| u64::from(sample.length)).sum();
    let duration = edits.iter().map(|edit| edit.segment_duration).sum();
    let edts = boxed(b"edts", &encoded(&Elst { entries: edits })?.unwrap_or_default());

    let others = Boxes::of(&track.trak).0.into_iter().filter(|(kind, _)| kind != b"edts");
    let others: Vec<_> = others.flat_map(|(kind, body)| boxed(&kind, body)).collect();
    let trak = edited(&others, &mut |kind, mut body| match kind {
        b"tkhd" => {
            Ok(encoded(&Tkhd { duration, ..Tkhd::decode_body(&mut body)? })?.map(|it| [&it[..], &edts].concat()))
        }
        b"mdhd" => encoded(&Mdhd { duration: length, ..Mdhd::decode_body(&mut body)? }),
        b"stsc" => encoded(&Stsc { entries: runs.clone() }),
        b"stts" | b"ctts" | b"sbgp" | b"stss" | b"stps" | b"sdtp" => {
            Ok(Some(boxed(kind, &rows(kind, body, &kept).context("a table is cut off")?)))
        }
        // Hints about each sample, which players do without.
        b"cslg" | b"csgp" | b"padb" | b"stdp" | b"stsh" | b"subs" => Ok(Some(Vec::new())),
        _ => Ok(None),
    })?;
    let sizes = match &track.sizes {
        &StszSamples::Identical { size, .. } => StszSamples::Identical { size, count: kept.len() as u32 },
        StszSamples::Different { sizes } => StszSamples::Different { sizes: sizes[kept].into() },
    };
    Ok(Some(Track { file: track.file.clone(), trak, scale: 1_000_000, sizes, chunks }))
}

/// What a table says of the samples that are `kept`.
fn rows(kind: &[u8; 4], body: &[u8], kept: &Range<usize>) -> Option<Vec<u8>> {
    let (start, rest) = body.split_at_checked(if kind == b"sbgp" { 8 + 4 * usize::from(*body.first()?) } else { 4 })?;
    if kind == b"sdtp" {
        return Some([start, rest.get(kept.clone())?].concat());
    }
    let numbers: Vec<_> = rest.get(4..)?.as_chunks().0.iter().map(|&it| u32::from_be_bytes(it) as usize).collect();
    let rows: Vec<_> = if matches!(kind, b"stss" | b"stps") {
        numbers.iter().filter(|&&it| it > kept.start && it <= kept.end).map(|it| vec![it - kept.start]).collect()
    } else {
        // Each is a count of samples, and what they have in common.
        let runs = numbers.as_chunks().0.iter().scan(0_usize, |next, &[count, value]| {
            let first = std::mem::replace(next, next.saturating_add(count));
            Some(vec![kept.end.min(*next).saturating_sub(kept.start.max(first)), value])
        });
        runs.filter(|run| run[0] > 0).collect()
    };
    let numbers = [rows.len()].into_iter().chain(rows.into_iter().flatten());
    Some(start.iter().copied().chain(numbers.flat_map(|it| (it as u32).to_be_bytes())).collect())
}
