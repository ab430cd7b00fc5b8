//! Just enough Matroska (RFC 9559) to hand ffmpeg raw frames, each with its time. y4m has no times.

use super::clip::Clip;
use super::ebml::{
    CLUSTER, CODEC_ID, EBML, INFO, LANGUAGE, PIXEL_HEIGHT, PIXEL_WIDTH, SEGMENT, SIMPLE_BLOCK, TIMESTAMP, TRACK_ENTRY,
    TRACK_NUMBER, TRACK_TYPE, TRACKS, VIDEO, element, floats, head, number,
};
use super::notes::Notes;
use super::projection::Projection;
use crate::files::ffmpeg::quotient;

/// All before the first frame. Times will be in microseconds.
pub fn start(clip: &Clip, notes: &Notes) -> Vec<u8> {
    const UNKNOWN_LENGTH: u64 = (1 << 56) - 1;
    let [doc_type, timestamp_scale, default_duration, four_cc] = [0x4282, 0x2a_d7b1, 0x23_e383, 0x2e_b524];
    let raw = clip.raw;
    let pixels = [
        number(PIXEL_WIDTH, raw.width as u64),
        number(PIXEL_HEIGHT, raw.height as u64),
        element(four_cc, &raw.names().1),
        elements_of(notes),
    ];
    let track = [
        number(TRACK_NUMBER, 1),
        number(TRACK_TYPE, 1),
        element(LANGUAGE, b"und"),
        element(CODEC_ID, b"V_UNCOMPRESSED"),
        number(default_duration, (1e9 / quotient(clip.rate)).round() as u64),
        element(VIDEO, &pixels.concat()),
    ];
    [
        element(EBML, &element(doc_type, b"matroska")),
        head(SEGMENT, UNKNOWN_LENGTH),
        element(INFO, &number(timestamp_scale, 1000)),
        element(TRACKS, &element(TRACK_ENTRY, &track.concat())),
    ]
    .concat()
}

/// ffmpeg has no options for these, but passes them on from a source to the containers that hold them.
fn elements_of(notes: &Notes) -> Vec<u8> {
    let [colour, max_cll, mastering_metadata, red_x] = [0x55b0, 0x55bc, 0x55d0, 0x55d1];
    let stereo_mode = 0x53b8;
    let levels =
        notes.levels.map(|[content, average]| [number(max_cll, content), number(max_cll + 1, average)].concat());
    let display = notes.display.map(|display| element(mastering_metadata, &floats(red_x, &display)));
    let light = [levels, display].into_iter().flatten().reduce(|levels, display| [levels, display].concat());
    let all = [
        light.map(|light| element(colour, &light)),
        notes.stereo.map(|mode| number(stereo_mode, mode as u64)),
        notes.projection.as_ref().filter(|it| !it.is_mesh()).map(Projection::element),
    ];
    all.into_iter().flatten().flatten().collect()
}

/// What comes before a frame of so many bytes: a cluster of its own, with one key frame of the first track.
pub fn before_frame(time: u64, bytes: usize) -> Vec<u8> {
    let inside = [number(TIMESTAMP, time), head(SIMPLE_BLOCK, 4 + bytes as u64), vec![0x81, 0, 0, 0x80]].concat();
    [head(CLUSTER, (inside.len() + bytes) as u64), inside].concat()
}
