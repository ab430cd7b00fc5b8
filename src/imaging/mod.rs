//! Networks and filters for whole pictures and video frames.
//!
//! A network wants one layout, one range and often one size, and knows nothing of alpha or chroma. An [`Effect`] wraps
//! it in the steps that make it fit any [`Picture`](crate::Picture). Those steps are part of the model, so they run on
//! the same engine as the network and are tiled with it.
//!
//! A [`Pipeline`] runs a [`Chain`] of effects to any size, as `fragconv upscale` does.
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
mod built_in;
mod chain;
mod effect;
mod filters;
mod frames;
mod geometry;
mod layout;
mod levels;
mod look;
mod matte;
mod network;
mod pipeline;
mod planes;
mod settings;
mod shape_rules;
mod trial;
mod windows;
mod yuv;

pub use built_in::Denoise;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub use built_in::FETCH_MODEL;
pub use chain::{Chain, ChainOptions, Link, PictureInfo, Size};
pub use effect::Effect;
pub use filters::Filter;
pub use frames::FrameModel;
pub(crate) use geometry::Margins;
pub use levels::Levels;
pub use matte::Matte;
pub(crate) use network::Bare;
pub use pipeline::{Pipeline, Prepared};
pub use planes::Edge;
pub use shape_rules::size_taken;
pub use yuv::{Chroma, Matrix, Yuv};
