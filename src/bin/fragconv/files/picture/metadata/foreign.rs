//! The metadata of the formats whose pixels ffmpeg decodes. It passes on little of that, and each version another part.

use std::io::Read;

use img_parts::Bytes;

use super::{Metadata, iptc};
use crate::files::boxes::Boxes;

const JP2_EXIF: &[u8] = b"JpgTiffExif->JP2";
const JP2_XMP: [u8; 16] = 0xbe7acfcb_97a942e8_9c719994_91e3afac_u128.to_be_bytes();
const JP2_IPTC: [u8; 16] = 0x33c7a4d2_b81d4723_a0baf1a3_e097ad38_u128.to_be_bytes();
/// Of what a JPEG XL file's compressed boxes hold, together.
const MAX_INFLATED_BYTES: u64 = 16 << 20;

impl Metadata {
    /// Adds what `file` says to what its decoder told, and returns its profile.
    pub fn read_foreign(&mut self, file: Bytes) -> Option<Vec<u8>> {
        let profile = match &file[..] {
            [0, 0, 0, 12, b'j', b'P', ..] | [0, 0, 0, 12, b'J', b'X', b'L', ..] => self.read_boxes(&file),
            [b'8', b'B', b'P', b'S', ..] => self.read_psd(&file),
            [b'S', b'D', b'P', b'X', ..] | [b'X', b'P', b'D', b'S', ..] => self.read_dpx(&file).and(None),
            [0xff, 0xd8, ..] => self.read_jpeg(file).and(None),
            _ => None,
        };
        // In these formats it only repeats what has been applied.
        self.exif.orientation = None;
        *self = Self { format: None, ..std::mem::take(self) }.settled();
        profile
    }

    /// JPEG 2000 and JPEG XL.
    fn read_boxes(&mut self, file: &[u8]) -> Option<Vec<u8>> {
        let (boxes, mut room) = (Boxes::of(file), MAX_INFLATED_BYTES);
        for &(mut kind, mut data) in &boxes.0 {
            let mut inflated = Vec::new();
            if let (b"brob", Some((inner @ (b"Exif" | b"xml "), packed))) = (&kind, data.split_first_chunk()) {
                // What is damaged or cut short here is told of when it is parsed.
                let _ = brotli_decompressor::Decompressor::new(packed, 4096).take(room).read_to_end(&mut inflated);
                (kind, data, room) = (*inner, &inflated, room - inflated.len() as u64);
            }
            match (&kind, data.split_at_checked(16)) {
                (b"Exif", _) => self.take_boxed_exif(data),
                (b"xml ", _) if file[4] == b'J' => self.take_xmp(data),
                (b"uuid", Some((JP2_EXIF, data))) => self.take_exif(data),
                (b"uuid", Some((name, data))) if name == JP2_XMP => self.take_xmp(data),
                (b"uuid", Some((name, data))) if name == JP2_IPTC => self.iptc = Some(data.into()),
                _ => {}
            }
        }
        boxes.inside(b"jp2h", 0).bodies(b"colr").find_map(|colours| match colours {
            [2 | 3, _, _, profile @ ..] => Some(profile.into()),
            _ => None,
        })
    }

    fn read_psd(&mut self, file: &[u8]) -> Option<Vec<u8>> {
        /// What follows its length, and what follows that.
        fn section(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
            let (length, rest) = bytes.split_first_chunk()?;
            rest.split_at_checked(u32::from_be_bytes(*length) as usize)
        }
        // After the header, and the palette.
        let (resources, mut profile) = (section(section(file.get(26..)?)?.1)?.0, None);
        for (number, data, _) in iptc::resources(resources) {
            match (number, data.as_chunks().0) {
                (1005, &[across, _, down, _]) => {
                    self.resolution = Some([across, down].map(|dots| f64::from(u32::from_be_bytes(dots)) / 65_536.0));
                }
                (1028, _) => self.iptc = Some(data.into()),
                (1039, _) => profile = Some(data.into()),
                (1058, _) => self.take_exif(data),
                (1060, _) => self.take_xmp(data),
                _ => {}
            }
        }
        profile
    }

    fn read_dpx(&mut self, file: &[u8]) -> Option<()> {
        for (keyword, place) in
            [("Creation Time", 136..160), ("Software", 160..260), ("Title", 260..460), ("Copyright", 460..660)]
        {
            let text = file.get(place)?.split(|&byte| matches!(byte, 0 | 0xff)).next().filter(|text| !text.is_empty());
            self.texts.extend(text.map(|text| (keyword.into(), String::from_utf8_lossy(text).into())));
        }
        None
    }
}
