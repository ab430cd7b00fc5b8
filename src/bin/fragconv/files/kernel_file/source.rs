//! From a file's text to the lines that may be rows: comments go, and source code's brackets become row ends.

use anyhow::{Result, bail, ensure};

use super::number;

const SPREADSHEET_ERRORS: [&str; 8] = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#WERT!"];

#[derive(Clone)]
pub struct Line {
    /// Counted from 1, as editors do.
    pub number: usize,
    pub text: String,
}

/// An array in source code, such as `k = np.array([[1, 2], [3, 4]]) / 10`.
pub struct Literal {
    pub rows: Vec<Line>,
    pub factor: f64,
    /// One pair of C's braces, which says nothing of where rows end.
    pub flat_braces: bool,
}

/// The lines that hold anything but comments, rules and code fences.
pub fn lines(text: &str) -> Vec<Line> {
    // Word processors and web pages turn a minus into one of these dashes.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{2212}', '\u{2013}', '\u{2011}'], "-");
    let text = without_block_comments(&text);
    let lines = text.lines().zip(1..).map(|(line, number)| Line { number, text: tighten_fractions(uncommented(line)) });
    lines.filter(|line| !is_decoration(&line.text)).collect()
}

fn without_block_comments(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("/*")
        && let Some((comment, after)) = after.split_once("*/")
    {
        kept.extend([before, " "]);
        kept.extend(comment.matches('\n'));
        rest = after;
    }
    kept + rest
}

fn uncommented(line: &str) -> &str {
    let starts_comment = |at: usize| {
        let (before, rest) = line.split_at(at);
        match rest.as_bytes() {
            // Dropping `#DIV/0!` as a comment would drop its row in silence.
            [b'#', ..] => !SPREADSHEET_ERRORS.iter().any(|error| rest.starts_with(error)),
            // MATLAB's comment, unless it follows a number as a per cent sign.
            [b'%', ..] => !before.trim_end().ends_with(|last: char| last.is_ascii_digit()),
            _ => rest.starts_with("//"),
        }
    };
    let start = line.match_indices(['#', '%', '/']).map(|(at, _)| at).find(|&at| starts_comment(at));
    &line[..start.unwrap_or(line.len())]
}

/// Makes `1.0f / 9.0f` one word.
fn tighten_fractions(line: &str) -> String {
    line.split('/').map(|part| part.trim_matches(' ')).collect::<Vec<_>>().join("/")
}

fn is_decoration(line: &str) -> bool {
    let only = |allowed: &str| line.chars().all(|c| c.is_whitespace() || allowed.contains(c));
    only(",;\"") || line.starts_with("```") || (only("-=+|:") && (line.contains("--") || line.contains("==")))
}

/// Finds an array literal, and returns the lines above it too.
pub fn literal(lines: &[Line]) -> Result<Option<(&[Line], Literal)>> {
    let Some((first, (head, opening))) =
        lines.iter().enumerate().find_map(|(at, line)| Some((at, opening(&line.text)?)))
    else {
        return Ok(None);
    };
    let Some((last, closing)) =
        lines.iter().enumerate().skip(first).rev().find_map(|(at, line)| Some((at, line.text.rfind([']', '}'])?)))
    else {
        bail!("line {}: the bracket is never closed", lines[first].number);
    };
    let mut body = lines[first..=last].to_vec();
    let mut tail = body[last - first].text.split_off(closing + 1);
    tail.extend(lines[last + 1..].iter().map(|line| line.text.as_str()));
    ensure!(body[0].text.len() > opening, "line {}: the bracket is never closed", body[0].number);
    body[0].text.drain(..opening);

    let Some(factor) = factor_before(head).zip(factor_after(&tail)).map(|(before, after)| before * after) else {
        bail!(
            "line {}: cannot tell what {:?} does to the numbers. Around the brackets, only a name and a factor such \
             as `/ 16` are understood",
            lines[if factor_before(head).is_none() { first } else { last }].number,
            if factor_before(head).is_none() { head } else { &tail }.trim(),
        );
    };
    let flat_braces = body.iter().map(|line| line.text.matches('{').count()).sum::<usize>() == 1;
    Ok(Some((&lines[..first], Literal { rows: rows(&body)?, factor, flat_braces })))
}

/// What stands between any `=` and the bracket that opens the numbers, and where that bracket is.
fn opening(line: &str) -> Option<(&str, usize)> {
    let after_name = |at: usize| line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == ']');
    let declares = |at: usize| line[at..].starts_with('[') && (after_name(at) || is_before_equals(line, at));
    let (at, _) = line.match_indices(['[', '{']).find(|&(at, _)| !declares(at))?;
    let first = line[at..].split(|c: char| c.is_whitespace() || "[]{},;".contains(c)).find(|word| !word.is_empty());
    let head = line[..at].rsplit('=').next()?;
    first.is_none_or(|word| number::parse(word).is_some()).then_some((head, at))
}

/// Whether the bracket at `at` is a size in a declaration, as in `float k [3][3] =` or `let k: [f32; 9] =`.
fn is_before_equals(line: &str, at: usize) -> bool {
    !line[..at].contains('=') && line[at..].split_once('=').is_some_and(|(before, _)| before.trim_end().ends_with(']'))
}

/// Reads `1/16 * np.array(`, of which every part is optional.
fn factor_before(head: &str) -> Option<f64> {
    let (factor, call) = head.split_once('*').unwrap_or(("1", head));
    let is_name = |word: &str| word.starts_with(char::is_alphabetic) && !word.contains(['/', '*', '-']);
    let is_call = call.split([' ', '\t', '(']).all(|word| word.is_empty() || is_name(word));
    number::parse(factor.trim().trim_matches(['(', ')'])).filter(|_| is_call)
}

/// Reads `, dtype=np.float32) / 16;`, of which every part is optional.
fn factor_after(tail: &str) -> Option<f64> {
    let (call, factor) = tail.split_at(tail.find(['/', '*']).unwrap_or(tail.len()));
    let is_type = |word: &str| ["float", "int", "double", "f32", "dtype"].iter().any(|name| word.contains(name));
    if !call.split([' ', '\t', ')', ',', ';', '=']).all(|word| word.is_empty() || is_type(word)) {
        return None;
    }
    let value = |text: &str| number::parse(text.trim().trim_end_matches(';'));
    match factor.split_at_checked(1) {
        Some(("/", divisor)) => value(divisor).filter(|&divisor| divisor != 0.0).map(f64::recip),
        Some((_, factor)) => value(factor),
        None => Some(1.0),
    }
}

/// A closing bracket or a semicolon ends a row. So does a line's end, unless the row has brackets of its own.
fn rows(body: &[Line]) -> Result<Vec<Line>> {
    let (mut rows, mut row, mut depth) = (Vec::new(), String::new(), 0);
    for line in body {
        for c in line.text.chars().chain(['\n']) {
            depth += i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'));
            ensure!(depth >= 0, "line {}: a bracket is closed that was never opened", line.number);
            if "[]{};".contains(c) || (c == '\n' && depth < 2) {
                let text = row.trim().trim_matches(',').trim().replace(char::is_whitespace, " ");
                rows.extend((!text.is_empty()).then_some(Line { number: line.number, text }));
                row.clear();
            } else {
                row.push(c);
            }
        }
    }
    ensure!(depth == 0, "line {}: the bracket is never closed", body[0].number);
    Ok(rows)
}
