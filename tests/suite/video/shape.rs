//! Crops, turns, pixels that are not square, and two views.

use super::clips::{COPY, LOSSLESS, copy, ffmpeg, luma, numbers, probe, stdout, with_clip};
use super::{SPACES, y4m};
use crate::media::{Folder, assert_says};

/// In each of at least five frames, all that is bright is one round disc. Returns their width and height.
#[track_caller]
fn assert_round(folder: &Folder, name: &str) -> [usize; 2] {
    let found = probe(folder, name, "-show_streams");
    let [width, height] = ["width", "height"].map(|side| numbers(&found, side)[0] as usize);
    let aspect = numbers(&found.replace(':', "|sample_aspect_ratio="), "sample_aspect_ratio");
    let frames = luma(folder, name, "null");
    assert!(frames.len() >= 5 * width * height);
    for (number, frame) in frames.chunks(width * height).enumerate() {
        let bright = || (0..frame.len()).filter(|&at| frame[at] > 150);
        let span = |place: &dyn Fn(usize) -> usize| {
            bright().map(place).max().unwrap() + 1 - bright().map(place).min().unwrap()
        };
        let [across, down] = [span(&|at| at % width), span(&|at| at / width)].map(|span| span as f64);
        let (roundness, filled) = (across * aspect[0] / aspect[1] / down, bright().count() as f64 / across / down);
        assert!((roundness - 1.0).abs() < 0.1 && (0.7..0.9).contains(&filled), "{name} {number}: {roundness} {filled}");
    }
    [width, height]
}

#[test]
fn a_shape_that_changes_gets_bars() {
    let folder = with_clip("changing-shape.ts");
    copy(&folder, "changing-shape.ts -o out.mkv");
    assert_eq!(assert_round(&folder, "out.mkv"), [64, 32]);

    // The size changes too, and no part is shrunk.
    let part = |name: &str, size: &str| {
        let disc =
            format!("color=s={size}:d=0.12,geq=if(lt(hypot(X-W/2\\,Y-H/2)\\,H/3)\\,235\\,80):128:128[out{name}]");
        (disc, format!("-map 0:{name} -pix_fmt yuv420p {name}.h264"))
    };
    let (discs, outputs): (Vec<_>, Vec<_>) =
        [part("0", "32x24"), part("1", "64x36"), part("2", "36x48")].into_iter().unzip();
    ffmpeg(&folder, &format!("-f lavfi -i '{}' {} && cat [012].h264 >in.h264", discs.join(";"), outputs.join(" ")));
    copy(&folder, "in.h264 -o sizes.mkv");
    assert_eq!(assert_round(&folder, "sizes.mkv"), [86, 48]);
}

#[test]
fn a_long_videos_change_of_shape_is_found_by_its_key_frames() {
    let folder = Folder::new();
    let part = |aspect: &str| format!("-aspect {aspect} -c:v mpeg2video -g 30 {}.m2v", &aspect[..1]);
    let parts = ["4:3", "16:9"].map(part).join(" ");
    ffmpeg(&folder, &format!("-f lavfi -i color=s=1440x1080:d=1.4 {parts} && cat 4.m2v 1.m2v >in.mpg"));
    // The call fails after the source has been looked into, and before any frame is worked on.
    let told = folder.fail(1, "upscale in.mpg -o out.mkv --scale 100");
    assert_says(&told, "its shape changes on the way");
    assert_says(&told, "192000x108000");
}

#[test]
fn a_containers_crop_is_applied_once() {
    for (name, size) in [("cropped.mkv", [48, 24]), ("clean-aperture.mp4", [32, 32])] {
        let folder = with_clip(name);
        copy(&folder, &format!("{name} -o out.mp4"));
        assert_eq!(assert_round(&folder, "out.mp4"), size);
    }
}

#[test]
fn a_crop_can_be_off_centre_but_not_leave_nothing() {
    let folder = with_clip("clean-aperture.mp4");
    let file = folder.read("clean-aperture.mp4");
    let at = file.windows(4).position(|name| name == b"clap").unwrap() + 4;
    let with =
        |fractions: [i32; 8]| [&file[..at], &fractions.map(i32::to_be_bytes).concat(), &file[at + 32..]].concat();
    folder.write("in.mp4", with([24, 1, 20, 1, -8, 2, 4, 2]));
    copy(&folder, &format!("in.mp4 -o out.mkv {LOSSLESS}"));
    folder.write("plain.mp4", [&file[..at - 4], b"free", &file[at..]].concat());
    assert!(luma(&folder, "out.mkv", "null") == luma(&folder, "plain.mp4", "crop=24:20:8:8"));

    let folder = with_clip("cropped.mkv");
    let mut file = folder.read("cropped.mkv");
    let top = file.windows(2).position(|id| id == [0x54, 0xbb]).unwrap();
    file[top + 6..top + 10].fill(0xff);
    folder.write("in.mkv", file);
    // From 7.1 on, ffprobe refuses it first.
    let told = folder.fail(1, &format!("{COPY} in.mkv -o out.mkv"));
    assert!(told.contains("crops away all of its 48x40 pixels") || told.contains("Invalid data"), "{told}");
}

#[test]
fn a_turn_or_a_mirror_in_the_stream_is_applied() {
    let folder = with_clip("turned-by-sei.mp4");
    let message = "-g 1 -bsf:v h264_metadata=display_orientation=insert";
    ffmpeg(
        &folder,
        &format!(
            "-f lavfi -i testsrc=s=24x16:d=0.08,format=yuv420p -g 1 plain.mp4 {message}:rotate=-90 right.mp4 {message}:flip=horizontal mirror.mp4"
        ),
    );
    // In the last two, only the first frame has the message.
    let sources = [
        ("turned-by-sei.mp4", "turned-by-sei.mp4", "null"),
        ("right.mp4", "plain.mp4", "transpose=clock"),
        ("mirror.mp4", "plain.mp4", "hflip"),
    ];
    for (name, reference, turn) in sources {
        copy(&folder, &format!("{name} -o out.mkv {LOSSLESS}"));
        assert!(luma(&folder, "out.mkv", "null") == luma(&folder, reference, turn), "{name}");
    }
}

#[test]
fn pixels_are_made_square_at_the_size_that_was_named() {
    let folder = Folder::new();
    // They are 16:11.
    folder.write("in.y4m", y4m(SPACES[0], [22, 16], 1, |_, _, _, _| 100));
    for (words, size) in [(COPY, "W32 H16"), ("upscale --height 24", "W50 H24"), ("upscale --width 44", "W44 H22")] {
        let result = stdout(&folder, &format!("fragconv {words} in.y4m -o - --square-pixels"));
        assert_says(&String::from_utf8_lossy(&result), &format!("{size} F30000:1001 Ip A1:1"));
    }
}

#[test]
fn two_views_stay_two_views() {
    let folder = with_clip("stereo.mkv");
    // By the container's tag, by a message in the stream, and from that.
    for pair in ["stereo.mkv", "a.mkv", "b.mp4", "c.webm"].windows(2) {
        assert_eq!(copy(&folder, &format!("{} -o {}", pair[0], pair[1])), "");
    }
    let found = probe(&folder, "c.webm", "-show_streams");
    assert_says(&found, "side by side");
    assert_says(&found, "sample_aspect_ratio=1:1");
    assert_says(&copy(&folder, "stereo.mkv -o out.avi"), "3D cannot be kept");
}
