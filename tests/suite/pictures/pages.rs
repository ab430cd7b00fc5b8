//! Files that hold several pictures, or only seem to hold one.

use std::io::Cursor;

use tiff::decoder::{Decoder, DecodingResult};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use super::COPY;
use crate::media::{Folder, assert_says, cat, messages, with_fixtures};

pub fn pages(folder: &Folder, name: &str) -> Vec<((u32, u32), tiff::ColorType, Vec<u8>)> {
    let (mut decoder, mut pages) = (Decoder::new(Cursor::new(folder.read(name))).unwrap(), Vec::new());
    loop {
        let mut samples: DecodingResult = decoder.read_image().unwrap();
        pages.push((
            decoder.dimensions().unwrap(),
            decoder.colortype().unwrap(),
            samples.as_buffer(0).as_bytes().into(),
        ));
        if decoder.next_image().is_err() {
            return pages;
        }
    }
}

/// A TIFF whose pages all show the same byte, and have these further tags.
fn with_directories(count: u32, side: u32, more: &[(u16, u32)]) -> Vec<u8> {
    let mut file = b"II*\0\x0a\0\0\0\x80\0".to_vec();
    let tags = [&[(256, side), (257, side), (258, 8), (262, 1), (273, 8), (279, 1)], more].concat();
    for page in 1..=count {
        file.extend((tags.len() as u16).to_le_bytes());
        file.extend(
            tags.iter().flat_map(|&(tag, value)| [u32::from(tag) | 4 << 16, 1, value]).flat_map(u32::to_le_bytes),
        );
        file.extend(if page < count { file.len() as u32 + 4 } else { 0 }.to_le_bytes());
    }
    file
}

#[test]
fn every_page_comes_out_at_its_own_size() {
    let folder = with_fixtures(&["media/pages.tif", "media/animated.gif"]);
    assert_eq!(messages(0, &folder.shell(&format!("fragconv {COPY} - -o - --format tiff <pages.tif >out.tif"))), "");
    assert_eq!(pages(&folder, "out.tif"), pages(&folder, "pages.tif"));
    folder.run("upscale pages.tif -o large.tif");
    assert_eq!(
        pages(&folder, "large.tif").iter().map(|page| page.0).collect::<Vec<_>>(),
        [(80, 48), (48, 80), (80, 48)]
    );
    assert_says(&folder.run(&format!("{COPY} pages.tif -o out.png")), "only the first of its pages");
    folder.run(&format!("{COPY} animated.gif -o frames.tif"));
    assert_eq!(pages(&folder, "frames.tif").len(), 3);
}

#[test]
fn pages_keep_their_own_kind_and_tags_and_a_thumbnail_is_no_page() {
    let (folder, mut file) = (Folder::new(), Cursor::new(Vec::new()));
    let mut encoder = TiffEncoder::new_big(&mut file).unwrap();
    let mut thumbnail = encoder.new_image::<colortype::Gray8>(1, 1).unwrap();
    thumbnail.encoder().write_tag(Tag::NewSubfileType, 1_u32).unwrap();
    thumbnail.write_data(&[7]).unwrap();
    encoder.write_image::<colortype::Gray32Float>(2, 1, &[-1.5, 300.0]).unwrap();
    let mut last = encoder.new_image::<colortype::RGB16>(1, 1).unwrap();
    last.encoder().write_tag(Tag::Artist, "Ada").unwrap();
    last.write_data(&[1, 2, 60_000]).unwrap();
    folder.write("in.tif", file.into_inner());
    assert_eq!(folder.run(&format!("{COPY} in.tif -o out.tif")), "");
    assert_eq!(pages(&folder, "out.tif"), pages(&folder, "in.tif")[1..]);
    let mut decoder = Decoder::new(Cursor::new(folder.read("out.tif"))).unwrap();
    assert!(decoder.get_tag(Tag::Artist).is_err());
    decoder.next_image().unwrap();
    assert_eq!(decoder.get_tag_ascii_string(Tag::Artist).unwrap(), "Ada");
}

#[test]
fn too_many_pages_or_a_missing_one_are_refused() {
    let folder = with_fixtures(&["media/pages.tif"]);
    let (whole, mut circle) = (folder.read("pages.tif"), with_directories(1, 1, &[]));
    circle.splice(circle.len() - 4.., 10_u32.to_le_bytes());
    for (file, words) in [
        (with_directories(100_001, 1, &[]), "pages are past the limit of 100000"),
        (with_directories(100, 16_000, &[]), "100 pages are past the limit of 17 gigapixels"),
        (with_directories(2, 20_000, &[]), "20000x20000 is past the limit"),
        (circle, "cycle"),
        (whole[..whole.len() - 100].into(), "a page lies past its end"),
        (whole[..whole.len() / 2].into(), "cut off"),
    ] {
        folder.write("in.tif", file);
        assert_says(&folder.fail(1, &format!("{COPY} in.tif -o out.tif")), words);
        assert_eq!(folder.list("."), ["in.tif", "pages.tif"]);
    }
}

#[test]
fn a_raw_files_preview_is_not_passed_off_as_the_picture() {
    let folder = with_fixtures(&["media/camera.dng"]);
    // Without DNG's own tag, only the directory below the preview tells, as in Nikon's files.
    let mut nikon = folder.read("camera.dng");
    let at = nikon.windows(2).position(|tag| tag == 50706_u16.to_le_bytes()).unwrap();
    nikon[at] -= 9;
    folder.write("b.nef", nikon);
    folder.write("c.tif", with_directories(1, 1, &[(259, 65_535)]));
    folder.write("d.cr3", b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom");
    folder.write("e.raf", b"FUJIFILMCCD-RAW 0201");
    assert_eq!(folder.fail(1, "upscale . -o out").matches("a camera's raw file").count(), 5);
    assert!(folder.list("out").is_empty());
}

#[test]
fn several_pictures_on_a_pipe_are_refused() {
    let folder = with_fixtures(&["media/piped.pngs", "media/pages.tif", "media/wide.avif"]);
    let names = ["a.png", "a.jpg", "a.webp", "a.gif", "a.bmp"];
    names.iter().for_each(|name| folder.save(name, cat(9, 9)));
    let twice = names.into_iter().chain(["pages.tif", "wide.avif"]).map(|name| format!("{name} {name}"));
    for files in twice.chain(["piped.pngs".into(), "a.jpg a.png".into()]) {
        let output = folder.shell(&format!("cat {files} | fragconv {COPY} - -o -"));
        assert_says(&messages(1, &output), "more than one picture");
        assert!(output.stdout.is_empty());
    }
}
