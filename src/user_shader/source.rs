//! Finds what a kernel declares. Only declarations at the top level are read; the rest is the driver's to judge.

use std::ops::Range;

use serde::Serialize;

use crate::data::error::{Result, bail, ensure};

const OUTPUT_TYPES: [&str; 4] = ["float", "vec2", "vec3", "vec4"];

#[derive(Debug, Default)]
pub struct Source {
    /// The user's text with comments, `#version` and the qualifiers of outputs blanked. Every line keeps its number.
    pub text: String,
    pub version: Option<u32>,
    /// `#extension` lines, which must come before everything that is put in front of the text.
    pub extensions: Vec<String>,
    pub inputs: Vec<String>,
    /// Each with its length, if it is an array whose length is a plain number.
    pub uniforms: Vec<(String, Option<usize>)>,
    pub outputs: Vec<Output>,
    pub discards: bool,
}

#[derive(Debug, Clone, Serialize, Hash)]
pub struct Output {
    pub name: String,
    pub kind: &'static str,
    pub lanes: usize,
    pub line: usize,
}

/// A word, or one mark.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    start: usize,
    line: usize,
}

/// The same text however an editor saved it or a web page set it.
pub fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ")
}

fn blank(text: &mut String, range: Range<usize>) {
    let spaces: String = text[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
    text.replace_range(range, &spaces);
}

fn without_comments(text: &str) -> Result<String> {
    let (mut code, mut at) = (text.to_owned(), 0);
    while let Some(start) = text[at..].find('/').map(|offset| at + offset) {
        let rest = &text[start..];
        let length = match rest.as_bytes().get(1) {
            Some(b'/') => rest.find('\n').unwrap_or(rest.len()),
            Some(b'*') => match rest[2..].find("*/") {
                Some(inside) => inside + 4,
                None => bail!(Compile, "line {}: this comment never ends", text[..=start].lines().count()),
            },
            _ => 0,
        };
        blank(&mut code, start..start + length);
        at = start + length.max(1);
    }
    Ok(code)
}

fn tokens(code: &str, mut start: usize, line: usize) -> impl Iterator<Item = Token<'_>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    code.as_bytes().chunk_by(move |a, b| in_word(a) && in_word(b)).filter_map(move |bytes| {
        start += bytes.len();
        let text = str::from_utf8(bytes).ok().filter(|text| !text.trim().is_empty())?;
        Some(Token { text, start: start - bytes.len(), line })
    })
}

/// The tokens that are inside no brackets, and the brackets that open there.
fn outermost<'a>(tokens: &[Token<'a>]) -> Vec<(usize, Token<'a>)> {
    let mut depth = 0;
    let outside = |(_, token): &(usize, Token)| {
        let before = depth;
        depth += i32::from(matches!(token.text, "(" | "[" | "{")) - i32::from(matches!(token.text, ")" | "]" | "}"));
        before == 0
    };
    tokens.iter().copied().enumerate().filter(outside).collect()
}

impl Source {
    /// `text` must be [`normalised`].
    pub fn parse(text: &str) -> Result<Self> {
        let code = without_comments(text)?;
        let mut source = Self { text: code.clone(), discards: code.contains("discard"), ..Self::default() };
        let tokens = source.directives(&code)?;
        let mut start = 0;
        for (end, _) in outermost(&tokens).into_iter().filter(|(_, token)| matches!(token.text, ";" | "{")) {
            // A statement that follows a function starts after that one's body.
            let statement = &tokens[start..=end];
            let body_end = statement[..end - start].iter().rposition(|token| token.text == "}");
            source.declaration(&statement[body_end.map_or(0, |at| at + 1)..])?;
            start = end + 1;
        }
        ensure!(
            !source.outputs.is_empty(),
            Compile,
            "the kernel has no output. Declare one, as in `out vec4 colour;`{}",
            if code.contains("gl_Frag") { ", and use it in place of gl_FragColor and gl_FragData" } else { "" }
        );
        ensure!(code.contains("main"), Compile, "the kernel has no `void main()`");
        Ok(source)
    }

    /// Deals with the preprocessor's lines, and returns the tokens of the others.
    fn directives<'a>(&mut self, code: &'a str) -> Result<Vec<Token<'a>>> {
        // For each open conditional, whether it is `#if 0`. What other conditions come to is not known here.
        let mut disabled = Vec::new();
        let (mut found, mut start, mut continued) = (Vec::new(), 0, false);
        for (number, line) in (1..).zip(code.split_inclusive('\n')) {
            if let Some(stray) = line.chars().find(|&mark| !mark.is_ascii() || mark == '\0') {
                bail!(Compile, "line {number}: {stray:?} is not a character of GLSL");
            }
            let words: Vec<_> = tokens(line, start, number).map(|token| token.text).collect();
            match words[..] {
                _ if continued => {}
                ["#", "version", version, ..] => {
                    self.version = version.parse().ok();
                    blank(&mut self.text, start..start + line.len());
                }
                ["#", "extension", ..] if disabled.is_empty() => {
                    self.extensions.push(line.trim().to_owned());
                    blank(&mut self.text, start..start + line.len());
                }
                ["#", "if" | "ifdef" | "ifndef", ..] => disabled.push(words[1..] == ["if", "0"]),
                ["#", "else" | "elif", ..] => disabled.last_mut().into_iter().for_each(|last| *last = false),
                ["#", "endif", ..] => _ = disabled.pop(),
                ["#", ..] => {}
                _ if disabled.contains(&true) => {}
                _ => found.extend(tokens(line, start, number)),
            }
            continued = (continued || words.first() == Some(&"#")) && words.last() == Some(&"\\");
            start += line.len();
        }
        Ok(found)
    }

    /// `statement` ends with its semicolon, or with the brace that opens its body.
    fn declaration(&mut self, statement: &[Token]) -> Result<()> {
        let mut words = outermost(statement);
        words.retain(|(_, token)| !matches!(token.text, "lowp" | "mediump" | "highp"));
        let is_storage = |(_, token): &(usize, Token)| matches!(token.text, "uniform" | "out" | "in" | "varying");
        let Some([(_, storage), (_, kind), rest @ ..]) = words.iter().position(is_storage).map(|at| &words[at..])
        else {
            return Ok(());
        };
        let line = storage.line;
        ensure!(
            !matches!(rest, [(_, Token { text: "{", .. })]),
            Unsupported,
            "line {line}: blocks are not supported. Declare each member by itself"
        );
        if storage.text == "out" {
            blank(&mut self.text, statement[0].start..storage.start + storage.text.len());
        }
        // The brackets of an array may follow its type or its name.
        let (shared_bracket, rest) = match rest {
            [(at, Token { text: "[", .. }), rest @ ..] => (Some(*at), rest),
            _ => (None, rest),
        };
        for declarator in rest.split(|(_, token)| matches!(token.text, "," | ";")) {
            let (name, bracket) = match declarator {
                [] => continue,
                [(_, name), (at, Token { text: "[", .. }), ..] => (name, Some(*at)),
                [(_, name)] | [(_, name), (_, Token { text: "=", .. }), ..] => (name, shared_bracket),
                [(_, name), ..] => bail!(Compile, "line {}: a semicolon is missing after `{}`", name.line, name.text),
            };
            let length = bracket.map(|at| match statement[at + 1..] {
                [length, Token { text: "]", .. }, ..] => length.text.parse().ok(),
                _ => None,
            });
            self.declare(storage.text, kind.text, name, length)?;
        }
        Ok(())
    }

    /// `array` is `None` for a single value.
    fn declare(&mut self, storage: &str, kind: &str, name: &Token, array: Option<Option<usize>>) -> Result<()> {
        let (line, name) = (name.line, name.text.to_owned());
        let written = format!("{kind} {name}{}", if array.is_some() { "[]" } else { "" });
        match storage {
            "out" => {
                let Some(at) = OUTPUT_TYPES.iter().position(|&known| known == kind && array.is_none()) else {
                    bail!(Unsupported, "line {line}: an output is one float, vec2, vec3 or vec4, not `{written}`")
                };
                if self.outputs.iter().all(|output| output.name != name) {
                    self.outputs.push(Output { name, kind: OUTPUT_TYPES[at], lanes: at + 1, line });
                }
            }
            "uniform" if kind.contains("sampler") => {
                ensure!(
                    kind == "sampler2D" && array.is_none(),
                    Unsupported,
                    "line {line}: an input is one sampler2D, not `{written}`"
                );
                if !self.inputs.contains(&name) {
                    self.inputs.push(name);
                }
            }
            "uniform" => self.uniforms.push((name, array.flatten())),
            _ => {
                ensure!(
                    name.starts_with("gl_"),
                    Unsupported,
                    "line {line}: nothing feeds `{storage} {written}`. A kernel finds its place in gl_FragCoord.xy; \
                     for 0 to 1, divide that by vec2(textureSize(an_input, 0))"
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_declarations_and_nothing_that_only_looks_like_one() {
        let text = "#version 130\n// out vec4 no;\n/* é\nuniform float no; */ uniform highp sampler2D a, b;\n\
            #if 0\nout vec4 no;\n#else\nlayout(location = 1) out vec2 first, second;\n#endif\n\
            #define LONG \\\n out vec4 no;\nvoid f(in float x, out float no) { if (x > 0.) { no = x; } }\n\
            uniform float taps[3], gain = max(1., 2.);\nout float third;\nvoid main() {}";
        let source = Source::parse(text).unwrap();
        assert_eq!((source.version, source.inputs), (Some(130), vec!["a".to_owned(), "b".to_owned()]));
        assert_eq!(source.uniforms, [("taps".to_owned(), Some(3)), ("gain".to_owned(), None)]);
        let outputs: Vec<_> = source.outputs.iter().map(|output| (&*output.name, output.lanes, output.line)).collect();
        assert_eq!(outputs, [("first", 2, 8), ("second", 2, 8), ("third", 1, 14)]);
        assert_eq!(source.text.lines().nth(7).unwrap().trim(), "vec2 first, second;");
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_text_keeps_its_lines_or_is_refused(
            text in r"(out |uniform |vec4 |sampler2D |main|#if 0|#version |[a1é;,=/*\\\n(){}\[\]]){0,24}",
        ) {
            let text = format!("out vec4 main;\n{text}");
            if let Ok(source) = Source::parse(&text) {
                assert_eq!(source.text.matches('\n').count(), text.matches('\n').count());
            }
        }
    }
}
