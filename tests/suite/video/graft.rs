//! What ffmpeg does not carry by itself: messages in the frames, projections, and tracks that it does not know.

use dolby_vision::rpu::ConversionMode;
use dolby_vision::rpu::dovi_rpu::DoviRpu;
use dolby_vision::rpu::extension_metadata::blocks::{ExtMetadataBlock, ExtMetadataBlockLevel5};
use dolby_vision::rpu::generate::GenerateConfig;
use dolby_vision::utils::add_start_code_emulation_prevention_3_byte;

use super::clips::{copy, ffmpeg, numbers, probe, with_clip};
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
            let bytes = bits.as_bytes().chunks(8).map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit & 1));
            let mut sei: Vec<u8> =
                b"\x4e\x01\x04\x16\xb5\0\x3c\0\x01\x04".iter().copied().chain(bytes).chain([0x80]).collect();
            add_start_code_emulation_prevention_3_byte(&mut sei);
            all = vec![sei, unit.into(), rpu.write_hevc_unspec62_nalu().unwrap()];
        }
        stream.extend(all.iter().flat_map(|unit| [&[0, 0, 1], &unit[..]].concat()));
    }
    folder.write("in.hevc", stream);
    ffmpeg(&folder, "-i in.hevc -c copy -tag:v hvc1 in.mp4");
    describe(
        &folder,
        "in.mp4",
        b"hvc1",
        &boxed(b"dvcC", &[&[1, 0, 7 << 1, 1 << 3 | 0b111, 6 << 4][..], &[0; 19]].concat()),
    );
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
    assert_says(&copy(&folder, "in.mp4 -o out.mkv --encoder-args '-vf eq=gamma=2'"), "Dolby Vision cannot be kept");
}

#[test]
fn captions_stay_in_the_frames() {
    let folder = with_clip("captions.ts");
    let bytes = |name| ffmpeg(&folder, &format!("-f lavfi -i 'movie={name}[out0+subcc]' -map 0:s -c copy -f data -"));
    assert_eq!(copy(&folder, "captions.ts -o a.ts") + &copy(&folder, "a.ts -o b.mp4 -q"), "");
    assert!(holds(&bytes("captions.ts"), b"\xc8\x49"));
    assert_eq!([bytes("a.ts"), bytes("b.mp4")], [bytes("captions.ts"), bytes("captions.ts")]);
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
fn a_broadcasts_data_is_copied_unless_stripped() {
    let folder = with_clip("own-rate.mp4");
    folder.write("place", "51.5 north");
    ffmpeg(&folder, "-i own-rate.mp4 -f data -i place -map 0 -map 1 -c copy in.ts");
    assert_eq!(copy(&folder, "in.ts -o out.ts") + &copy(&folder, "in.ts -o bare.ts --strip"), "");
    assert!(holds(&folder.read("out.ts"), b"51.5 north") && !holds(&folder.read("bare.ts"), b"51.5 north"));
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
    assert_eq!(copy(&folder, "mesh.mp4 -o c.mp4"), "");
    assert!(holds(&folder.read("c.mp4"), &mesh));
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
