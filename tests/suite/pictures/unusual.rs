//! Files that are valid, or that every viewer opens, but that decoders trip over.

use image::codecs::jpeg::JpegEncoder;

use super::COPY;
use crate::media::{Folder, assert_says, cat, messages, with_fixtures, worst};

#[test]
fn scanners_tiffs_are_read() {
    let folder = with_fixtures(&[
        "media/premultiplied.tif",
        "media/low-bit-first.tif",
        "media/big.tif",
        "pictures/big-palette.tiff",
        "pictures/fax-low-bit-first.tiff",
    ]);
    assert_says(
        &folder.run(&format!("{COPY} . -o out --format png")),
        "premultiplied.png: PNG is written without the channels beside",
    );
    let open = |name: &str| folder.open(&format!("out/{name}.png"));
    assert_eq!(open("premultiplied").as_bytes()[..4], [200, 100, 50, 128]);
    assert_eq!(open("big").as_bytes()[..3], [40, 30, 200]);
    assert_eq!(open("big-palette").as_bytes()[..3], [200, 40, 10]);
    assert_eq!(open("fax-low-bit-first").as_bytes(), [[255; 8], [0; 8]].concat().repeat(8));
    // Its one strip is not compressed, and follows the header.
    let bits = folder.read("low-bit-first.tif").into_iter().skip(8).take(120);
    let scan: Vec<_> = bits.flat_map(|byte| (0..8).map(move |bit| (byte >> bit & 1) * 255)).collect();
    assert_eq!(open("low-bit-first").as_bytes(), scan);
}

#[test]
fn a_jpeg_needs_all_its_pixels_but_not_its_end_marker() {
    let folder = with_fixtures(&["media/no-end-marker.jpg", "pictures/progressive.jpg"]);
    folder.run(&format!("{COPY} no-end-marker.jpg -o out.png"));
    assert!(worst(&folder.open("out.png").as_bytes()[..3], &[40, 30, 200]) <= 3);

    let mut baseline = Vec::new();
    JpegEncoder::new_with_quality(&mut baseline, 90).encode_image(&cat(40, 24)).unwrap();
    let progressive = folder.read("progressive.jpg");
    for whole in [&baseline, &progressive] {
        let unended = &whole[..whole.len() - 2];
        folder.write("in/0.jpg", whole);
        folder.write("in/1.jpg", unended);
        folder.write("in/2.jpg", [unended, b"\0\0\0\0\0\0\0\0\0\0\0\0SEFH\xff\x03\0\0"].concat());
        folder.run(&format!("{COPY} in -o out --format png"));
        assert!(["out/1.png", "out/2.png"].iter().all(|name| folder.open(name) == folder.open("out/0.png")));
    }
    let last_scan = progressive.windows(2).rposition(|marker| marker == b"\xff\xda").unwrap();
    folder.write("cut/0.jpg", &baseline[..baseline.len() - 5]);
    folder.write("cut/1.jpg", &progressive[..last_scan]);
    assert_says(&folder.fail(1, &format!("{COPY} cut -o out")), "2 of 2 files failed");
}

#[test]
fn cmyk_goes_through_its_profile() {
    let folder =
        with_fixtures(&["pictures/profiled-cmyk.jpg", "pictures/profiled-cmyk.tiff", "pictures/profiled-cmyk.png"]);
    for extension in ["jpg", "tiff"] {
        assert_eq!(folder.run(&format!("{COPY} profiled-cmyk.{extension} -o out.png")), "");
        // The PNG is what Little CMS makes of it.
        let off = worst(folder.open("out.png").as_bytes(), folder.open("profiled-cmyk.png").as_bytes());
        assert!(off <= 3, "{extension}: {off}");
    }
}

#[test]
fn other_formats_come_in_through_ffmpeg() {
    let folder = Folder::new();
    folder.save("in.png", cat(16, 16));
    messages(0, &folder.shell("ffmpeg -v error -i in.png in.tga -cpu-used 8 -crf 0 in.avif && mv in.tga 100%d.tga"));
    folder.run(&format!("{COPY} 100%d.tga in.avif -o out"));
    assert_eq!(folder.open("out/100%d.png"), folder.open("in.png"));
    assert!(worst(folder.open("out/in.png").as_bytes(), &cat(16, 16)) <= 3);

    let whole = folder.read("in.avif");
    folder.write("cut.avif", &whole[..whole.len() - 40]);
    assert_says(&folder.fail(1, &format!("{COPY} cut.avif -o cut.png")), "cut off");
    folder.write("huge.ppm", "P6 30000 30000 255\n...");
    assert_says(&folder.fail(1, &format!("{COPY} huge.ppm -o huge.png")), "30000x30000");
}
