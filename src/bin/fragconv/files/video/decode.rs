//! Frames from ffmpeg. Their bytes come on its stdout, and their times on its stderr.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fragconv::Picture;

use super::clip::{Clip, has_side_alpha, quotient};
use crate::files::ffmpeg::{Call, Probe, ffmpeg, input};

/// A picture, and the microsecond at which it is shown.
pub type Frame = (Picture, i64);
pub type Frames = Box<dyn Iterator<Item = Result<Frame>> + Send>;

/// The filter prints only frames that have a key, and prints them whatever the level of logging.
const PRINT_TIMES: &str =
    r"settb=AVTB,metadata=add:key=fragconv:value=1,metadata=print:key=fragconv:direct=1:file='pipe\:2'";
/// A frame's time is printed before the frame is written, so this passes only if something is amiss.
const PATIENCE: Duration = Duration::from_secs(60);

/// The frames end early if the call fails, which finishing it tells.
pub fn start(probe: &Probe, clip: &Clip) -> Result<(Call, Frames)> {
    let (raw, mut command) = (clip.raw, ffmpeg());
    if has_side_alpha(probe) {
        command.args(["-c:v", if probe.video()["codec_name"] == "vp8" { "libvpx" } else { "libvpx-vp9" }]);
    }
    let fields = if clip.interlaced { "yadif," } else { "" };
    // The size is given, since a stream may change its own on the way.
    let filters = format!(
        "{fields}scale={}:{}:{},format={},{PRINT_TIMES}",
        raw.width,
        raw.height,
        clip.scaler(clip)?,
        raw.names().0
    );
    command.args(input(&probe.path)).args(["-map", &format!("0:{}", probe.index), "-filter:v", &filters]);
    command.args(["-fps_mode", "passthrough", "-enc_time_base", "1:1000000", "-f", "rawvideo", "pipe:1"]);
    start_all_streams_together(&mut command, probe, 0);

    let (tell_time, times) = channel();
    let mut call = Call::start_filtered(command.stdout(Stdio::piped()), move |line| {
        let time = line.split_once("frame:").and_then(|(_, rest)| rest.split_once(" pts:")?.1.split(' ').next());
        time.iter().for_each(|time| tell_time.send(time.parse::<i64>().ok()).unwrap_or(()));
        time.is_none() && !line.starts_with("fragconv=")
    })?;
    let mut source = call.child.stdout.take().expect("it is piped");
    let (period, mut last) = ((1e6 / quotient(clip.rate)) as i64, None::<i64>);
    let mut next = move || {
        let mut bytes = Vec::with_capacity(raw.bytes());
        if source.by_ref().take(raw.bytes() as u64).read_to_end(&mut bytes)? == 0 {
            return Ok(None);
        }
        ensure!(bytes.len() == raw.bytes(), "ffmpeg stopped inside it");
        let time = times.recv_timeout(PATIENCE).context("ffmpeg did not tell its time")?;
        // A bare stream has no times, and a damaged one may go back.
        let time = time.filter(|&time| last.is_none_or(|last| time > last)).or(last.map(|last| last + period));
        Ok(Some((raw.unpack(bytes)?, *last.insert(time.unwrap_or(0)))))
    };
    Ok((call, Box::new(std::iter::from_fn(move || next().transpose()))))
}

/// ffmpeg starts a broadcast's clock at the first of the streams that are used. The call that reads the pictures and
/// the one that copies the sound stay in step if both use all.
pub fn start_all_streams_together(command: &mut Command, probe: &Probe, input: usize) {
    if probe.is_broadcast() {
        let [pictures, sound] = [format!("{input}:{}", probe.index), format!("{input}:a?")];
        command.args(["-map", &pictures, "-map", &sound, "-c", "copy", "-f", "null", "-"]);
    }
}
