//! Just enough Matroska (RFC 9559) to hand ffmpeg raw frames, each with its time. y4m has no times.

use super::clip::Clip;
use super::ebml::{element, floats, head, number};
use super::notes::Notes;
use super::projection::Projection;
use crate::files::ffmpeg::quotient;

/// All before the first frame. Times will be in microseconds.
pub fn start(clip: &Clip, notes: &Notes) -> Vec<u8> {
    const UNKNOWN_LENGTH: u64 = (1 << 56) - 1;
    let [ebml, doc_type, segment, info, timestamp_scale] = [0x1a45_dfa3, 0x4282, 0x1853_8067, 0x1549_a966, 0x2a_d7b1];
    let [tracks, track_entry, track_number, track_type, codec_id] = [0x1654_ae6b, 0xae, 0xd7, 0x83, 0x86];
    let [default_duration, video, pixel_width, pixel_height, four_cc] = [0x23_e383, 0xe0, 0xb0, 0xba, 0x2e_b524];
    let (language, raw) = (0x22_b59c, clip.raw);
    let pixels = [
        number(pixel_width, raw.width as u64),
        number(pixel_height, raw.height as u64),
        element(four_cc, &raw.names().1),
        elements_of(notes),
    ];
    let track = [
        number(track_number, 1),
        number(track_type, 1),
        element(language, b"und"),
        element(codec_id, b"V_UNCOMPRESSED"),
        number(default_duration, (1e9 / quotient(clip.rate)).round() as u64),
        element(video, &pixels.concat()),
    ];
    [
        element(ebml, &element(doc_type, b"matroska")),
        head(segment, UNKNOWN_LENGTH),
        element(info, &number(timestamp_scale, 1000)),
        element(tracks, &element(track_entry, &track.concat())),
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
    let [cluster, timestamp, simple_block] = [0x1f43_b675, 0xe7, 0xa3];
    let inside = [number(timestamp, time), head(simple_block, 4 + bytes as u64), vec![0x81, 0, 0, 0x80]].concat();
    [head(cluster, (inside.len() + bytes) as u64), inside].concat()
}
