//! What a file says beside its pixels.

use std::io::Cursor;

use exif::{Field, In, Tag, Value};
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::png::Png;

use super::{COPY, profile_of, shown};
use crate::media::{Folder, assert_says, holds, with_fixtures, worst};

fn chunk(folder: &Folder, name: &str, kind: &[u8; 4]) -> Option<Vec<u8>> {
    Png::from_bytes(folder.read(name).into()).unwrap().chunk_by_type(*kind).map(|chunk| chunk.contents().to_vec())
}

fn exif_of(folder: &Folder, name: &str) -> exif::Exif {
    exif::Reader::new().read_from_container(&mut Cursor::new(folder.read(name))).unwrap()
}

#[test]
fn colour_chunks_are_kept_even_when_stripping() {
    let folder = with_fixtures(&["media/gamma.png", "media/hdr.png"]);
    for (name, kind) in [("gamma.png", b"gAMA"), ("hdr.png", b"cICP")] {
        folder.run(&format!("{COPY} {name} -o out.png --strip"));
        assert_eq!(chunk(&folder, "out.png", kind).unwrap(), chunk(&folder, name, kind).unwrap());
    }
}

#[test]
fn colour_chunks_become_a_profile_or_are_applied() {
    let folder = with_fixtures(&["media/gamma.png", "media/hdr.png"]);
    // Its gamma is 1.
    let coded = |sample: &u8| (255.0 * (1.055 * (f32::from(*sample) / 255.0).powf(1.0 / 2.4) - 0.055)).round() as u8;
    let wanted: Vec<_> = folder.open("gamma.png").as_bytes().iter().map(coded).collect();
    folder.run(&format!("{COPY} gamma.png -o a.tiff"));
    folder.run(&format!("{COPY} gamma.png -o a.bmp"));
    assert_eq!(folder.open("a.bmp").to_rgb8(), folder.open("gamma.png").to_rgb8());
    for (from, name) in [("gamma.png", "out.webp"), ("a.tiff", "out.png"), ("a.bmp", "b.png")] {
        assert_eq!(folder.run(&format!("{COPY} {from} -o {name}")), "");
        assert!(worst(&shown(&folder, name), &wanted) <= 1, "{name}");
    }
    folder.run(&format!("{COPY} hdr.png -o out.jpg"));
    assert!(holds(&profile_of(&folder, "out.jpg").unwrap(), b"cicp\0\0\0\0\x09\x10\0\x01"));
}

#[test]
fn the_size_in_print_holds_through_every_format() {
    let folder = with_fixtures(&["media/dpi.jpg"]);
    let density = |name| folder.read(name)[13..18].to_vec();
    for pair in ["dpi.jpg", "a.png", "b.tiff", "c.webp", "d.bmp", "e.jpg"].windows(2) {
        folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1]));
    }
    assert_eq!(density("e.jpg"), [1, 1, 44, 1, 44]);
    folder.run("upscale dpi.jpg -o large.jpg");
    assert_eq!(density("large.jpg"), [1, 2, 88, 2, 88]);
}

#[test]
fn date_and_camera_are_kept_and_the_picture_is_turned_once() {
    let folder = with_fixtures(&["media/dated.jpg"]);
    for pair in ["dated.jpg", "a.png", "b.tiff", "c.webp", "d.jpg"].windows(2) {
        assert_eq!(folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1])), "");
        let exif = exif_of(&folder, pair[1]);
        let text = |tag| exif.get_field(tag, In::PRIMARY).map(|field| field.display_value().to_string());
        assert_eq!(text(Tag::DateTimeOriginal).unwrap(), "2020-02-03 04:05:06");
        assert_eq!((text(Tag::Model).unwrap().as_str(), text(Tag::Orientation)), ("\"Camera\"", None));
        assert_eq!(folder.open(pair[1]).width(), 24);
    }
    assert_says(&folder.run(&format!("{COPY} dated.jpg -o out.bmp")), "without the EXIF data");
    assert!(!folder.run(&format!("{COPY} dated.jpg -o out.gif")).contains("EXIF"));
    for property in ["<exif:DateTimeOriginal>2020-02-03T04:05:06<", "<tiff:Model>Camera<"] {
        assert_says(&String::from_utf8_lossy(&folder.read("out.gif")), property);
    }
}

/// A phone's photograph, with a place, a thumbnail, its size, and XMP that announces a gain map.
fn with_phone_photograph() -> Folder {
    let folder = with_fixtures(&["media/dpi.jpg"]);
    let field = |tag, ifd_num, value| Field { tag, ifd_num, value };
    let fields = [
        field(Tag::Copyright, In::PRIMARY, Value::Ascii(vec![b"Ada".into()])),
        field(Tag::GPSMapDatum, In::PRIMARY, Value::Ascii(vec![b"WGS-84".into()])),
        field(Tag::GPSLatitudeRef, In::PRIMARY, Value::Ascii(vec![b"S".into()])),
        field(Tag::GPSLatitude, In::PRIMARY, Value::Rational([(33, 1), (51, 1), (45, 1)].map(Into::into).into())),
        field(Tag::PixelXDimension, In::PRIMARY, Value::Long(vec![40])),
        field(Tag::Compression, In::THUMBNAIL, Value::Short(vec![6])),
    ];
    let (mut writer, mut exif) = (exif::experimental::Writer::new(), Cursor::new(Vec::new()));
    fields.iter().for_each(|field| writer.push_field(field));
    writer.set_jpeg(b"thumbnail", In::THUMBNAIL);
    writer.write(&mut exif, false).unwrap();
    let xmp = "http://ns.adobe.com/xap/1.0/\0<x:xmpmeta><rdf:Description tiff:Orientation='6' hdrgm:Version='1.0' \
               xmp:Rating='5'><exif:PixelXDimension>40</exif:PixelXDimension><dc:title>Ada &amp; Bo</dc:title>\
               </rdf:Description></x:xmpmeta>";
    let segments = [[b"Exif\0\0", &exif.get_ref()[..]].concat(), xmp.into()];
    let mut jpeg = Jpeg::from_bytes(folder.read("dpi.jpg").into()).unwrap();
    jpeg.segments_mut().splice(1..1, segments.map(|data| JpegSegment::new_with_contents(markers::APP1, data.into())));
    folder.write("in.jpg", jpeg.encoder().bytes());
    folder
}

#[test]
fn what_is_stale_is_dropped_and_a_lost_gain_map_is_told() {
    let folder = with_phone_photograph();
    assert_says(&folder.run(&format!("{COPY} in.jpg -o a.png")), "gain map cannot be kept");
    for pair in ["a.png", "b.tiff", "c.webp", "d.jpg"].windows(2) {
        folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1]));
    }
    let file = folder.read("d.jpg");
    for kept in ["Ada\0", "WGS-84", "xmp:Rating=\"5\"", "<dc:title>Ada &amp; Bo<"] {
        assert!(holds(&file, kept.as_bytes()), "{kept}");
    }
    for stale in ["thumbnail", "Orientation", "hdrgm", "PixelXDimension"] {
        assert!(!holds(&file, stale.as_bytes()), "{stale}");
    }
    assert!(exif_of(&folder, "d.jpg").get_field(Tag::PixelXDimension, In::PRIMARY).is_none());
    folder.run(&format!("{COPY} in.jpg -o e.gif"));
    for property in ["<exif:GPSLatitude>33,51.750000S<", "<tiff:XResolution>300/1<"] {
        assert_says(&String::from_utf8_lossy(&folder.read("e.gif")), property);
    }
}

#[test]
fn strip_leaves_out_names_and_places() {
    let folder = with_phone_photograph();
    folder.run(&format!("{COPY} in.jpg -o out.jpg --strip"));
    let file = folder.read("out.jpg");
    assert!(!holds(&file, b"Ada") && !holds(&file, b"WGS-84"));
    assert_eq!(file[13..18], [1, 1, 44, 1, 44]);
}

/// Puts segments after the first of a JPEG.
fn insert(folder: &Folder, from: &str, to: &str, segments: &[(u8, &[u8])]) {
    let mut jpeg = Jpeg::from_bytes(folder.read(from).into()).unwrap();
    let segments = segments.iter().map(|&(marker, data)| JpegSegment::new_with_contents(marker, data.to_vec().into()));
    jpeg.segments_mut().splice(1..1, segments);
    folder.write(to, jpeg.encoder().bytes());
}

fn packet(attributes: &str, contents: &str) -> Vec<u8> {
    let description = format!("<rdf:Description {attributes}>{contents}</rdf:Description>");
    format!("http://ns.adobe.com/xap/1.0/\0<x:xmpmeta><rdf:RDF>{description}</rdf:RDF></x:xmpmeta>").into()
}

#[test]
fn captions_credits_and_comments_reach_every_format_that_has_a_place() {
    let folder = with_fixtures(&["media/dpi.jpg"]);
    let datasets = b"\x1c\x02\x78\0\x05Zo\xeb <\x1c\x02\x6e\0\x04News";
    let resources =
        [b"Photoshop 3.0\08BIM\x04\x0a\0\0\0\0\0\x01\x01\08BIM\x04\x04\0\0\0\0\0\x13", &datasets[..], &[0]].concat();
    insert(&folder, "dpi.jpg", "in.jpg", &[(markers::APP13, &resources), (markers::COM, b"Hello")]);
    for pair in ["in.jpg", "a.tiff", "b.jpg", "c.png", "d.gif", "e.webp"].windows(2) {
        folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1]));
    }
    assert!(holds(&folder.read("b.jpg"), datasets));
    for kept in [">Zoë &lt;</rdf:li></rdf:Alt></dc:description>", "<photoshop:Credit>News<", ">Hello<"] {
        assert!(holds(&folder.read("e.webp"), kept.as_bytes()), "{kept}");
    }
    folder.run(&format!("{COPY} in.jpg -o bare.jpg --strip"));
    assert!(!holds(&folder.read("bare.jpg"), b"News"));
}

#[test]
fn xmp_of_any_length_goes_into_jpeg_and_out_again() {
    let (folder, mut file) = (Folder::new(), Vec::new());
    let long = format!("<dc:source>{}</dc:source>", "long ".repeat(30_000));
    let mut encoder = png::Encoder::new(&mut file, 1, 1);
    encoder
        .add_itxt_chunk("XML:com.adobe.xmp".into(), String::from_utf8(packet("", &long)[29..].into()).unwrap())
        .unwrap();
    encoder.add_ztxt_chunk("Author".into(), "Ada".into()).unwrap();
    encoder.write_header().unwrap().write_image_data(&[0]).unwrap();
    folder.write("in.png", file);
    assert_eq!(folder.run(&format!("{COPY} in.png -o a.jpg")) + &folder.run(&format!("{COPY} a.jpg -o b.tiff")), "");
    assert!(
        [long.as_str(), "<dc:creator><rdf:Seq><rdf:li>Ada<"]
            .iter()
            .all(|kept| holds(&folder.read("b.tiff"), kept.as_bytes()))
    );
}

#[test]
fn a_face_region_stays_on_the_face() {
    let folder = with_fixtures(&["media/faces.jpg"]);
    let regions = "<MP:RegionInfo><MPReg:Rectangle>0.1, 0.2, 0.3, 0.4</MPReg:Rectangle></MP:RegionInfo>\
                   <i:RegionBoundary i:rbUnit='pixel' i:rbX='4' i:rbY='2' i:rbW='6' i:rbH='8'/>";
    insert(&folder, "faces.jpg", "more.jpg", &[(markers::APP1, &packet("", regions))]);
    let whole = folder.read("more.jpg");
    let at = whole.windows(8).position(|entry| entry == b"\x01\x12\0\x03\0\0\0\x01").unwrap() + 9;
    for orientation in 1..=8 {
        folder.write(&format!("in/{orientation}.jpg"), [&whole[..at], &[orientation], &whole[at + 1..]].concat());
    }
    folder.run("upscale in -o out --format png");
    for name in folder.list("out").iter().map(|name| format!("out/{name}")) {
        let (text, picture) =
            (String::from_utf8_lossy(&folder.read(&name)).into_owned(), folder.open(&name).into_rgb8());
        let number = |key: &str| {
            text.split(&format!("{key}=\"")).nth(1).unwrap().split('"').next().unwrap().parse::<f32>().unwrap()
        };
        let [width, height] = ["stDim:w", "stDim:h"].map(number);
        assert_eq!((width as u32, height as u32), picture.dimensions());
        for side in [-0.35, 0.35] {
            let x = (number("stArea:x") + side * number("stArea:w")) * width;
            let y = (number("stArea:y") + side * number("stArea:h")) * height;
            assert!(picture[(x as u32, y as u32)].0.iter().all(|&sample| sample > 220), "{name}");
        }
    }
    for moved in [">0.4, 0.1, 0.4, 0.3<", r#"i:rbX="28" i:rbY="8" i:rbW="16" i:rbH="12""#] {
        assert!(holds(&folder.read("out/6.png"), moved.as_bytes()), "{moved}");
    }
}

#[test]
fn a_motion_photo_keeps_its_video_in_jpeg() {
    let (folder, video) = (with_fixtures(&["media/dpi.jpg"]), b"\0\0\0\x10ftypisom and so on");
    insert(
        &folder,
        "dpi.jpg",
        "in.jpg",
        &[(markers::APP1, &packet("GCamera:MicroVideo='1' GCamera:MicroVideoOffset='22'", ""))],
    );
    folder.write("in.jpg", [&folder.read("in.jpg")[..], video].concat());
    assert_eq!(folder.run(&format!("{COPY} in.jpg -o out.jpg")), "");
    assert!(
        folder.read("out.jpg").ends_with(video) && holds(&folder.read("out.jpg"), br#""video/mp4" Item:Length="22""#)
    );
    assert_says(&folder.run(&format!("{COPY} in.jpg -o out.png")), "without the motion photo's video");
    folder.run(&format!("{COPY} in.jpg -o bare.jpg --strip"));
    assert!(!holds(&folder.read("bare.jpg"), b"ftyp"));
}

/// EXIF data with a maker's note, and the offset of that.
fn with_note(little_endian: bool, gap: usize) -> (Vec<u8>, u32) {
    let field = |tag, value| Field { tag, ifd_num: In::PRIMARY, value };
    let fields = [
        field(Tag::Copyright, Value::Ascii(vec![b"Ada".into()])),
        field(Tag::SubjectArea, Value::Short(vec![0; gap])),
        field(Tag::MakerNote, Value::Undefined(b"offsets from the start".into(), 0)),
    ];
    let (mut writer, mut data) = (exif::experimental::Writer::new(), Cursor::new(Vec::new()));
    fields.iter().for_each(|field| writer.push_field(field));
    writer.write(&mut data, little_endian).unwrap();
    let at = data.get_ref().windows(7).position(|start| start == b"offsets").unwrap();
    (data.into_inner(), at as u32)
}

#[test]
fn a_makers_note_stays_at_its_offset() {
    let folder = with_fixtures(&["media/dpi.jpg"]);
    for little_endian in [false, true] {
        let (data, at) = with_note(little_endian, 40);
        insert(&folder, "dpi.jpg", "in.jpg", &[(markers::APP1, &[b"Exif\0\0", &data[..]].concat())]);
        for pair in ["in.jpg", "a.png", "b.tiff", "c.exr", "d.tiff", "e.jpg"].windows(2) {
            let told = folder.run(&format!("{COPY} {} -o {}", pair[0], pair[1]));
            assert!(!told.contains("EXIF"), "{told}");
        }
        let exif = exif_of(&folder, "e.jpg");
        let Value::Undefined(note, offset) = &exif.get_field(Tag::MakerNote, In::PRIMARY).unwrap().value else {
            panic!()
        };
        assert_eq!((&note[..], *offset), (&b"offsets from the start"[..], at));
        assert!(exif.get_field(Tag::Copyright, In::PRIMARY).is_some());
    }
}

#[test]
fn exif_and_xmp_come_out_of_the_formats_that_ffmpeg_decodes() {
    let folder = with_fixtures(&["media/gamma.png"]);
    let boxed = |kind: &[u8], parts: &[&[u8]]| {
        [&(parts.concat().len() as u32 + 8).to_be_bytes(), kind, &parts.concat()].concat()
    };
    // This note lies further on than a JPEG can hold it.
    let ((exif, at), xmp) = (with_note(false, 40_000), &packet("xmp:Rating='5'", "")[29..]);
    assert!(folder.shell("ffmpeg -v error -i gamma.png -c:v jpeg2000 plain.jp2").status.success());
    let uuid = 0xbe7acfcb_97a942e8_9c719994_91e3afac_u128.to_be_bytes();
    let boxes = [boxed(b"uuid", &[b"JpgTiffExif->JP2", &exif]), boxed(b"uuid", &[&uuid, xmp])];
    let plain = folder.read("plain.jp2");
    let start = plain.windows(4).position(|kind| kind == b"jp2c").unwrap() - 4;
    folder.write("in/a.jp2", [&plain[..start], &boxes.concat(), &plain[start..]].concat());

    let resource = |number: u16, data: &[u8]| {
        [b"8BIM", &number.to_be_bytes()[..], &[0; 2], &(data.len() as u32).to_be_bytes(), data, &[0][..data.len() % 2]]
            .concat()
    };
    let resources = [resource(1060, xmp), resource(1058, &exif)].concat();
    let header = b"8BPS\0\x01\0\0\0\0\0\0\0\x03\0\0\0\x01\0\0\0\x01\0\x08\0\x03\0\0\0\0";
    folder.write(
        "in/b.psd",
        [header, &(resources.len() as u32).to_be_bytes()[..], &resources, &[0; 6], &[9; 3]].concat(),
    );

    let mut names = vec!["out/a.jpg", "out/b.jpg"];
    // Some builds of ffmpeg have no JPEG XL.
    if folder.shell("ffmpeg -v error -i gamma.png -c:v libjxl plain.jxl").status.success() {
        // Brotli's header for so many bytes that are stored as they are, and its end.
        let stored = [&((xmp.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], xmp, &[3]].concat();
        let plain = folder.read("plain.jxl");
        let start =
            [boxed(b"JXL ", &[b"\r\n\x87\n"]), boxed(b"ftyp", &[b"jxl \0\0\0\0jxl "]), boxed(b"jxlc", &[&plain])];
        let start = if plain.starts_with(b"\xff\x0a") { start.concat() } else { plain };
        folder.write(
            "in/c.jxl",
            [start, boxed(b"Exif", &[&[0; 4], &exif]), boxed(b"brob", &[b"xml ", &stored])].concat(),
        );
        names.push("out/c.jpg");
    }
    assert!(!folder.run(&format!("{COPY} in -o out --format jpg")).contains("EXIF"));
    for name in names {
        assert!(
            ["Ada\0", "xmp:Rating=\"5\"", "offsets from"].iter().all(|kept| holds(&folder.read(name), kept.as_bytes())),
            "{name}"
        );
        let exif = exif_of(&folder, name);
        let moved = &exif.get_field(Tag(exif::Context::Exif, 0xea1d), In::PRIMARY).unwrap().value;
        assert!(matches!(moved, Value::SLong(by) if by[..] == [8 - at as i32]), "{name}");
    }
}
