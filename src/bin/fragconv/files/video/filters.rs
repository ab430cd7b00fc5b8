//! ffmpeg's filters between our frames and its encoder, with the user's own among them.

use anyhow::Result;

use super::clip::{Clip, SCALER_FLAGS};
use super::raw::Raw;
use super::wishes::{FILTER, MOST_RATE, PIXEL_FORMAT, RATE, RATE_MODE, Wishes};

/// A user's filters that have one of these words see to the colours themselves.
const SETS_COLOURS: [&str; 7] =
    ["zscale", "colorspace", "colormatrix", "libplacebo", "setparams", "out_color_matrix", "out_range"];

/// Converts the frames and tags them, before the user's filters and again after them.
pub fn conversion([clip, stored]: [&Clip; 2], format: &str, wishes: &Wishes) -> Result<String> {
    let to_stored = |scaler: &str, format: &str| {
        let mut filters = format!("scale={scaler}{}:{SCALER_FLAGS},format={format}", stored.scaler("out")?);
        if format.starts_with("yuv") {
            // The user's filters would take frames with no tag for BT.601, whatever their size.
            let space =
                if stored.space.is_some() || wishes.value(FILTER).is_some() { stored.space() } else { "unknown" };
            filters += &format!(",setparams=range={}:colorspace={space}", stored.range());
        }
        anyhow::Ok(filters)
    };
    let ([wide, high], Raw { width, height, .. }) = (stored.aspect.unwrap_or([0, 1]), stored.raw);
    let format = wishes.value(PIXEL_FORMAT).filter(|name| name.starts_with("yuv4")).unwrap_or(format);
    let mut filters = to_stored(&format!("{width}:{height}:{}:", clip.scaler("in")?), format)?;
    filters += &format!(",setsar={wide}/{high}:max=65535");
    filters += stored.first_field.map_or("", |first| [",setfield=tff", ",setfield=bff"][first]);
    if let Some(theirs) = wishes.value(FILTER) {
        filters += &format!(",{theirs}");
        // Some filters work in RGB, from which ffmpeg would come back with the matrix and the chroma of its choice.
        if !SETS_COLOURS.iter().any(|word| theirs.contains(word)) {
            let last = theirs.rsplit(',').next().and_then(|last| last.trim().strip_prefix("format="));
            let chosen = last.filter(|name| name.chars().all(|letter| letter.is_ascii_alphanumeric()));
            if let Some(name) = chosen {
                filters.truncate(filters.trim_end().len() - "format=".len() - name.len());
                filters += "null";
            }
            filters += &format!(",{}", to_stored("", chosen.unwrap_or(format))?);
        }
    }
    Ok(filters)
}

/// What `counts_frames` gets some repeated or dropped, to keep the time. Returns `-fps_mode`, and a filter, since
/// the option alone would show a frame early after a gap, and in ffmpeg 5 end the last one early.
pub fn timing(clip: &Clip, counts_frames: bool, wishes: &Wishes) -> (Option<String>, String) {
    let (has_own_filter, from) = (wishes.value(FILTER).is_some(), if counts_frames { ":start_time=0" } else { "" });
    let is_number = |rate: &&str| rate.chars().all(|letter| letter.is_ascii_digit() || "./".contains(letter));
    let (mode, rate) = match wishes.value(RATE).or(wishes.value(MOST_RATE)) {
        _ if wishes.value(RATE_MODE).is_some() => return (None, String::new()),
        Some(_) => ("cfr".into(), wishes.value(RATE).filter(is_number).map(String::from)),
        // The user's filters may change the rate, and put frames between the ticks of the source's clock.
        None if has_own_filter => {
            (if counts_frames { "cfr" } else { "passthrough -enc_time_base:0 1:60000" }.into(), None)
        }
        None if counts_frames => ("cfr".into(), Some(format!("{}/{}", clip.rate[0], clip.rate[1]))),
        None => (format!("passthrough -enc_time_base:0 {}:{}", clip.tick[0], clip.tick[1]), None),
    };
    (Some(mode), rate.map(|rate| format!(",fps={rate}{from}")).unwrap_or_default())
}
