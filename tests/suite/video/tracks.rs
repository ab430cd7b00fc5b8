//! Sound, subtitles, captions and covers.

use super::clips::{copy, ffmpeg, luma, numbers, probe, psnr, with_clip};
use crate::media::{Folder, assert_says, cat};

/// The first track at 8 kHz, with its channels side by side.
fn samples(folder: &Folder, name: &str) -> Vec<i16> {
    let bytes = ffmpeg(folder, &format!("-i {name} -map 0:a:0 -ar 8000 -f s16le -"));
    bytes.as_chunks().0.iter().map(|&pair| i16::from_le_bytes(pair)).collect()
}

/// The tone starts with the flash. Returns the seconds before it, and those of the sound.
#[track_caller]
fn assert_in_step(folder: &Folder, name: &str) -> [f64; 2] {
    let first = |kind| {
        let entries = format!("-select_streams {kind}:0 -show_entries frame=best_effort_timestamp_time");
        numbers(&probe(folder, name, &entries), "best_effort_timestamp_time")
    };
    let (times, sound) = (first("v"), samples(folder, name));
    let flash = times[luma(folder, name, "crop=2:2").chunks(4).position(|pixels| pixels[0] > 128).unwrap()];
    let tone = first("a")[0] + sound.iter().position(|sample| *sample > 1000).unwrap() as f64 / 8000.0;
    assert!((tone - flash).abs() < 0.025, "{name}: the flash is at {flash}, and the tone at {tone}");
    [flash - times[0], sound.len() as f64 / 8000.0]
}

#[test]
fn late_sound_stays_late() {
    let folder = with_clip("late-sound.mkv");
    for name in ["a.avi", "b.mp4"] {
        copy(&folder, &format!("late-sound.mkv -o {name}"));
        assert_in_step(&folder, name);
    }
    // AVI could hold a copy of this codec.
    ffmpeg(&folder, "-i late-sound.mkv -c:v copy -c:a ac3 in.ts");
    copy(&folder, "in.ts -o c.avi");
    assert_in_step(&folder, "c.avi");
}

#[test]
fn sound_that_starts_later_than_ffmpeg_looks_is_kept() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i color=s=16x16:d=13:r=2 -itsoffset 12 -f lavfi -i sine=d=0.5";
    ffmpeg(&folder, &format!("{inputs} -c:v libx264 -bf 0 -c:a mp2 in.ts"));
    copy(&folder, "in.ts -o out.mkv");
    let first = numbers(&probe(&folder, "out.mkv", "-select_streams a -show_entries packet=pts_time"), "pts_time")[0];
    assert!((first - 12.0).abs() < 0.03, "{first}");
}

#[test]
fn what_an_edit_list_hides_stays_hidden() {
    let folder = with_clip("trimmed.mp4");
    for name in ["out.mkv", "out.mp4"] {
        copy(&folder, &format!("trimmed.mp4 -o {name}"));
        let [lead, length] = assert_in_step(&folder, name);
        assert!((lead - 0.6).abs() < 0.01 && (length - 1.0).abs() < 0.03, "{name}: {lead} {length}");
    }
}

#[test]
fn each_channel_keeps_its_place() {
    let folder = with_clip("surround.mkv");
    // Each has a pitch of its own.
    let crossings = |name| {
        let all = samples(&folder, name);
        let channel = |at: usize| all[6 * 800..6 * 2400].iter().skip(at).step_by(6).collect::<Vec<_>>();
        [0, 1, 2, 3, 4, 5].map(|at| channel(at).windows(2).filter(|pair| *pair[0] < 0 && *pair[1] >= 0).count())
    };
    let source = crossings("surround.mkv");
    assert!((1..6).all(|at| source[..at].iter().all(|other| other.abs_diff(source[at]) > 4)), "{source:?}");
    copy(&folder, "surround.mkv -o out.webm");
    assert_says(&probe(&folder, "out.webm", "-show_streams"), "channel_layout=5.1|");
    assert!(crossings("out.webm").iter().zip(source).all(|(count, source)| count.abs_diff(source) <= 1));

    // Opus has no layout with three channels that includes the bass.
    ffmpeg(&folder, "-i surround.mkv -c:v copy -af 'pan=2.1|FL=FL|FR=FR|LFE=LFE' -c:a ac3 few.mkv");
    copy(&folder, "few.mkv -o few.webm");
    let few = crossings("few.webm");
    assert!([0, 1, 3].iter().all(|&at| few[at].abs_diff(source[at]) <= 1));
}

#[test]
fn closed_captions_become_subtitles() {
    let folder = with_clip("captions.ts");
    folder.write("it's [a]: b,c;\\.ts", folder.read("captions.ts"));
    copy(&folder, "it*.ts -o out.mp4");
    let text = String::from_utf8(ffmpeg(&folder, "-i out.mp4 -f srt -")).unwrap();
    assert_says(&text, "HI THERE");
    assert_says(&text, "00:00:00,200 --> 00:00:00,70");
    assert_says(&copy(&folder, "captions.ts -o out.avi"), "the closed captions are lost");

    // In H.264, and only after its one key frame.
    ffmpeg(&folder, "-i captions.ts -vf tpad=start=2 -c:v libx264 -sc_threshold 0 late.mkv");
    copy(&folder, "late.mkv -o out.mkv");
    assert_says(&probe(&folder, "out.mkv", "-show_streams"), "codec_name=ass");
}

#[test]
fn a_subtitle_that_is_showing_when_a_part_starts_is_kept() {
    let folder = Folder::new();
    let cue = |(from, to, text)| format!("1\n00:00:0{from},000 --> 00:00:0{to},000\n{text}\n\n");
    folder.write("in.srt", [(1, 2, "Gone"), (2, 5, "Showing"), (6, 7, "Later")].map(cue).concat());
    ffmpeg(&folder, "-f lavfi -i color=s=16x16:d=8:r=10 -i in.srt -g 1 in.mkv");
    for name in ["a.mkv", "b.mp4"] {
        assert_eq!(copy(&folder, &format!("in.mkv -o {name} --start 4")), "");
        let text = String::from_utf8(ffmpeg(&folder, &format!("-i {name} -f webvtt -"))).unwrap();
        assert_eq!(text, "WEBVTT\n\n00:00.000 --> 00:01.000\nShowing\n\n00:02.000 --> 00:03.000\nLater\n", "{name}");
    }
    folder.write("one.srt", cue((2, 5, "Alone")));
    ffmpeg(&folder, "-i in.mkv -i one.srt -map 0:v -map 1 -c copy one.mkv");
    copy(&folder, "one.mkv -o c.mkv --start 1");
    assert!(ffmpeg(&folder, "-i c.mkv -f webvtt -").ends_with(b"00:01.000 --> 00:04.000\nAlone\n"));
}

#[test]
fn a_picture_that_is_showing_when_a_part_starts_is_kept_for_the_rest_of_its_time() {
    // It shows from 0.4 s to 1.39.
    let folder = with_clip("placed-subtitles.vob");
    ffmpeg(&folder, "-i placed-subtitles.vob -map 0 -c:v copy -c:s dvbsub -s:s 48x32 in.ts");
    let shown = |name: &str| {
        let found = probe(&folder, name, "-select_streams s -show_frames");
        ["num_rects", "pts_time", "end_display_time"].map(|field| numbers(&found, field))
    };
    for (from, to) in [("placed-subtitles.vob", "a.mkv"), ("placed-subtitles.vob", "b.avi"), ("in.ts", "c.mkv")] {
        assert_eq!(copy(&folder, &format!("{from} -o {to} --start 0.8")), "");
        let [pictures, starts, ends] = shown(to);
        let end = starts.get(1).map_or(ends[0] / 1000.0, |&cleared| cleared);
        assert!(pictures[0] == 1.0 && starts[0] < 0.05 && (end - 0.59).abs() < 0.05, "{to}: {starts:?} {ends:?}");
    }
    copy(&folder, "placed-subtitles.vob -o d.mkv --start 1.6");
    assert!(shown("d.mkv")[0].is_empty());
}

#[test]
fn a_dvds_late_subtitle_is_found() {
    let folder = with_clip("late-subtitles.vob");
    assert_eq!(copy(&folder, "late-subtitles.vob -o out.mkv"), "");
    let found = probe(&folder, "out.mkv", "-select_streams s -show_entries packet=pts_time");
    assert_eq!(numbers(&found, "pts_time"), [12.0]);
}

#[test]
fn a_dvds_subtitle_covers_the_same_part_of_a_larger_picture() {
    let folder = with_clip("placed-subtitles.vob");
    folder.run("upscale --scale 2 placed-subtitles.vob -o out.mkv");
    // A player stretches the subtitles' canvas over the picture, and takes the picture's size if they name none.
    let bar = |name| {
        let graph = "[0:s]scale=48:32:flags=neighbor,format=rgba,alphaextract";
        let frames =
            ffmpeg(&folder, &format!("-i {name} -filter_complex '{graph}' -fps_mode passthrough -f rawvideo -"));
        frames.chunks(48 * 32).find(|frame| frame.contains(&255)).unwrap().to_vec()
    };
    assert!(bar("out.mkv") == bar("placed-subtitles.vob"));
    assert_eq!(numbers(&probe(&folder, "out.mkv", "-show_streams"), "width"), [96.0, 48.0]);
}

#[test]
fn a_cover_a_second_video_and_the_videos_own_tags_are_kept() {
    let folder = with_clip("own-rate.mp4");
    folder.save("cover.png", cat(8, 8));
    let streams = "-map 0 -map 0 -map 1 -c copy -disposition:2 attached_pic -metadata:s:0 language=fin";
    ffmpeg(&folder, &format!("-i own-rate.mp4 -i cover.png {streams} in.mp4"));
    for pair in ["in.mp4", "a.mkv", "a.mov", "b.mp4"].windows(2) {
        assert_eq!(copy(&folder, &format!("{} -o {}", pair[0], pair[1])), "");
    }
    assert_says(&copy(&folder, "in.mp4 -o c.webm"), "further h264 video is encoded again");
    let second = |name| ffmpeg(&folder, &format!("-i {name} -map 0:1 -fps_mode passthrough -f rawvideo -"));
    assert!(psnr(&second("c.webm"), &second("in.mp4")) > 35.0);
    let found = probe(&folder, "b.mp4", "-show_streams");
    assert_eq!(numbers(&found, "disposition:attached_pic"), [0.0, 0.0, 1.0]);
    assert_says(&found, "language=fin");
    assert_eq!(ffmpeg(&folder, "-i b.mp4 -map 0:2 -c copy -f image2pipe -"), folder.read("cover.png"));
}
