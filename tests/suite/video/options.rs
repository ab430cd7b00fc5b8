//! The user's own options for ffmpeg, and tags that its versions pass on differently.

use super::clips::{COPY, LOSSLESS, copy, ffmpeg, numbers, probe, psnr, shown, with_clip};
use super::{SPACES, y4m};
use crate::media::{Folder, assert_says, messages, with_fixtures, worst};

#[test]
fn a_users_filter_keeps_the_tags_and_the_colours() {
    let folder = with_clip("own-filter.mkv");
    copy(&folder, "own-filter.mkv -o out.mkv --encoder-args '-vf hflip'");
    let found = probe(&folder, "out.mkv", "-show_streams");
    for words in ["yuv420p10le", "color_space=bt2020nc", "color_primaries=bt2020", "color_transfer=smpte2084"] {
        assert_says(&found, words);
    }
    assert!(psnr(&shown(&folder, "out.mkv"), &shown(&folder, "own-filter.mkv -vf hflip")) > 35.0);

    // One that works in RGB, and one that chooses the pixels.
    let folder = with_fixtures(&["media/hd.mkv"]);
    for (last, format) in [("", "pix_fmt=yuv420p"), (",format=yuv444p", "pix_fmt=yuv444p")] {
        copy(&folder, &format!("hd.mkv -o out.mkv --encoder-args '-vf colorchannelmixer{last}'"));
        assert!(worst(&shown(&folder, "out.mkv"), &shown(&folder, "hd.mkv")) <= 3, "{last}");
        assert_says(&probe(&folder, "out.mkv", "-show_streams"), format);
    }
    // At this width, players take frames with no tag for BT.709.
    let green = |_, plane: usize, _, _| [145, 90, 70][plane];
    folder.write("in.y4m", y4m(SPACES[4], [1280, 2], 1, green));
    copy(&folder, "in.y4m -o out.mkv --encoder-args '-vf colorchannelmixer -c:v ffv1'");
    let planes: Vec<u8> = [145, 90, 70].into_iter().flat_map(|code| [code; 2560]).collect();
    assert!(worst(&ffmpeg(&folder, "-i out.mkv -f rawvideo -"), &planes) <= 2);
}

#[test]
fn chroma_stays_where_it_was_sited() {
    let folder = with_clip("chroma-siting.mkv");
    let planes = |name| ffmpeg(&folder, &format!("-i {name} -f rawvideo -"));
    copy(&folder, "chroma-siting.mkv -o out.mkv --quality 100");
    assert_says(&probe(&folder, "out.mkv", "-show_streams"), "chroma_location=topleft");
    copy(&folder, &format!("chroma-siting.mkv -o exact.mkv {LOSSLESS}"));
    assert!(planes("exact.mkv") == planes("chroma-siting.mkv"));
}

#[test]
fn a_users_rate_keeps_the_length() {
    let folder = with_clip("own-rate.mp4");
    for (words, name) in [("-r 50", "out.mp4"), ("-vf fps=50", "out.avi")] {
        copy(&folder, &format!("own-rate.mp4 -o {name} --encoder-args '{words}'"));
        let found = probe(&folder, name, "-show_streams");
        assert_says(&found, "r_frame_rate=50/1");
        assert_eq!(["nb_frames", "duration"].map(|name| numbers(&found, name)[0]), [40.0, 0.8], "{words}");
    }
}

#[test]
fn options_that_want_only_some_frames_or_more_time_get_them() {
    let folder = Folder::new();
    ffmpeg(&folder, "-f lavfi -i testsrc=s=128x96:d=8 -f lavfi -i sine=d=8 -pix_fmt yuv420p -preset ultrafast in.mp4");
    let lengths = |words: &str| {
        assert_eq!(copy(&folder, &format!("in.mp4 -o out.mp4 {words}")), "");
        let found = probe(&folder, "out.mp4", "-show_streams");
        (numbers(&found, "nb_frames")[0], (numbers(&found, "duration").last().unwrap() * 5.0).round() / 5.0)
    };
    assert_eq!(lengths("--encoder-args '-vf trim=0.2:0.4'"), (5.0, 8.0));
    assert_eq!(lengths("--encoder-args '-frames:v 3'").0, 3.0);
    assert_eq!(lengths("--start 1 --duration 0.4 --encoder-args '-vf setpts=3*PTS'"), (10.0, 0.4));
    let none =
        folder.shell(&format!("fragconv {COPY} in.mp4 -o none.mp4 --duration 0.1 --encoder-args '-vf trim=9'; ls"));
    assert_says(&messages(0, &none), "error: cannot write none.mp4: no frame is left");
    assert_eq!(none.stdout, b"in.mp4\nout.mp4\n");
}

#[test]
fn options_for_sound_are_heeded() {
    let folder = Folder::new();
    ffmpeg(&folder, "-f lavfi -i testsrc=s=16x16:d=0.2 -f lavfi -i sine=d=0.2 -pix_fmt yuv420p in.mp4");
    for words in ["-af aresample=22050", "-ar 22050"] {
        assert_says(&copy(&folder, &format!("in.mp4 -o out.mp4 --encoder-args '{words}'")), "encoded again");
        assert_eq!(numbers(&probe(&folder, "out.mp4", "-show_streams"), "sample_rate"), [22050.0]);
    }
}

#[test]
fn a_pipe_gets_the_kind_of_file_that_is_asked_for_with_its_sound() {
    let folder = with_clip("late-sound.mkv");
    assert_eq!(copy(&folder, "late-sound.mkv -o - --quality 90 --encoder-args '-f matroska' >out"), "");
    assert_eq!(
        probe(&folder, "out", "-show_entries stream=codec_type"),
        "stream|codec_type=video\nstream|codec_type=audio\n"
    );
    assert!(!copy(&folder, "late-sound.mkv -o a.y4m --encoder-args '-vf crop=4:2'").contains("does nothing"));
    assert!(folder.read("a.y4m").starts_with(b"YUV4MPEG2 W4 H2"));
    assert_says(&copy(&folder, "a.y4m -o b.y4m --encoder-args '-vf hflip'"), "--encoder-args does nothing");
}
