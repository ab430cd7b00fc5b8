//! What `--kernel` names: a built-in kernel, a `.npy` file, or text as people type or export it.

mod number;
mod source;
mod table;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fragconv::imaging::Filter;

use super::npy;
use crate::support::errors::usage;

/// Enough for the largest kernel, written with every digit.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// A name wins over a file of that name, which `./name` reaches.
pub fn load(argument: &Path) -> Result<Filter> {
    let name = argument.to_string_lossy();
    let looks_like_path = !name.contains(':') && name.contains(['.', '/', '\\']);
    let filter = match name.parse() {
        Ok(filter) => filter,
        Err(_) if looks_like_path || argument.exists() => read(argument).with_context(|| name.to_string())?,
        Err(error) => return Err(usage(format!("--kernel: {error}"))),
    };
    let sum: f32 = filter.weights().iter().sum();
    log::debug!("kernel {name}: {}x{}, with a sum of {sum}", filter.width(), filter.height());
    Ok(filter)
}

fn read(path: &Path) -> Result<Filter> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "a kernel file has at most {} MiB", MAX_FILE_BYTES >> 20);
    if bytes.starts_with(npy::MAGIC) {
        return from_array(&bytes);
    }
    // This follows a byte-order mark, so a spreadsheet's "Unicode text" is read too.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "this is neither text nor a .npy file. From a spreadsheet, save CSV");
    let rows = text::parse(&text)?;
    if let [row] = &rows[..]
        && let Some(side) = text::folded_side(row.len())
    {
        log::warn!("{}: read as one row. For a {side}x{side} kernel, put each row on its own line", path.display());
    }
    Ok(Filter::new(rows[0].len(), rows.len(), rows.iter().flatten().map(|&weight| weight as f32).collect())?)
}

fn from_array(bytes: &[u8]) -> Result<Filter> {
    let array = npy::decode(bytes)?;
    let (width, height) = match *array.shape() {
        [width] => (width, 1),
        [ref leading @ .., height, width] if leading.iter().all(|&length| length == 1) => (width, height),
        ref shape => bail!("a kernel has rows and columns, but this array is {shape:?}. `fragconv conv` takes layers"),
    };
    Ok(Filter::new(width, height, array.into_data())?)
}
