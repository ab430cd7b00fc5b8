//! `upscale`, with the built-in model and with networks that are each awkward in one way.

mod built_in;
mod networks;
mod ranges;
mod shape_rules;
mod sizes;
mod statistics;

use image::imageops::{FilterType, resize};
use image::{DynamicImage, GenericImageView, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use crate::media::{Folder, assert_says, cat, repeated, with_network, worst};

#[test]
fn the_built_in_model_comes_closer_to_the_original_than_bicubic() {
    let (folder, original) = (Folder::new(), cat(160, 120));
    let small = resize(&original, 80, 60, FilterType::CatmullRom);
    folder.save("small.png", small.clone());
    folder.run("upscale small.png -o large.png");
    let error = |picture: &RgbImage| -> f64 {
        picture.iter().zip(original.iter()).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum()
    };
    let gain = 10.0
        * (error(&resize(&small, 160, 120, FilterType::CatmullRom)) / error(&folder.open("large.png").into_rgb8()))
            .log10();
    assert!(gain > 0.8, "{gain} dB");
}

#[test]
fn engines_and_tiles_give_the_same_picture() {
    let folder = Folder::new();
    let cat = cat(41, 23);
    folder.save(
        "in.png",
        RgbaImage::from_fn(41, 23, |x, y| Rgba([cat[(x, y)][0], cat[(x, y)][1], 9, (x * y / 3) as u8])),
    );
    folder.run("upscale in.png -o cpu.png --engine cpu");
    for options in ["", "--tile 24", "--engine classic"] {
        folder.run(&format!("upscale in.png -o out.png {options}"));
        assert!(worst(folder.open("out.png").as_bytes(), folder.open("cpu.png").as_bytes()) <= 1, "{options}");
    }
}

#[test]
fn transparent_black_leaves_no_dark_fringe() {
    let folder = Folder::new();
    let in_disc = |x: u32, y: u32| x.abs_diff(12).pow(2) + y.abs_diff(12).pow(2) < 40;
    folder.save(
        "in.png",
        RgbaImage::from_fn(24, 24, |x, y| Rgba(if in_disc(x, y) { [250, 220, 90, 255] } else { [0; 4] })),
    );
    folder.run("upscale in.png -o out.png");
    let out = folder.open("out.png").into_rgba8();
    assert_eq!([out[(24, 24)][3], out[(0, 0)][3]], [255, 0]);
    for pixel in out.pixels().filter(|pixel| pixel[3] > 0) {
        assert!(worst(&pixel.0[..3], &[250, 220, 90]) <= 3, "{pixel:?}");
    }
}

#[test]
fn scale_4_keeps_deep_grey_and_takes_one_pixel() {
    let folder = Folder::new();
    folder.save("in.png", ImageBuffer::from_pixel(1, 1, Luma([30_000_u16])));
    folder.run("upscale in.png -o out.png --scale 4");
    let out = folder.open("out.png");
    assert_eq!(out.dimensions(), (4, 4));
    assert!(out.as_luma16().unwrap().iter().all(|value| value.abs_diff(30_000) < 1500), "{out:?}");
}

#[test]
fn any_picture_fits_any_network() {
    let colour = DynamicImage::from(cat(37, 21));
    let pictures = [("colour.png", colour.clone()), ("grey.png", colour.grayscale()), ("one.png", cat(1, 1).into())];
    for (network, options, scale) in [
        ("nhwc-x2", "", 2),
        ("nhwc-x2", "--range -1..1", 2),
        ("nchw-to-nhwc-x2", "", 2),
        ("no-batch-out-x2", "", 2),
        ("trims-x2", "", 2),
        ("fixed-trims-x2", "", 2),
        ("fixed-trims-x2", "--scale 4", 4),
        ("multiple-of-8-x1", "", 1),
        ("gives-255-x1", "", 1),
    ] {
        let folder = with_network(network);
        pictures.iter().for_each(|(name, picture)| folder.save(&format!("in/{name}"), picture.clone()));
        folder.run(&format!("upscale in -o out --model m.onnx {options}"));
        for (name, picture) in &pictures {
            assert!(folder.open(&format!("out/{name}")) == repeated(picture, scale), "{network} {options}: {name}");
        }
    }
}

#[test]
fn a_luma_network_gets_the_luma_at_a_size_it_did_not_declare() {
    let folder = with_network("luma-declared-x3");
    // The chroma is flat, so resampling it changes nothing.
    let cat = cat(23, 13);
    let picture =
        DynamicImage::from(RgbImage::from_fn(23, 13, |x, y| Rgb([40, 10, 0].map(|tint| cat[(x, y)][1] + tint))));
    folder.save("in.png", picture.clone());
    folder.run("upscale in.png -o out.png --model m.onnx");
    assert!(folder.open("out.png") == repeated(&picture, 3));
}

#[test]
fn bgr_and_range_reach_the_network() {
    let folder = with_network("first-channel-halved-x1");
    folder.save("in.png", RgbImage::from_pixel(1, 1, Rgb([201, 100, 40])));
    for (options, wanted) in
        [("--bgr", [201, 100, 20]), ("--range -1..1", [164, 100, 40]), ("--bgr --output-range 0..4", [50, 25, 5])]
    {
        folder.run(&format!("upscale in.png -o out.png --model m.onnx {options}"));
        assert_eq!(folder.open("out.png").as_bytes(), wanted, "{options}");
    }
}

#[test]
fn a_classifier_is_refused() {
    let folder = with_network("mean-colour");
    folder.save("in.png", cat(8, 8));
    assert_says(
        &folder.fail(1, "upscale in.png -o out.png --model m.onnx"),
        "m.onnx: this is not a picture-to-picture network",
    );
}
