//! Parsers for the kinds of value that several flags take.

pub fn positive<const MOST: u32>(text: &str) -> Result<usize, String> {
    let number = text.trim().parse().ok().filter(|number| (1..=MOST).contains(number));
    number.map(|number| number as usize).ok_or_else(|| format!("{text:?} is not a number from 1 to {MOST}"))
}

/// A width and a height, as in `640x480`, or one number for both.
pub fn size<const MOST: u32>(text: &str) -> Result<[usize; 2], String> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let side =
        |side| positive::<MOST>(side).map_err(|cause| format!("{cause}. Give a width and a height, as in 640x480"));
    Ok([side(width)?, side(height)?])
}

pub fn finite(text: &str) -> Result<f32, &'static str> {
    text.trim().parse().ok().filter(|value: &f32| value.is_finite()).ok_or("give numbers, with commas between them")
}

/// `NAME=REST`.
pub fn named<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), &'static str> {
    let parts = text.split_once('=').map(|(name, rest)| (name.trim(), rest.trim()));
    let parts = parts.filter(|(name, rest)| !name.is_empty() && !rest.is_empty());
    parts.map(|(name, rest)| (name.to_owned(), rest.into())).ok_or("give a name, `=`, and then the rest")
}
