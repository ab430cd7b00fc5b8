//! The lines that `bench --json` has written, of this release or of an earlier one.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The results of a day's sweeps are far smaller.
const MAX_BYTES: u64 = 64 << 20;

pub struct Saved {
    /// The file's.
    pub name: String,
    /// There is at least one.
    pub lines: Vec<Line>,
}

#[derive(Deserialize)]
pub struct Line {
    pub model: String,
    pub input_shapes: Vec<Vec<usize>>,
    pub engine: String,
    pub status: String,
    pub reason: Option<String>,
    pub renderer: String,
    pub level: Option<String>,
    pub software: Option<bool>,
    pub cpu: Option<String>,
    pub optimize: String,
    pub precision: String,
    pub median_ms: Option<f64>,
    pub spread_ms: Option<[f64; 2]>,
}

impl Saved {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let read = || {
            ensure!(path.metadata()?.len() <= MAX_BYTES, "it is past the limit of {} MB", MAX_BYTES >> 20);
            // PowerShell's `>` writes UTF-16.
            let bytes = std::fs::read(path)?;
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            let lines = parse(&text).context("this is not what `fragconv bench --json` writes")?;
            ensure!(!lines.is_empty(), "it holds no results");
            Ok(lines)
        };
        Ok(Self { lines: read().with_context(|| name.clone())?, name })
    }
}

/// Tools such as `jq --slurp` gather the lines in an array.
fn parse(text: &str) -> serde_json::Result<Vec<Line>> {
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let lines = values.into_iter().flat_map(|value| if let Value::Array(lines) = value { lines } else { vec![value] });
    lines.map(serde_json::from_value).collect()
}
