//! What a stream and its frames say beside their pixels: HDR's light, 3D, 360 degrees and captions.

use serde_json::Value;

use super::header;
use super::projection::Projection;
use super::shape::Shape;
use crate::files::boxes::Boxes;
use crate::files::ffmpeg::{Probe, quotient, ratio, side_data};

/// What a source says of its Dolby Vision.
#[derive(Clone, Debug)]
pub struct Dolby {
    /// If the container says: the profile, and the number for what other players take the frames to be.
    pub record: Option<[u64; 2]>,
    /// `None` once filters have moved the picture, so that its bars are unknown.
    pub shape: Option<Shape>,
}

/// Matroska's names for the ways to pack two views, by their numbers there. ffmpeg's tags use them too.
pub const STEREO_MODES: [&str; 15] = [
    "mono",
    "left_right",
    "bottom_top",
    "top_bottom",
    "checkerboard_rl",
    "checkerboard_lr",
    "row_interleaved_rl",
    "row_interleaved_lr",
    "col_interleaved_rl",
    "col_interleaved_lr",
    "anaglyph_cyan_red",
    "right_left",
    "anaglyph_green_magenta",
    "block_lr",
    "block_rl",
];

#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The mastering display: x and y of red, green, blue and white, then its most and least light.
    pub display: Option<[f64; 10]>,
    /// The most light of a pixel, and of a frame on average.
    pub levels: Option<[u64; 2]>,
    /// HDR10+ or HDR Vivid.
    pub has_dynamic_hdr: bool,
    pub dolby: Option<Dolby>,
    /// One of `STEREO_MODES`, but never the first.
    pub stereo: Option<usize>,
    pub has_other_stereo: bool,
    /// HEVC's second view, or its alpha.
    pub has_unread_layer: bool,
    pub projection: Option<Projection>,
    pub has_other_projection: bool,
    pub has_captions: bool,
}

/// HEVC's shows only once a frame has been decoded.
pub fn has_alpha_layer(frame: &Value) -> bool {
    frame["pix_fmt"].as_str().is_some_and(|name| name.starts_with("yuva"))
}

impl Notes {
    /// Of a file's main stream and its frames.
    pub fn of(probe: &Probe, frames: &[Value], shape: &Shape) -> Self {
        let owners: Vec<_> = [probe.video()].into_iter().chain(frames).collect();
        let all = || owners.iter().flat_map(|owner| side_data(owner));
        let has =
            |words: &str| all().any(|data| data["side_data_type"].as_str().is_some_and(|kind| kind.contains(words)));
        let display = all().find(|data| data["red_x"].is_string() && data["max_luminance"].is_string()).map(|data| {
            let names = [
                "red_x",
                "red_y",
                "green_x",
                "green_y",
                "blue_x",
                "blue_y",
                "white_point_x",
                "white_point_y",
                "max_luminance",
                "min_luminance",
            ];
            names.map(|name| data[name].as_str().and_then(ratio).map_or(0.0, quotient))
        });
        let tagged =
            owners.iter().find_map(|owner| STEREO_MODES.iter().position(|&mode| owner["tags"]["stereo_mode"] == mode));
        let packed = all().find_map(|data| match (data["type"].as_str()?, data["inverted"] == 1) {
            ("side by side", inverted) => Some(if inverted { 11 } else { 1 }),
            ("top and bottom", inverted) => Some(if inverted { 2 } else { 3 }),
            _ => None,
        });
        // ffprobe reads Apple's box for this only from 8.0 on.
        let apples = header::video_box(probe, b"vexu").unwrap_or_default();
        let packed = packed.or(match Boxes::of(&apples).inside(b"pack", 0).body(b"pkin") {
            Some(b"\0\0\0\0side") => Some(1),
            Some(b"\0\0\0\0over") => Some(3),
            _ => None,
        });
        let (stereo, has_layers) =
            (shape.views.map(|_| 1).or(tagged).or(packed), header::video_box(probe, b"lhvC").is_some());
        let has_alpha = frames.iter().any(has_alpha_layer);
        let sphere = all().find(|data| data["projection"] == "equirectangular");
        let projection = Projection::read(probe).or_else(|| {
            sphere.map(|data| {
                Projection::whole_sphere(["yaw", "pitch", "roll"].map(|angle| data[angle].as_f64().unwrap_or(0.0)))
            })
        });
        let record = all()
            .find_map(|data| Some([data["dv_profile"].as_u64()?, data["dv_bl_signal_compatibility_id"].as_u64()?]));
        Self {
            display,
            levels: all().find_map(|data| Some([data["max_content"].as_u64()?, data["max_average"].as_u64()?])),
            has_dynamic_hdr: has("Dynamic"),
            dolby: (has("DOVI") || has("Dolby")).then(|| Dolby { record, shape: Some(shape.clone()) }),
            stereo: stereo.filter(|&mode| mode > 0),
            has_unread_layer: has_layers && shape.views.is_none() && !has_alpha,
            has_other_stereo: stereo.is_none()
                && !has_layers
                && all().any(|data| data["inverted"].is_u64() && data["type"] != "2D"),
            has_other_projection: projection.is_none() && has("Spherical"),
            projection,
            has_captions: has("Closed Captions") || owners.iter().any(|owner| owner["closed_captions"] == 1),
        }
    }

    /// Whether the two views take turns by row, column or pixel, so that neighbours must not be mixed.
    pub fn has_interleaved_views(&self) -> bool {
        matches!(self.stereo, Some(4..=9))
    }
}
