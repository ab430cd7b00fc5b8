//! Picture files for the app, through the decoders that the command has. A browser's own would give other pixels, pass
//! over damage, multiply colours by alpha, clip wide colours, and on a phone write nothing past 16 megapixels.

#![cfg(target_family = "wasm")]

#[allow(dead_code, reason = "the command has more uses for it")]
#[path = "../../../../src/bin/fragconv/files/picture/colour.rs"]
mod colour;
#[allow(dead_code, reason = "likewise")]
#[path = "../../../../src/bin/fragconv/files/picture/jpeg.rs"]
mod jpeg;
mod read;
mod write;

use wasm_bindgen::prelude::*;

fn thrown(error: anyhow::Error) -> JsError {
    JsError::new(&format!("{error:#}"))
}
