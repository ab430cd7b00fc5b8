//! Video files, through ffmpeg.

use super::clips::{COPY, probe, shown, stdout};
use crate::media::{Folder, assert_says, messages, with_fixtures, worst};

/// `in.mp4`: green in BT.709, with gaps between its frames, and with sound, subtitles, a chapter and a title.
fn with_film() -> Folder {
    let folder = Folder::new();
    folder.write("in.srt", "1\n00:00:00,200 --> 00:00:00,400\nHello\n");
    folder.write("in.txt", ";FFMETADATA1\ntitle=Holiday\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=500\ntitle=One\n");
    let script = "ffmpeg -v error -f lavfi -i 'color=0x1dbc3b:s=16x16:r=25:d=0.6,format=rgb24' -f lavfi -i sine=d=0.6 \
        -i in.srt -i in.txt -map 0 -map 1 -map 2 -map_metadata 3 -fps_mode passthrough -colorspace bt709 -color_range pc \
        -vf 'select=not(between(n\\,3\\,9)),scale=out_color_matrix=bt709:out_range=pc,format=yuv420p' -qp 0 \
        -c:s mov_text -movflags +faststart in.mp4";
    stdout(&folder, script);
    folder
}

#[test]
fn sound_subtitles_chapters_times_and_colours_are_kept() {
    let folder = with_film();
    let times = |name| probe(&folder, name, "-select_streams v -show_entries frame=pts_time:side_data=");
    let source = shown(&folder, "in.mp4");
    for name in ["out.mp4", "out.mkv", "out.webm"] {
        folder.run(&format!("{COPY} in.mp4 -o {name}"));
        let found = probe(&folder, name, "-show_streams -show_chapters -show_format");
        for words in ["codec_type=audio", "codec_type=subtitle", "=One", "=Holiday", "space=bt709", "range=pc"] {
            assert_says(&found, words);
        }
        assert!(worst(&shown(&folder, name), &source) <= 2, "{name}");
    }
    assert_eq!(times("out.mp4"), times("in.mp4"));

    // AVI has no tags and no times, so the colours are converted and the gap is filled.
    assert_says(&folder.run(&format!("{COPY} in.mp4 -o out.avi --strip")), "(subtitle, mov_text) cannot be kept");
    let filled = shown(&folder, "out.avi");
    assert_eq!(filled.len(), 15 * 16 * 16 * 4);
    assert!(worst(&filled[..3], &[29, 188, 59]) <= 2, "{:?}", &filled[..3]);
    assert!(!probe(&folder, "out.avi", "-show_format").contains("Holiday"));
}

#[test]
fn pictures_that_start_late_stay_in_step_with_the_sound() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i sine=d=0.8 -itsoffset 0.4 -f lavfi -i color=s=16x16:d=0.2";
    stdout(&folder, &format!("ffmpeg -v error {inputs} -c:a mp2 -fps_mode passthrough -c:v libx264 in.ts"));
    folder.run(&format!("{COPY} in.ts -o out.mkv"));
    let lead = |name| {
        let starts = probe(&folder, name, "-show_entries stream=start_time");
        let mut starts =
            starts.lines().filter_map(|line| line.split_once("start_time=")?.1.get(..5)?.parse::<f32>().ok());
        starts.next().unwrap() - starts.next().unwrap()
    };
    assert!(lead("in.ts") > 0.3 && (lead("out.mkv") - lead("in.ts")).abs() < 0.003);
}

#[test]
fn a_network_sees_the_colours_that_the_tags_give() {
    let folder = with_fixtures(&["media/hd.mkv", "media/swap-red-and-blue.onnx"]);
    folder.run("upscale hd.mkv -o out.mkv --model swap-red-and-blue.onnx");
    let pixel = &shown(&folder, "out.mkv")[..3];
    assert!(worst(pixel, &[26, 42, 173]) <= 2, "{pixel:?}");
    assert_says(&probe(&folder, "out.mkv", "-show_streams"), "codec_type=audio");
}

#[test]
fn a_phones_clip_plays_upright() {
    let folder = with_fixtures(&["media/portrait.mp4"]);
    folder.run("upscale portrait.mp4 -o out.mp4");
    let found = probe(&folder, "out.mp4", "-show_streams");
    assert!(found.contains("|width=64|height=96|") && found.contains("type=audio") && !found.contains("rotation"));
    let (small, large) = (shown(&folder, "portrait.mp4"), shown(&folder, "out.mp4"));
    assert_eq!([small.len(), large.len()], [10 * 32 * 48 * 4, 10 * 64 * 96 * 4]);
    let off = |at: usize| usize::from(large[4 * at + 1].abs_diff(small[4 * (at / 128 * 32 + at % 64 / 2) + 1]));
    assert!((0..10 * 64 * 96).map(off).sum::<usize>() < 12 * 10 * 64 * 96);
}

#[test]
fn hdr_keeps_its_depth_its_tags_and_its_light_levels() {
    let folder = Folder::new();
    let script = "ffmpeg -v error -f lavfi -i color=gray:s=64x64:d=0.04 -pix_fmt yuv420p10le -c:v libx265 \
        -vf setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc \
        -x265-params 'log-level=none:max-cll=900,400:\
        master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)' in.mp4";
    stdout(&folder, script);
    folder.run(&format!("{COPY} in.mp4 -o out.mp4"));
    let found = probe(&folder, "out.mp4", "-show_frames");
    for words in ["yuv420p10le", "smpte2084", "primaries=bt2020", "bt2020nc", "red_x=34000/", "max_content=900"] {
        assert_says(&found, words);
    }
    // VP9 has no place for them, but its container has.
    assert_eq!(folder.run(&format!("{COPY} out.mp4 -o out.webm")), "");
    let found = probe(&folder, "out.webm", "-show_streams");
    for words in ["smpte2084", "red_x=", "max_luminance=1000/1", "max_content=900"] {
        assert_says(&found, words);
    }
}

#[test]
fn alpha_is_kept_where_it_can_be() {
    let folder = Folder::new();
    stdout(
        &folder,
        "ffmpeg -v error -f lavfi -i color=0x1dbc3b80:s=16x16:d=0.08,format=rgba,crop=15:9 -c:v png in.mov",
    );
    for pair in ["in.mov", "a.webm", "b.mov", "b.avi", "c.mkv"].windows(2) {
        folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1]));
    }
    assert!(worst(&shown(&folder, "c.mkv"), &shown(&folder, "in.mov")) <= 3);
    super::clips::copy(&folder, "in.mov -o d.mp4 --encoder-args '-c:v png -pix_fmt rgba'");
    assert_eq!(shown(&folder, "d.mp4"), shown(&folder, "in.mov"));
    super::clips::copy(&folder, "in.mov -o e.y4m --encoder-args '-pix_fmt yuva444p'");
    assert!(shown(&folder, "e.y4m")[3].abs_diff(128) <= 1);
    let told = folder.run(&format!("{COPY} in.mov -o out.mp4"));
    assert_says(&told, "transparency is lost");
    assert_says(&told, "15x9 has an odd side");
}

#[test]
fn names_stay_names_and_options_reach_the_encoder() {
    let folder = with_fixtures(&["media/hd.mkv"]);
    folder.write("-pipe:0 $x.mkv", folder.read("hd.mkv"));
    let more = "--encoder-args '-c:v ffv1 -metadata \"title=a b\"' --quality 50";
    let told = messages(0, &folder.shell(&format!("fragconv {COPY} {more} -o 'tee:%d.mkv' -- '-pipe:0 $x.mkv'")));
    assert_says(&told, "--quality does nothing");
    assert_eq!(shown(&folder, "file:tee:%d.mkv"), shown(&folder, "hd.mkv"));
    assert_says(&probe(&folder, "file:tee:%d.mkv", "-show_format"), "title=a b");
    stdout(&folder, &format!("fragconv {COPY} hd.mkv -o - | fragconv {COPY} - -o piped.mp4 --matrix bt709"));
    assert!(worst(&shown(&folder, "piped.mp4"), &shown(&folder, "hd.mkv")) <= 2);
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_file() {
    let folder = with_film();
    stdout(&folder, "ffmpeg -v error -i in.mp4 -sn -c copy in.mkv");
    for name in ["in.mp4", "in.mkv"] {
        let whole = folder.read(name);
        folder.write(&format!("cut/{name}"), &whole[..whole.len() * 3 / 4]);
    }
    assert_eq!(folder.fail(1, &format!("{COPY} cut -o out")).matches("cut off").count(), 2);
    assert_says(&folder.fail(1, &format!("{COPY} in.mp4 -o out/a.mp4 --encoder-args -nonsense")), "nonsense");
    let without = folder.command(&format!("{COPY} in.mp4 -o out/a.mp4")).env("PATH", "").output().unwrap();
    assert_says(&messages(1, &without), "apt install ffmpeg");
    for name in ["a.mp4", "a.mkv"] {
        let full = folder.shell(&format!("ulimit -f 3; fragconv {COPY} in.mp4 -o out/{name}"));
        assert_says(&messages(1, &full), "File too large");
    }
    assert!(folder.list("out").is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_leaves_no_file_and_no_process() {
    use std::io::Write;

    let folder = Folder::new();
    let mut child =
        folder.command(&format!("{COPY} - -o out.mp4")).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"YUV4MPEG2 W2 H2 F25:1\nFRAME\nabcdef").unwrap();
    // Only the encoder has the hidden file's name among its arguments.
    let encoders = || {
        let hidden = folder.list(".").into_iter().next().unwrap_or("none yet".into());
        let processes = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
        let names_it = |path: &std::path::PathBuf| {
            std::fs::read(path.join("cmdline")).is_ok_and(|words| crate::media::holds(&words, hidden.as_bytes()))
        };
        processes.filter(names_it).collect::<Vec<_>>()
    };
    let encoder = loop {
        assert!(child.try_wait().unwrap().is_none());
        match encoders().pop() {
            Some(encoder) => break encoder,
            None => std::thread::sleep(std::time::Duration::from_millis(20)),
        }
    };
    stdout(&folder, &format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(folder.list(".").is_empty() && !encoder.exists());
}
