//! Further pictures and channels: previews, depth, gain maps, spot colours and overscan.

use std::io::Cursor;

use exr::prelude::{AnyChannel, AnyChannels, FlatSamples, Image, IntegerBounds, WritableImage};
use image::DynamicImage;
use tiff::encoder::TiffEncoder;
use tiff::tags::Tag;

use super::COPY;
use super::heif::patched;
use super::light::{channels, open};
use crate::media::{Folder, assert_says, holds, with_fixtures, worst};

/// Those of a JPEG, by where they start.
fn pictures(file: &[u8]) -> Vec<DynamicImage> {
    let starts = (0..file.len()).filter(|&at| file[at..].starts_with(b"\xff\xd8\xff"));
    starts.map(|at| image::load_from_memory(&file[at..]).unwrap()).collect()
}

/// Its alpha, which is a half, has become a depth map.
fn with_depth() -> Folder {
    let folder = with_fixtures(&["media/premultiplied.avif"]);
    folder.write("in.avif", patched(&folder, "premultiplied.avif", b"auxiliary:", b"depth"));
    folder
}

#[test]
fn a_depth_map_goes_into_jpeg_tiff_and_exr() {
    let folder = with_depth();
    for pair in ["in.avif", "a.tiff", "b.jpg", "c.tiff", "d.jpg"].windows(2) {
        assert_eq!(folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1])), "");
    }
    let [_, depth] = &pictures(&folder.read("d.jpg"))[..] else { panic!() };
    assert!(worst(depth.as_bytes(), &[128; 40 * 24]) <= 1 && holds(&folder.read("d.jpg"), b"auxiliary:depth<"));
    assert_eq!(folder.run("upscale a.tiff -o e.exr --fast -q"), "");
    let depth = &channels(&folder, "e.exr")["depth"];
    assert!(depth.len() == 80 * 48 && depth.iter().all(|value| (value - 0.5).abs() < 0.01));
    assert_says(&folder.run(&format!("{COPY} in.avif -o out.png")), "PNG is written without the depth map");
}

/// `in.jpg`, whose second picture is of that kind.
fn with_second_picture(kind: &[u8; 4]) -> Folder {
    let folder = with_depth();
    folder.run(&format!("{COPY} in.avif -o a.jpg"));
    let mut file = folder.read("a.jpg");
    // The list of pictures ends with the second one's entry.
    let index = file.windows(4).position(|name| name == b"MPF\0").unwrap() - 2;
    let end = index + usize::from(u16::from_be_bytes([file[index], file[index + 1]]));
    file[end - 16..end - 12].copy_from_slice(kind);
    folder.write("in.jpg", file);
    folder
}

#[test]
fn a_second_view_goes_into_exr_as_light() {
    let folder = with_second_picture(b"\0\x02\0\x02");
    assert_eq!(folder.run(&format!("{COPY} in.jpg -o out.exr")), "");
    assert!(channels(&folder, "out.exr")["view.G"].iter().all(|light| (light - 0.216).abs() < 0.005));
    assert_eq!(
        open(&folder, "out.exr").layer_data[0].attributes.multi_view_names,
        Some(vec!["main".into(), "view".into()])
    );
}

#[test]
fn a_preview_is_made_anew_from_the_result() {
    let folder = with_second_picture(b"\0\x01\0\x01");
    assert_eq!(
        folder.run("upscale in.jpg -o out.jpg --fast -q") + &folder.run(&format!("{COPY} in.jpg -o out.png")),
        ""
    );
    let [main, preview] = &pictures(&folder.read("out.jpg"))[..] else { panic!() };
    let small = main.resize(40, 24, image::imageops::FilterType::Triangle).into_luma8();
    assert!(main.width() == 80 && worst(&small, &preview.to_luma8()) <= 8);
}

#[test]
fn a_gain_map_of_any_kind_comes_through_tiff() {
    let folder = with_fixtures(&["media/gain-map.avif"]);
    let mut file = folder.read("gain-map.avif");
    // It applies in the colours of the HDR picture.
    file[0x44d] &= !0x40;
    folder.write("in.avif", &file);
    assert_eq!(folder.run(&format!("{COPY} in.avif -o a.tiff")) + &folder.run(&format!("{COPY} a.tiff -o b.jpg")), "");
    let result = folder.read("b.jpg");
    let map = &result[result.windows(3).rposition(|start| start == b"\xff\xd8\xff").unwrap()..];
    assert!(holds(map, &file[0x449..0x486]) && holds(map, b"ICC_PROFILE"));
    assert_eq!(folder.run(&format!("{COPY} b.jpg -o c.exr")), "");
    let (found, own) = (channels(&folder, "c.exr"), pictures(map)[0].to_rgb8()[(0, 0)][0]);
    let gain = found.get("gainMap").unwrap_or_else(|| &found["gainMap.R"]);
    assert!((255.0 * gain[0] - f32::from(own)).abs() < 3.0 && holds(&folder.read("c.exr"), &file[0x449..0x486]));
}

#[test]
fn spot_channels_stay_channels() {
    let (folder, mut file) = (Folder::new(), Cursor::new(Vec::new()));
    let names = b"8BIM\x03\xee\0\0\0\0\0\x06\x05Gold!";
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut directory = encoder.image_directory().unwrap();
    let start = directory.write_data(&[10_u8, 20, 30, 200, 40, 50, 60, 100][..]).unwrap() as u16;
    for (tag, value) in [(256, 2), (257, 1), (258, 8), (262, 2), (273, start), (277, 4), (279, 8), (338, 0)] {
        directory.write_tag(Tag::from_u16_exhaustive(tag), value).unwrap();
    }
    directory.write_tag(Tag::Unknown(34377), &names[..]).unwrap();
    directory.finish().unwrap();
    folder.write("in.tiff", file.into_inner());
    assert_eq!(folder.run(&format!("{COPY} in.tiff -o a.tiff")) + &folder.run(&format!("{COPY} a.tiff -o b.exr")), "");
    assert!(holds(&folder.read("a.tiff"), &[10, 20, 30, 200, 40, 50, 60, 100]) && holds(&folder.read("a.tiff"), names));
    assert_eq!(channels(&folder, "b.exr")["spot"], [200.0 / 255.0, 100.0 / 255.0]);
}

#[test]
fn an_exr_keeps_its_overscan_and_gives_tiff_its_channels() {
    let folder = Folder::new();
    let ramp = |name| AnyChannel::new(name, FlatSamples::F32((0..12).map(|at| at as f32 / 16.0).collect()));
    let mut image = Image::from_channels((4, 3), AnyChannels::sort(["Y", "Z"].map(ramp).into_iter().collect()));
    image.attributes.display_window = IntegerBounds::new((1, 1), (2, 2));
    image.write().to_file(folder.path("in.exr")).unwrap();
    assert_eq!(folder.run("upscale in.exr -o out.exr --fast -q"), "");
    let (result, found) = (open(&folder, "out.exr"), channels(&folder, "out.exr"));
    assert_eq!(result.attributes.display_window, IntegerBounds::new((0, 0), (4, 4)));
    assert_eq!(result.layer_data[0].absolute_bounds(), IntegerBounds::new((-2, -2), (8, 6)));
    let wanted: Vec<_> = (0..48).map(|at| (at / 16 * 4 + at % 8 / 2) as f32 / 16.0).collect();
    assert_eq!((&found["Z"], &found["Y"][..18]), (&wanted, &wanted[..18]));
    assert!(found["Y"].iter().zip(&wanted).all(|(found, wanted)| (found - wanted).abs() < 0.15));

    assert_says(&folder.run(&format!("{COPY} in.exr -o a.tiff")), "without the pixels outside");
    folder.run(&format!("{COPY} a.tiff -o b.exr"));
    assert_eq!(channels(&folder, "b.exr")["Z"], [5.0, 6.0, 9.0, 10.0].map(|at| at / 16.0));
}
