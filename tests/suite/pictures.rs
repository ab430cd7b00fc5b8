//! Picture files as people have them, through `filter --kernel identity`.

mod animations;
mod companions;
mod heif;
mod light;
mod metadata;
mod pages;
mod unusual;

use image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use image::{ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageEncoder, ImageReader, Rgba, RgbaImage};

use crate::media::{Folder, assert_says, cat, messages, worst};

const COPY: &str = "filter --kernel identity --engine cpu";

/// Every sample differs in its low byte too, and the first pixel is transparent with a colour under it.
fn deep() -> DynamicImage {
    let pixel = |x, y| {
        Rgba([x * 5003 + 777, y * 7001 + 3, 65_535 - x * y * 601, (x * 4099 + y * 911) % 65_536].map(|v: u32| v as u16))
    };
    ImageBuffer::from_fn(11, 7, pixel).into()
}

/// A header that names the colour space, which is all that is read of a profile.
fn profile(space: &[u8; 4]) -> Vec<u8> {
    [&[1; 16][..], space, &[2; 3000]].concat()
}

fn profile_of(folder: &Folder, name: &str) -> Option<Vec<u8>> {
    ImageReader::open(folder.path(name)).unwrap().into_decoder().unwrap().icc_profile().unwrap()
}

/// In sRGB, as a viewer that heeds profiles shows it.
fn shown(folder: &Folder, name: &str) -> image::RgbImage {
    use moxcms::{ColorProfile, Layout, TransformOptions};
    let Some(profile) = profile_of(folder, name) else { return folder.open(name).into_rgb8() };
    let (stored, options) =
        (folder.open(name).into_rgb16(), TransformOptions { prefer_fixed_point: false, ..Default::default() });
    let (profile, mut shown) = (ColorProfile::new_from_slice(&profile).unwrap(), stored.clone());
    let transform = profile.create_transform_16bit(Layout::Rgb, &ColorProfile::new_srgb(), Layout::Rgb, options);
    transform.unwrap().transform(&stored, &mut shown).unwrap();
    DynamicImage::from(shown).into_rgb8()
}

fn encode(mut encoder: impl ImageEncoder, picture: &image::RgbImage, profile: Option<Vec<u8>>, exif: Option<Vec<u8>>) {
    profile.into_iter().for_each(|profile| encoder.set_icc_profile(profile).unwrap());
    exif.into_iter().for_each(|exif| encoder.set_exif_metadata(exif).unwrap());
    encoder.write_image(picture, picture.width(), picture.height(), ColorType::Rgb8.into()).unwrap();
}

#[test]
fn depth_grey_and_alpha_come_through_unchanged() {
    let (folder, deep) = (Folder::new(), deep());
    let pictures: [(&str, DynamicImage); 14] = [
        ("l8.png", deep.to_luma8().into()),
        ("la8.png", deep.to_luma_alpha8().into()),
        ("rgb8.png", deep.to_rgb8().into()),
        ("rgba8.png", deep.to_rgba8().into()),
        ("l16.png", deep.to_luma16().into()),
        ("la16.png", deep.to_luma_alpha16().into()),
        ("rgb16.png", deep.to_rgb16().into()),
        ("rgba16.png", deep.clone()),
        ("one.png", deep.crop_imm(3, 3, 1, 1)),
        ("rgba16.tiff", deep.clone()),
        ("l16.tif", deep.to_luma16().into()),
        ("rgba.webp", deep.to_rgba8().into()),
        ("rgba.bmp", deep.to_rgba8().into()),
        ("float.exr", ImageBuffer::from_fn(3, 2, |x, y| image::Rgb([x as f32 - 1.5, y as f32 * 1e3, 0.1])).into()),
    ];
    pictures.iter().for_each(|(name, picture)| folder.save(&format!("in/{name}"), picture.clone()));
    folder.run("filter in -o out --kernel identity");
    for (name, picture) in pictures {
        assert_eq!(folder.open(&format!("out/{name}")), picture, "{name}");
    }
}

#[test]
fn grey_with_alpha_stays_so_in_tiff() {
    let folder = Folder::new();
    folder.save("in.png", deep().to_luma_alpha16());
    assert_eq!(folder.run(&format!("{COPY} in.png -o a.tiff")) + &folder.run(&format!("{COPY} a.tiff -o b.png")), "");
    assert_eq!(folder.open("b.png"), folder.open("in.png"));
}

#[test]
fn a_phone_picture_comes_out_upright() {
    let (folder, mut file) = (Folder::new(), Vec::new());
    let turn_right = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0".to_vec();
    encode(JpegEncoder::new(&mut file), &cat(24, 16), None, Some(turn_right));
    folder.write("in.jpg", file);
    folder.run("filter in.jpg -o out.png --kernel identity");
    assert_eq!(folder.open("out.png"), folder.open("in.jpg").rotate90());
}

#[test]
fn a_profile_is_carried_where_it_applies() {
    let folder = Folder::new();
    for (name, space) in [("rgb.png", b"RGB "), ("cmyk.png", b"CMYK")] {
        let mut file = Vec::new();
        encode(PngEncoder::new(&mut file), &cat(4, 4), Some(profile(space)), None);
        folder.write(name, file);
    }
    for (from, to) in [("rgb.png", "a.jpg"), ("a.jpg", "b.tiff"), ("b.tiff", "c.webp"), ("c.webp", "d.png")] {
        folder.run(&format!("filter {from} -o {to} --kernel identity"));
    }
    assert_eq!(profile_of(&folder, "d.png"), Some(profile(b"RGB ")));
    assert_says(&folder.run("filter cmyk.png -o e.png --kernel identity"), "profile is for CMYK");
    assert_eq!(profile_of(&folder, "e.png"), None);
    assert_says(&folder.run("filter rgb.png -o f.gif --kernel identity"), "without the colour profile");
}

#[test]
fn what_a_format_cannot_hold_is_told() {
    let folder = Folder::new();
    folder.save("in.png", DynamicImage::from(RgbaImage::from_pixel(8, 8, Rgba([200, 0, 0, 51]))).into_rgba16());
    let told = folder.run("filter in.png -o out.jpg --kernel identity");
    assert_says(&told, "16 are rounded to 8");
    assert_says(&told, "laid on white");
    assert!(worst(&folder.open("out.jpg").as_bytes()[..3], &[244, 204, 204]) <= 2);

    folder.save("wide.png", image::GrayImage::new(9000, 1));
    assert_says(&folder.fail(1, "upscale wide.png -o out.webp"), "18000x2, but WebP holds at most 16383");
}

#[test]
fn exr_alpha_is_premultiplied_in_the_file_only() {
    let folder = Folder::new();
    folder.save("in.png", RgbaImage::from_pixel(1, 1, Rgba([255, 102, 0, 51])));
    folder.run("filter in.png -o out.exr --kernel identity");
    let stored = folder.open("out.exr").into_rgba32f();
    assert!(
        stored.iter().zip([0.2, 0.026_574, 0.0, 0.2]).all(|(found, wanted)| (found - wanted).abs() < 1e-6),
        "{stored:?}"
    );
    folder.run("filter out.exr -o back.png --kernel identity");
    assert_eq!(folder.open("back.png").into_rgba8(), folder.open("in.png").into_rgba8());
}

#[test]
fn palette_cmyk_and_progressive_files_are_read() {
    // Each is the same picture of flat colours; fixtures/pictures/make.py wrote them with Pillow.
    let (folder, fixtures) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/pictures"));
    let names =
        ["palette.png", "palette.tiff", "palette.bmp", "cmyk.jpg", "cmyk.tiff", "progressive.jpg", "ycbcr.tiff"];
    for (index, name) in names.iter().enumerate() {
        folder.write(&format!("in/{index}-{name}"), std::fs::read(format!("{fixtures}/{name}")).unwrap());
    }
    folder.run("filter in -o out --kernel identity --format png");
    let wanted = image::RgbImage::from_fn(16, 8, |x, _| image::Rgb(if x < 8 { [200, 40, 10] } else { [20, 90, 160] }));
    assert_eq!(folder.list("out").len(), names.len());
    for name in folder.list("out") {
        assert!(worst(folder.open(&format!("out/{name}")).as_bytes(), &wanted) <= 3, "{name}");
    }
}

#[test]
fn names_and_pipes_do_not_matter() {
    let folder = Folder::new();
    folder.save("in.png", cat(5, 4));
    folder.write("été à Noël.JPG", folder.read("in.png"));
    let script = "fragconv filter été*.JPG -o - --kernel identity | fragconv filter - -o 'ça va.PNG' --kernel identity";
    messages(0, &folder.shell(script));
    assert_eq!(folder.open("ça va.PNG"), folder.open("in.png"));
}

#[test]
fn a_cut_off_file_is_an_error_in_every_format() {
    let folder = Folder::new();
    for extension in ["png", "jpg", "webp", "gif", "bmp", "tiff", "exr"] {
        let (name, cat) = (format!("in/cut.{extension}"), DynamicImage::from(cat(64, 64)));
        folder.save(&name, if extension == "exr" { cat.into_rgb32f().into() } else { cat });
        let whole = folder.read(&name);
        folder.write(&name, &whole[..whole.len() * 3 / 4]);
    }
    let told = folder.fail(1, "filter in -o out --kernel identity");
    assert_eq!(told.matches("cut off").count(), 7, "{told}");
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_huge_picture_is_refused_from_its_header() {
    let folder = Folder::new();
    folder.save("huge.bmp", cat(1, 1));
    let mut file = folder.read("huge.bmp");
    file[18..26].copy_from_slice(&[20_000_u32.to_le_bytes(); 2].concat());
    folder.write("huge.bmp", file);
    assert_says(&folder.fail(1, "upscale huge.bmp -o out.png"), "20000x20000 is past the limit of 268 megapixels");
}
