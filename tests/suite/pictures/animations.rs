//! GIF, APNG and animated WebP.

use std::io::Cursor;
use std::time::Duration;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::{AnimationDecoder, RgbaImage};

use crate::media::{Folder, assert_says, holds, with_fixtures};

const COPY: &str = "filter --kernel identity --engine cpu";

fn frames(folder: &Folder, name: &str) -> Vec<(RgbaImage, Duration)> {
    let file = Cursor::new(folder.read(name));
    let frames = match name.rsplit('.').next() {
        Some("gif") => GifDecoder::new(file).unwrap().into_frames(),
        Some("png") => PngDecoder::new(file).unwrap().apng().unwrap().into_frames(),
        _ => WebPDecoder::new(file).unwrap().into_frames(),
    };
    frames.map(Result::unwrap).map(|frame| (frame.buffer().clone(), frame.delay().into())).collect()
}

/// A dot that moves over a transparent canvas, in frames that cover only itself.
fn moving_dot(side: u16, count: u32, repeat: gif::Repeat) -> Vec<u8> {
    let mut encoder = gif::Encoder::new(Vec::new(), side, side, &[200, 30, 10, 0, 0, 0]).unwrap();
    encoder.set_repeat(repeat).unwrap();
    let mut dot = gif::Frame::from_indexed_pixels(1, 1, [0], None);
    dot.dispose = gif::DisposalMethod::Background;
    dot.make_lzw_pre_encoded();
    for index in 0..count {
        (dot.left, dot.delay) = ((index % 4) as u16, (index % 4 * 7) as u16);
        encoder.write_lzw_pre_encoded_frame(&dot).unwrap();
    }
    encoder.into_inner().unwrap()
}

#[test]
fn upscale_gives_every_frame_with_its_delay() {
    let folder = with_fixtures(&["media/animated.gif"]);
    folder.run("upscale animated.gif -o out.gif");
    let (before, after) = (frames(&folder, "animated.gif"), frames(&folder, "out.gif"));
    assert_eq!(after.len(), 3);
    for ((small, delay), (large, new_delay)) in before.iter().zip(&after) {
        assert_eq!((large.dimensions(), new_delay), ((80, 48), delay));
        let off = |(x, y, pixel): (u32, u32, &image::Rgba<u8>)| u32::from(pixel[0].abs_diff(small[(x / 2, y / 2)][0]));
        assert!(large.enumerate_pixels().map(off).sum::<u32>() < 6 * 80 * 48);
    }
    assert!(holds(&folder.read("out.gif"), b"NETSCAPE2.0\x03\x01\0\0"));
    assert_says(&folder.run(&format!("{COPY} animated.gif -o out.jpg")), "only the first of its frames");
}

#[test]
fn frames_delays_and_plays_survive_every_format() {
    let folder = Folder::new();
    for (repeats, plays) in [(0, 1), (4, 5)] {
        folder.write("in.gif", moving_dot(5, 3, gif::Repeat::Finite(repeats)));
        let visible = |name| {
            let mut frames = frames(&folder, name);
            let hidden = frames.iter_mut().flat_map(|(frame, _)| frame.pixels_mut()).filter(|pixel| pixel[3] == 0);
            hidden.for_each(|pixel| pixel.0 = [0; 4]);
            frames
        };
        for pair in ["in.gif", "a.png", "b.webp", "c.gif"].windows(2) {
            assert_eq!(folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1])), "");
            assert_eq!(visible(pair[1]), visible("in.gif"), "{}", pair[1]);
        }
        assert!(holds(&folder.read("a.png"), &[b"acTL\0\0\0\x03\0\0\0", &[plays][..]].concat()));
        let gif = gif::Decoder::new(Cursor::new(folder.read("c.gif"))).unwrap();
        assert_eq!(gif.repeat(), gif::Repeat::Finite(repeats));
    }
}

#[test]
fn a_cut_off_or_oversized_animation_is_refused() {
    let folder = with_fixtures(&["media/animated.gif"]);
    for extension in ["gif", "png", "webp"] {
        folder.run(&format!("{COPY} animated.gif -o whole.{extension}"));
        let whole = folder.read(&format!("whole.{extension}"));
        folder.write(&format!("in/cut.{extension}"), &whole[..whole.len() - 30]);
    }
    folder.write("in/many.gif", moving_dot(5, 100_001, gif::Repeat::Infinite));
    folder.write("in/vast.gif", moving_dot(16_000, 100, gif::Repeat::Infinite));
    folder.write("in/wide.gif", moving_dot(60_000, 2, gif::Repeat::Infinite));
    let told = folder.fail(1, &format!("{COPY} in -o out"));
    assert_eq!(told.matches("cut off").count(), 3, "{told}");
    for words in ["limit of 100000", "100 frames of 16000x16000", "60000x60000 is past"] {
        assert_says(&told, words);
    }
    assert!(folder.list("out").is_empty());
}
