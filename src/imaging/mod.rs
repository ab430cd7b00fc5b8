//! Networks and filters for whole pictures and video frames.
//!
//! A network wants one layout, one range and often one size, and knows nothing of alpha or chroma. An [`Effect`] wraps
//! it in the steps that make it fit any [`Picture`]. Those steps are part of the model, so they run on the same
//! engine as the network and are tiled with it.
//!
//! ```
//! use fragconv::imaging::{Edge, Effect};
//! use fragconv::{Device, Picture, Samples, Session};
//!
//! let effect = Effect::upscaler().then(&Effect::filter(&"unsharp".parse()?, Edge::Clamp));
//! let mut session = Session::new(&Device::open()?, effect.model())?;
//! let small = Picture::new(2, 1, 4, Samples::U8(vec![255, 0, 0, 255, 0, 0, 0, 0]))?;
//! let large = effect.apply(&mut session, &small)?;
//! assert_eq!((large.width(), large.height(), large.channels()), (4, 2, 4));
//! # Ok::<(), fragconv::Error>(())
//! ```

mod alpha;
mod filters;
mod geometry;
mod network;
mod planes;
mod windows;
mod yuv;

pub use filters::Filter;
pub use network::Levels;
pub use planes::Edge;
pub use yuv::{Chroma, Yuv};

use crate::api::model::Model;
use crate::api::session::Session;
use crate::data::error::{Result, ensure};
use crate::data::picture::Picture;
use geometry::Geometry;
use windows::Windows;

/// A model from pictures to pictures, for any size and for grey or colour, with or without alpha.
#[derive(Clone, Debug)]
pub struct Effect {
    model: Model,
    scale: usize,
    windows: Option<Windows>,
}

impl Effect {
    /// Enlarges 2x with the built-in network.
    pub fn upscaler() -> Self {
        Self::wrap(Model::upscaler(), Geometry::luma(2), Levels::default())
    }

    /// Wraps a picture-to-picture network. Its scale, channels, layout, trimmed border and the sizes that it takes
    /// are found from its shapes, without running it.
    ///
    /// # Errors
    /// If the network does not map one or three channels to as many, at a whole scale.
    pub fn network(network: &Model, levels: Levels) -> Result<Self> {
        let geometry = Geometry::probe(network)?;
        log::debug!("the network {geometry}");
        Ok(Self::wrap(network.clone(), geometry, levels))
    }

    fn wrap(network: Model, geometry: Geometry, levels: Levels) -> Self {
        let model = planes::recipe(move |graph, picture| {
            alpha::enlarge(graph, picture, geometry.scale, |graph, colour| {
                network::apply(graph, colour, &network, &geometry, &levels)
            })
        });
        Self { model, scale: geometry.scale, windows: geometry.window().map(Windows::Fixed) }
    }

    /// Convolves each colour channel with `filter`, in two passes where it is separable.
    ///
    /// A filter with no negative weight blurs alpha too. Any other leaves alpha as it is.
    pub fn filter(filter: &Filter, edge: Edge) -> Self {
        let windows = (edge == Edge::Wrap).then(|| Windows::Wrapping([filter.height() / 2, filter.width() / 2]));
        let filter = filter.clone();
        Self {
            model: planes::recipe(move |graph, picture| alpha::filter(graph, picture, &filter, edge)),
            scale: 1,
            windows,
        }
    }

    /// This effect and then `next`, with no rounding and no trip to the CPU between them.
    #[must_use]
    pub fn then(&self, next: &Self) -> Self {
        let windows = Windows::chain(self.windows, self.scale, next.windows);
        let model = self.model.then(&next.model).expect("every effect has one input and one output");
        Self { model, scale: self.scale.saturating_mul(next.scale), windows }
    }

    /// The same effect for video frames, held in pictures as [`Yuv`] describes.
    #[must_use]
    pub fn for_video(&self, format: Yuv) -> Self {
        let Self { model, scale, windows } = self.clone();
        // Chroma is resampled with a clamped edge, so a frame does not wrap as a whole.
        let windows = windows.filter(|windows| matches!(windows, Windows::Fixed(_)));
        let model = planes::recipe(move |graph, frame| format.around(graph, frame, &model, scale));
        Self { model, scale, windows }
    }

    /// How many times as wide and as high a result is.
    pub fn scale(&self) -> usize {
        self.scale
    }

    /// The model to open a session with.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Runs the effect in `session`, which must have been opened with [`Effect::model`].
    ///
    /// This is [`Session::run_picture`], but it cuts the picture into overlapping windows where a network has a
    /// fixed size, or where a wrapping filter would otherwise hold a large picture on the GPU at once.
    ///
    /// # Errors
    /// Those of [`Session::run_picture`]; also if the result shows that the session has another model.
    pub fn apply(&self, session: &mut Session, picture: &Picture) -> Result<Picture> {
        let mut run = |part: &Picture| {
            let result = session.run_picture(part)?;
            let wanted =
                (part.width().saturating_mul(self.scale), part.height().saturating_mul(self.scale), part.channels());
            ensure!(
                (result.width(), result.height(), result.channels()) == wanted,
                Invalid,
                "the session has another model than this effect: it makes {result:?} of {part:?}, at a scale of {}",
                self.scale
            );
            Ok(result)
        };
        match self.windows {
            Some(windows) => windows.run(picture, self.scale, run),
            None => run(picture),
        }
    }
}
