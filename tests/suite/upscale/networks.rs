//! Networks that change the channels or have their size built in, and files that are no ONNX.

use image::{Rgb, RgbImage};

use crate::media::{Folder, assert_says, cat, with_fixtures, with_network, worst};

#[test]
fn a_network_may_make_colour_of_grey_and_grey_of_colour() {
    let folder =
        with_fixtures(&["media/grey.png", "media/grey-to-colour.onnx", "picture-networks/rgb-to-grey-x1.onnx"]);
    folder.run("upscale grey.png -o colour.png --model grey-to-colour.onnx");
    assert_eq!(folder.open("colour.png").as_rgb8().unwrap()[(0, 0)].0, [52, 26, 13]);
    folder.run("upscale colour.png -o green.png --model rgb-to-grey-x1.onnx");
    assert_eq!(folder.open("green.png").as_luma8().unwrap()[(0, 0)].0, [26]);
}

#[test]
fn windows_overlap_as_far_as_the_network_sees() {
    let folder = with_fixtures(&["picture-networks/blurs-far-x1.onnx", "picture-networks/fixed-blurs-far-x1.onnx"]);
    folder.save("in.png", cat(250, 128));
    folder.run("upscale in.png -o whole.png --model blurs-far-x1.onnx");
    assert_says(&folder.run("upscale in.png -o windows.png --model fixed-blurs-far-x1.onnx -v"), "takes only 128x128");
    assert!(worst(folder.open("whole.png").as_bytes(), folder.open("windows.png").as_bytes()) <= 1);
}

#[test]
fn windows_that_cannot_agree_fade_into_each_other() {
    let folder = with_network("fixed-adds-mean-x1");
    folder.save("in.png", RgbImage::from_fn(120, 100, |x, y| Rgb([2 * x as u8, 2 * y as u8, 0])));
    assert_says(&folder.run("upscale in.png -o out.png --model m.onnx --engine cpu"), "is run in windows of 48x48");
    let out = folder.open("out.png").into_rgb8();
    // The means of neighbouring windows differ by 40, which would be a step of 20.
    for (x, y, pixel) in out.enumerate_pixels().filter(|&(x, y, _)| x > 0 && y > 0) {
        assert!(worst(&pixel.0, &out[(x - 1, y - 1)].0) <= 4, "{x}, {y}");
    }
}

#[test]
fn other_model_files_are_named() {
    let folder = Folder::new();
    folder.save("in.png", cat(2, 2));
    for (name, start, words) in [
        ("m.param", &b"7767517\n3 3\n"[..], "an ncnn model"),
        ("m.bin", b"\x47\x6b\x30\x01weights", "an ncnn model"),
        ("m.pth", b"PK\x03\x04\0\0\x08\x08archive/data.pkl", "a PyTorch file"),
        ("old.pth", b"\x80\x02\x8a\x0a", "torch.onnx.export"),
        ("m.safetensors", b"\x40\0\0\0\0\0\0\0{\"conv\":", "a safetensors file"),
    ] {
        folder.write(name, start);
        assert_says(&folder.fail(1, &format!("upscale in.png -o out.png --model {name}")), words);
    }
}
