//! The size that was asked for, and several networks in a row.

use image::imageops::{FilterType, resize};
use image::{DynamicImage, GenericImageView, Rgb, RgbImage, Rgba, RgbaImage};

use crate::media::{assert_says, cat, repeated, with_fixtures, with_network, worst};

#[test]
fn any_size_is_reached_from_above() {
    let picture = DynamicImage::from(cat(30, 20));
    for (network, option, enlarged, [width, height]) in [
        ("nhwc-x2", "--scale 1.5", 2, [45, 30]),
        ("nhwc-x2", "--scale 3", 4, [90, 60]),
        ("nhwc-x2", "--scale 0.5", 2, [15, 10]),
        ("nhwc-x2", "--width 61", 4, [61, 41]),
        ("fixed-trims-x2", "--height 33", 2, [50, 33]),
    ] {
        let folder = with_network(network);
        folder.save("in.png", picture.clone());
        folder.run(&format!("upscale in.png -o out.png --model m.onnx {option}"));
        let (out, wanted) = (
            folder.open("out.png"),
            resize(&repeated(&picture, enlarged).to_rgb8(), width, height, FilterType::CatmullRom),
        );
        assert_eq!(out.dimensions(), (width, height));
        // The two treat the edge differently.
        let inside = |picture: &DynamicImage| picture.crop_imm(2, 2, width - 4, height - 4).into_bytes();
        assert!(worst(&inside(&out), &inside(&wanted.into())) <= 1, "{network} {option}");
    }
}

#[test]
fn shrinking_takes_no_colour_from_transparent_pixels() {
    let folder = with_network("gives-255-x1");
    folder.save("in.png", RgbaImage::from_fn(64, 16, |x, _| Rgba(if x < 29 { [250, 220, 90, 255] } else { [0; 4] })));
    folder.run("upscale in.png -o out.png --model m.onnx --width 8");
    let out = folder.open("out.png").into_rgba8();
    assert!(
        out.pixels().filter(|pixel| pixel[3] > 8).all(|pixel| worst(&pixel.0[..3], &[250, 220, 90]) <= 1),
        "{out:?}"
    );
    assert_says(&folder.fail(2, "upscale in.png -o out.png --model m.onnx --scale 2"), "--model built-in");
    assert_says(&folder.fail(1, "upscale in.png -o out.png --scale 1e9"), "past the limit");
}

#[test]
fn video_is_rounded_to_even_sides() {
    let folder = with_network("nhwc-x2");
    folder.write("in.y4m", [&b"YUV4MPEG2 W10 H6 F25:1\nFRAME\n"[..], &[100; 90]].concat());
    folder.run("upscale in.y4m -o out.y4m --model m.onnx --width 16");
    assert_eq!(folder.read("out.y4m"), [&b"YUV4MPEG2 W16 H10 F25:1\nFRAME\n"[..], &[100; 240]].concat());
}

#[test]
fn models_run_in_order_with_no_rounding_between() {
    let folder = with_fixtures(&[
        "picture-networks/first-channel-halved-x1.onnx",
        "picture-networks/strength-and-map-x1.onnx",
        "picture-networks/nhwc-x2.onnx",
    ]);
    folder.save("in.png", RgbImage::from_pixel(1, 1, Rgb([5, 3, 2])));
    let models = "--model first-channel-halved-x1.onnx --model nhwc-x2.onnx --model strength-and-map-x1.onnx";
    folder.run(&format!("upscale in.png -o out.png {models} --set strength=4 --set lift=0.2 --scale 4"));
    assert_eq!(folder.open("out.png").as_bytes(), [61, 63, 59].repeat(16));
    assert_says(&folder.fail(1, &format!("upscale in.png -o out.png {models} --set lift=0")), "--set NAME=VALUE");
    assert_says(&folder.fail(2, &format!("upscale in.png -o out.png {models} --set power=1")), "\"strength\" [1]");
}
