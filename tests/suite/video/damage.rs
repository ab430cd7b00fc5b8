//! Clips that lack frames never end as if all were well.

use super::clips::{COPY, copy, ffmpeg, numbers, probe, with_clip};
use crate::media::{Folder, assert_says};

#[test]
fn a_clip_that_ends_before_its_header_says_is_cut_off() {
    let folder = with_clip("cut-off.avi");
    assert_says(&copy(&folder, "cut-off.avi -o out.mp4"), "warning: cut-off.avi: it is cut off: 10 frames are missing");

    ffmpeg(&folder, "-f lavfi -i testsrc=s=16x16:d=0.8 in.flv -c:v mpeg4 -movflags +faststart in.mp4");
    // Between two frames, and inside one.
    for (name, more) in [("in.flv", 0), ("in.mp4", 2)] {
        let twelfth = numbers(&probe(&folder, name, "-show_entries packet=pos"), "pos")[12] as usize;
        folder.write(&format!("cut/{name}"), &folder.read(name)[..twelfth + more]);
    }
    let told = folder.fail(1, &format!("{COPY} cut -o out"));
    assert_says(&told, "in.flv: it is cut off: 8 frames are missing");
    assert_says(&told, "in.mp4: the file is cut off or damaged, and lacks 7 frames");
}

#[test]
fn cuts_that_ffmpeg_passes_over_are_found_and_whole_clips_pass() {
    let folder = Folder::new();
    // The times of a program stream's small frames are guessed, and slip.
    ffmpeg(&folder, "-f lavfi -i testsrc2=s=48x32:d=2 in.wmv in.ogv in.ts in.mpg");
    for name in ["in.wmv", "in.ogv", "in.ts", "in.mpg"] {
        assert_eq!(copy(&folder, &format!("{name} -o out.y4m")), "", "{name}");
    }
    for name in ["in.wmv", "in.ogv", "in.ts"] {
        let whole = folder.read(name);
        folder.write(name, &whole[..whole.len() * 3 / 4 + 1]);
        assert_says(&copy(&folder, &format!("{name} -o out.y4m")), &format!("warning: {name}: it is cut off"));
    }
}

#[test]
fn a_recording_with_a_gap_is_damaged() {
    let folder = with_clip("lost-packets.ts");
    let told = copy(&folder, "lost-packets.ts -o out.mkv");
    assert_says(&told, "warning: lost-packets.ts: it is damaged: 3 frames are missing");

    // No packet is broken here, and ffmpeg closes a gap this long.
    let source = "-f lavfi -i 'color=s=16x16:d=12.4,select=not(between(n\\,5\\,304))' -fps_mode passthrough";
    ffmpeg(&folder, &format!("{source} -c:v mpeg2video in.ts"));
    assert_says(&copy(&folder, "in.ts -o out.mkv"), "it is damaged: 300 frames are missing");
}
