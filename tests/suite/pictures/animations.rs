//! GIF, APNG and animated WebP.

use std::io::Cursor;
use std::time::Duration;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::{AnimationDecoder, RgbaImage};

use super::COPY;
use crate::media::{Folder, assert_says, holds, with_fixtures};

pub fn frames(folder: &Folder, name: &str) -> Vec<(RgbaImage, Duration)> {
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
        (dot.left, dot.delay) = ((index % 4) as u16, (index % 4 * 7 + 2) as u16);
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

/// Each frame is one pixel at its `x`, on a canvas two wide. The first covers both.
fn apng(
    depth: png::BitDepth,
    colour: png::ColorType,
    frames: &[(u32, &[u8], png::DisposeOp, png::BlendOp)],
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 1);
    encoder.set_depth(depth);
    encoder.set_color(colour);
    encoder.set_animated(frames.len() as u32, 0).unwrap();
    let mut writer = encoder.write_header().unwrap();
    for (index, &(x, pixel, dispose, blend)) in frames.iter().enumerate() {
        let width = if index == 0 { 2 } else { 1 };
        writer.set_frame_dimension(width, 1).and_then(|()| writer.set_frame_position(x, 0)).unwrap();
        writer.set_dispose_op(dispose).and_then(|()| writer.set_blend_op(blend)).unwrap();
        writer.write_image_data(&pixel.repeat(width as usize)).unwrap();
    }
    writer.finish().unwrap();
    file
}

#[test]
fn what_was_cleared_stays_cleared() {
    use png::{BlendOp::Source, DisposeOp::*};
    let folder = with_fixtures(&["media/disposed.png"]);
    let steps: [(_, &[u8], _, _); 4] = [
        (0, &[10], None, Source),
        (0, &[20], Background, Source),
        (0, &[30], Previous, Source),
        (1, &[40], None, Source),
    ];
    folder.write("grey.png", apng(png::BitDepth::Eight, png::ColorType::Grayscale, &steps));
    folder.run(&format!("{COPY} . -o out"));
    let seen = |(frame, _): &(RgbaImage, _)| [0, 1].map(|x| if frame[(x, 0)][3] > 0 { frame[(x, 0)][0] } else { 0 });
    assert_eq!(
        frames(&folder, "out/grey.png").iter().map(seen).collect::<Vec<_>>(),
        [[10, 10], [20, 10], [30, 10], [0, 40]]
    );
    let holes = |(frame, _): &(RgbaImage, _)| frame.pixels().filter(|pixel| pixel[3] == 0).count();
    assert_eq!(frames(&folder, "out/disposed.png").iter().map(holes).collect::<Vec<_>>(), [0, 0, 56, 120]);
}

#[test]
fn frames_of_16_bits_are_blended_and_kept() {
    use png::{BlendOp::*, DisposeOp::None};
    let folder = Folder::new();
    let steps: [(_, &[u8], _, _); 2] =
        [(0, &[0x10, 0x01, 0xff, 0xff], None, Source), (1, &[0x30, 0x03, 0x80, 0], None, Over)];
    folder.write("in.png", apng(png::BitDepth::Sixteen, png::ColorType::GrayscaleAlpha, &steps));
    assert_eq!(folder.run(&format!("{COPY} in.png -o out.png")), "");
    let (mut reader, mut frame) = (png::Decoder::new(Cursor::new(folder.read("out.png"))).read_info().unwrap(), [0; 8]);
    for second in [[0x10, 0x01], [0x20, 0x02]] {
        reader.next_frame(&mut frame).unwrap();
        assert_eq!(frame[..], [[0x10, 0x01], [0xff; 2], second, [0xff; 2]].concat());
    }
}

#[test]
fn an_animation_lasts_as_long_as_viewers_show_its_source() {
    let folder = with_fixtures(&["media/fast.png"]);
    let delays = |name| frames(&folder, name).iter().map(|(_, delay)| delay.as_millis()).collect::<Vec<_>>();
    folder.run(&format!("{COPY} fast.png -o out.gif"));
    assert_eq!((delays("out.gif").iter().sum::<u128>(), delays("out.gif").into_iter().min()), (500, Some(20)));

    let mut encoder = gif::Encoder::new(Vec::new(), 1, 1, &[0; 6]).unwrap();
    for delay in [0, 1, 2] {
        encoder.write_frame(&gif::Frame { delay, ..gif::Frame::from_indexed_pixels(1, 1, [0], None) }).unwrap();
    }
    folder.write("brief.gif", encoder.into_inner().unwrap());
    for (name, wanted) in [("a.gif", [0, 10, 20]), ("a.webp", [100, 100, 20])] {
        folder.run(&format!("{COPY} brief.gif -o {name}"));
        assert_eq!(delays(name), wanted);
    }
}
