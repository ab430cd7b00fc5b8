//! Which of a source's streams ffmpeg can copy, and so count in its timing.

use std::process::Command;

use serde_json::Value;

use crate::files::ffmpeg::Probe;

/// ffmpeg can neither decode nor describe a codec that it does not know, so it cannot copy that either.
pub fn is_readable_sound(stream: &Value) -> bool {
    stream["channels"].as_u64() > Some(0) && stream["sample_fmt"].as_str().is_some_and(|format| format != "unknown")
}

/// ffmpeg guesses the codec of a stream that it does not know. The complaints of a wrong decoder tell of no damage.
pub fn is_from_wrong_decoder(source: &Probe) -> impl Fn(&str) -> bool + use<> {
    let is_unread = |stream: &&Value| match stream["codec_type"].as_str() {
        Some("audio") => !is_readable_sound(stream),
        Some("video") => stream["pix_fmt"].is_null() && stream["codec_name"] != source.video()["codec_name"],
        _ => false,
    };
    let codecs = source.streams().iter().filter(is_unread).filter_map(|stream| stream["codec_name"].as_str());
    let starts: Vec<_> = codecs.map(|codec| format!("[{codec}")).collect();
    move |line| starts.iter().any(|start| line.starts_with(start))
}

/// The streams that can have a part in a result's timing.
fn timed_streams(source: &Probe) -> impl Iterator<Item = usize> {
    (0..source.streams().len()).filter(|&index| {
        let stream = &source.streams()[index];
        let is_subtitle = stream["codec_type"] == "subtitle" && stream["codec_name"].is_string();
        index == source.index || source.packets(index).count > 0 && (is_subtitle || is_readable_sound(stream))
    })
}

/// The second at which the first of those starts.
pub fn origin(source: &Probe) -> Option<f64> {
    timed_streams(source).filter_map(|index| source.packets(index).start).reduce(f64::min)
}

/// ffmpeg starts the clock of a broadcast or an Ogg file at the first of the streams that are used. The call that reads
/// the pictures and the one that copies the rest stay in step if both use all.
pub fn start_all_streams_together(command: &mut Command, source: &Probe, input: usize) {
    if source.is_broadcast() || source.format() == "ogg" {
        command.args(timed_streams(source).flat_map(|index| ["-map".into(), format!("{input}:{index}")]));
        command.args(["-c", "copy", "-f", "null", "-"]);
    }
}
