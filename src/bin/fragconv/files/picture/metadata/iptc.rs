//! IPTC's captions and credits, which JPEG and TIFF hold as numbered datasets and the other formats as XMP.

/// The start of a Photoshop resource that holds the datasets.
const RESOURCE: &[u8] = b"8BIM\x04\x04";
pub const JPEG_PHOTOSHOP: &[u8] = b"Photoshop 3.0\0";
/// Datasets of the application record, and their names in IPTC's own mapping.
const PROPERTIES: [(u8, &str); 19] = [
    (5, "dc:title"),
    (15, "photoshop:Category"),
    (20, "photoshop:SupplementalCategories"),
    (25, "dc:subject"),
    (40, "photoshop:Instructions"),
    (55, "photoshop:DateCreated"),
    (80, "dc:creator"),
    (85, "photoshop:AuthorsPosition"),
    (90, "photoshop:City"),
    (92, "Iptc4xmpCore:Location"),
    (95, "photoshop:State"),
    (100, "Iptc4xmpCore:CountryCode"),
    (101, "photoshop:Country"),
    (103, "photoshop:TransmissionReference"),
    (105, "photoshop:Headline"),
    (110, "photoshop:Credit"),
    (115, "photoshop:Source"),
    (116, "dc:rights"),
    (120, "dc:description"),
];

/// The number and the data of each of Photoshop's resources, and the whole of it.
pub fn resources(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8], &[u8])> {
    std::iter::from_fn(move || {
        // After the signature and the number: a name and the data, each with its length and padded to an even one.
        let start = 6 + (usize::from(*rest.get(6)?) + 1).next_multiple_of(2) + 4;
        let data = rest.get(start..)?.get(..u32::from_be_bytes(*rest[..start].last_chunk()?) as usize)?;
        let whole;
        (whole, rest) = rest.split_at((start + data.len().next_multiple_of(2)).min(rest.len()));
        Some((u16::from_be_bytes([whole[4], whole[5]]), data, whole))
    })
}

/// The datasets among them.
pub fn in_resources(all: &[u8]) -> Option<&[u8]> {
    resources(all).find(|(.., whole)| whole.starts_with(RESOURCE)).map(|(_, data, _)| data)
}

pub fn as_resource(datasets: &[u8]) -> Vec<u8> {
    [RESOURCE, &[0; 2], &(datasets.len() as u32).to_be_bytes(), datasets, &[0][..datasets.len() % 2]].concat()
}

/// XMP's name and the text of each dataset. One that has no name there becomes a comment.
pub fn properties(mut datasets: &[u8]) -> Vec<(&'static str, String)> {
    let (mut encoding, mut properties) = (encoding_rs::WINDOWS_1252, Vec::new());
    while let [0x1c, record, number, high @ ..0x80, low, rest @ ..] = datasets
        && let Some((value, rest)) = rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
    {
        let mut text = encoding.decode_without_bom_handling(value).0.into_owned();
        if *number == 55 && text.len() == 8 && text.is_ascii() {
            text = [&text[..4], &text[4..6], &text[6..]].join("-");
        }
        match (record, number, PROPERTIES.iter().find(|(known, _)| known == number)) {
            (1, 90, _) if value == b"\x1b%G" => encoding = encoding_rs::UTF_8,
            (2, _, Some((_, name))) => properties.push((*name, text)),
            (2, 1..200, None) => properties.push(("exif:UserComment", format!("IPTC 2:{number}: {text}"))),
            _ => {}
        }
        datasets = rest;
    }
    properties
}
