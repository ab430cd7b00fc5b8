//! Takes each frame through the work, and into any of the three formats. Every frame covers the whole canvas.

use std::io::Write;

use anyhow::{Context, Result};
use fragconv::{Pending, Picture};
use image::{Delay, DynamicImage};
use img_parts::webp::{CHUNK_ANIM, CHUNK_ANMF};

use super::Animation;
use crate::files::picture::encode::{self, Tags, riff_chunk, triples};
use crate::files::picture::recolour::recolour;
use crate::files::picture::write::fit;
use crate::files::picture::{Format, palette};
use crate::support::overlap::overlap;
use crate::support::progress;

/// In hundredths of a second. Viewers show a GIF's frame with a shorter delay for a tenth.
const SHORTEST_GIF_DELAY: u32 = 2;
const STRETCHED_MS: u32 = 100;

impl Animation {
    /// Writes every frame as `work` returns it, at `size`. Returns a sentence for each thing that `format` lacks.
    pub fn convert(
        &self,
        format: Format,
        size: [usize; 2],
        sink: impl Write + Send,
        work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
    ) -> Result<Vec<String>> {
        let (size, mut losses, metadata) = (size.map(|side| side as u32), self.metadata.losses(format), &self.metadata);
        match format {
            Format::Gif => {
                let mut encoder = encode::start_gif(size, Some(self.plays), metadata, sink)?;
                let (mut clock, mut all_exact, mut owed, mut left) = (Clock::new(10.0), true, 0, self.count);
                let is_gif = metadata.format == Some(Format::Gif);
                self.each_frame(format, &mut losses, work, |image, _, delay| {
                    (owed, left) = (owed + clock.ticks(delay), left - 1);
                    // A frame that is too brief gives its time to the next.
                    let least = if is_gif { 0 } else { SHORTEST_GIF_DELAY };
                    if owed < least && left > 0 {
                        return Ok(());
                    }
                    let (mut frame, exact) = palette::frame(&image.into_rgba8());
                    all_exact &= exact;
                    frame.delay = std::mem::take(&mut owed).max(least).try_into().unwrap_or(u16::MAX);
                    frame.dispose =
                        if self.has_alpha { gif::DisposalMethod::Background } else { gif::DisposalMethod::Keep };
                    Ok(encoder.write_frame(&frame)?)
                })?;
                encoder.into_inner()?;
                // A GIF's owner knows that.
                losses.extend((!all_exact && !is_gif).then(|| palette::LOSS.into()));
            }
            Format::Png => {
                // The first result tells what kind of pixels there are.
                let (mut sink, mut writer) = (Some(sink), None);
                self.each_frame(format, &mut losses, work, |image, profile, delay| {
                    if let Some(sink) = sink.take() {
                        let (tags, counts) = (Tags { profile: profile.as_deref(), metadata }, [self.count, self.plays]);
                        writer = Some(encode::start_png(size, image.color(), Some(counts), tags, sink)?);
                    }
                    let (writer, (above, below)) = (writer.as_mut().expect("it has been started"), in_seconds(delay));
                    writer.set_frame_delay(above, below)?;
                    Ok(writer.write_image_data(&encode::big_endian(&image))?)
                })?;
                writer.map(png::Writer::finish).transpose()?;
            }
            _ => {
                const LONGEST_DELAY: u32 = 0xff_ffff;
                const NO_BLENDING: u8 = 2;
                let plays = u16::try_from(self.plays).unwrap_or(u16::MAX).to_le_bytes();
                let (mut body, mut clock, mut profile) =
                    (vec![riff_chunk(CHUNK_ANIM, [&[0; 4], &plays[..]].concat())], Clock::new(1.0), None);
                self.each_frame(format, &mut losses, work, |image, its_profile, delay| {
                    let place = triples([0, 0, size[0] - 1, size[1] - 1, clock.ticks(delay).min(LONGEST_DELAY)]);
                    let pixels = encode::webp_pixels(&image)?.encoder().bytes();
                    body.push(riff_chunk(CHUNK_ANMF, [&place[..], &[NO_BLENDING], &pixels].concat()));
                    profile = its_profile;
                    Ok(())
                })?;
                encode::webp(body, size, self.has_alpha, Tags { profile: profile.as_deref(), metadata }, sink)?;
            }
        }
        Ok(losses)
    }

    /// `write` gets each result as `format` stores it, with its profile.
    fn each_frame(
        &self,
        format: Format,
        losses: &mut Vec<String>,
        mut work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
        mut write: impl FnMut(DynamicImage, Option<Vec<u8>>, Delay) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut frames, bar) = (self.frames()?, progress::bar(Some(self.count.into()), "frames"));
        // Between a GIF and another format, a delay that viewers stretch is written as they show it.
        let stretched_below_ms = match (self.metadata.format == Some(Format::Gif), format == Format::Gif) {
            (true, false) => f64::from(10 * SHORTEST_GIF_DELAY),
            (false, true) => f64::MIN_POSITIVE,
            _ => 0.0,
        };
        overlap(
            1..=self.count,
            |number| {
                let frame = frames.next().expect("there are as many frames as numbers");
                let place = move || format!("frame {number}");
                let (pending, delay) =
                    frame.and_then(|(frame, delay)| Ok((work(&frame)?, delay))).with_context(place)?;
                Ok(move || Ok((pending.collect().with_context(place)?, delay)))
            },
            |(frame, delay)| {
                bar.inc(1);
                let (frame, profile) = recolour(frame, self.profile.as_deref(), &self.metadata, format, losses)?;
                let is_stretched = milliseconds(delay) < stretched_below_ms;
                let delay = if is_stretched { Delay::from_numer_denom_ms(STRETCHED_MS, 1) } else { delay };
                write(fit(frame, format, self.has_alpha, losses), profile, delay)
            },
        )
    }
}

fn milliseconds(delay: Delay) -> f64 {
    let (above, below) = delay.numer_denom_ms();
    f64::from(above) / f64::from(below)
}

/// The nearest fraction of two 16-bit numbers, which is exact for any delay that came from one.
fn in_seconds(delay: Delay) -> (u16, u16) {
    let (above, below) = delay.numer_denom_ms();
    let (above, below) = (u64::from(above), u64::from(below) * 1000);
    let (mut divisor, mut rest) = (below, above);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let divisor = divisor.max(above.max(below).div_ceil(u16::MAX.into()));
    ((above / divisor) as u16, (below / divisor).max(1) as u16)
}

/// Rounds delays to a format's tick so that the errors do not add up.
struct Clock {
    tick_ms: f64,
    elapsed_ms: f64,
}

impl Clock {
    fn new(tick_ms: f64) -> Self {
        Self { tick_ms, elapsed_ms: 0.0 }
    }

    fn ticks(&mut self, delay: Delay) -> u32 {
        let before = (self.elapsed_ms / self.tick_ms).round();
        self.elapsed_ms += milliseconds(delay);
        ((self.elapsed_ms / self.tick_ms).round() - before) as u32
    }
}
