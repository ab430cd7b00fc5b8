//! Opens a network, and tells people who bring another kind of model file how to get ONNX.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow};
use fragconv::Model;

/// What stands for the built-in upscaler, in place of a file.
pub const BUILT_IN: &str = "built-in";
pub const FAST: &str = "built-in-fast";

const EXPORT: &str = "which holds weights but no graph. Load it into its network in PyTorch and call \
                      torch.onnx.export; chaiNNer can do that for most upscalers";

/// As [`Model::load`], or the bare built-in network of this name.
pub fn named_or_read(path: &Path) -> fragconv::Result<Model> {
    match path.to_str() {
        Some(BUILT_IN) => Ok(Model::upscaler()),
        Some(FAST) => Ok(Model::fast_upscaler()),
        _ => Model::load(path),
    }
}

pub fn load(path: &Path) -> Result<Model> {
    named_or_read(path).map_err(|error| match other_kind(path) {
        Some(kind) => anyhow!("{}: this is not ONNX, but {kind}", path.display()),
        None => error.into(),
    })
}

fn other_kind(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    // A pipe has been read already, and would block.
    File::open(Some(path).filter(|path| path.is_file())?).ok()?.take(128).read_to_end(&mut start).ok()?;
    let has = |words: &[u8]| start.windows(words.len()).any(|part| part == words);
    let has_ncnn_graph = path.extension().is_some_and(|end| end == "bin") && path.with_extension("param").is_file();
    match start[..] {
        _ if start.starts_with(b"7767517") || has_ncnn_graph => Some(
            "an ncnn model, which has no exporter to ONNX. Look for the same model as ONNX, or as PyTorch weights to \
             export"
                .into(),
        ),
        [b'P', b'K', 3, 4, ..] if has(b"data") || has(b".pkl") || has(b"version") => {
            Some(format!("a PyTorch file, {EXPORT}"))
        }
        // A pickle, as PyTorch wrote before 1.6.
        [0x80, 2..=5, ..] => Some(format!("a PyTorch file, {EXPORT}")),
        // The length of a JSON header, and its start.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(format!("a safetensors file, {EXPORT}")),
        _ => None,
    }
}
