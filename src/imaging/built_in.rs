//! The built-in upscaler: a luma network in two sizes, with weights for each kind of damage, and colour that follows it.

use super::filters::Filter;
use super::planes::{Edge, LUMA};
use super::{alpha, planes};
use crate::api::model::Model;
use crate::data::error::Result;
use crate::data::options::named_choices;
use crate::graph::{Builder, Interpolation, Value};

/// Differences are multiplied by this before they are squared, so that half floats still hold them.
const MAGNIFIED: f32 = 16.0;
/// Luma that varies by less than this says nothing about colour.
const FAINT: f32 = 6.0 / 255.0;

/// Gives the file of this name in `models/`. A page's module holds only the default one, so as to load quickly.
#[cfg(target_family = "wasm")]
pub static FETCH_MODEL: std::sync::OnceLock<fn(&str) -> Vec<u8>> = std::sync::OnceLock::new();

/// The model in a file of `models/`. In a page this waits, so it is not for use inside a recipe.
macro_rules! built_in_model {
    ($file:literal) => {{
        #[cfg(target_family = "wasm")]
        let bytes = &FETCH_MODEL.get().expect("the page has set it")($file);
        #[cfg(not(target_family = "wasm"))]
        let bytes = include_bytes!(concat!("../../models/", $file));
        Model::from_bytes(bytes).expect("the built-in models are well-formed")
    }};
}

named_choices! {
    /// How much of JPEG's blocks and ringing, or of noise, the built-in upscaler removes. Each takes the same work.
    #[derive(Default)]
    Denoise, "level of denoising" {
        /// For clean pictures.
        #[default]
        None = "none",
        /// For a JPEG quality of about 90.
        Light = "light",
        /// For about 75.
        Medium = "medium",
        /// For about 50 and below.
        Strong = "strong",
        /// For the noise of a sensor or of film, of any strength.
        Grain = "grain",
    }
}

impl Denoise {
    /// The strength for a picture that was saved at this quality, on libjpeg's scale of 1 to 100.
    pub fn for_jpeg(quality: u8) -> Self {
        match quality {
            95.. => Self::None,
            81.. => Self::Light,
            63.. => Self::Medium,
            _ => Self::Strong,
        }
    }

    pub(super) fn network(self, fast: bool) -> Model {
        match (self, fast) {
            (Self::None, false) => Model::upscaler(),
            (Self::None, true) => built_in_model!("fragconv-x2-fast.onnx"),
            (Self::Light, false) => built_in_model!("fragconv-x2-light.onnx"),
            (Self::Light, true) => built_in_model!("fragconv-x2-fast-light.onnx"),
            (Self::Medium, false) => built_in_model!("fragconv-x2-medium.onnx"),
            (Self::Medium, true) => built_in_model!("fragconv-x2-fast-medium.onnx"),
            (Self::Strong, false) => built_in_model!("fragconv-x2-strong.onnx"),
            (Self::Strong, true) => built_in_model!("fragconv-x2-fast-strong.onnx"),
            (Self::Grain, false) => built_in_model!("fragconv-x2-grain.onnx"),
            (Self::Grain, true) => built_in_model!("fragconv-x2-fast-grain.onnx"),
        }
    }
}

/// Enlarges grey or RGB twofold.
///
/// What the network adds to bicubic luma is shared out as the channels vary with luma nearby. Added to all alike, it
/// would make a red line on white darker where it should make it redder. That is left out if it must be `fast`,
/// since it takes more passes than that network does.
pub(super) fn enlarge(graph: &mut Builder, colour: &Value, network: &Model, fast: bool) -> Result<Value> {
    if colour.shape()[1] == 1 {
        return planes::apply(graph, network, colour);
    }
    let luma = planes::mix(graph, colour, &[LUMA])?;
    if fast {
        let (chroma, luma) = (planes::enlarge(graph, colour - &luma, 2)?, planes::apply(graph, network, &luma)?);
        return graph.eval(&chroma + &luma);
    }
    let shares = shares(graph, colour)?;
    // A channel is its share of luma plus a remainder, which is smooth wherever two colours meet.
    let remainder = planes::enlarge(graph, colour - &shares * &luma, 2)?;
    let shares = planes::enlarge(graph, &shares, 2)?;
    let luma = planes::apply(graph, network, &luma)?;
    graph.eval(&remainder + &shares * &luma)
}

/// Makes a block of each pixel, to these rows and columns. Only a pixel that two blocks share is a blend.
pub(super) fn blocks(graph: &mut Builder, picture: &Value, size: [usize; 2]) -> Result<Value> {
    let blocks = (2..4).try_fold(picture.clone(), |x, axis| {
        let (length, scale) = (x.shape()[axis], size[axis - 2].div_ceil(x.shape()[axis]));
        graph.select(&x, axis, length * scale, 0.0, |at| Some(at / scale))
    })?;
    alpha::resize(Interpolation::Linear, graph, &blocks, size)
}

/// The slope of each channel against luma around each pixel. Their luma is 1, so the result's is the network's.
fn shares(graph: &mut Builder, colour: &Value) -> Result<Value> {
    let around = [-1.0, -2.0, -1.0, -2.0, 12.0, -2.0, -1.0, -2.0, -1.0].map(|weight| weight * MAGNIFIED / 16.0);
    let detail = planes::convolve(graph, colour, &Filter::new(3, 3, around.into())?, Edge::Clamp)?;
    let luma_detail = planes::mix(graph, &detail, &[LUMA])?;
    // Twice this is a tent of radius 2, and needs no other program than the detail did. Its corners are a hair lighter,
    // so that it is not split into a row and a column.
    let nearby = Filter::new(3, 3, [0.11, 0.112, 0.11, 0.112, 0.112, 0.112, 0.11, 0.112, 0.11].into())?;
    let covariance = planes::convolve(graph, &detail * &luma_detail, &nearby, Edge::Clamp)?;
    let covariance = planes::convolve(graph, &covariance, &nearby, Edge::Clamp)?;
    let covariance = graph.eval(&covariance + (FAINT * MAGNIFIED).powi(2))?;
    let variance = planes::mix(graph, &covariance, &[LUMA])?;
    graph.eval(&covariance / &variance)
}
