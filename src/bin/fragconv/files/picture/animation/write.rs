//! Takes each frame through the work, and into any of the three formats. Every frame covers the whole canvas.

use std::io::Write;

use anyhow::{Context, Result};
use fragconv::{Pending, Picture};
use image::{ColorType, Delay, DynamicImage};
use img_parts::webp::{CHUNK_ANIM, CHUNK_ANMF};

use super::Animation;
use crate::files::picture::encode::{self, Tags, riff_chunk, triples};
use crate::files::picture::write::fit_profile;
use crate::files::picture::{Format, into_image, palette};
use crate::support::overlap::overlap;
use crate::support::progress;

impl Animation {
    /// Writes every frame as `work` returns it, at `size`. Returns a sentence for each thing that `format` lacks.
    pub fn convert(
        &self,
        format: Format,
        size: [usize; 2],
        mut sink: impl Write + Send,
        work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
    ) -> Result<Vec<String>> {
        let (size, mut losses) = (size.map(|side| side as u32), self.metadata.losses(format));
        let profile = self.profile.clone().and_then(|profile| fit_profile(profile, true, format, &mut losses));
        let tags = Tags { profile: profile.as_deref(), metadata: &self.metadata };
        match format {
            Format::Gif => {
                let mut encoder = gif::Encoder::new(&mut sink, size[0] as u16, size[1] as u16, &[])?;
                let repeats = self.plays.checked_sub(1).map(|repeats| repeats.try_into().unwrap_or(u16::MAX));
                encoder.set_repeat(repeats.map_or(gif::Repeat::Infinite, gif::Repeat::Finite))?;
                let (mut clock, mut all_exact) = (Clock::new(10.0), true);
                self.each_frame(work, |image, delay| {
                    let (mut frame, exact) = palette::frame(&image.into_rgba8());
                    all_exact &= exact;
                    frame.delay = clock.ticks(delay).try_into().unwrap_or(u16::MAX);
                    frame.dispose =
                        if self.has_alpha { gif::DisposalMethod::Background } else { gif::DisposalMethod::Keep };
                    Ok(encoder.write_frame(&frame)?)
                })?;
                encoder.into_inner()?;
                // A GIF's owner knows that.
                losses.extend((!all_exact && self.format != Format::Gif).then(|| palette::LOSS.into()));
            }
            Format::Png => {
                let colour = if self.has_alpha { ColorType::Rgba8 } else { ColorType::Rgb8 };
                let mut writer = encode::start_png(size, colour, Some([self.frames, self.plays]), tags, sink)?;
                self.each_frame(work, |image, delay| {
                    let (above, below) = in_seconds(delay);
                    writer.set_frame_delay(above, below)?;
                    Ok(writer.write_image_data(image.as_bytes())?)
                })?;
                writer.finish()?;
            }
            _ => {
                const LONGEST_DELAY: u32 = 0xff_ffff;
                const NO_BLENDING: u8 = 2;
                let plays = u16::try_from(self.plays).unwrap_or(u16::MAX).to_le_bytes();
                let (mut body, mut clock) =
                    (vec![riff_chunk(CHUNK_ANIM, [&[0; 4], &plays[..]].concat())], Clock::new(1.0));
                self.each_frame(work, |image, delay| {
                    let place = triples([0, 0, size[0] - 1, size[1] - 1, clock.ticks(delay).min(LONGEST_DELAY)]);
                    let pixels = encode::webp_pixels(&image)?.encoder().bytes();
                    body.push(riff_chunk(CHUNK_ANMF, [&place[..], &[NO_BLENDING], &pixels].concat()));
                    Ok(())
                })?;
                encode::webp(body, size, self.has_alpha, tags, sink)?;
            }
        }
        Ok(losses)
    }

    fn each_frame(
        &self,
        mut work: impl FnMut(&Picture) -> Result<Pending<Picture>>,
        mut write: impl FnMut(DynamicImage, Delay) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut frames, bar) = (self.decoded()?, progress::bar(Some(self.frames.into()), "frames"));
        overlap(
            1..=self.frames,
            // The decoders cannot move to another thread.
            |number| {
                let frame = frames.next().expect("there are as many frames as numbers");
                let place = move || format!("frame {number}");
                let (pending, delay) =
                    frame.and_then(|(frame, delay)| Ok((work(&frame)?, delay))).with_context(place)?;
                Ok(move || Ok((pending.collect().with_context(place)?, delay)))
            },
            |(frame, delay)| {
                bar.inc(1);
                let image = into_image(frame);
                write(if self.has_alpha { image.into_rgba8().into() } else { image.into_rgb8().into() }, delay)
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
