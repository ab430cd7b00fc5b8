//! Makes a kernel's programs, and tells the driver's complaints by the user's own lines.

use std::rc::Rc;

use serde::Serialize;

use super::source::{Output, Source};
use crate::data::caps::Level;
use crate::data::error::{Error, ErrorKind, Result};
use crate::driver::{Gl, Program};
use crate::plan::glsl::Shaders;

#[derive(Serialize, Hash)]
struct Parameters<'a> {
    language: &'a str,
    extensions: &'a [String],
    /// What `#line` must say for the next line to be line 1.
    first_line: usize,
    text: &'a str,
    outputs: &'a [Output],
    drawn: &'a [Output],
}

/// One program for each set of outputs that fits the draw buffers. `text` is what the user wrote.
pub fn programs(gl: &Rc<Gl>, shaders: &mut Shaders, source: &Source, text: &str) -> Result<Vec<Program>> {
    let language = language(gl.caps.level, source.version);
    let compile = |drawn| {
        let parameters = Parameters {
            language: &language,
            extensions: &source.extensions,
            // Before GLSL 3.30, the directive numbers its own line.
            first_line: usize::from(!language.starts_with('1')),
            text: &source.text,
            outputs: &source.outputs,
            drawn,
        };
        let shader = shaders.get("user_shader/kernel", false, &parameters)?;
        log::trace!("kernel shader:\n{}", shader.text);
        Program::compile(gl, &shader).map_err(|error| match error.kind() {
            ErrorKind::Compile => Error::new(ErrorKind::Compile, quoted(&error.to_string(), text, &language)),
            _ => error,
        })
    };
    source.outputs.chunks(gl.caps.draw_buffers).map(compile).collect()
}

/// What follows `#version`. Versions after 3.30 reserve words such as `sample`, so they are used only if asked for.
fn language(level: Level, asked: Option<u32>) -> String {
    if level.es || level.version < (3, 3) {
        return level.glsl().to_owned();
    }
    let wanted = match asked {
        Some(310 | 320) => 430,
        Some(newer @ 400..) => newer,
        _ => 330,
    };
    wanted.min(100 * level.version.0 + 10 * level.version.1).to_string()
}

/// Follows each complaint with the line that it is about.
fn quoted(message: &str, text: &str, language: &str) -> String {
    let log = message.split_once(": ").map_or(message, |(_, log)| log).replace("fragconv_main", "main");
    let mut result = format!("the kernel does not compile as GLSL {language}");
    for complaint in log.lines().filter(|line| !line.trim().is_empty()) {
        let place = split_line_number(complaint).filter(|&(number, _)| number > 0);
        result += &match place.and_then(|(number, rest)| Some((number, rest, text.lines().nth(number - 1)?))) {
            Some((number, rest, line)) => format!("\nline {number}: {rest}\n    {}", line.trim()),
            None => format!("\n{complaint}"),
        };
    }
    result
}

/// Mesa writes `0:12(5): what`, NVIDIA `0(12) : what`, and most others `ERROR: 0:12: what`.
fn split_line_number(complaint: &str) -> Option<(usize, &str)> {
    let place = complaint.trim_start_matches(|mark: char| mark.is_ascii_uppercase() || matches!(mark, ':' | ' '));
    let (place, rest) = place.strip_prefix('0')?.strip_prefix([':', '('])?.split_once(": ")?;
    Some((place.split(|mark: char| !mark.is_ascii_digit()).next()?.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_vendors_line_numbers() {
        for complaint in ["0:12(5): oops: x", "0(12) : oops: x", "ERROR: 0:12: oops: x"] {
            assert_eq!(split_line_number(complaint), Some((12, "oops: x")));
        }
        assert_eq!(split_line_number("error: too many uniforms"), None);
    }
}
