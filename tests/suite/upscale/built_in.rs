//! The built-in model on JPEGs, noise, pixel art and coloured edges.

use fragconv::{Model, Session, Tensor};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{FilterType, resize};
use image::{DynamicImage, Rgb, RgbImage};

use crate::media::{Folder, assert_says, cat, repeated};
use crate::net::Random;
use crate::video::clips::ffmpeg;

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
    assert_eq!(chosen(&folder, ""), ["Strong", "Medium", "Light"]);
    folder.run("upscale in -o none --format png --denoise none");
    for quality in [40, 75, 90] {
        let [auto, none] =
            ["auto", "none"].map(|name| error(&folder.open(&format!("{name}/{quality}.png")).into_rgb8(), &original));
        assert!(auto < none, "{quality}: {auto} and {none}");
    }
    assert_says(&folder.fail(2, "upscale in -o out --model built-in --bgr"), "not for the built-in model");
}

#[test]
fn every_layer_is_right_as_a_gpu_runs_it() {
    let folder = Folder::new();
    folder.save("in.png", DynamicImage::from(cat(96, 64)).grayscale());
    assert!(!folder.run("upscale in.png -o out.png --assume gpu --verify").contains("differs"));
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

/// The levels that `auto` chooses for the files in `in`, in order of name.
fn chosen(folder: &Folder, flags: &str) -> Vec<String> {
    let told = folder.run(&format!("upscale in -o auto --format png -v {flags}"));
    told.lines().filter_map(|line| line.strip_prefix("denoising: ")).map(String::from).collect()
}

#[test]
fn the_pixels_show_noise_and_earlier_compression() {
    let (folder, original, mut random) = (Folder::new(), cat(256, 192), Random(1));
    let (small, mut file) = (resize(&original, 128, 96, FilterType::CatmullRom), Vec::new());
    JpegEncoder::new_with_quality(&mut file, 45).encode_image(&small).unwrap();
    let compressed = image::load_from_memory(&file).unwrap();
    let [noisy, smooth] = [small.clone(), image::imageops::blur(&small, 3.0)].map(|mut picture| {
        picture.iter_mut().for_each(|level| *level = level.saturating_add_signed(random.within(0, 30) as i8 - 15));
        picture
    });
    folder.save("in/1-clean.png", small);
    folder.save("in/2-saved-again.png", compressed.clone());
    folder.save("in/3-cropped.png", compressed.crop_imm(3, 5, 120, 90));
    folder.save("in/4-noisy.png", noisy);
    folder.save("in/4-smooth-and-noisy.png", smooth);
    let ink = |_, _| image::Luma([if random.within(0, 4) == 0 { random.within(0, 200) as u8 } else { 240 }]);
    folder.save("in/5-like-text.png", image::GrayImage::from_fn(64, 64, ink));
    for flags in ["", "--fast"] {
        assert_eq!(chosen(&folder, flags), ["Strong", "Strong", "Medium", "Grain"]);
        for name in ["1-clean.png", "2-saved-again.png", "4-noisy.png"] {
            let bicubic = resize(&folder.open(&format!("in/{name}")).into_rgb8(), 256, 192, FilterType::CatmullRom);
            let grey = |picture: RgbImage| DynamicImage::from(picture).grayscale().into_rgb8();
            let [ours, plain] = [folder.open(&format!("auto/{name}")).into_rgb8(), bicubic]
                .map(|it| error(&grey(it), &grey(original.clone())));
            assert!(10.0 * (ours / plain).log10() < 0.1, "{name} {flags}: {ours} and {plain}");
        }
    }
}

#[test]
fn the_pixels_show_a_codec_that_smooths_its_blocks() {
    let folder = Folder::new();
    folder.save("in/1-clean.png", resize(&cat(280, 208), 252, 188, FilterType::CatmullRom));
    let mut file = Vec::new();
    JpegEncoder::new_with_quality(&mut file, 70)
        .encode_image(&resize(&cat(280, 208), 504, 376, FilterType::CatmullRom))
        .unwrap();
    folder.save("in/1-halved.png", image::load_from_memory(&file).unwrap().resize(252, 188, FilterType::CatmullRom));
    for quality in [10, 20, 40] {
        ffmpeg(&folder, &format!("-i in/1-clean.png -quality {quality} {quality}.webp"));
        folder.save(&format!("in/{quality}.png"), folder.open(&format!("{quality}.webp")));
    }
    folder.save("in/cropped.png", folder.open("20.webp").crop_imm(1, 3, 250, 184));
    assert_eq!(chosen(&folder, "--fast"), ["Medium"; 4]);
}

#[test]
fn pixel_art_keeps_its_hard_edges_unless_a_level_is_named() {
    let (folder, colours) = (Folder::new(), [[0; 4], [200, 30, 30, 255], [250, 220, 0, 255], [20, 20, 90, 255]]);
    let sprite = image::RgbaImage::from_fn(16, 16, |x, y| image::Rgba(colours[((x / 3) ^ (y / 2)) as usize % 4]));
    folder.save("in.png", sprite);
    for scale in [2, 3, 4] {
        folder.run(&format!("upscale in.png -o out.png --scale {scale}"));
        assert!(folder.open("out.png") == repeated(&folder.open("in.png"), scale));
    }
    folder.run("upscale in.png -o out.png --denoise none");
    assert!(folder.open("out.png") != repeated(&folder.open("in.png"), 2));
}

#[test]
fn the_fast_model_has_the_same_ports_and_at_most_3000_multiply_adds() {
    let (fast, usual) = (Model::fast_upscaler(), Model::upscaler());
    assert_eq!((fast.inputs(), fast.outputs()), (usual.inputs(), usual.outputs()));
    let estimate = Session::on_cpu(&fast).estimate(&[Tensor::zeros([1, 1, 10, 10]).unwrap()]).unwrap();
    assert!(estimate.multiply_adds <= 3000 * 100);
}
