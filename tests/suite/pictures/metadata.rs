//! What a file says beside its pixels.

use std::io::Cursor;

use exif::{Field, In, Tag, Value};
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::png::Png;

use crate::media::{Folder, assert_says, holds, with_fixtures};

const COPY: &str = "filter --kernel identity --engine cpu";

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
        assert_says(&folder.run(&format!("{COPY} {name} -o out.jpg")), "gamma and colour tags");
    }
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
}

/// A phone's photograph, with a place, a thumbnail, its size, and XMP that announces a gain map.
fn with_phone_photograph() -> Folder {
    let folder = with_fixtures(&["media/dpi.jpg"]);
    let field = |tag, ifd_num, value| Field { tag, ifd_num, value };
    let fields = [
        field(Tag::Copyright, In::PRIMARY, Value::Ascii(vec![b"Ada".into()])),
        field(Tag::GPSMapDatum, In::PRIMARY, Value::Ascii(vec![b"WGS-84".into()])),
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
}

#[test]
fn strip_leaves_out_names_and_places() {
    let folder = with_phone_photograph();
    folder.run(&format!("{COPY} in.jpg -o out.jpg --strip"));
    let file = folder.read("out.jpg");
    assert!(!holds(&file, b"Ada") && !holds(&file, b"WGS-84"));
    assert_eq!(file[13..18], [1, 1, 44, 1, 44]);
}
