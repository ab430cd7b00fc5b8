//! Sessions, on tensors and between the page's textures.

use fragconv::{Activation, Conv, HostTexture, Model, Port, Session, Tensor};
use js_sys::{Array, Float32Array, Uint32Array};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::job::{Choices, State, from_json, queue};

#[wasm_bindgen]
extern "C" {
    pub type Values;
    #[wasm_bindgen(method, getter)]
    fn dims(this: &Values) -> Vec<usize>;
    #[wasm_bindgen(method, getter)]
    fn data(this: &Values) -> Vec<f32>;

    pub type Texture;
    #[wasm_bindgen(method, getter)]
    fn width(this: &Texture) -> usize;
    #[wasm_bindgen(method, getter)]
    fn height(this: &Texture) -> usize;
    #[wasm_bindgen(method, getter, js_name = bottomUp)]
    fn bottom_up(this: &Texture) -> Option<bool>;
    #[wasm_bindgen(method, getter)]
    fn channels(this: &Texture) -> Option<usize>;
}

impl Values {
    fn tensor(&self) -> fragconv::Result<Tensor> {
        Tensor::new(self.dims(), self.data())
    }
}

impl Texture {
    /// The page's input has the name 1, and its output 2.
    fn named(&self, name: u32) -> HostTexture {
        let texture = HostTexture::new(name, self.width(), self.height()).bottom_up(self.bottom_up() == Some(true));
        self.channels().into_iter().fold(texture, HostTexture::channels)
    }
}

impl State {
    fn open(&mut self, key: u32, model: &Model, choices: &Choices) -> fragconv::Result<JsValue> {
        self.sessions.insert(key, Session::with_options(self.device(), model, &choices.options()?)?);
        let port = |port: &Port| {
            let element = port.element_type().map(|element| format!("{element:?}"));
            json!({"name": port.name(), "shape": port.shape(), "element": element})
        };
        let [inputs, outputs] = [model.inputs(), model.outputs()].map(|ports| Vec::from_iter(ports.iter().map(port)));
        Ok(from_json(&json!({"inputs": inputs, "outputs": outputs, "cpuNodes": Vec::from_iter(model.cpu_nodes())})))
    }

    fn session(&mut self, key: u32) -> &mut Session {
        self.sessions.get_mut(&key).expect("the page uses no session that it has closed")
    }
}

/// Gives the model's description.
#[wasm_bindgen]
pub fn open_session(key: u32, model: Vec<u8>, choices: Choices) {
    queue(move |state| state.open(key, &Model::from_bytes(&model)?, &choices));
}

/// The same for one convolution with a bias and ReLU.
#[wasm_bindgen]
pub fn open_layer(key: u32, weights: Values, bias: Values, groups: usize, choices: Choices) {
    queue(move |state| {
        let layer = Conv::new(weights.tensor()?).bias(bias.tensor()?).groups(groups).activation(Activation::Relu);
        state.open(key, &Model::conv(layer), &choices)
    });
}

#[wasm_bindgen]
pub fn close_session(key: u32) {
    queue(move |state| Ok(state.sessions.remove(&key).is_some()));
}

/// Gives each output's shape and values.
#[wasm_bindgen]
pub fn run(key: u32, inputs: Vec<Values>) {
    queue(move |state| {
        let inputs = inputs.iter().map(Values::tensor).collect::<Result<Vec<_>, _>>()?;
        let pair = |output: Tensor| {
            let shape = Vec::from_iter(output.shape().iter().map(|&length| length as u32));
            Array::of2(&Uint32Array::from(&shape[..]), &Float32Array::from(output.data()))
        };
        Ok(Array::from_iter(state.session(key).run(&inputs)?.into_iter().map(pair)))
    });
}

#[wasm_bindgen]
pub fn texture_output_size(key: u32, input: Texture) {
    queue(move |state| Ok(from_json(&json!(state.session(key).texture_output_size(&input.named(1))?))));
}

#[wasm_bindgen]
pub fn run_texture(key: u32, input: Texture, output: Texture) {
    queue(move |state| draw(state.session(key), &input, &output));
}

/// Waiting costs a page nothing, so each frame's error is its own.
pub fn draw(session: &mut Session, input: &Texture, output: &Texture) -> fragconv::Result<JsValue> {
    let drawn = session.run_texture(&input.named(1), &output.named(2));
    drawn.and(session.finish_frames()).map(|()| JsValue::UNDEFINED)
}

/// Not every browser has a `Float16Array`.
#[wasm_bindgen]
pub fn from_halves(bits: &[u16]) -> Vec<f32> {
    bits.iter().map(|&bits| half::f16::from_bits(bits).to_f32()).collect()
}

#[wasm_bindgen]
pub fn to_halves(values: &[f32]) -> Vec<u16> {
    values.iter().map(|&value| half::f16::from_f32(value).to_bits()).collect()
}
