//! Opens the device, and tests it.

use fragconv::{Device, DeviceOptions, selftest};
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::WebGl2RenderingContext;

use crate::job::{Page, from_json, queue};

/// Gives the device's description.
#[wasm_bindgen]
pub fn open_device(context: WebGl2RenderingContext) {
    queue(|state| {
        let device = state.device.insert(Device::in_page(context, Page, &DeviceOptions::new())?);
        Ok(from_json(&json!(device.info())))
    });
}

#[wasm_bindgen]
extern "C" {
    pub type Listener;
    /// Hears of a check, and says whether to go on.
    #[wasm_bindgen(method)]
    fn checked(this: &Listener, name: &str, failure: Option<String>, total: usize) -> bool;
}

#[wasm_bindgen]
pub fn self_test(listener: Listener) {
    queue(move |state| {
        let checks = selftest::checks(state.device())?;
        let failure = |check: &selftest::Check| check.run().err().map(|cause| cause.to_string());
        Ok(checks.iter().all(|check| listener.checked(check.name(), failure(check), checks.len())))
    });
}
