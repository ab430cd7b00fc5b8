//! What an EXR file holds beside its picture.

use std::sync::Arc;

use anyhow::Result;
use exr::meta::attribute::AttributeValue;
use exr::prelude::{AnyChannel, FlatImage, FlatSamples, IntegerBounds, LayerAttributes, Text};

use super::Metadata;
use crate::files::picture::Format;

/// The attributes in which darktable has put them, and ExifTool finds them.
const EXIF: &str = "exif";
const XMP: &str = "xmp";

#[derive(Clone)]
pub struct Layers {
    /// The file's attributes and other channels.
    pub image: Arc<FlatImage>,
    /// The part that the picture was taken out of, and the names of its channels.
    pub main: usize,
    pub names: Vec<String>,
    /// Those channels as they were, if they reach past the display window.
    pub overscan: Arc<Vec<FlatSamples>>,
    /// For each colour, the light where alpha is 0. It is empty if there is none.
    pub glow: Arc<Vec<FlatSamples>>,
}

impl Layers {
    /// Those beside the picture's, each with where it lies.
    pub fn channels(&self) -> impl Iterator<Item = (&AnyChannel<FlatSamples>, IntegerBounds)> {
        let parts = self.image.layer_data.iter();
        parts.flat_map(|part| part.channel_data.list.iter().map(|channel| (channel, part.absolute_bounds())))
    }

    /// What `format` cannot hold.
    pub fn losses(&self, format: Format) -> impl Iterator<Item = String> {
        const NAMED: usize = 8;
        let names: Vec<_> = self.channels().map(|(channel, _)| channel.name.to_string()).collect();
        let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
        let channels = format!("the channels {}{more}", names[..names.len().min(NAMED)].join(", "));
        let all = [
            (!names.is_empty() && format != Format::Tiff, channels),
            (!self.overscan.is_empty(), "the pixels outside the display window".into()),
            (!self.glow.is_empty(), "the light where alpha is 0".into()),
        ];
        all.into_iter().filter_map(move |(applies, what)| (applies && format != Format::Exr).then_some(what))
    }
}

pub fn blob(data: Vec<u8>) -> AttributeValue {
    let bytes = (data.len() as u32).to_le_bytes().into_iter().chain(data).collect();
    AttributeValue::Custom { kind: "blob".into(), bytes }
}

impl Metadata {
    pub fn of_layers(layers: Layers) -> Self {
        let own = &layers.image.layer_data[layers.main].attributes;
        let text = |(keyword, text): (&str, &Option<Text>)| {
            Some((keyword.into(), String::from_utf8_lossy(text.as_ref()?.bytes()).into()))
        };
        let texts = [("Copyright", &own.owner), ("Comment", &own.comments), ("Creation Time", &own.capture_date)];
        let aspect = layers.image.attributes.pixel_aspect;
        let mut metadata = Self {
            format: Some(Format::Exr),
            texts: texts.into_iter().filter_map(text).collect(),
            resolution: own.horizontal_density.map(|across| [across, across * aspect].map(f64::from)),
            ..Self::default()
        };
        if let Some(AttributeValue::Custom { bytes, .. }) = own.other.get(&Text::from(EXIF)) {
            metadata.take_exif(bytes.get(4..).unwrap_or_default());
            // No viewer of EXR heeds it.
            metadata.exif.orientation = None;
        }
        if let Some(AttributeValue::Text(packet)) = own.other.get(&Text::from(XMP)) {
            metadata.take_xmp(packet.bytes());
        }
        metadata.layers = Some(layers);
        metadata.settled()
    }

    /// Gives an EXR's part the EXIF and XMP data.
    pub fn describe_layer(&self, attributes: &mut LayerAttributes) -> Result<()> {
        let xmp =
            self.xmp(Format::Exr).map(|xmp| AttributeValue::Text(Text::from_slice_unchecked(xmp.text().as_bytes())));
        for (name, value) in [(EXIF, self.exif.encode(None)?.map(blob)), (XMP, xmp)] {
            attributes.other.remove(&Text::from(name));
            attributes.other.extend(value.map(|value| (name.into(), value)));
        }
        Ok(())
    }
}
