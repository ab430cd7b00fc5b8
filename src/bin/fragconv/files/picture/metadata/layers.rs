//! What an EXR file holds beside its picture.

use std::sync::Arc;

use exr::prelude::{FlatImage, FlatSamples, Text};

use super::Metadata;
use crate::files::picture::Format;

#[derive(Clone)]
pub struct Layers {
    /// The file's attributes and other channels, all at the size of its display window.
    pub image: Arc<FlatImage>,
    /// The part that the picture was taken out of, and the names of its channels.
    pub main: usize,
    pub names: Vec<String>,
    /// For each colour, the light where alpha is 0. It is empty if there is none.
    pub glow: Arc<Vec<FlatSamples>>,
}

impl Layers {
    /// What only EXR can hold.
    pub fn others(&self) -> impl Iterator<Item = String> {
        const NAMED: usize = 8;
        let channels = self.image.layer_data.iter().flat_map(|layer| &layer.channel_data.list);
        let names: Vec<_> = channels.map(|channel| channel.name.to_string()).collect();
        let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
        let channels =
            (!names.is_empty()).then(|| format!("the channels {}{more}", names[..names.len().min(NAMED)].join(", ")));
        channels.into_iter().chain((!self.glow.is_empty()).then(|| "the light where alpha is 0".into()))
    }
}

impl Metadata {
    pub fn of_layers(layers: Layers, is_cropped: bool) -> Self {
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
            lost: is_cropped.then_some("the pixels outside the display window").into_iter().collect(),
            ..Self::default()
        };
        metadata.layers = Some(layers);
        metadata.settled()
    }
}
