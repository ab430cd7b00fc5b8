//! Whole frames, film and interlaced video, whatever their flags say.

use super::clips::{LOSSLESS, copy, ffmpeg, luma, probe, psnr, with_clip};
use super::{SPACES, Space, y4m};
use crate::media::{Folder, assert_says, cat, messages};

const SIZE: [usize; 2] = [64, 48];
const FRAME: usize = 96 * 64;

/// A pan over the photograph, in which each frame has its top and its bottom field from these moments.
fn pan(space: Space, flag: &str, moments: &[[usize; 2]]) -> Vec<u8> {
    let scene = cat(160, 48);
    let file = y4m(space, SIZE, moments.len(), |frame, plane, x, y| {
        let [across, down] = space.2.filter(|_| plane > 0).unwrap_or([1, 1]);
        let sample = scene.get_pixel((x * across + 3 * moments[frame][y % 2]) as u32, (y * down) as u32)[plane];
        usize::from(sample) << (space.1 - 8)
    });
    let at = file.windows(2).position(|tag| tag == b"Ip").unwrap();
    [&file[..at], flag.as_bytes(), &file[at + 2..]].concat()
}

/// With no ffmpeg to be found.
fn through(video: &[u8], options: &str) -> Vec<u8> {
    let folder = Folder::new();
    folder.write("in.y4m", video);
    let mut command = folder.command(&format!("filter in.y4m -o out.y4m --kernel identity --engine cpu {options}"));
    messages(0, &command.env("PATH", "").output().unwrap());
    folder.read("out.y4m")
}

#[test]
fn whole_frames_are_left_alone_though_flagged_as_interlaced() {
    let folder = with_clip("false-fields.mkv");
    copy(&folder, &format!("false-fields.mkv -o out.mkv {LOSSLESS}"));
    assert!(luma(&folder, "out.mkv", "null") == luma(&folder, "false-fields.mkv", "null"));
    // Drawings are held for two frames, and a scene is cut.
    let moments = [0, 0, 2, 2, 4, 30, 28, 26].map(|moment| [moment; 2]);
    assert!(through(&pan(SPACES[0], "It", &moments), "") == pan(SPACES[0], "Ip", &moments));
}

#[test]
fn a_films_fields_are_matched_into_its_frames() {
    let folder = with_clip("telecine.mpg");
    copy(&folder, &format!("telecine.mpg -o out.mkv {LOSSLESS}"));
    let (ours, matched) = (luma(&folder, "out.mkv", "null"), luma(&folder, "telecine.mpg", "fieldmatch"));
    assert_eq!(ours.len(), 25 * FRAME);
    // A field that is there twice differs by the encoder's noise, and either may be taken.
    assert!(ours.chunks(FRAME).zip(matched.chunks(FRAME)).all(|(ours, matched)| psnr(ours, matched) > 40.0));

    let pulldown = [[0, 0], [2, 2], [2, 4], [4, 6], [6, 6], [8, 8], [10, 10], [10, 12], [12, 14], [14, 14]];
    let film = pulldown.map(|[first, _]| [first; 2]);
    let swapped = pulldown.map(|[first, second]| [second, first]);
    for (space, flag, fields) in [(SPACES[0], "It", pulldown), (SPACES[6], "Ib", swapped), (SPACES[3], "Ip", pulldown)]
    {
        assert!(through(&pan(space, flag, &fields), "") == pan(space, "Ip", &film), "{flag}");
    }
}

#[test]
fn only_the_interlaced_half_of_a_recording_is_deinterlaced() {
    let folder = with_clip("mixed-scan.ts");
    copy(&folder, &format!("mixed-scan.ts -o out.mkv {LOSSLESS}"));
    let [ours, source] = ["out.mkv", "mixed-scan.ts"].map(|name| luma(&folder, name, "null"));
    assert!(ours[..12 * FRAME] == source[..12 * FRAME]);
    let theirs = luma(&folder, "mixed-scan.ts", "bwdif=send_frame:parity=tff");
    for at in (12..24).map(|frame| frame * FRAME..(frame + 1) * FRAME) {
        let [ours, source] = [&ours, &source].map(|frames| psnr(&frames[at.clone()], &theirs[at.clone()]));
        assert!(ours > source + 10.0, "{at:?}: {ours} {source}");
    }
}

#[test]
fn interlaced_y4m_loses_its_combs_unless_that_is_turned_off() {
    let top_first = [0, 2, 4, 6, 8].map(|moment| [moment, moment + 1]);
    let (whole, bottom_first) = (top_first.map(|[first, _]| [first; 2]), top_first.map(|[a, b]| [b, a]));
    let scene = pan(SPACES[0], "Ip", &whole);
    // The third has the wrong order in its flag, and the fourth no flag.
    for (flag, fields) in [("It", top_first), ("Ib", bottom_first), ("It", bottom_first), ("Ip", top_first)] {
        let video = pan(SPACES[0], flag, &fields);
        let (before, after) = (psnr(&video, &scene), psnr(&through(&video, ""), &scene));
        assert!(after > before + 6.0, "{flag}: {before} {after}");
    }
    let video = pan(SPACES[0], "It", &top_first);
    assert!(through(&video, "--deinterlace off") == video);
    let forced = psnr(&through(&scene, "--deinterlace on"), &scene);
    assert!((30.0..60.0).contains(&forced), "{forced}");
}

#[test]
fn fields_are_told_apart_before_a_frame_is_turned() {
    let folder = Folder::new();
    let fields = [0, 2, 4].map(|moment| [moment, moment + 1]);
    folder.write("in.y4m", pan(SPACES[0], "It", &fields));
    ffmpeg(
        &folder,
        "-i in.y4m -c:v libx264 -qp 1 -flags +ildct -bsf:v h264_metadata=display_orientation=insert:rotate=180 -g 1 in.mp4",
    );
    folder.write("scene.y4m", pan(SPACES[0], "Ip", &fields.map(|[first, _]| [first; 2])));
    copy(&folder, &format!("in.mp4 -o out.mkv {LOSSLESS}"));
    let found = psnr(&luma(&folder, "out.mkv", "null"), &luma(&folder, "scene.y4m", "hflip,vflip"));
    assert!(found > 33.0, "{found}");

    copy(&folder, &format!("in.y4m -o kept.mkv {LOSSLESS} --deinterlace off"));
    assert_says(&probe(&folder, "kept.mkv", "-show_streams"), "field_order=t");
}
