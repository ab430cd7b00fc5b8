//! Tells a damaged video from a whole one, and counts the frames that it lacks.

use log::{info, warn};

use crate::files::ffmpeg::{Probe, quotient, summary};

/// The times of the frames that came, in microseconds.
pub struct Timeline {
    period: f64,
    span: Option<[i64; 2]>,
    frames: u64,
    gaps: u64,
    skipped: u64,
}

impl Timeline {
    pub fn new(rate: [u32; 2]) -> Self {
        Self { period: 1e6 / quotient(rate), span: None, frames: 0, gaps: 0, skipped: 0 }
    }

    pub fn add(&mut self, time: i64) {
        let [first, last] = self.span.unwrap_or([time; 2]);
        // With pulldown, a frame may last one and a half periods.
        let skipped = ((time - last) as f64 / self.period - 0.75) as u64;
        (self.span, self.frames) = (Some([first, time]), self.frames + 1);
        (self.gaps, self.skipped) = (self.gaps + skipped.min(1), self.skipped + skipped);
    }

    /// `messages` are the decoder's.
    pub fn report(&self, name: &str, source: &Probe, messages: &[String]) {
        let packets = source.packets(source.index);
        let frames_in = |seconds: f64| (seconds * 1e6 / self.period).round() as u64;
        let cut_off = source.frames_cut_off();
        if let Some(count) = cut_off {
            warn!("{name}: it is cut off: {} at its end", are_missing(count));
        }
        // ffmpeg closes long gaps before we see them, and the packets show none that the decoder leaves.
        let inside = self.skipped.max(if source.is_broadcast() { frames_in(packets.gap_time) } else { 0 });
        let is_steady = self.gaps.max(packets.gaps) <= 1 + self.frames / 20;
        let causes: Vec<_> = messages.iter().chain(source.complaint()).cloned().collect();
        if causes.is_empty() {
            match (inside > 0 && is_steady, source.is_broadcast()) {
                (true, true) => warn!("{name}: it is damaged: {}", are_missing(inside)),
                // Other files may vary their rate on purpose.
                (true, false) => {
                    info!("{name}: it has gaps, which are kept: at a steady rate, {}", are_missing(inside))
                }
                _ => {}
            }
            return;
        }
        // Those at either end that could not be decoded. A packet may hold only a field, so both counts are bounds.
        let stored = packets.start.zip(packets.end).map_or(0, |(start, end)| frames_in(end - start));
        let at_ends = stored.saturating_sub(self.frames + inside).min(packets.count.saturating_sub(self.frames));
        match inside + at_ends {
            0 => warn!("{name}: it is damaged or cut off, so frames may be marred: {}", summary(&causes)),
            count => {
                warn!("{name}: it is damaged: {}, and others may be marred: {}", are_missing(count), summary(&causes))
            }
        }
    }
}

fn are_missing(count: u64) -> String {
    if count == 1 { "1 frame is missing".into() } else { format!("{count} frames are missing") }
}
