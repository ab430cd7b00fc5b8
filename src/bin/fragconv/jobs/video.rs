//! The flags for video, which `upscale`, `filter` and `run` share.

use anyhow::Result;

use crate::files::video::{Deinterlace, Span, Wishes};
use crate::support::errors::usage;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Video")]
pub struct VideoArgs {
    /// Start at this time, in seconds or as [HH:]MM:SS
    #[arg(long, value_name = "TIME", value_parser = microseconds)]
    start: Option<i64>,
    /// Stop after so long
    #[arg(long, value_name = "TIME", value_parser = microseconds)]
    duration: Option<i64>,
    /// The colour matrix of a video that is read [default: as tagged, else by its size]
    #[arg(long, value_name = "NAME")]
    matrix: Option<MatrixName>,
    /// Make whole frames of a video's fields [default: auto, by what the frames hold]
    #[arg(long, value_name = "WHEN")]
    deinterlace: Option<Deinterlace>,
    /// Stretch a video whose pixels are not square, such as a DVD's, so that they are
    #[arg(long)]
    square_pixels: bool,
    /// More of ffmpeg's options for a video that is written, as in "-c:v libx265 -crf 20"
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    encoder_args: Option<String>,
    /// Encode a long video in parts of so many frames [default: those in 512 MB, and at least 50]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), hide_short_help = true)]
    part_frames: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum MatrixName {
    #[value(alias = "601", alias = "smpte170m", alias = "bt470bg")]
    Bt601,
    #[value(alias = "709")]
    Bt709,
    #[value(alias = "2020", alias = "bt2020nc")]
    Bt2020,
}

fn microseconds(text: &str) -> Result<i64, &'static str> {
    let number =
        |part: &str| part.parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number) && !part.starts_with('-'));
    let parts = text.strip_suffix('s').unwrap_or(text).split(':');
    let seconds =
        parts.clone().try_fold(0.0, |sum, part| Some(60.0 * sum + number(part)?)).filter(|_| parts.count() <= 3);
    seconds.map(|seconds| (seconds * 1e6).round() as i64).ok_or("give seconds or [HH:]MM:SS, as in 90, 2.5 or 1:30")
}

impl VideoArgs {
    pub fn wishes(&self, quality: Option<u8>, strip: bool) -> Result<Wishes> {
        let encoder_args = shlex::split(self.encoder_args.as_deref().unwrap_or_default());
        let mut encoder_args = encoder_args.ok_or_else(|| usage("--encoder-args has a quote that is not closed"))?;
        // The encoder would stop while frames still come, or drop some whose captions and tracks we then add.
        let mut take = |option: &str| {
            let mut time = None;
            while let Some(at) = encoder_args.windows(2).position(|pair| pair[0] == option) {
                let theirs = microseconds(&encoder_args[at + 1]);
                time = Some(theirs.map_err(|advice| usage(format!("for {option}, {advice}")))?);
                encoder_args.drain(at..at + 2);
            }
            anyhow::Ok(time)
        };
        let (skipped, theirs, end) = (take("-ss")?.unwrap_or(0), take("-t")?, take("-to")?);
        let ends = [self.duration, end.filter(|_| theirs.is_none())].into_iter().flatten();
        let duration = ends.map(|end| (end - skipped).max(0)).chain(theirs).min();
        if duration == Some(0) {
            return Err(usage("a duration must be above 0"));
        }
        Ok(Wishes {
            quality,
            strip,
            deinterlace: self.deinterlace.unwrap_or_default(),
            square_pixels: self.square_pixels,
            encoder_args,
            matrix: self.matrix.map(|matrix| match matrix {
                MatrixName::Bt601 => "smpte170m",
                MatrixName::Bt709 => "bt709",
                MatrixName::Bt2020 => "bt2020nc",
            }),
            span: Span { start: self.start.unwrap_or(0) + skipped, duration },
            part_frames: self.part_frames,
        })
    }

    /// The flags that were given, and that do nothing without a video.
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.start.is_some(), "--start"),
            (self.duration.is_some(), "--duration"),
            (self.matrix.is_some(), "--matrix"),
            (self.deinterlace.is_some(), "--deinterlace"),
            (self.square_pixels, "--square-pixels"),
            (self.encoder_args.is_some(), "--encoder-args"),
        ];
        all.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_seconds_or_have_colons() {
        let times = ["90", "2.5s", "1:30", "1:00:00.25", "", "-1", "1:-0", "nan", "1:2:3:4"]
            .map(|text| microseconds(text).ok());
        assert_eq!(times[..4], [90_000_000, 2_500_000, 90_000_000, 3_600_250_000].map(Some));
        assert_eq!(times[4..], [None; 5]);
    }
}
