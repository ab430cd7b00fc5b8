//! One weight, as people and programs spell it.

/// Reads `2`, `-.5`, `1E-3`, C's `0.5f` and fractions such as `1/9`. The value is finite.
pub fn parse(word: &str) -> Option<f64> {
    let value = match word.split_once('/') {
        Some((above, below)) => plain(above)? / plain(below)?,
        None => plain(word)?,
    };
    (value as f32).is_finite().then_some(value)
}

fn plain(word: &str) -> Option<f64> {
    word.strip_suffix(['f', 'F']).unwrap_or(word).parse().ok().filter(|value: &f64| value.is_finite())
}

/// Whether a word was meant as a number, readable or not.
pub fn is_meant(word: &str) -> bool {
    let unsigned = word.trim_start_matches(['-', '+', '.', '(']);
    let is_size = unsigned.split_once(['x', 'X', '×']).is_some_and(|(_, rest)| rest.starts_with(char::is_numeric));
    (unsigned.starts_with(char::is_numeric) && !is_size)
        || word.starts_with('#')
        || ["nan", "inf", "infinity", "n/a", "na"].contains(&unsigned.to_lowercase().as_str())
}

/// Whether the comma in a word such as `1,234` may group thousands.
pub fn may_group_thousands(word: &str) -> bool {
    word.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 && is_digits(rest)
    })
}

pub fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
