//! A model on a picture: enlarges it with the built-in network, or with one from an ONNX file.
//!
//!     cargo run --release --example picture -- fixtures/cat.png large.png [model.onnx]

use fragconv::imaging::{Effect, Levels};
use fragconv::{Device, Model, Picture, Samples, Session};

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (input, output, effect) = match &arguments[..] {
        [input, output] => (input, output, Effect::upscaler()),
        [input, output, model] => (input, output, Effect::network(&Model::load(model)?, Levels::default())?),
        _ => anyhow::bail!("give a picture, a name for the result, and optionally an ONNX file"),
    };

    let image = image::open(input)?.into_rgb8();
    let small = Picture::new(image.width() as usize, image.height() as usize, 3, Samples::U8(image.into_raw()))?;

    // A short trial shows whether a network from a file works in 0..1, 0..255 or -1..1.
    let device = Device::open()?;
    let effect = effect.with_found_levels(&mut Session::new(&device, effect.model())?)?;
    let mut session = Session::new(&device, effect.model())?;
    let large = effect.apply(&mut session, &small)?;

    let Samples::U8(bytes) = large.samples() else { unreachable!("a result has the samples of its input") };
    image::save_buffer(output, bytes, large.width() as u32, large.height() as u32, image::ColorType::Rgb8)?;
    println!("{}x{} became {}x{}", small.width(), small.height(), large.width(), large.height());
    Ok(())
}
