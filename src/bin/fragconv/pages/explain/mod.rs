//! Collects what a run shows, and puts it in one HTML file.

use std::collections::HashMap;

use base64::prelude::*;
use fragconv::Device;
use fragconv::trace::{Step, StepKind};
use serde::Serialize;
use serde_json::{Value, json};

use super::heat_map;

/// How many of a layer's passes are listed with their calls and shader.
pub const LISTED_PASSES: usize = 12;
/// Where one shader is cut off. Weights that are written out can make it megabytes long.
pub const SHADER_BYTES: usize = 24_000;
/// How much the calls and shaders of all passes may take.
pub const CODE_BYTES: usize = 2_000_000;

#[derive(Default)]
pub struct Page {
    planes: Interned<Plane>,
    shaders: Interned<String>,
    code_bytes: usize,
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
            let mut text = whole[..whole.floor_char_boundary(SHADER_BYTES)].to_owned();
            if text.len() < whole.len() {
                text += "\n// Cut off here. --dump-shaders writes all of it.";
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

    /// The page, on which `script` shows `story`.
    pub fn into_html(self, device: &Device, story: Value, script: &str) -> String {
        let info = device.info();
        let recording = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "driver": format!("{}, {}", info.renderer, info.level),
            "colours": heat_map::COLOURS,
            "story": story,
            "shaders": self.shaders.into_list(),
            "planes": self.planes.into_list(),
        });
        include_str!("assets/page.html")
            .replace("{{style}}", include_str!("assets/page.css"))
            .replace("{{script}}", &[include_str!("assets/common.js"), script].join("\n"))
            // Last, so that no name is searched for placeholders, and with no `<` that could end its element.
            .replace("{{recording}}", &recording.to_string().replace('<', "\\u003c"))
    }
}

pub const LAYER_SCRIPT: &str = include_str!("assets/layer.js");
pub const NETWORK_SCRIPT: &str = include_str!("assets/network.js");
