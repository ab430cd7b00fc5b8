//! EXIF's fields as XMP's properties, by CIPA DC-010, for a format that holds only the latter.

use exif::{Context, Field, Tag, Value};

/// A list has a value for each item. `None` if XMP has no plain form for this field among `all`.
pub fn properties(field: &Field, all: &[Field]) -> Option<Vec<(String, String)>> {
    let text = |tag| match &all.iter().find(|field| field.tag == tag)?.value {
        Value::Ascii(texts) => Some(String::from_utf8_lossy(texts.first()?).into_owned()),
        _ => None,
    };
    let name = match field.tag {
        // They become part of a place or a date, or tell how the old pixels were stored.
        Tag::GPSLatitudeRef | Tag::GPSLongitudeRef | Tag::ComponentsConfiguration | Tag(Context::Interop, _) => {
            return Some(Vec::new());
        }
        Tag::OffsetTime | Tag::OffsetTimeOriginal | Tag::OffsetTimeDigitized => return Some(Vec::new()),
        Tag::SubSecTime | Tag::SubSecTimeOriginal | Tag::SubSecTimeDigitized => return Some(Vec::new()),
        Tag::Flash | Tag::GPSTimeStamp | Tag::GPSDateStamp | Tag::GPSVersionID => return None,
        Tag::Artist => "dc:creator".into(),
        Tag::Copyright => "dc:rights".into(),
        Tag::ImageDescription => "dc:description".into(),
        Tag::Software => "xmp:CreatorTool".into(),
        Tag::DateTime => "xmp:ModifyDate".into(),
        Tag::DateTimeDigitized => "xmp:CreateDate".into(),
        tag if tag.description().is_none() => return None,
        tag @ Tag(Context::Tiff, _) => format!("tiff:{tag}"),
        tag @ Tag(Context::Exif, 0x8827 | 0x8830..=0x8835 | 0x9400..=0x9405 | 0xa430..) => format!("exifEX:{tag}"),
        tag => format!("exif:{tag}"),
    };
    let date = |fraction, zone| {
        let whole = text(field.tag)?.replacen(':', "-", 2).replacen(' ', "T", 1);
        let fraction = text(fraction).map(|digits| format!(".{}", digits.trim()));
        Some(vec![whole + &fraction.unwrap_or_default() + &text(zone).unwrap_or_default()])
    };
    let values = match (field.tag, &field.value) {
        (Tag::DateTime, _) => date(Tag::SubSecTime, Tag::OffsetTime)?,
        (Tag::DateTimeOriginal, _) => date(Tag::SubSecTimeOriginal, Tag::OffsetTimeOriginal)?,
        (Tag::DateTimeDigitized, _) => date(Tag::SubSecTimeDigitized, Tag::OffsetTimeDigitized)?,
        (Tag::GPSLatitude | Tag::GPSLongitude, Value::Rational(parts)) => {
            let minutes: f64 = parts.iter().zip([60.0, 1.0, 1.0 / 60.0]).map(|(part, unit)| part.to_f64() * unit).sum();
            let side = text(Tag(Context::Gps, field.tag.number() - 1)).filter(|_| minutes.is_finite())?;
            vec![format!("{},{:.6}{side}", (minutes / 60.0).floor(), minutes % 60.0)]
        }
        (tag, Value::Ascii(_)) => vec![text(tag)?],
        (_, Value::Rational(all)) => all.iter().map(|it| format!("{}/{}", it.num, it.denom)).collect(),
        (_, Value::SRational(all)) => all.iter().map(|it| format!("{}/{}", it.num, it.denom)).collect(),
        (Tag::ExifVersion | Tag::FlashpixVersion, Value::Undefined(digits, _)) => {
            vec![String::from_utf8_lossy(digits).into()]
        }
        (_, Value::Undefined(bytes, _)) => match &bytes[..] {
            [number] => vec![number.to_string()],
            _ => vec![String::from_utf8_lossy(bytes.strip_prefix(b"ASCII\0\0\0")?).into()],
        },
        (_, value) => value.iter_uint()?.map(|number| number.to_string()).collect(),
    };
    Some(values.into_iter().map(|value| (name.clone(), value)).collect())
}
