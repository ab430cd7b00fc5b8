//! Tells a damaged video from a whole one, and counts the frames that it lacks.

use std::collections::BTreeMap;

use log::{info, warn};

use super::ending::{Ending, ending};
use crate::files::ffmpeg::{Probe, summary};

/// The times of the frames that came, in microseconds.
#[derive(Default)]
pub struct Timeline {
    last: Option<i64>,
    /// For each whole number of milliseconds between two frames: how often, and their exact sum in seconds.
    intervals: BTreeMap<i64, (u64, f64)>,
}

impl Timeline {
    pub fn add(&mut self, time: i64) {
        if let Some(last) = self.last.replace(time) {
            let (count, sum) = self.intervals.entry((time - last) / 1000).or_default();
            (*count, *sum) = (*count + 1, *sum + (time - last) as f64 / 1e6);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// `messages` are the decoder's.
    pub fn report(&self, name: &str, source: &Probe, messages: &[String]) {
        let (packets, all) = (source.packets(source.index), || self.intervals.values().copied());
        // The usual one, since a header's rate may count fields.
        let period = all().rev().max_by_key(|each| each.0).map_or(f64::INFINITY, |(count, sum)| sum / count as f64);
        let frames_in = |seconds: f64| (seconds / period).round() as u64;
        match ending(source) {
            Ending::Whole => {}
            Ending::Lacks(count) => warn!("{name}: it is cut off: {} at its end", are_missing(count)),
            Ending::Abrupt => warn!("{name}: it is cut off, and does not say how many frames were to follow"),
        }

        // With pulldown, a frame lasts up to one and a half periods.
        let gaps = || all().filter(|&(count, sum)| sum > 1.75 * period * count as f64);
        let lack = |(count, sum): (u64, f64)| sum - period * count as f64;
        // Where times are guessed, a gap is soon made up for.
        let skipped = frames_in(gaps().map(lack).sum()).min(frames_in(all().map(lack).sum::<f64>() + period / 4.0));
        // ffmpeg closes long gaps before we see them, and the packets show none that the decoder leaves.
        let inside = skipped.max(if source.is_broadcast() { frames_in(packets.gap_time) } else { 0 });
        let frames = 1 + all().map(|each| each.0).sum::<u64>();
        let causes: Vec<_> = messages.iter().chain(source.complaint()).cloned().collect();
        if causes.is_empty() {
            let is_steady = gaps().map(|each| each.0).sum::<u64>() <= 1 + frames / 20;
            match (inside, source.is_broadcast()) {
                (1.., true) if is_steady => warn!("{name}: it is damaged: {}", are_missing(inside)),
                // Other files may vary their rate on purpose.
                (2.., false) if is_steady => {
                    info!("{name}: its gaps are kept: at a steady rate, {}", are_missing(inside))
                }
                _ => {}
            }
            return;
        }
        // Those at either end that could not be decoded. A packet may hold only a field, so both counts are bounds.
        let stored = packets.start.zip(packets.end).map_or(0, |(start, end)| frames_in(end - start));
        let at_ends = stored.saturating_sub(frames + inside).min(packets.count.saturating_sub(frames));
        let causes = summary(&causes);
        match inside + at_ends {
            0 => warn!("{name}: it is damaged or cut off, so frames may be marred: {causes}"),
            count => warn!("{name}: it is damaged: {}, and others may be marred: {causes}", are_missing(count)),
        }
    }
}

/// For a job that has read only a part of the video, and so cannot count its frames.
pub fn report_messages(name: &str, messages: &[String]) {
    if !messages.is_empty() {
        warn!("{name}: it is damaged or cut off, so frames may be marred: {}", summary(messages));
    }
}

fn are_missing(count: u64) -> String {
    if count == 1 { "1 frame is missing".into() } else { format!("{count} frames are missing") }
}
