//! What ffmpeg does not carry by itself: messages in the frames, projections, and tracks that it does not know.

use dolby_vision::rpu::ConversionMode;
use dolby_vision::rpu::dovi_rpu::DoviRpu;
use dolby_vision::rpu::extension_metadata::blocks::{ExtMetadataBlock, ExtMetadataBlockLevel5};
use dolby_vision::rpu::generate::GenerateConfig;
use dolby_vision::utils::add_start_code_emulation_prevention_3_byte;

use super::clips::{COPY, copy, ffmpeg, has_ffmpeg, luma, numbers, probe, stdout, with_clip};
use crate::media::{Folder, assert_says, holds};

fn boxed(kind: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat()
}

/// Adds a box to the description of the video, in a file whose header comes after its samples.
fn describe(folder: &Folder, name: &str, codec: &[u8; 4], new: &[u8]) {
    let mut file = folder.read(name);
    let (mut start, mut end) = (file.windows(4).rposition(|kind| kind == b"moov").unwrap(), 0);
    for kind in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", codec] {
        start += file[start..].windows(4).position(|found| found == kind).unwrap();
        let length = u32::from_be_bytes(file[start - 4..start].try_into().unwrap());
        file[start - 4..start].copy_from_slice(&(length + new.len() as u32).to_be_bytes());
        end = start - 4 + length as usize;
    }
    file.splice(end..end, new.iter().copied());
    folder.write(name, file);
}

fn units(stream: &[u8]) -> Vec<&[u8]> {
    let starts: Vec<_> =
        (0..stream.len()).filter(|&at| stream[at..].starts_with(&[0, 0, 1])).chain([stream.len()]).collect();
    starts.windows(2).map(|pair| &stream[pair[0] + 3..pair[1]]).collect()
}

fn packed(bits: &str) -> Vec<u8> {
    let bits = format!("{bits:0<0$}", bits.len().next_multiple_of(8));
    bits.as_bytes().chunks(8).map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit & 1)).collect()
}

pub fn checksum(bytes: &[u8]) -> [u8; 4] {
    let shift = |sum: u32, _| (sum << 1) ^ ((sum >> 31) * 0x04c1_1db7);
    bytes.iter().fold(u32::MAX, |sum, &byte| (0..8).fold(sum ^ u32::from(byte) << 24, shift)).to_be_bytes()
}

fn dolby_record() -> Vec<u8> {
    boxed(b"dvcC", &[&[1, 0, 7 << 1, 1 << 3 | 0b111, 6 << 4][..], &[0; 19]].concat())
}

/// Twelve frames of Dolby Vision's profile 7 with bars. HDR10+ gives each its number, from 1, as its mean light.
fn with_dynamic_hdr() -> Folder {
    let (folder, mut stream, mut number) = (Folder::new(), Vec::new(), 0);
    let tags = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc -pix_fmt yuv420p10le";
    let plain = ffmpeg(
        &folder,
        &format!("-f lavfi -i testsrc=s=96x64:d=0.48 {tags} -x265-params bframes=0:log-level=error -f hevc -"),
    );
    let config = GenerateConfig { level5: ExtMetadataBlockLevel5::from_offsets(0, 4, 8, 10), ..Default::default() };
    let mut rpu = DoviRpu::profile81_config(&config).unwrap();
    rpu.convert_with_mode(ConversionMode::ToMel).unwrap();
    for unit in units(&plain) {
        let mut all = vec![unit.to_vec()];
        if unit[0] >> 1 < 32 {
            number += 1;
            // The version, one window, the display's light, three maxima, the mean, and nothing else.
            let bits = format!("{:08b}01{:027b}0{:051b}{number:017b}{:022b}", 1, 400, 0, 0);
            let bytes = packed(&bits);
            let mut sei: Vec<u8> =
                b"\x4e\x01\x04\x16\xb5\0\x3c\0\x01\x04".iter().copied().chain(bytes).chain([0x80]).collect();
            add_start_code_emulation_prevention_3_byte(&mut sei);
            all = vec![sei, unit.into(), rpu.write_hevc_unspec62_nalu().unwrap()];
        }
        stream.extend(all.iter().flat_map(|unit| [&[0, 0, 1], &unit[..]].concat()));
    }
    folder.write("in.hevc", stream);
    ffmpeg(&folder, "-i in.hevc -c copy -tag:v hvc1 in.mp4");
    describe(&folder, "in.mp4", b"hvc1", &dolby_record());
    folder
}

fn mean_lights(folder: &Folder, name: &str) -> Vec<f64> {
    numbers(&probe(folder, name, "-show_frames").replace("/100000", "").replace(':', "|"), "average_maxrgb")
}

#[test]
fn each_frame_keeps_its_dolby_vision_and_hdr10_plus() {
    let folder = with_dynamic_hdr();
    let all: Vec<_> = (1..=12).map(f64::from).collect();
    assert_eq!(mean_lights(&folder, "in.mp4"), all);
    // Each is the source of the next, which then has frames that are stored out of order.
    assert_eq!(folder.run("upscale in.mp4 -o a.mov --fast -q"), "");
    assert_eq!(copy(&folder, "a.mov -o b.mkv --part-frames 5") + &copy(&folder, "b.mkv -o c.mp4 --part-frames 7"), "");
    assert_eq!(copy(&folder, "c.mp4 -o d.ts --start 0.2"), "");
    for (name, lights) in [("a.mov", &all[..]), ("b.mkv", &all), ("c.mp4", &all), ("d.ts", &all[5..])] {
        assert_eq!(mean_lights(&folder, name), lights, "{name}");
        let stream = ffmpeg(&folder, &format!("-i {name} -c copy -f hevc -"));
        let rpus = units(&stream).into_iter().filter(|unit| unit[0] == 0x7c);
        let rpus: Vec<_> = rpus.map(|unit| DoviRpu::parse_unspec62_nalu(unit).unwrap()).collect();
        assert_eq!(rpus.len(), lights.len(), "{name}");
        let Some(ExtMetadataBlock::Level5(bars)) = rpus[0].vdr_dm_data.as_ref().unwrap().get_block(5) else { panic!() };
        assert_eq!((rpus[0].dovi_profile, bars.get_offsets()), (8, (0, 8, 16, 20)), "{name}");
    }
    let found = probe(&folder, "c.mp4", "-show_streams").replace(':', "|");
    let record =
        ["dv_profile", "el_present_flag", "dv_bl_signal_compatibility_id"].map(|name| numbers(&found, name)[0]);
    assert_eq!(record, [8.0, 0.0, 1.0]);
    assert_says(&probe(&folder, "b.mkv", "-show_streams"), "dv_profile=8");
    assert_says(&copy(&folder, "in.mp4 -o out.mkv --encoder-args '-vf eq=gamma=2'"), "Dolby Vision cannot be kept");
}

#[test]
fn frames_that_have_no_times_or_get_others_keep_their_light() {
    let folder = with_dynamic_hdr();
    // These have their frames out of order, and do not say so.
    copy(&folder, "in.mp4 -o a.mp4");
    ffmpeg(&folder, "-i a.mp4 -c copy b.hevc");
    copy(&folder, "b.hevc -o c.mkv --start 0.08 --encoder-args '-vf hflip'");
    assert_eq!(mean_lights(&folder, "c.mkv"), (3..=12).map(f64::from).collect::<Vec<_>>());
    assert_says(&probe(&folder, "c.mkv", "-show_streams"), "dv_profile=8");
    assert_eq!(copy(&folder, "a.mp4 -o d.mkv --encoder-args '-r 12.5'"), "");
    assert_eq!(mean_lights(&folder, "d.mkv"), [1.0, 3.0, 5.0, 7.0, 9.0, 11.0]);
    assert_eq!(copy(&folder, "a.mp4 -o e.ts --encoder-args '-r 50 -ss 0.36'"), "");
    assert_eq!(mean_lights(&folder, "e.ts"), [10.0, 10.0, 11.0, 11.0, 12.0, 12.0]);
}

#[test]
fn frames_that_a_filter_moves_in_time_keep_their_light() {
    let folder = with_dynamic_hdr();
    // Its pictures start late.
    ffmpeg(&folder, "-itsoffset 0.2 -i in.mp4 -f lavfi -i sine=d=0.7 -c:v copy -c:a flac late.mkv");
    let cases: [(_, _, &[u8]); 11] = [
        ("a.mp4", "-vf trim=0.5,setpts=3*PTS", &[9, 10, 11, 12]),
        ("a.ts", "-vf trim=0.5,setpts=3*PTS", &[9, 10, 11, 12]),
        ("b.ts", "-vf trim=0.5", &[9, 10, 11, 12]),
        ("c.mkv", r#"-vf "select='eq(mod(n,5),1)',reverse""#, &[12, 7, 2]),
        ("d.mkv", r"-vf select=gt(n\\,9),tpad=stop=1", &[11, 12, 12]),
        ("e.mp4", "-r 10 -t 0.4", &[1, 1, 2, 4]),
        ("e.mkv", "-fpsmax 10 -t 0.4", &[1, 1, 2, 4]),
        ("e.mov", "-vf setpts=PTS/4 -fps_mode passthrough -frames:v 5", &[1, 2, 3, 4, 5]),
        ("e.ts", "-vf setpts=PTS-0.4/TB", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
        ("f.mkv", "-filter_complex [1:a]volume=2[a] -map [a] -c:a flac -t 0.32", &[1, 2, 3]),
        ("g.ts", "-filter_complex [1:a]volume=2[a] -map [a] -c:a aac -t 0.32", &[1, 2, 3]),
    ];
    for (name, words, lights) in cases {
        let words = words.replace('\'', r"'\''");
        assert_eq!(copy(&folder, &format!("late.mkv -o {name} -q --encoder-args '{words}'")), "");
        assert_eq!(mean_lights(&folder, name), Vec::from_iter(lights.iter().map(|&it| f64::from(it))), "{words}");
    }
    for (name, delay) in [("b.ts", 0.52), ("e.ts", -0.2)] {
        let starts = numbers(&probe(&folder, name, "-show_streams"), "start_time");
        assert!((starts[0] - starts[1] - delay).abs() < 0.03, "{name}: {starts:?}");
    }
    // Every second frame comes just before the next.
    copy(&folder, r"in.mp4 -o uneven.mkv --encoder-args '-vf setpts=PTS+mod(N\\,2)*0.03/TB'");
    copy(&folder, "uneven.mkv -o h.mkv --encoder-args '-vf framestep=2,trim=0:0.2' --start 0.05");
    assert_eq!(mean_lights(&folder, "h.mkv"), [2.0, 4.0, 6.0]);
}

#[test]
fn the_users_options_for_the_muxer_lose_no_light() {
    let folder = with_dynamic_hdr();
    let cases = [
        ("a.mp4", "-movflags empty_moov"),
        ("b.ts", "-map 1:a? -bsf:v null"),
        ("c.mkv", "-f mp4"),
        ("d.mkv", "-f nut"),
    ];
    for (name, words) in cases {
        assert_eq!(copy(&folder, &format!("in.mp4 -o {name} --duration 0.12 --encoder-args '{words}'")), "");
        assert_eq!(mean_lights(&folder, name), [1.0, 2.0, 3.0], "{words}");
    }
    assert!(holds(&folder.read("a.mp4"), b"moof") && holds(&folder.read("a.mp4"), b"dvvC"));
}

#[test]
fn a_pipe_loses_no_light_and_leaves_no_file() {
    let folder = with_dynamic_hdr();
    for muxer in ["matroska", "mpegts", "mp4", "matroska -r 25", "mpegts -r 25"] {
        let call = format!("fragconv {COPY} in.mp4 -o - -q --duration 0.12 --encoder-args '-f {muxer}'");
        stdout(
            &folder,
            &format!(r#"spool="a'b, [c]:d"; mkdir "$spool" && TMPDIR=$spool {call} | cat >out && rmdir "$spool""#),
        );
        assert_eq!(mean_lights(&folder, "out"), [1.0, 2.0, 3.0], "{muxer}");
    }
}

#[test]
fn hdr10_plus_goes_through_vp9_and_av1() {
    let folder = with_dynamic_hdr();
    let told = copy(&folder, "in.mp4 -o a.webm --duration 0.2 --part-frames 3");
    assert!(told.contains("Dolby Vision cannot") && !told.contains("HDR10+"), "{told}");
    assert_eq!(copy(&folder, "a.webm -o b.mkv --encoder-args '-c:v libvpx-vp9'"), "");
    assert_eq!(
        copy(&folder, "b.mkv -o c.mp4 --encoder-args '-c:v libaom-av1 -cpu-used 8'") + &copy(&folder, "c.mp4 -o d.mp4"),
        ""
    );
    // Only later versions of ffmpeg see it in the first three.
    let names = if has_ffmpeg(6) { &["a.webm", "b.mkv", "c.mp4", "d.mp4"][..] } else { &["d.mp4"] };
    names.iter().for_each(|name| assert_eq!(mean_lights(&folder, name), [1.0, 2.0, 3.0, 4.0, 5.0], "{name}"));
    let flags = probe(&folder, "a.webm", "-show_entries packet=flags:packet_side_data=");
    assert_eq!(flags.lines().filter_map(|line| line.split_once("flags=")?.1.get(..1)).collect::<String>(), "K__K_");
}

#[test]
fn dolby_vision_goes_through_av1() {
    let folder = with_dynamic_hdr();
    let there = copy(&folder, "in.mp4 -o a.mp4 --duration 0.12 --encoder-args '-c:v libaom-av1 -cpu-used 8'");
    assert_eq!(there + &copy(&folder, "a.mp4 -o b.mkv"), "");
    assert_says(&probe(&folder, "a.mp4", "-show_streams"), "dv_profile=10");
    let stream = ffmpeg(&folder, "-i b.mkv -c copy -f hevc -");
    assert_eq!(units(&stream).into_iter().filter_map(|unit| DoviRpu::parse_unspec62_nalu(unit).ok()).count(), 3);
}

#[test]
fn dolby_vision_of_8_bits_stays_in_h264() {
    let unit = |bars: [u16; 4]| {
        // Its type and profile, its depths, the last frame's curves, no matrices, and one block.
        let start = "00011001 000010 00000010010 0001 0000 1 0 00 000011000 01 0 1 1 00101 0 000 0 1 1 1 1 111";
        let bars = bars.map(|bar| format!("{bar:013b}")).concat();
        let parts = [format!("{}{:0509}010", start.replace(' ', ""), 0), format!("000100000000101{bars}0000")];
        let mut rpu = parts.map(|bits| packed(&bits)).concat();
        rpu.extend(checksum(&rpu[1..]).into_iter().chain([0x80]));
        add_start_code_emulation_prevention_3_byte(&mut rpu);
        [&[0, 0, 1, 0x7c, 1], &rpu[..]].concat()
    };
    let folder = Folder::new();
    let plain = ffmpeg(&folder, "-f lavfi -i testsrc=s=48x32:d=0.04 -pix_fmt yuv420p -bf 0 -f h264 -");
    folder.write("in.h264", [plain, unit([0, 4, 6, 2])].concat());
    ffmpeg(&folder, "-i in.h264 -c copy in.mp4");
    describe(
        &folder,
        "in.mp4",
        b"avc1",
        &boxed(b"dvvC", &[&[1, 0, 9 << 1, 1 << 3 | 0b101, 2 << 4][..], &[0; 19]].concat()),
    );
    assert_eq!(folder.run("upscale in.mp4 -o a.mkv --fast -q") + &copy(&folder, "a.mkv -o b.mp4"), "");
    assert_says(&probe(&folder, "b.mp4", "-show_streams"), "dv_profile=9");
    assert!(ffmpeg(&folder, "-i b.mp4 -c copy -f h264 -").ends_with(&unit([0, 8, 12, 4])));
}

#[test]
fn dolby_vision_with_a_huge_count_is_left_out() {
    let folder = with_dynamic_hdr();
    let mut stream = ffmpeg(&folder, "-i in.mp4 -frames:v 1 -c copy -f hevc -");
    let start = stream.windows(5).position(|bytes| bytes == b"\0\0\x01\x7c\x01").unwrap() + 3;
    let mut rpu = DoviRpu::parse_unspec62_nalu(&stream[start..]).unwrap();
    // In the place of the later version's blocks comes a count of 2^41, and then the right checksum.
    (rpu.vdr_dm_data.as_mut().unwrap().cmv40_metadata, rpu.modified) = (None, true);
    let mut crafted = rpu.write_rpu().unwrap();
    crafted.truncate(crafted.len() - 5);
    crafted.extend([0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]);
    crafted.extend(checksum(&crafted[1..]).into_iter().chain([0x80]));
    add_start_code_emulation_prevention_3_byte(&mut crafted);
    stream.splice(start + 2.., crafted);
    folder.write("huge.hevc", stream);
    ffmpeg(&folder, "-v quiet -i huge.hevc -c copy -tag:v hvc1 huge.mp4");
    describe(&folder, "huge.mp4", b"hvc1", &dolby_record());
    assert_says(&copy(&folder, "huge.mp4 -o out.mp4"), "metadata of 1 frames is damaged");
}

#[test]
fn captions_stay_in_the_frames() {
    let folder = with_clip("captions.ts");
    let bytes = |name| ffmpeg(&folder, &format!("-f lavfi -i 'movie={name}[out0+subcc]' -map 0:s -c copy -f data -"));
    assert_eq!(copy(&folder, "captions.ts -o a.ts") + &copy(&folder, "a.ts -o b.mp4 -q"), "");
    assert!(holds(&bytes("captions.ts"), b"\xc8\x49"));
    assert_eq!([bytes("a.ts"), bytes("b.mp4")], [bytes("captions.ts"), bytes("captions.ts")]);
    ffmpeg(&folder, "-i a.ts -c copy c.avi");
    copy(&folder, "c.avi -o d.mkv --encoder-args '-r 75'");
    copy(&folder, "a.ts -o e.avi --encoder-args '-c:v libx264'");
    assert_eq!([bytes("d.mkv"), bytes("e.avi")], [bytes("captions.ts"), bytes("captions.ts")]);
    for filters in ["setpts=2*PTS", "setpts=PTS/2,fps=25"] {
        copy(&folder, &format!("a.ts -o f.mkv --encoder-args '-vf {filters}'"));
        assert_eq!(bytes("f.mkv"), bytes("captions.ts"), "{filters}");
    }
    assert_says(&copy(&folder, "a.ts -o g.mkv --encoder-args '-vf reverse'"), "only in their own order");
}

#[test]
fn a_track_of_an_unknown_codec_is_copied() {
    let folder = with_clip("unknown-sound.mov");
    let packets =
        |name| probe(&folder, name, "-select_streams 2 -show_data_hash md5 -show_entries packet=pts_time,data_hash");
    assert_says(&packets("unknown-sound.mov"), "MD5");
    for name in ["out.mov", "out.mp4"] {
        assert_eq!(copy(&folder, &format!("unknown-sound.mov -o {name}")), "");
        assert_eq!(packets(name), packets("unknown-sound.mov"));
        assert_eq!(
            numbers(&probe(&folder, name, "-select_streams a -show_streams"), "disposition:default"),
            [1.0, 0.0]
        );
        assert!(!ffmpeg(&folder, &format!("-xerror -i {name} -map 0:0 -map 0:1 -f framecrc -")).is_empty());
    }
    assert_says(&copy(&folder, "unknown-sound.mov -o out.webm"), "warning: out.webm: stream 2 of the source (audio");
}

#[test]
fn sound_that_the_user_turns_off_is_gone_whatever_its_codec() {
    let folder = with_clip("unknown-sound.mov");
    for (words, left) in [("-an", 0), ("-map -1:a", 0), ("-map -1:2", 1)] {
        assert_eq!(copy(&folder, &format!("unknown-sound.mov -o out.mov --encoder-args '{words}'")), "");
        assert_eq!(probe(&folder, "out.mov", "-select_streams a -show_entries stream=index").lines().count(), left);
    }
}

#[test]
fn a_track_of_an_unknown_codec_goes_into_fragments_and_pipes() {
    let folder = with_clip("unknown-sound.mov");
    let streams =
        |name| [0, 1, 2].map(|at| ffmpeg(&folder, &format!("-xerror -i {name} -map 0:{at} -c copy -f data -")));
    assert_eq!(copy(&folder, "unknown-sound.mov -o plain.mp4 --encoder-args '-g 3'"), "");
    for flags in ["frag_keyframe", "frag_keyframe+empty_moov", "frag_keyframe+dash+global_sidx"] {
        let call = format!("fragconv {COPY} unknown-sound.mov -o - -q --encoder-args '-g 3 -f mp4 -movflags {flags}'");
        let file = stdout(&folder, &call);
        folder.write("out.mp4", &file);
        assert!(streams("out.mp4") == streams("plain.mp4") && holds(&file, b"moof"), "{flags}");
        // The index at the end leads to a fragment.
        let first = file.windows(4).rposition(|kind| kind == b"tfra").unwrap() + 28;
        assert_eq!(&file[u64::from_be_bytes(file[first..first + 8].try_into().unwrap()) as usize + 4..][..4], b"moof");
    }
}

#[test]
fn a_track_of_an_unknown_codec_is_cut_and_goes_into_matroska() {
    let folder = with_clip("unknown-sound.mov");
    // It is plain sound under another name, with two bytes to a sample.
    let bytes = |name: &str| {
        let dump = probe(&folder, name, "-select_streams 2 -show_data -show_entries packet=data");
        let rows = dump.split("\\n").filter_map(|row| row.split_once(": ")?.1.get(..40));
        rows.collect::<String>().replace(' ', "")
    };
    let whole = bytes("unknown-sound.mov");
    assert_eq!(whole.len(), 4 * 17640);
    assert_eq!(copy(&folder, "unknown-sound.mov -o a.mp4 --start 0.2 --duration 0.1"), "");
    assert!(bytes("a.mp4") == whole[4 * 8820..4 * 13230]);
    assert_eq!(copy(&folder, "unknown-sound.mov -o b.mkv") + &copy(&folder, "b.mkv -o c.mkv --start 0.2"), "");
    // It is cut between chunks there, and some versions of ffmpeg start the file a chunk early.
    let part = bytes("c.mkv");
    assert!(bytes("b.mkv") == whole && [8, 9].iter().any(|chunks| part == whole[4 * 1024 * chunks..]));
    assert!(holds(&folder.read("c.mkv"), b"A_QUICKTIME") && holds(&folder.read("c.mkv"), b"\0\0\0\x3capac"));
    let first =
        |stream| numbers(&probe(&folder, "b.mkv", &format!("-select_streams {stream} -show_packets")), "pts_time")[0];
    assert_eq!(first(2), first(0));
    // It keeps its time when the first frames are dropped.
    assert_eq!(copy(&folder, "unknown-sound.mov -o b.mkv --encoder-args '-vf trim=0.2'"), "");
    assert!((first(0) - first(2) - 0.2).abs() < 0.002, "{} {}", first(0), first(2));
}

#[test]
fn an_unknown_track_comes_out_of_fragments_matroska_and_avi() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i testsrc=s=16x16:d=1:r=10 -f lavfi -i sine=d=1 -pix_fmt yuv420p -bf 0 -c:a ac3";
    ffmpeg(&folder, &format!("{inputs} -movflags frag_keyframe+delay_moov in.mov -c:a ac3 in.avi"));
    let (mut movie, mut avi) = (folder.read("in.mov"), folder.read("in.avi"));
    let place = |file: &[u8], name: &[u8]| file.windows(4).position(|found| found == name).unwrap();
    for (old, new) in [(b"ac-3", b"odda"), (b"ac-3", b"odda"), (b"dac3", b"oddb")] {
        let at = place(&movie, old);
        movie[at..at + 4].copy_from_slice(new);
    }
    let sound = place(&avi, b"auds");
    let code = sound + place(&avi[sound..], b"strf") + 8;
    avi[code..code + 2].copy_from_slice(b"wf");
    folder.write("odd.mov", movie);
    folder.write("odd.avi", avi);
    let bytes = |name| ffmpeg(&folder, &format!("-i {name} -map 0:a -c copy -f data -"));
    for [from, to] in [
        ["odd.mov", "a.mkv"],
        ["a.mkv", "b.mp4"],
        ["odd.avi", "c.avi"],
        ["odd.avi", "d.mkv"],
        ["d.mkv", "e.avi"],
        ["d.mkv", "f.mov"],
    ] {
        assert_eq!(copy(&folder, &format!("{from} -o {to}")), "", "{to}");
        assert!(bytes(to).len() > 1000 && bytes(to) == bytes(from), "{to}");
    }
    assert!(holds(&folder.read("b.mp4"), b"oddb"));
    // With its own code again, it can be decoded.
    let sound = |name| ffmpeg(&folder, &format!("-i {name} -map 0:a -f s16le -"));
    for (name, code, own) in [("d.mkv", b"wf\x01\0", b"\0\x20\x01\0"), ("f.mov", b"msfw", b"ms\x20\0")] {
        let mut file = folder.read(name);
        let at = place(&file, code);
        file[at..at + 4].copy_from_slice(own);
        folder.write("known", file);
        assert!(sound("known") == sound("in.avi"), "{name}");
    }
}

#[test]
fn an_unknown_video_is_cut_at_a_key_frame_and_a_grafted_matroska_file_can_be_entered() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i testsrc=s=16x16:d=16:r=1 -map 0 -map 0 -pix_fmt yuv420p -g 4 -sc_threshold 0";
    ffmpeg(&folder, &format!("{inputs} -c:v:1 mpeg4 -bf:v:1 1 in.mov"));
    let known = folder.read("in.mov");
    let renamed = |mut file: Vec<u8>, pairs: [[&[u8; 4]; 2]; 2]| {
        for [old, new] in pairs {
            let at = file.windows(4).rposition(|name| name == old).unwrap();
            file[at..at + 4].copy_from_slice(new);
        }
        file
    };
    folder.write("odd.mov", renamed(known, [[b"mp4v", b"oddv"], [b"esds", b"odds"]]));
    assert_eq!(copy(&folder, "odd.mov -o a.mov --start 6 --duration 5"), "");
    folder.write("b.mov", renamed(folder.read("a.mov"), [[b"oddv", b"mp4v"], [b"odds", b"esds"]]));
    let second = |name| ffmpeg(&folder, &format!("-i {name} -map 0:1 -fps_mode passthrough -f rawvideo -"));
    assert!(second("b.mov") == second("in.mov")[6 * 384..11 * 384]);
    assert!(numbers(&probe(&folder, "b.mov", "-select_streams 1 -show_streams"), "nb_frames")[0] <= 8.0);

    assert_eq!(copy(&folder, "odd.mov -o c.mkv --encoder-args '-g 2'"), "");
    let packets = |name, from| {
        probe(&folder, name, &format!("{from} -show_data_hash md5 -show_entries packet=pts_time,data_hash"))
    };
    assert_eq!(packets("c.mkv", "-select_streams 1"), packets("odd.mov", "-select_streams 1"));
    assert_eq!(numbers(&packets("c.mkv", "-select_streams 0 -read_intervals 12%+#1"), "pts_time"), [12.0]);
}

#[test]
fn both_views_of_a_spatial_video_are_put_side_by_side() {
    let folder = with_clip("two-views.mov");
    let eyes = boxed(b"eyes", &boxed(b"stri", &[0, 0, 0, 0, 3]));
    describe(&folder, "two-views.mov", b"hvc1", &boxed(b"vexu", &eyes));
    // The bar at the top of each view comes to its left.
    let mut file = folder.read("two-views.mov");
    let matrix = file.windows(4).rposition(|kind| kind == b"tkhd").unwrap() + 44;
    file[matrix..matrix + 20].copy_from_slice([0, -1 << 16, 0, 1 << 16, 0].map(i32::to_be_bytes).as_flattened());
    folder.write("two-views.mov", file);
    let told = copy(&folder, "two-views.mov -o a.mov");
    if !has_ffmpeg(7) {
        return assert_says(&told, "second view needs 7.1 or later");
    }
    assert!(!told.contains("warning") && holds(&folder.read("a.mov"), &eyes), "{told}");
    assert_eq!(copy(&folder, "a.mov -o b.mkv"), "");
    assert_says(&probe(&folder, "b.mkv", "-show_streams"), "stereo_mode=left_right");
    let row = luma(&folder, "b.mkv", "crop=128:2");
    assert_eq!(row.len(), 3 * 2 * 128);
    // White, red, white and blue.
    assert!(crate::media::worst(&[8, 40, 72, 104].map(|at| row[at]), &[235, 81, 235, 41]) <= 4, "{row:?}");
}

#[test]
fn a_layer_of_alpha_is_kept_if_ffmpeg_decodes_it() {
    let folder = with_clip("alpha-layer.mov");
    let told = copy(&folder, "alpha-layer.mov -o out.mkv");
    if !has_ffmpeg(8) {
        return assert_says(&told, "transparency 8.0");
    }
    assert_eq!((told.as_str(), super::clips::shown(&folder, "out.mkv")[3]), ("", 127));
}

#[test]
fn cubes_and_meshes_are_kept() {
    let folder = Folder::new();
    let pose = boxed(b"prhd", [0, 90 << 16, 0, 0].map(i32::to_be_bytes).as_flattened());
    let cube = |padding: u32| boxed(b"cbmp", [0, 0, padding].map(u32::to_be_bytes).as_flattened());
    let mesh = boxed(b"mshp", b"\0\0\0\0crc.raw and so on");
    for (name, projection) in [("cube.mp4", &cube(3)), ("mesh.mp4", &mesh)] {
        ffmpeg(&folder, &format!("-f lavfi -i testsrc=s=48x32:d=0.12,format=yuv420p {name}"));
        let all = [boxed(b"svhd", &[0; 5]), boxed(b"proj", &[&pose[..], projection].concat())];
        describe(&folder, name, b"avc1", &boxed(b"sv3d", &all.concat()));
    }
    assert_eq!(folder.run("upscale cube.mp4 -o a.mkv --fast -q") + &copy(&folder, "a.mkv -o b.mov"), "");
    assert!(holds(&folder.read("b.mov"), &[pose, cube(6)].concat()));
    assert_says(&probe(&folder, "b.mov", "-show_streams"), "cubemap");
    for pair in ["mesh.mp4", "c.webm", "d.mkv", "e.mp4"].windows(2) {
        assert_eq!(copy(&folder, &format!("{} -o {}", pair[0], pair[1])), "");
    }
    assert!(holds(&folder.read("e.mp4"), &mesh));
}

#[test]
fn the_right_view_stays_first() {
    let folder = with_clip("stereo.mkv");
    ffmpeg(&folder, "-i stereo.mkv -f rawvideo -pix_fmt yuv420p -s 32x16 raw");
    ffmpeg(&folder, "-f rawvideo -s 32x16 -i raw -metadata:s:0 stereo_mode=right_left in.mkv");
    for pair in ["in.mkv", "a.ts", "b.mp4"].windows(2) {
        assert_eq!(copy(&folder, &format!("{} -o {}", pair[0], pair[1])), "");
        assert_says(&probe(&folder, pair[1], "-show_frames"), "stereo_mode=right_left");
    }
}
