//! Frames from ffmpeg. Their bytes come on its stdout, and their times on its stderr.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::clip::{Clip, SCALER_FLAGS, has_side_alpha};
use super::scan::Timed;
use super::shape::Shape;
use super::streams::{is_from_wrong_decoder, start_all_streams_together};
use crate::files::ffmpeg::{Call, Probe, ffmpeg, printed_time, quotient};

pub type Frames = Box<dyn Iterator<Item = Result<Timed>> + Send>;

/// The filter prints only frames that have a key, and prints them whatever the level of logging.
const PRINT_TIMES: &str =
    r"settb=AVTB,metadata=add:key=fragconv:value=1,metadata=print:key=fragconv:direct=1:file='pipe\:2'";
/// The muxer's complaint when two frames have one time, which is mended here.
const UNSTEADY_TIMES: &str = "non monotonically increasing dts";
/// A frame's time is printed before the frame is written, so this passes only if something is amiss.
const PATIENCE: Duration = Duration::from_secs(60);

/// The frames end early if the call fails, which finishing it tells. Those outside the `seconds` may be left out.
pub fn start(probe: &Probe, clip: &Clip, shape: &Shape, seconds: (i64, Option<i64>)) -> Result<(Call, Frames)> {
    let (raw, mut command) = (clip.raw.resized(shape.decoded()), ffmpeg());
    // Only with an index and a clock that counts whole seconds does a seek give the same frames at the same times.
    let can_seek = matches!(probe.format(), "mov" | "matroska") && clip.tick[0] == 1 && !shape.varies();
    let skipped = if can_seek { seconds.0 } else { 0 };
    command.args((skipped > 0).then(|| ["-ss".into(), skipped.to_string()]).into_iter().flatten());
    if has_side_alpha(probe) {
        command.args(["-c:v", if probe.video()["codec_name"] == "vp8" { "libvpx" } else { "libvpx-vp9" }]);
    }
    command.args((!shape.is_askew).then_some("-noautorotate"));
    command.args(if shape.is_crop_known { &["-apply_cropping", "codec"][..] } else { &[] });
    // Filters that were set up anew would count their frames from 0 again.
    command.args(if shape.varies() { &["-reinit_filter", "0"][..] } else { &[] });
    let from = if clip.colours_vary { String::new() } else { clip.scaler("in")? + ":" };
    // A part of another height is scaled field by field, if it is flagged as interlaced.
    let scaler = format!("{from}{}:{SCALER_FLAGS}:interl=-1", clip.scaler("out")?);
    let filters = format!("{PRINT_TIMES},{},format={}", shape.filters(&scaler), raw.names().0);
    let stream = format!("0:{}", probe.index);
    command.args(probe.input()).args(match shape.views {
        Some([left, right]) => {
            let both = format!("[{stream}:vidx:{left}][{stream}:vidx:{right}]hstack,{filters}[both]");
            ["-filter_complex".into(), both, "-map".into(), "[both]".into()]
        }
        None => ["-map".into(), stream, "-filter:v".into(), filters],
    });
    command.args(seconds.1.map(|end| ["-t".into(), (end - skipped).to_string()]).into_iter().flatten());
    read(command, probe, clip, raw.bytes(), skipped)
}

/// The times that `start` gives all frames, with next to no pixels.
pub fn times(probe: &Probe, clip: &Clip) -> Result<(Call, Frames)> {
    let (mut command, filters) = (ffmpeg(), format!("{PRINT_TIMES},scale=2:2:flags=neighbor,format=gray"));
    command.args(["-skip_loop_filter", "all"]).args(probe.input());
    command.args(["-map", &format!("0:{}", probe.index), "-filter:v", &filters]);
    read(command, probe, clip, 4, 0)
}

/// Frames of this `length`, from a `command` that has `skipped` so many seconds.
fn read(mut command: Command, probe: &Probe, clip: &Clip, length: usize, skipped: i64) -> Result<(Call, Frames)> {
    command.args(["-fps_mode", "passthrough", "-enc_time_base", "1:1000000", "-f", "rawvideo", "pipe:1"]);
    start_all_streams_together(&mut command, probe, 0);

    let (tell_time, times) = channel();
    let is_harmless = is_from_wrong_decoder(probe);
    let mut call = Call::start_filtered(command.stdout(Stdio::piped()), move |line| {
        let time = printed_time(line);
        time.iter().for_each(|time| {
            tell_time.send(time.parse::<i64>().ok().map(|time| time.saturating_add(skipped * 1_000_000))).unwrap_or(())
        });
        time.is_none() && !line.contains("fragconv=") && !line.contains(UNSTEADY_TIMES) && !is_harmless(line)
    })?;
    let mut source = call.child.stdout.take().expect("it is piped");
    let (period, mut last) = ((1e6 / quotient(clip.rate)) as i64, None::<i64>);
    let can_halve = 2e6 * quotient(clip.tick) < period as f64;
    let mut next = move || {
        let mut bytes = Vec::with_capacity(length);
        if source.by_ref().take(length as u64).read_to_end(&mut bytes)? == 0 {
            return Ok(None);
        }
        ensure!(bytes.len() == length, "ffmpeg stopped inside it");
        let time = times.recv_timeout(PATIENCE).context("ffmpeg did not tell its time")?;
        // A bare stream has no times, and a damaged one may go back. Guessed times slip, and are caught up with.
        let time = match (time, last) {
            (Some(time), Some(last)) if time > last => time,
            (Some(time), Some(last)) if time > last - 2 * period && can_halve => last + period / 2,
            (_, Some(last)) => last + period,
            (time, None) => time.unwrap_or(0),
        };
        Ok(Some((bytes, *last.insert(time))))
    };
    Ok((call, Box::new(std::iter::from_fn(move || next().transpose()))))
}
