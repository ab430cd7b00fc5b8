//! Users' text on its way to a terminal.

/// The log's target for a warning of several lines. In any other, a line break can only have come with a name.
pub const LINES: &str = "fragconv::lines";

/// Spells out line breaks, escape codes and marks that reverse the direction of writing, as in `\n` and `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// The same for text whose line breaks are meant.
pub fn printable_lines(text: &str, line_break: &str) -> String {
    text.split(line_break).map(printable).collect::<Vec<_>>().join(line_break)
}
