//! EXR, and linear light.

use std::collections::BTreeMap;

use exr::prelude::{
    AnyChannel, AnyChannels, FlatImage, FlatSamples, Image, WritableImage, read_all_flat_layers_from_file,
};
use image::{GrayImage, Rgb32FImage};

use super::{COPY, shown};
use crate::media::{Folder, assert_says, cat, with_fixtures, with_network, worst};

pub fn open(folder: &Folder, name: &str) -> FlatImage {
    read_all_flat_layers_from_file(folder.path(name)).unwrap()
}

pub fn channels(folder: &Folder, name: &str) -> BTreeMap<String, Vec<f32>> {
    let all = open(folder, name).layer_data.remove(0).channel_data.list;
    all.iter().map(|channel| (channel.name.to_string(), channel.sample_data.values_as_f32().collect())).collect()
}

fn save(folder: &Folder, name: &str, channels: &[(&str, [f32; 2])]) {
    let list = channels.iter().map(|(name, values)| AnyChannel::new(*name, FlatSamples::F32(values.into()))).collect();
    Image::from_channels((2, 1), AnyChannels::sort(list)).write().to_file(folder.path(name)).unwrap();
}

#[test]
fn light_is_coded_for_png_and_back() {
    let folder = Folder::new();
    folder.save("in.png", GrayImage::from_raw(3, 1, vec![0, 118, 255]).unwrap());
    folder.run(&format!("{COPY} in.png -o a.exr"));
    let found = &channels(&folder, "a.exr")["G"];
    assert!(found.iter().zip([0.0, 0.1812, 1.0]).all(|(found, wanted)| (found - wanted).abs() < 1e-4), "{found:?}");
    // A TIFF of floats says by its profile that it is linear.
    folder.run(&format!("{COPY} a.exr -o b.tiff"));
    for name in ["a.exr", "b.tiff"] {
        folder.run(&format!("{COPY} {name} -o c.png"));
        assert_eq!(shown(&folder, "c.png"), folder.open("in.png").to_rgb8());
    }
}

#[test]
fn a_network_gets_coded_values() {
    let folder = Folder::new();
    folder.save("in.png", cat(24, 16));
    folder.run(&format!("{COPY} in.png -o light.exr"));
    folder.run("upscale in.png light.exr -o out --format png");
    assert!(worst(&shown(&folder, "out/light.png"), &shown(&folder, "out/in.png")) <= 1);
}

#[test]
fn run_and_shader_convert_light_too() {
    let folder = with_network("first-channel-halved-x1");
    folder.save("in.png", cat(8, 8));
    folder.write(
        "copy.frag",
        "uniform sampler2D a; out vec3 b; void main() { b = texelFetch(a, ivec2(gl_FragCoord.xy), 0).rgb; }",
    );
    folder.run("shader copy.frag -i a=in.png -o b=in.exr");
    folder.run("shader copy.frag -i a=in.exr -o b=back.png");
    assert_eq!(shown(&folder, "back.png"), cat(8, 8));
    for (from, to) in [("in.png", "wanted.png"), ("in.exr", "a.png"), ("in.png", "b.exr"), ("in.exr", "c.exr")] {
        folder.run(&format!("run m.onnx -i {from} -o {to} --engine cpu --range 0..1 --output-range 0..1"));
        folder.run(&format!("{COPY} {to} -o seen.png"));
        assert!(worst(&shown(&folder, "seen.png"), &shown(&folder, "wanted.png")) <= 1, "{to}");
    }
}

#[test]
fn a_lamp_keeps_its_light_and_the_room_stays_as_it_was() {
    let folder = with_fixtures(&["media/lamp.exr"]);
    let before = folder.open("lamp.exr").into_rgb32f();
    let mean =
        |picture: &Rgb32FImage| picture.iter().map(|&value| f64::from(value)).sum::<f64>() / picture.len() as f64;
    for scale in [1.5, 2.0] {
        folder.run(&format!("upscale lamp.exr -o out.exr --scale {scale}"));
        let after = folder.open("out.exr").into_rgb32f();
        assert!((mean(&after) / mean(&before) - 1.0).abs() < 1e-3);
        assert!(after.iter().all(|value| (0.08..500.01).contains(value)));
    }
    for (x, y, pixel) in folder.open("out.exr").into_rgb32f().enumerate_pixels() {
        let share = pixel[2] / before[(x / 2, y / 2)][2];
        let beside_lamp = (20..33).contains(&(x / 2)) && (9..11).contains(&(y / 2));
        assert!(if beside_lamp { 0.8..1.25 } else { 0.3..3.0 }.contains(&share), "{share} at {x}, {y}");
    }
}

#[test]
fn primaries_grey_and_further_channels_are_kept() {
    let folder = with_fixtures(&["media/aces.exr", "media/grey.exr", "media/depth.exr"]);
    save(&folder, "flame.exr", &[("R", [2.0, 0.25]), ("G", [1.0, 0.25]), ("B", [0.0, 0.25]), ("A", [0.0, 0.5])]);
    save(
        &folder,
        "pass.exr",
        &["a.R", "a.G", "a.B", "v.Combined.R", "v.Combined.G", "v.Combined.B"]
            .map(|name| (name, [name.len() as f32 / 12.0; 2])),
    );
    assert_eq!(folder.run(&format!("{COPY} . -o out")), "");
    for name in folder.list("out") {
        let result = format!("out/{name}");
        assert_eq!(channels(&folder, &result), channels(&folder, &name), "{name}");
        assert_eq!(open(&folder, &result).attributes, open(&folder, &name).attributes, "{name}");
    }
    folder.run("upscale depth.exr -o large.exr");
    let (small, large) = (&channels(&folder, "depth.exr")["Z"], &channels(&folder, "large.exr")["Z"]);
    assert!((0..80 * 48).all(|at| large[at] == small[at / 160 * 40 + at % 80 / 2]));

    let told = folder.run(&format!("{COPY} depth.exr grey.exr pass.exr -o png --format png"));
    assert_says(&told, "depth.png: PNG is written without the channels Z");
    assert_eq!(folder.open("png/grey.png").color(), image::ColorType::L16);
    assert_eq!(shown(&folder, "png/pass.png")[(0, 0)].0, [255; 3]);
}

#[test]
fn other_primaries_show_the_same_in_png() {
    let folder = with_fixtures(&["media/aces.exr"]);
    folder.run(&format!("{COPY} aces.exr -o out.png"));
    // The Academy's matrix from AP0 to Rec. 709.
    let matrix = [[2.5217, -1.1341, -0.3876], [-0.2765, 1.3727, -0.0962], [-0.0154, -0.1530, 1.1684]];
    let coded = |light: f32| if light < 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
    let wanted = |pixel: &image::Rgb<f32>| {
        matrix.map(|row: [f32; 3]| (255.0 * coded((0..3).map(|at| row[at] * pixel[at]).sum())).round() as u8)
    };
    let wanted: Vec<_> = folder.open("aces.exr").into_rgb32f().pixels().flat_map(wanted).collect();
    assert!(worst(&shown(&folder, "out.png"), &wanted) <= 3);
}

#[test]
fn an_oversized_exr_is_refused_from_its_header() {
    let folder = with_fixtures(&["media/depth.exr"]);
    for window in [&b"dataWindow\0box2i\0"[..], b"displayWindow\0box2i\0"] {
        let mut file = folder.read("depth.exr");
        let at = file.windows(window.len()).position(|name| name == window).unwrap() + window.len() + 12;
        file[at..at + 8].copy_from_slice([19_999_u32.to_le_bytes(); 2].as_flattened());
        folder.write("huge.exr", file);
        assert_says(&folder.fail(1, &format!("{COPY} huge.exr -o out.exr")), "20000x20000 is past the limit");
    }
}
