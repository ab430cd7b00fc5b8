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

/// What `counts_frames` gets some repeated or dropped, to keep the time. Returns `-fps_mode`, and a filter that leaves
/// it nothing to do: the option would show a frame early after a gap, and a `FrameLog` would not see its choices.
pub fn timing(clip: &Clip, counts_frames: bool, wishes: &Wishes) -> (String, String) {
    // The user's filters may change the rate, and put frames between the ticks of the source's clock.
    let (own, [seconds, ticks]) = (format!("{}/{}", clip.rate[0], clip.rate[1]), clip.tick);
    let (own, tick) = match wishes.value(FILTER) {
        Some(_) => (format!("if(between(source_fps,0.001,1000),source_fps,{own})"), "1:60000".into()),
        None => (own, format!("{seconds}:{ticks}")),
    };
    // The filter knows `qntsc`, `spal` and `ntsc-film` by other names.
    let spelled = |rate: &str| rate.trim_start_matches(['q', 's']).replace(':', "/").replace("-f", "_f");
    let rate = match (wishes.value(RATE), wishes.value(MOST_RATE), wishes.value(RATE_MODE)) {
        (Some(rate), ..) => spelled(rate),
        (_, Some(most), _) => format!("min({own},{})", spelled(most)),
        (.., Some("passthrough" | "vfr" | "0" | "2")) if counts_frames => return ("passthrough".into(), String::new()),
        (.., None | Some("passthrough" | "vfr" | "0" | "2")) if !counts_frames => {
            return (format!("passthrough -enc_time_base:0 {tick}"), String::new());
        }
        _ => own,
    };
    ("cfr".into(), format!(",fps='{rate}':start_time=0"))
}
