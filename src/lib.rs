//! Runs convolution layers and whole trained networks on plain OpenGL 3.x, by drawing.
//!
//! Open a [`Device`], load a [`Model`], and run it in a [`Session`]:
//!
//! ```
//! use fragconv::{Device, Model, Session, Tensor};
//!
//! let device = Device::open()?;
//! let model = Model::upscaler(); // or Model::load("network.onnx")?
//! let mut session = Session::new(&device, &model)?;
//! let outputs = session.run(&[Tensor::zeros([1, 1, 24, 32])?])?;
//! assert_eq!(outputs[0].shape(), [1, 1, 48, 64]);
//! # Ok::<(), fragconv::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | build layers in code | [`Conv`], [`Model::then`] |
//! | enlarge or filter pictures in colour | [`imaging::Effect`], [`Picture`] |
//! | work in your program's own context, on its textures | [`Device::from_glow`], [`Session::run_texture`] |
//! | run a fragment shader of your own | [`Kernel`] |
//! | write a network as a video player's shader | [`export::MpvShader`] |
//! | choose an engine, a precision or a driver | [`Options`], [`DeviceOptions`] |
//!
//! With `default-features = false`, the crate pulls in no command-line or window crates. The `window` feature adds a
//! hidden window's context, for drivers that have no EGL.
//!
//! What these pages leave out is there for the `fragconv` command, and may change in any release.

// `bindings/web/build` optimises for size, all but a few loops.
#![cfg_attr(small_wasm, feature(optimize_attribute))]
#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod api;
mod cpu;
mod data;
#[allow(unsafe_code)]
mod driver;
pub mod export;
mod graph;
pub mod imaging;
mod onnx;
mod plan;
mod run;
#[doc(hidden)]
pub mod selftest;
pub mod timing;
pub mod trace;
mod user_shader;

pub use api::device::{Device, DeviceInfo, DeviceOptions};
pub use api::host_texture::HostTexture;
pub use api::layer::{Activation, Conv};
pub use api::model::Model;
pub use api::session::{Pending, Session};
pub use data::error::{Error, ErrorKind, Refusal, Remedy, Result};
pub use data::options::{Assume, Engine, Optimize, Options, Precision, Profile};
pub use data::picture::{Picture, Samples};
pub use data::port::Port;
pub use data::tensor::{ElementType, Tensor, TensorView};
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub use driver::Page;
/// The version of glow that [`Device::from_glow`] takes.
pub use glow;
#[doc(hidden)]
pub use plan::Work;
pub use run::estimate::Estimate;
#[doc(hidden)]
pub use run::exec::Compiled;
pub use user_shader::{Kernel, Reduction};
