//! A transport stream's data, and the streams in it that ffmpeg does not know.

use super::clips::{copy, ffmpeg, numbers, probe, with_clip};
use super::graft::checksum;
use crate::media::{Folder, holds};

#[test]
fn a_broadcasts_data_is_copied_unless_stripped() {
    let folder = with_clip("own-rate.mp4");
    folder.write("place", "51.5 north");
    ffmpeg(&folder, "-i own-rate.mp4 -f data -i place -map 0 -map 1 -c copy in.ts");
    assert_eq!(copy(&folder, "in.ts -o out.ts") + &copy(&folder, "in.ts -o bare.ts --strip"), "");
    assert!(holds(&folder.read("out.ts"), b"51.5 north") && !holds(&folder.read("bare.ts"), b"51.5 north"));
}

/// Edits each copy of the programme's map, which has one packet and gets as many as it needs.
fn with_map(file: &[u8], edit: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let mut count = 0;
    let mut edited = |packet: &[u8]| {
        let mut map = packet[5..4 + usize::from(packet[7])].to_vec();
        edit(&mut map);
        let length = 0xb000 | (map.len() as u16 + 1);
        map[1..3].copy_from_slice(&length.to_be_bytes());
        let all = [&[0], &map[..], &checksum(&map)].concat();
        let packets = all.chunks(184).zip([0x50, 0x10]).flat_map(|(part, start)| {
            count += 1;
            [&[b'G', start, 0, 0x10 | (count % 16) as u8], part, &vec![0xff; 184 - part.len()]].concat()
        });
        packets.collect::<Vec<_>>()
    };
    file.chunks(188).flat_map(|packet| if packet[1..3] == [0x50, 0] { edited(packet) } else { packet.into() }).collect()
}

/// Its second stream is this `sound`, as AC-3 that nothing can recognise. The clock wraps on the way.
fn with_unknown_stream(folder: &Folder, sound: &str) -> Vec<u8> {
    let inputs = format!("-f lavfi -i testsrc=s=16x16:d=2 -itsoffset 0.3 -f lavfi -i {sound}:d=1.5 -c:a ac3");
    let mut file = with_map(&ffmpeg(folder, &format!("{inputs} -output_ts_offset 95441 -f mpegts -")), |map| {
        let at = map.windows(3).position(|entry| entry == b"\x81\xe1\x01").unwrap();
        map.splice(at.., [&b"\x2e\xe1\x01\xf0\xce\x05\x04ODDA\xa0\xc6"[..], &[7; 198]].concat());
    });
    (0..file.len() - 1).for_each(|at| file[at] += u8::from(file[at..at + 2] == [0x0b, 0x77]));
    file
}

#[test]
fn a_stream_that_ffmpeg_takes_for_mp3_is_kept_and_is_no_damage() {
    let folder = Folder::new();
    let mut file = with_unknown_stream(&folder, "anullsrc=r=44100");
    let at = file.windows(2).position(|bytes| bytes == [0x0c, 0x77]).unwrap();
    // The header of a long MP2 frame.
    file[at + 8..at + 12].copy_from_slice(b"\xff\xfd\xe8\0");
    folder.write("in.ts", file);
    assert!(probe(&folder, "in.ts", "-select_streams 1 -show_entries stream=codec_name").contains("mp"));
    assert_eq!(copy(&folder, "in.ts -o out.ts"), "");
    let packets = |name| probe(&folder, name, "-fflags +noparse -select_streams 1 -show_entries packet=size");
    assert_eq!(numbers(&packets("out.ts"), "size"), numbers(&packets("in.ts"), "size"));
    assert!(holds(&folder.read("out.ts"), b"\x05\x04ODDA"));
}

#[test]
fn an_unknown_stream_keeps_its_description_and_its_place_in_time() {
    let folder = Folder::new();
    let file = with_unknown_stream(&folder, "sine=f=440");
    folder.write("in.m2ts", file.chunks(188).flat_map(|packet| [b"\0\0\0\0", packet].concat()).collect::<Vec<_>>());
    folder.write("in.ts", file);
    // ffmpeg may take it for MP3, and would then join its packets.
    let ask = |name, stream, entries| {
        probe(
            &folder,
            name,
            &format!(
                "-fflags +noparse -select_streams {stream} -show_data_hash md5 -show_entries packet={entries}:packet_side_data="
            ),
        )
    };
    let times = |name| {
        let first = numbers(&ask(name, 0, "pts"), "pts")[0];
        Vec::from_iter(numbers(&ask(name, 1, "pts"), "pts").iter().map(|time| time - first))
    };
    assert!(times("in.ts").len() > 3);
    for source in ["in.ts", "in.m2ts"] {
        assert_eq!(copy(&folder, &format!("{source} -o a.ts")), "");
        assert_eq!((times("a.ts"), ask("a.ts", 1, "data_hash")), (times("in.ts"), ask("in.ts", 1, "data_hash")));
        assert!(holds(&folder.read("a.ts"), b"\x2e\xe1\x01\xf0\xce\x05\x04ODDA"));
    }
    assert_eq!(copy(&folder, "in.ts -o b.ts --start 0.8 --duration 0.6"), "");
    let part = times("in.ts").into_iter().map(|time| time - 72_000.0).filter(|time| (0.0..54_000.0).contains(time));
    assert_eq!(times("b.ts"), Vec::from_iter(part));
}

#[test]
fn a_mark_for_splicing_stays_at_its_frame() {
    let folder = Folder::new();
    let plain = ffmpeg(&folder, "-f lavfi -i testsrc=s=16x16:d=0.4 -output_ts_offset 100 -f mpegts -");
    let mut file = with_map(&plain, |map| {
        map.splice(11..12, *b"\x06\x05\x04CUEI");
        map.extend(b"\x86\xe1\xf4\xf0\0");
    });
    // A time signal for 101.5 s, with no adjustment.
    let mark = [&b"\xfc\x30\x16\0\0\0\0\0\0\0\xff\xf0\x05\x06\xfe"[..], &9_135_000_u32.to_be_bytes(), &[0; 2]].concat();
    file.extend([&b"G\x41\xf4\x10\0"[..], &mark, &checksum(&mark), &[0xff; 158]].concat());
    folder.write("in.ts", file);
    assert_eq!(copy(&folder, "in.ts -o out.ts"), "");
    let after_first_frame = |name| {
        let mark = ffmpeg(&folder, &format!("-i {name} -map 0:1 -c copy -copyinkf -f data -"));
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte));
        let first = numbers(&probe(&folder, name, "-select_streams 0 -show_packets"), "pts")[0];
        (number(&mark[4..9]) + number(&mark[14..19])) % (1 << 33) - first as i64
    };
    assert_eq!(after_first_frame("out.ts"), after_first_frame("in.ts"));
    assert!(probe(&folder, "out.ts", "-show_streams").contains("scte_35"));
}
