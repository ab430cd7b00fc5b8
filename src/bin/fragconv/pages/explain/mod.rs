//! Collects what a run shows, and puts it in one HTML file.

pub mod course;
mod exercise;

use std::collections::{BTreeMap, HashMap};

use base64::prelude::*;
use fragconv::trace::{Step, StepKind, WebPlan};
use serde::Serialize;
use serde_json::{Value, json};

use super::heat_map;

/// How many of a layer's passes are listed with their calls and shader.
pub const LISTED_PASSES: usize = 12;
/// Where one shader is cut off. Weights that are written out can make it megabytes long.
pub const SHADER_BYTES: usize = 300_000;
/// How much the calls and shaders of all passes may take.
pub const CODE_BYTES: usize = 2_000_000;

#[derive(Default)]
pub struct Page {
    planes: Interned<Plane>,
    shaders: Interned<String>,
    code_bytes: usize,
    /// The recording, if there is one: what it shows, the script that shows it, and the driver that it was made on.
    story: Option<(Value, &'static str, String)>,
}

/// One channel, as little-endian floats in base64, so that the page holds exactly what the GPU did.
#[derive(Serialize, Clone, PartialEq, Eq, Hash)]
struct Plane {
    width: usize,
    height: usize,
    data: String,
}

/// A list that holds each value once.
struct Interned<T>(HashMap<T, usize>);

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + std::hash::Hash> Interned<T> {
    fn index(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn into_list(self) -> Vec<T> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.sort_by_key(|&(_, index)| index);
        entries.into_iter().map(|(value, _)| value).collect()
    }
}

/// What some steps cost, and the first of their passes.
#[derive(Serialize, Default)]
pub struct Work {
    cost: Cost,
    passes: Vec<Code>,
}

#[derive(Serialize, Default)]
struct Cost {
    passes: usize,
    copies: usize,
    fetches: u64,
    bytes: u64,
}

#[derive(Serialize)]
pub struct Code {
    summary: String,
    pub calls: Vec<String>,
    shader: Option<usize>,
}

impl Page {
    /// Stores a channel, and returns the number by which the page's script finds it.
    pub fn plane(&mut self, [height, width]: [usize; 2], values: &[f32]) -> usize {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.planes.index(Plane { width, height, data: BASE64_STANDARD.encode(bytes) })
    }

    pub fn code(&mut self, step: &Step) -> Code {
        let calls = step.calls();
        self.code_bytes += calls.iter().map(String::len).sum::<usize>();
        let shader = step.shader().map(|whole| {
            let end = whole.get(..SHADER_BYTES).and_then(|most| most.rfind('\n')).unwrap_or(whole.len());
            let (mut text, rest) = (whole[..end].to_owned(), whole[end..].trim_start().lines().count());
            if rest > 0 {
                text += &format!("\n// {rest} more lines are left out here. --dump-shaders writes all of it.");
            }
            self.code_bytes += if self.shaders.0.contains_key(&text) { 0 } else { text.len() };
            self.shaders.index(text)
        });
        Code { summary: step.to_string(), calls, shader }
    }

    /// Adds a step to `work`.
    pub fn count(&mut self, work: &mut Work, step: &Step) {
        work.cost.fetches += step.fetches();
        work.cost.bytes += step.bytes();
        work.cost.copies += usize::from(step.kind() == StepKind::Copy);
        if step.kind() == StepKind::Pass {
            work.cost.passes += 1;
            if work.passes.len() < LISTED_PASSES && self.code_bytes < CODE_BYTES {
                work.passes.push(self.code(step));
            }
        }
    }

    /// Has `script` show `story`.
    pub fn tell(&mut self, device: &fragconv::Device, story: Value, script: &'static str) {
        self.story = Some((story, script, format!("{}, {}", device.info().renderer, device.info().level)));
    }

    /// The page that shows the recording.
    pub fn into_html(self) -> String {
        self.html(Value::Null, "showRecording();")
    }

    /// The page that runs a model, and shows the recording only where it cannot.
    pub fn into_live_html(self, live: Live) -> String {
        self.html(json!(live), &[LIVE_SCRIPTS, "startEngines(recording.live);"].concat())
    }

    fn html(self, live: Value, last_script: &str) -> String {
        let (story, script, driver) = self.story.unwrap_or_default();
        let recording = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "driver": driver,
            "colours": heat_map::COLOURS,
            "story": story,
            "live": live,
            "shaders": self.shaders.into_list(),
            "planes": self.planes.into_list(),
        });
        let common = include_str!("assets/common.js");
        let script = format!("{TEXT_SCRIPT}{common}\nfunction showRecording() {{\n{script}}}\n\n{last_script}");
        include_str!("assets/page.html")
            .replace("{{style}}", STYLE)
            .replace("{{script}}", &script)
            // Last, so that no name is searched for placeholders, and with no `<` that could end its element.
            .replace("{{recording}}", &recording.to_string().replace('<', "\\u003c"))
    }
}

/// What a live page runs. Tensors are lists of planes.
#[derive(Serialize)]
pub struct Live {
    pub title: String,
    pub lead: String,
    /// By engine.
    pub plans: BTreeMap<&'static str, WebPlan>,
    pub input: Vec<usize>,
    pub reference: Vec<usize>,
    /// From RGB to the input, if that is made of a picture.
    pub prepare: Option<WebPlan>,
    /// Which channels of a picture are red, green and blue.
    pub colours: [usize; 3],
}

pub const LAYER_SCRIPT: &str = include_str!("assets/layer.js");
pub const NETWORK_SCRIPT: &str = include_str!("assets/network.js");
const TEXT_SCRIPT: &str = include_str!("assets/text.js");
const LIVE_SCRIPTS: &str = concat!(
    include_str!("assets/guard.js"),
    include_str!("assets/mistakes.js"),
    include_str!("assets/player.js"),
    include_str!("assets/work.js"),
    include_str!("assets/editor.js"),
    include_str!("assets/views.js"),
    include_str!("assets/verdict.js"),
    include_str!("assets/live.js"),
);
const STYLE: &str = concat!(include_str!("assets/page.css"), include_str!("assets/live.css"));
