//! y4m through files and pipes.

mod broadcast;
pub mod clips;
mod damage;
mod files;
mod graft;
mod long;
mod options;
mod scan;
mod shape;
mod tracks;

use crate::media::{Folder, assert_says, messages, with_fixtures};

/// A colour space's tag, its bits, and the pixels across and down that share a chroma sample.
type Space = (&'static str, u32, Option<[usize; 2]>);

const SPACES: [Space; 9] = [
    ("C420jpeg", 8, Some([2, 2])),
    ("C420mpeg2 XCOLORRANGE=FULL", 8, Some([2, 2])),
    ("C420paldv", 8, Some([2, 2])),
    ("C422", 8, Some([2, 1])),
    ("C444", 8, Some([1, 1])),
    ("Cmono XCOLORRANGE=LIMITED", 8, None),
    ("C420p10", 10, Some([2, 2])),
    ("C444p10 XCOLORRANGE=FULL", 10, Some([1, 1])),
    ("Cmono10", 10, None),
];

/// A video whose codes are `code(frame, plane, x, y)`.
fn y4m(
    space: Space,
    [width, height]: [usize; 2],
    frames: usize,
    code: impl Fn(usize, usize, usize, usize) -> usize,
) -> Vec<u8> {
    let (tag, bits, block) = space;
    let mut file = format!("YUV4MPEG2 W{width} H{height} F30000:1001 Ip A16:11 {tag}\n").into_bytes();
    for frame in 0..frames {
        file.extend(b"FRAME\n");
        for (plane, [across, down]) in [Some([1, 1]), block, block].into_iter().flatten().enumerate() {
            for (y, x) in (0..height.div_ceil(down)).flat_map(|y| (0..width.div_ceil(across)).map(move |x| (y, x))) {
                file.extend(&(code(frame, plane, x, y) % (1 << bits)).to_le_bytes()[..bits.div_ceil(8) as usize]);
            }
        }
    }
    file
}

fn noise(frame: usize, plane: usize, x: usize, y: usize) -> usize {
    frame * 331 + plane * 97 + x * x * 53 + y * 211 + x * y * 19
}

/// The planes of a video's last frame, at 8 bits.
fn last_frame(file: &[u8], bytes: usize) -> &[u8] {
    &file[file.len() - bytes..]
}

#[test]
fn identity_keeps_every_byte_in_every_colour_space() {
    let folder = Folder::new();
    for (index, space) in SPACES.into_iter().enumerate() {
        folder.write(&format!("in/{index}.y4m"), y4m(space, [7, 5], 3, noise));
    }
    folder.run("filter in -o out --kernel identity");
    for (index, space) in SPACES.into_iter().enumerate() {
        assert_eq!(folder.read(&format!("out/{index}.y4m")), y4m(space, [7, 5], 3, noise), "{space:?}");
    }
}

#[test]
fn black_and_white_follow_the_range_and_the_depth() {
    let folder = Folder::new();
    folder.write("double.txt", "2");
    // Doubling is about black and about neutral chroma, and stops at the top code.
    for (space, before, after) in [
        (SPACES[0], [66, 138, 108], [116, 148, 88]),
        (SPACES[1], [66, 138, 108], [132, 148, 88]),
        (SPACES[6], [264, 900, 500], [464, 1023, 488]),
    ] {
        folder.write("in.y4m", y4m(space, [3, 3], 1, |_, plane, _, _| before[plane]));
        folder.run("filter in.y4m -o out.y4m --kernel double.txt");
        assert_eq!(folder.read("out.y4m"), y4m(space, [3, 3], 1, |_, plane, _, _| after[plane]), "{space:?}");
    }
}

#[test]
fn enlarged_chroma_stays_where_it_was_sited() {
    let folder = Folder::new();
    // U rises by 16 a sample across and V down, so a quarter-sample shift shows as 4 codes.
    let ramps = |_, plane: usize, x: usize, y: usize| [120, 40 + 16 * x, 40 + 16 * y][plane];
    // Centred, new sample i lies at old i/2 - 1/4. On the first pixel of two, it lies at i/2 - 1/8.
    for (space, shift) in [(SPACES[0], [4, 4]), (SPACES[1], [2, 4]), (SPACES[2], [2, 2])] {
        folder.write("in.y4m", y4m(space, [19, 19], 1, ramps));
        folder.run("upscale in.y4m -o out.y4m");
        let file = folder.read("out.y4m");
        assert!(file.starts_with(format!("YUV4MPEG2 W38 H38 F30000:1001 Ip A16:11 {}\n", space.0).as_bytes()));
        let (u, v) = last_frame(&file, 2 * 19 * 19).split_at(19 * 19);
        for at in 6..13 {
            assert_eq!(
                [u[9 * 19 + at], v[at * 19 + 9]].map(usize::from),
                shift.map(|shift| 40 + 8 * at - shift),
                "{space:?}"
            );
        }
    }
}

#[test]
fn a_cut_off_video_is_an_error_after_its_whole_frames() {
    let folder = Folder::new();
    let whole = y4m(SPACES[0], [6, 4], 3, noise);
    folder.write("cut.y4m", &whole[..whole.len() - 10]);
    let told = folder.fail(1, "filter cut.y4m -o out.y4m --kernel identity");
    assert_says(&told, "error: cut.y4m: frame 3: the video is cut off after 26 of this frame's 36 bytes");
    assert_eq!(folder.list("."), ["cut.y4m"]);

    let piped = folder.shell("fragconv filter - -o - --kernel identity < cut.y4m");
    assert_says(&messages(1, &piped), "frame 3");
    assert_eq!(piped.stdout, y4m(SPACES[0], [6, 4], 2, noise));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    // `yes` is an endless video: a marker, and a frame of 4,000 bytes whose last is the line end.
    let script = "(echo YUV4MPEG2 W100 H40 Cmono; yes \"$(printf 'FRAME\\n%3999s' x)\" || true) |
        fragconv filter - -o - --kernel identity -q | head -c 10000";
    let output = folder.shell(script);
    assert_eq!((messages(0, &output).as_str(), output.stdout.len()), ("", 10_000));
}

#[test]
fn ffmpeg_gets_every_frame_back_in_order() {
    let folder = Folder::new();
    let script =
        "ffmpeg -v error -f lavfi -i 'color=s=16x8:d=1:r=25,format=yuv420p,geq=20+8*N:128:128' -f yuv4mpegpipe - |
        fragconv upscale - -o - | ffmpeg -v error -i - -f rawvideo -";
    let output = folder.shell(script);
    messages(0, &output);
    let middles: Vec<_> = output.stdout.chunks(32 * 16 * 3 / 2).map(|frame| frame[8 * 32 + 16]).collect();
    assert_eq!(middles.len(), 25);
    assert!(middles.iter().zip(0..).all(|(luma, frame)| luma.abs_diff(20 + 8 * frame) <= 1), "{middles:?}");
}

#[test]
fn an_old_tag_names_the_colour_space() {
    let folder = with_fixtures(&["media/old-tag.y4m"]);
    folder.run("filter old-tag.y4m -o out.y4m --kernel identity");
    assert_eq!(folder.read("out.y4m"), folder.read("old-tag.y4m"));
}

#[test]
fn the_matrix_follows_the_size_unless_it_is_named() {
    let folder = with_fixtures(&["media/swap-red-and-blue.onnx"]);
    // The codes of pure red, and of pure blue.
    let (bt601, bt709) = ([[81, 90, 240], [41, 240, 110]], [[63, 102, 240], [32, 240, 118]]);
    for (width, option, [red, blue]) in [(4, "", bt601), (1280, "", bt709), (4, "--matrix bt709", bt709)] {
        folder.write("in.y4m", y4m(SPACES[4], [width, 1], 1, |_, plane, _, _| red[plane]));
        folder.run(&format!("upscale in.y4m -o out.y4m --model swap-red-and-blue.onnx --engine cpu {option}"));
        let file = folder.read("out.y4m");
        let codes = last_frame(&file, 3 * width).iter().step_by(width);
        assert!(codes.clone().zip(blue).all(|(&code, wanted)| wanted.abs_diff(code.into()) <= 1), "{width} {option}");
    }
}
