//! Cameras' raw files. Each holds a preview that a decoder would take for the picture.

use exif::{Context, Field, Tag};

pub const REFUSAL: &str = "this is a camera's raw file, and only its preview could be read. Develop it first, with \
                           darktable or RawTherapee for example, and save it as a TIFF of 16 bits";

/// By the first bytes: Canon's three, Fujifilm, Olympus, Panasonic, Minolta, Sigma and Phase One.
pub fn is_raw(start: &[u8]) -> bool {
    let marks: [(usize, &[u8]); 12] = [
        (6, b"HEAPCCDR"),
        (0, b"II*\0\x10\0\0\0CR"),
        (4, b"ftypcrx "),
        (0, b"FUJIFILMCCD-RAW"),
        (0, b"IIRO"),
        (0, b"IIRS"),
        (0, b"MMOR"),
        (0, b"IIU\0"),
        (0, b"\0MRM"),
        (0, b"FOVb"),
        (8, b"IIIICwaR"),
        (8, b"MMMMRaw"),
    ];
    marks.iter().any(|&(at, mark)| start.get(at..).is_some_and(|rest| rest.starts_with(mark)))
}

/// Whether a field of a TIFF's directory speaks of a sensor's values.
pub fn marks_raw(field: &Field) -> bool {
    const CFA_PATTERN: Tag = Tag(Context::Tiff, 33422);
    const DNG_VERSION: Tag = Tag(Context::Tiff, 50706);
    match field.tag {
        CFA_PATTERN | DNG_VERSION => true,
        // A colour filter array, and linear raw.
        Tag::PhotometricInterpretation => matches!(field.value.get_uint(0), Some(32803 | 34892)),
        // Sony's, Samsung's, Nikon's, Kodak's and Pentax's.
        Tag::Compression => {
            matches!(field.value.get_uint(0), Some(32767 | 32769 | 32770 | 32772 | 34713 | 65000 | 65535))
        }
        _ => false,
    }
}
