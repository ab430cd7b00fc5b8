//! The library inside another program's context.

mod context;
mod examples;
mod hostile;
mod isolation;
mod lifetime;
mod textures;

use fragconv::{Activation, Conv, Model, Session, Tensor};

/// Multiples of 1/255, which every texture format holds alike.
fn noise(count: usize, seed: usize) -> Vec<f32> {
    (0..count)
        .map(|at| (xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed as u64) % 256) as f32 / 255.0)
        .collect()
}

/// Two layers with asymmetric kernels, whose results lie between 0 and 1.
fn network(inputs: usize, hidden: usize, outputs: usize) -> Model {
    let layer = |shape: [usize; 4], activation| {
        let weights = noise(shape.iter().product(), shape[0]).iter().map(|weight| weight - 0.5).collect();
        Model::conv(Conv::new(Tensor::new(shape, weights).unwrap()).activation(activation))
    };
    layer([hidden, inputs, 3, 3], Activation::Relu).then(&layer([outputs, hidden, 3, 2], Activation::Sigmoid)).unwrap()
}

/// The first `channels` of RGBA texels.
fn planes(texels: &[f32], channels: usize, [width, height]: [usize; 2]) -> Tensor {
    let values = (0..channels).flat_map(|channel| texels[channel..].iter().step_by(4).copied()).collect();
    Tensor::new([1, channels, height, width], values).unwrap()
}

fn on_cpu(model: &Model, input: &Tensor) -> Tensor {
    Session::on_cpu(model).run(std::slice::from_ref(input)).unwrap().remove(0)
}

#[track_caller]
fn assert_close(got: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(got.len(), expected.len());
    let wrong = got.iter().zip(expected).position(|(got, expected)| got.is_nan() || (got - expected).abs() > tolerance);
    if let Some(at) = wrong {
        panic!("value {at} is {}, not {}", got[at], expected[at]);
    }
}
