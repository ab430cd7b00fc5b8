//! The built-in model on JPEGs and on coloured edges.

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{FilterType, resize};
use image::{Rgb, RgbImage};

use crate::media::{Folder, assert_says, cat};

fn error(a: &RgbImage, b: &RgbImage) -> f64 {
    a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum()
}

#[test]
fn a_jpeg_gets_the_weights_for_its_quality() {
    let (folder, original) = (Folder::new(), cat(128, 96));
    for quality in [40, 75, 90] {
        let mut file = Vec::new();
        let small = resize(&original, 64, 48, FilterType::CatmullRom);
        JpegEncoder::new_with_quality(&mut file, quality).encode_image(&small).unwrap();
        folder.write(&format!("in/{quality}.jpg"), file);
    }
    let told = folder.run("upscale in -o auto --format png -v");
    let chosen: Vec<_> = told.lines().filter_map(|line| line.strip_prefix("denoising: ")).collect();
    assert_eq!(chosen, ["Strong", "Medium", "Light"]);
    folder.run("upscale in -o none --format png --denoise none");
    for quality in [40, 75, 90] {
        let [auto, none] =
            ["auto", "none"].map(|name| error(&folder.open(&format!("{name}/{quality}.png")).into_rgb8(), &original));
        assert!(auto < none, "{quality}: {auto} and {none}");
    }
    assert_says(&folder.fail(2, "upscale in -o out --model built-in --bgr"), "not for the built-in model");
}

#[test]
fn thin_red_lines_stay_red() {
    let folder = Folder::new();
    let on_line = |x: u32, y: u32| (x + y / 4) % 12 < 2;
    let original = RgbImage::from_fn(48, 48, |x, y| Rgb(if on_line(x, y) { [220, 0, 0] } else { [255; 3] }));
    folder.save("in.png", resize(&original, 24, 24, FilterType::CatmullRom));
    folder.run("upscale in.png -o out.png");
    let out = folder.open("out.png").into_rgb8();
    let on_lines: Vec<_> =
        out.enumerate_pixels().filter(|&(x, y, _)| on_line(x, y)).map(|(_, _, pixel)| pixel).collect();
    let mean =
        |channel: usize| on_lines.iter().map(|pixel| usize::from(pixel[channel])).sum::<usize>() / on_lines.len();
    assert!(mean(0) >= 210 && mean(1) <= 50, "{} {}", mean(0), mean(1));
}
