//! Parts of a video, and jobs that are stopped and go on.

use std::process::Stdio;

use super::clips::{LOSSLESS, copy, ffmpeg, luma, numbers, probe, stdout};
use crate::brought::with_case;
use crate::media::{Folder, assert_says};

const CLIP: &str = "-f lavfi -i testsrc2=s=32x24:r=30000/1001:d=24 -f lavfi -i sine=d=24 -g 40";

/// The times and the checksums of all frames and of the sound.
fn contents(folder: &Folder, name: &str) -> String {
    String::from_utf8(ffmpeg(
        folder,
        &format!("-i {name} -fps_mode passthrough -enc_time_base 1:1000000 -f framecrc -"),
    ))
    .unwrap()
}

#[test]
fn a_span_has_its_own_frames_and_sound() {
    let folder = Folder::new();
    ffmpeg(&folder, &format!("{CLIP} in.mp4"));
    copy(&folder, &format!("in.mp4 -o out.mkv --start 0:20 --duration 1.5 {LOSSLESS}"));
    assert!(luma(&folder, "out.mkv", "null") == luma(&folder, "in.mp4", "trim=20:21.5"));
    let sound = numbers(&probe(&folder, "out.mkv", "-select_streams a -show_entries packet=pts_time"), "pts_time");
    assert!(sound[0].abs() < 0.03 && (sound[sound.len() - 1] - 1.5).abs() < 0.05, "{sound:?}");
    copy(&folder, "in.mp4 -o out.mp4 --encoder-args '-t 0.5'");
    assert_eq!(luma(&folder, "out.mp4", "null").len(), 15 * 32 * 24);
    assert_says(&folder.fail(1, "upscale in.mp4 -o late.mp4 --start 99 --engine cpu"), "no frame in the time");
    assert_eq!(folder.list(""), ["in.mp4", "out.mkv", "out.mp4"]);
}

#[test]
fn parts_join_without_a_seam() {
    let folder = Folder::new();
    ffmpeg(&folder, &format!("{CLIP} -t 3 in.mp4"));
    for (name, lossless) in [("mp4", "-crf 0"), ("mkv", "-c:v ffv1"), ("ts", "-crf 0")] {
        copy(&folder, &format!("in.mp4 -o whole.{name} --encoder-args '{lossless}'"));
        copy(&folder, &format!("in.mp4 -o parts.{name} --encoder-args '{lossless}' --part-frames 30"));
        assert_eq!(contents(&folder, &format!("parts.{name}")), contents(&folder, &format!("whole.{name}")));
    }
}

#[test]
fn a_filter_that_goes_by_the_clock_does_not_start_again_in_each_part() {
    let folder = Folder::new();
    ffmpeg(&folder, &format!("{CLIP} -t 0.4 in.mp4"));
    for filter in ["crop=8:8:x=n:y=0", r"hflip=enable=gt(t\\,0.3)"] {
        for (name, frames) in [("whole.mkv", 99), ("parts.mkv", 4)] {
            copy(&folder, &format!("in.mp4 -o {name} --encoder-args '-c:v ffv1 -vf {filter}' --part-frames {frames}"));
        }
        assert!(luma(&folder, "parts.mkv", "null") == luma(&folder, "whole.mkv", "null"), "{filter}");
    }
}

#[test]
fn a_job_that_is_killed_goes_on_and_gives_the_same_file() {
    for case in ["video-recurrent", "video-frames-as-channels"] {
        let folder = with_case(case);
        ffmpeg(&folder, &format!("{CLIP} -t 2 -s 8x6 in.mp4"));
        let call = |name: &str| format!("upscale in.mp4 --model net.onnx -o {name}.mp4 --part-frames 10");
        let has_part = |part: u32| !stdout(&folder, &format!("find . -name part-{part}")).is_empty();
        let stop_after = |call: &str, part: u32| {
            let mut job = folder.command(call).stderr(Stdio::null()).spawn().unwrap();
            while !has_part(part) {
                assert_eq!(job.try_wait().unwrap(), None);
            }
            job.kill().and_then(|()| job.wait()).unwrap();
        };
        stop_after(&(call("whole") + " --quality 10"), 1);
        assert_says(&folder.run(&call("whole")), "starting afresh");
        [1, 3].into_iter().for_each(|part| stop_after(&call("broken"), part));
        assert_says(&folder.run(&call("broken")), "going on after frame");
        assert_eq!(contents(&folder, "broken.mp4"), contents(&folder, "whole.mp4"));
        assert!(!folder.list("").iter().any(|name| name.starts_with('.')));
    }
}
