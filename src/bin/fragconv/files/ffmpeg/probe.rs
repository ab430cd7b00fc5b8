//! What `ffprobe` finds in a file.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{input, output_of};
use crate::files::picture::check_pixels;

/// What ffmpeg's readers say of a file that ends too soon. They then report success all the same.
const CUT_OFF: [&str; 3] = ["partial file", "ended prematurely", "Packet corrupt"];

/// A file that is whole, and has pictures of a size that is taken.
pub struct Probe {
    pub path: PathBuf,
    report: Value,
    /// The index of the main stream of pictures.
    pub index: usize,
    /// Its width and height, upright.
    pub size: [usize; 2],
    pub is_turned: bool,
}

fn ask(path: &Path, questions: &[&str]) -> Result<(Value, Vec<String>)> {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "warning", "-of", "json"]).args(questions).args(input(path)).stdin(Stdio::null());
    let (report, messages) = output_of(&mut command)?;
    Ok((serde_json::from_str(&String::from_utf8_lossy(&report)).context("ffprobe's report cannot be read")?, messages))
}

impl Probe {
    /// Reads all packets and decodes next to none, which counts the frames and finds a cut before any work is done.
    pub fn of(path: &Path) -> Result<Self> {
        let asked =
            ask(path, &["-count_packets", "-show_streams", "-show_format", "-show_chapters", "-show_pixel_formats"]);
        let (report, messages) = asked.map_err(|error| match error.to_string().starts_with("ffprobe failed") {
            true => error.context("it is cut off, damaged, or neither a picture nor a video"),
            false => error,
        })?;
        let mut probe = Self { path: path.into(), report, index: 0, size: [0; 2], is_turned: false };
        // Broadcasts have gaps, and are made to be cut anywhere.
        let cut = messages.iter().find(|line| CUT_OFF.iter().any(|words| line.contains(words)));
        if let Some(line) = cut.filter(|_| !probe.is_broadcast()) {
            bail!("the file is cut off or damaged: {line}");
        }
        // ffmpeg would show text as a film of a terminal.
        ensure!(probe.report["format"]["format_name"] != "tty", "it is text, and neither a picture nor a video");
        let is_main = |stream: &Value| stream["codec_type"] == "video" && stream["disposition"]["attached_pic"] != 1;
        probe.index = probe.streams().iter().position(is_main).context("it holds no picture and no video")?;
        let [width, height] = ["width", "height"].map(|side| probe.video()[side].as_u64().unwrap_or(0));
        ensure!(
            width > 0 || messages.is_empty(),
            "its size cannot be read, or is too large: {}",
            super::summary(&messages)
        );
        check_pixels(width, height)?;
        let rotation = side_data(probe.video()).iter().find_map(|data| data["rotation"].as_f64()).unwrap_or(0.0);
        probe.is_turned = (rotation.rem_euclid(180.0) - 90.0).abs() < 1.0;
        probe.size = if probe.is_turned { [height, width] } else { [width, height] }.map(|side| side as usize);
        Ok(probe)
    }

    pub fn streams(&self) -> &[Value] {
        self.report["streams"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn video(&self) -> &Value {
        &self.streams()[self.index]
    }

    pub fn frames(&self) -> Option<u64> {
        self.video()["nb_read_packets"].as_str()?.parse().ok()
    }

    pub fn has_chapters(&self) -> bool {
        self.report["chapters"][0].is_object()
    }

    /// An MPEG transport or program stream.
    pub fn is_broadcast(&self) -> bool {
        matches!(self.report["format"]["format_name"].as_str(), Some("mpegts" | "mpeg"))
    }

    /// ffmpeg's description of the main stream's pixels.
    pub fn pixel_format(&self) -> Result<&Value> {
        let mut known = self.report["pixel_formats"].as_array().into_iter().flatten();
        let found = known.find(|format| format["name"] == self.video()["pix_fmt"]);
        found.with_context(|| format!("this ffmpeg cannot decode its {} pictures", self.video()["codec_name"]))
    }

    /// The notes on the main stream and on its first frame, where HDR has its details.
    pub fn side_data(&self) -> Result<Vec<Value>> {
        let index = self.index.to_string();
        let (report, _) = ask(&self.path, &["-select_streams", &index, "-read_intervals", "%+#1", "-show_frames"])?;
        Ok([side_data(self.video()), side_data(&report["frames"][0])].concat())
    }
}

fn side_data(owner: &Value) -> &[Value] {
    owner["side_data_list"].as_array().map_or(&[], Vec::as_slice)
}

/// Reads `30000/1001` or `16:11`. A zero stands for an unknown value.
pub fn ratio(text: &str) -> Option<[u32; 2]> {
    let (above, below) = text.split_once(['/', ':'])?;
    Some([above.parse().ok()?, below.parse().ok()?]).filter(|both| !both.contains(&0))
}
