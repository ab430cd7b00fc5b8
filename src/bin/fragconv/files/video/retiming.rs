//! Which of the source's frames each of a result's shows, after filters that drop, repeat or move frames in time.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::files::ffmpeg::{escaped_url, printed_time};
use crate::files::output::Output;

/// A filter can give a frame only fixed metadata, so each bit of its time in milliseconds takes one.
const BITS: u32 = 30;
/// Added to that time, so that only a frame that a filter has made has no bit set.
const OFFSET: i64 = 1000;
/// Where the source runs so many microseconds ahead between two frames, a scene has been cut out.
const CUT: i64 = 1_000_000;

/// The file in which ffmpeg lists the frames that leave its filters.
pub struct FrameLog {
    file: Output,
}

/// All times are microseconds from the start of the part that was asked for.
pub struct Retiming {
    /// For each frame, of which there is at least one: its time in the result, and in the source.
    frames: Vec<[i64; 2]>,
}

impl FrameLog {
    pub fn new() -> Result<Self> {
        Ok(Self { file: Output::temporary("frames")? })
    }

    pub fn around(&self, filters: &str) -> OsString {
        let add = |bit| format!("metadata=add:key=fragconv{bit}:value={bit}");
        let marks = (0..BITS).map(|at| format!("{}:enable='bitand(t*1000+{OFFSET}.5,{})',", add(1 << at), 1 << at));
        let graph = format!("{}{filters},settb=AVTB,{},metadata=print:file=", marks.collect::<String>(), add(0));
        OsString::from_iter([graph.into(), escaped_url(self.file.being_written())])
    }

    pub fn read(&self) -> Result<Retiming> {
        let mut frames: Vec<[i64; 2]> = Vec::new();
        for line in BufReader::new(File::open(self.file.being_written())?).lines() {
            let line = line?;
            if let Some(time) = printed_time(&line) {
                frames.push([time.parse().ok().context("the filters in --encoder-args give a frame no time")?, 0]);
            } else if let Some((_, bit)) = line.strip_prefix("fragconv").and_then(|rest| rest.split_once('='))
                && let Some([_, bits]) = frames.last_mut()
            {
                *bits += bit.parse::<i64>()?;
            }
        }
        // A frame that a filter has made stands for the one before it.
        let mut last = frames.iter().map(|frame| frame[1]).find(|&bits| bits > 0).unwrap_or(OFFSET);
        for [_, bits] in &mut frames {
            last = if *bits > 0 { *bits } else { last };
            *bits = (last - OFFSET) * 1000;
        }
        ensure!(!frames.is_empty(), "no frame is left after the filters in --encoder-args");
        Ok(Retiming { frames })
    }
}

impl Retiming {
    /// The time of the result's first frame.
    pub fn origin(&self) -> i64 {
        self.frames[0][0]
    }

    pub fn goes_back(&self) -> bool {
        !self.frames.is_sorted_by_key(|frame| frame[1])
    }

    /// For the result's frame at `time`: the time of the source's that it shows, and those that it stands for.
    /// Of a frame that is repeated, only the last copy stands for any.
    pub fn in_source(&self, time: i64, period: i64) -> (i64, Range<i64>) {
        // A container rounds the times.
        let later = self.frames.partition_point(|frame| frame[0] < time).min(self.frames.len() - 1);
        let earlier = later.saturating_sub(1);
        let at = if time - self.frames[earlier][0] < self.frames[later][0] - time { earlier } else { later };
        let step = |[from, to]: &[[i64; 2]; 2]| Some(to[1] - from[1]).filter(|&step| step < to[0] - from[0] + CUT);
        let length = match self.frames[at..].first_chunk() {
            Some(pair) => step(pair).unwrap_or(period),
            // The last frame lasts as long as the one before it.
            None => self.frames.last_chunk().and_then(step).unwrap_or(0).max(period),
        };
        // A lower rate may have dropped the very first.
        let shown = self.frames[at][1];
        (shown, if at == 0 { (shown - length.max(period)).max(shown.min(0)) } else { shown }..shown + length)
    }
}
