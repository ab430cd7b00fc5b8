//! AVIF and HEIC.

use image::{DynamicImage, RgbImage};

use super::animations::frames;
use super::{COPY, shown};
use crate::media::{Folder, assert_says, holds, messages, with_fixtures, worst};

/// The file with `new` written over what follows `mark`.
pub fn patched(folder: &Folder, name: &str, mark: &[u8], new: &[u8]) -> Vec<u8> {
    let mut file = folder.read(name);
    let at = file.windows(mark.len()).position(|window| window == mark).unwrap() + mark.len();
    file[at..at + new.len()].copy_from_slice(new);
    file
}

#[test]
fn the_boxes_turn_and_mirror_the_picture() {
    let folder = with_fixtures(&["media/turned.avif", "media/gain-map.avif"]);
    // The two hold the same coded picture.
    folder.write("in/plain.avif", folder.read("gain-map.avif"));
    folder.write("in/left.avif", folder.read("turned.avif"));
    folder.write("in/right.avif", patched(&folder, "turned.avif", b"irot", &[3]));
    for axis in [0, 1] {
        let file = patched(&folder, "turned.avif", b"\x06\x80\0\0\0\x09", &[b"imir", &[axis][..]].concat());
        folder.write(&format!("in/{axis}.avif"), file);
    }
    assert_says(&folder.run(&format!("{COPY} in -o out")), "PNG is written without the HDR gain map");
    let plain = folder.open("out/plain.png");
    assert_eq!((plain.width(), plain.color()), (40, image::ColorType::Rgb8));
    for (name, wanted) in
        [("left", plain.rotate270()), ("right", plain.rotate90()), ("0", plain.flipv()), ("1", plain.fliph())]
    {
        assert_eq!(folder.open(&format!("out/{name}.png")), wanted, "{name}");
    }
}

#[test]
fn wide_colours_show_the_same_by_a_profile_or_converted() {
    let folder = with_fixtures(&["media/wide.avif", "media/profile.avif"]);
    for (name, extension) in [("wide", "jpg"), ("wide", "gif"), ("profile", "png")] {
        folder.run(&format!("{COPY} {name}.avif -o out.{extension}"));
        // It stores 195, 76, 72 there. This is what Little CMS makes of that in Display P3.
        let found = shown(&folder, &format!("out.{extension}"))[(5, 5)].0;
        assert!(worst(&found, &[211, 65, 66]) <= 2, "{name} as {extension}: {found:?}");
    }
}

#[test]
fn premultiplied_colours_are_divided_by_alpha() {
    let folder = with_fixtures(&["media/premultiplied.avif", "media/gain-map.avif"]);
    folder.run(&format!("{COPY} . -o out"));
    let (found, opaque) = (folder.open("out/premultiplied.png"), folder.open("out/gain-map.png"));
    assert!(found.to_rgba8().pixels().all(|pixel| pixel[3].abs_diff(128) <= 1));
    let sum = |picture: &DynamicImage| picture.to_rgb8().iter().map(|&sample| f64::from(sample)).sum::<f64>();
    assert!((sum(&found) / sum(&opaque) - 1.0).abs() < 0.02, "{} and {}", sum(&found), sum(&opaque));
}

#[test]
fn a_phones_grid_comes_out_whole_and_upright_with_its_metadata() {
    let folder = with_fixtures(&["pictures/grid.avif", "pictures/grid.heic"]);
    let wanted =
        DynamicImage::from(RgbImage::from_fn(150, 100, |x, y| [x, 2 * y, 200 - x].map(|v| v as u8).into())).rotate90();
    for name in ["grid.avif", "- <grid.heic"] {
        assert_eq!(messages(0, &folder.shell(&format!("fragconv {COPY} -o out.png {name}"))), "");
        let (found, file) = (folder.open("out.png"), folder.read("out.png"));
        assert_eq!(found.width(), 100);
        assert!(worst(found.as_bytes(), wanted.as_bytes()) <= 6, "{name}");
        assert!(holds(&file, b"Ada\0") && holds(&file, b"xmp:Rating=\"5\""), "{name}");
    }
}

#[test]
fn a_files_other_pictures_become_pages() {
    let folder = with_fixtures(&["media/premultiplied.avif"]);
    // With the reference renamed, the alpha is a picture of its own.
    folder.write("two.avif", patched(&folder, "premultiplied.avif", b"\0\x02\0\0\0\x0e", b"none"));
    assert_eq!(folder.run(&format!("{COPY} two.avif -o out.tif")), "");
    let kinds: Vec<_> = super::pages::pages(&folder, "out.tif").into_iter().map(|page| page.1).collect();
    assert_eq!(kinds, [tiff::ColorType::RGB(8), tiff::ColorType::Gray(8)]);
}

#[test]
fn an_animation_keeps_its_frames_delays_and_alpha() {
    let folder = with_fixtures(&["pictures/animated.avif"]);
    assert_eq!(folder.run(&format!("{COPY} animated.avif -o out.png")), "");
    assert!(holds(&folder.read("out.png"), b"acTL\0\0\0\x03\0\0\0\0"));
    let found = frames(&folder, "out.png");
    assert_eq!(found.iter().map(|(_, delay)| delay.as_millis()).collect::<Vec<_>>(), [100, 200, 50]);
    for (index, (frame, _)) in (0..).zip(&found) {
        assert!(worst(&frame[(3, 3)].0, &[80 * index, 90, 160, 255 - 100 * index]) <= 2, "{index}");
    }
}

#[test]
fn a_gain_map_goes_from_avif_to_jpeg_and_on() {
    let folder = with_fixtures(&["media/gain-map.avif"]);
    assert_eq!(folder.run(&format!("{COPY} gain-map.avif -o a.jpg")), "");
    assert_eq!(folder.run("upscale a.jpg -o b.jpg -q"), "");
    let (source, file) = (folder.read("gain-map.avif"), folder.read("b.jpg"));
    // Where the file's list of items has the tone map, less its first byte.
    let parameters = [b"urn:iso:std:iso:ts:21496:-1\0", &source[0x449..0x486]].concat();
    let second = file.windows(3).rposition(|start| start == b"\xff\xd8\xff").unwrap();
    assert!(holds(&file[second..], &parameters) && image::load_from_memory(&file[second..]).unwrap().width() == 40);
    let index = file.windows(4).position(|name| name == b"MPF\0").unwrap() + 4;
    let entry = [file.len() - second, second - index].map(|number| (number as u32).to_be_bytes());
    assert!(holds(&file[index..second], entry.as_flattened()));
}

#[test]
fn a_cut_off_or_oversized_file_is_refused_before_it_is_decoded() {
    let folder = with_fixtures(&["pictures/grid.heic", "pictures/animated.avif"]);
    for name in ["grid.heic", "animated.avif"] {
        let whole = folder.read(name);
        folder.write(&format!("in/early-{name}"), &whole[..200]);
        folder.write(&format!("in/late-{name}"), &whole[..whole.len() - 9]);
    }
    folder.write("in/huge.heic", patched(&folder, "grid.heic", b"mdat\0\0\x01\x02", &[0xff; 4]));
    folder.write("in/tiles.heic", patched(&folder, "grid.heic", b"mdat\0\0", &[0xff; 2]));
    folder.write("in/frames.avif", patched(&folder, "animated.avif", b"stsz\0\0\0\0", &[0, 0, 0, 1, 0xff, 0, 0, 0]));
    let told = messages(1, &folder.command(&format!("{COPY} in -o out")).env("PATH", "").output().unwrap());
    for words in ["7 of 7 files failed", "65535x65535 is past the limit", "256x256 has 6 tiles", "limit of 100000"] {
        assert_says(&told, words);
    }
    assert!(told.matches("past its end").count() == 2 && !told.contains("ffprobe"), "{told}");
}
