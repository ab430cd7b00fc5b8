use std::ffi::{CString, c_char, c_void};

use fragconv::imaging::{Denoise, Effect};
use fragconv::{Model, Port};

use crate::pointers::{hand_out, list, take_back, text};
use crate::status::{FragconvStatus, c_text};

/// A network.
pub struct FragconvModel {
    pub model: Model,
    inputs: Vec<CString>,
    outputs: Vec<CString>,
}

impl From<Model> for FragconvModel {
    fn from(model: Model) -> Self {
        let names = |ports: &[Port]| ports.iter().map(|port| c_text(port.name())).collect();
        Self { inputs: names(model.inputs()), outputs: names(model.outputs()), model }
    }
}

/// Reads an ONNX file, whose path is in UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_load(path: *const c_char, model: *mut *mut FragconvModel) -> FragconvStatus {
    unsafe { hand_out(model, || Ok(Model::load(text(path, "the path")?)?.into())) }
}

/// Reads an ONNX model that has no external data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_from_bytes(
    bytes: *const c_void,
    size: usize,
    model: *mut *mut FragconvModel,
) -> FragconvStatus {
    unsafe { hand_out(model, || Ok(Model::from_bytes(list(bytes.cast(), size, "the model's data")?)?.into())) }
}

/// The built-in upscaler for pictures. It enlarges `[1, channels, height, width]` twofold: grey or RGB, with or without
/// alpha, from 0 to 1. In Rust this is `Effect::upscaler`, and not `Model::upscaler`, which takes only luma.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_upscaler(model: *mut *mut FragconvModel) -> FragconvStatus {
    unsafe { hand_out(model, || Ok(Effect::upscaler().model().clone().into())) }
}

/// The same with a tenth of the work, for video on an old GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_fast_upscaler(model: *mut *mut FragconvModel) -> FragconvStatus {
    unsafe { hand_out(model, || Ok(Effect::fast_upscaler(Denoise::None).model().clone().into())) }
}

/// An input's name, which lasts as long as the model; or null past the last input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_input_name(model: *const FragconvModel, index: usize) -> *const c_char {
    unsafe { model.as_ref() }.and_then(|model| model.inputs.get(index)).map_or(std::ptr::null(), |name| name.as_ptr())
}

/// The same for an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_output_name(model: *const FragconvModel, index: usize) -> *const c_char {
    unsafe { model.as_ref() }.and_then(|model| model.outputs.get(index)).map_or(std::ptr::null(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_model_free(model: *mut FragconvModel) -> FragconvStatus {
    unsafe { take_back(model, |_| Ok(())) }
}
