//! XMP, less what is true only of the old pixels.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, Writer};

/// The starts of the names to drop, with the prefixes that their specifications recommend.
const STALE: [&str; 18] = [
    "tiff:Orientation",
    "tiff:ImageWidth",
    "tiff:ImageLength",
    "tiff:XResolution",
    "tiff:YResolution",
    "tiff:ResolutionUnit",
    "exif:Pixel",
    "xmp:Thumbnails",
    "xap:Thumbnails",
    "xmpNote:HasExtendedXMP",
    "photoshop:ColorMode",
    "photoshop:ICCProfile",
    // These promise a gain map or a video after the picture.
    "hdrgm:",
    "Container:",
    "GCamera:MotionPhoto",
    "GCamera:MicroVideo",
    "Camera:MotionPhoto",
    "Camera:MicroVideo",
];

/// `None` if the packet is not well-formed.
pub fn without_stale(packet: &str) -> Option<String> {
    let (mut reader, mut writer) = (Reader::from_str(packet), Writer::new(Vec::new()));
    loop {
        let event = match reader.read_event().ok()? {
            Event::Eof => return String::from_utf8(writer.into_inner()).ok(),
            Event::Start(element) if is_stale(element.name().as_ref()) => {
                reader.read_to_end(element.name()).ok()?;
                continue;
            }
            Event::Empty(element) if is_stale(element.name().as_ref()) => continue,
            Event::Start(element) => Event::Start(with_fresh_attributes(element)?),
            Event::Empty(element) => Event::Empty(with_fresh_attributes(element)?),
            other => other,
        };
        writer.write_event(event).ok()?;
    }
}

fn is_stale(name: &[u8]) -> bool {
    STALE.iter().any(|stale| name.starts_with(stale.as_bytes()))
}

fn with_fresh_attributes(element: BytesStart) -> Option<BytesStart> {
    let attributes = element.attributes().collect::<Result<Vec<_>, _>>().ok()?;
    if !attributes.iter().any(|attribute| is_stale(attribute.key.as_ref())) {
        return Some(element);
    }
    let mut fresh = element.to_owned();
    fresh.clear_attributes();
    for attribute in attributes.iter().filter(|attribute| !is_stale(attribute.key.as_ref())) {
        // They are written between double quotes, whichever they had.
        let value = String::from_utf8_lossy(&attribute.value).replace('"', "&quot;");
        fresh.push_attribute((attribute.key.as_ref(), value.as_bytes()));
    }
    Some(fresh)
}
