//! The picture pipeline. An instance has one at most.

use fragconv::imaging::{Chain, ChainOptions, Link, PictureInfo, Pipeline, Prepared, Size};
use fragconv::{Model, Picture, Samples};
use js_sys::{Array, Uint8Array};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::job::{Choices, State, from_json, queue};
use crate::session::{self, Texture};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Choices)]
    pub type PictureChoices;
    #[wasm_bindgen(method, getter)]
    fn scale(this: &PictureChoices) -> Option<f64>;
    #[wasm_bindgen(method, getter)]
    fn denoise(this: &PictureChoices) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn fast(this: &PictureChoices) -> Option<bool>;
}

impl State {
    fn prepare(&mut self, size: [usize; 2], quality: Option<u8>) -> fragconv::Result<(&mut Prepared, [usize; 2])> {
        let mut info = PictureInfo::default();
        info.jpeg_quality = quality;
        self.pipeline.as_mut().expect("the page has opened it").prepare(size, &info)
    }
}

/// With no model, it has the built-in one.
#[wasm_bindgen]
pub fn open_pipeline(model: Option<Vec<u8>>, choices: PictureChoices) {
    queue(move |state| {
        let link = model.map(|bytes| Model::from_bytes(&bytes).map(|model| Link::Network("the model".into(), model)));
        let mut options = ChainOptions::default();
        options.size = choices.scale().map(Size::Scale);
        options.denoise = choices.denoise().map(|name| name.parse()).transpose()?;
        options.fast = choices.fast().unwrap_or(false);
        let chain = Chain::new(Vec::from_iter(link.transpose()?), &options)?;
        state.pipeline = Some(Pipeline::new(&chain, Some(state.device()), &choices.options()?)?);
        Ok(JsValue::UNDEFINED)
    });
}

/// Gives the result's width and height.
#[wasm_bindgen]
pub fn enlarged_size(width: usize, height: usize) {
    queue(move |state| Ok(from_json(&json!(state.prepare([width, height], None)?.1))));
}

#[wasm_bindgen]
pub fn enlarge_texture(width: usize, height: usize, input: Texture, output: Texture) {
    queue(move |state| session::draw(state.prepare([width, height], None)?.0.for_textures()?, &input, &output));
}

/// Gives the result's width, height and channels, and a view of its samples that lasts until the next call.
#[wasm_bindgen]
pub fn enlarge_picture(width: usize, height: usize, channels: usize, samples: Vec<u8>, jpeg_quality: Option<u8>) {
    queue(move |state| {
        state.pixels = Vec::new();
        let picture = Picture::new(width, height, channels, Samples::U8(samples))?;
        let result = state.prepare([width, height], jpeg_quality)?.0.submit(&picture)?.collect()?;
        let size = from_json(&json!([result.width(), result.height(), result.channels()]));
        let Samples::U8(pixels) = result.into_samples() else { unreachable!("bytes give bytes") };
        state.pixels = pixels;
        // SAFETY: nothing is allocated from here to the end of the job.
        Ok(Array::of2(&size, &unsafe { Uint8Array::view(&state.pixels) }.into()))
    });
}
