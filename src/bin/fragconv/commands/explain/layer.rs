//! The page for the built-in layer: every pass of the classic engine, then other engines beside it.

use std::path::Path;

use anyhow::Result;
use fragconv::trace::{Accumulation, StepKind};
use fragconv::{Activation, Conv, Engine, Model, Picture, Session, Tensor};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Args, live};
use crate::jobs::sample;
use crate::pages::explain::{Code, Page, Work};
use crate::pages::heat_map;

const INPUTS: usize = 16;
const OUTPUTS: usize = 4;
const SIDE: usize = 3;
const SIZE: [usize; 2] = [80, 120];
const PICTURE_SIZE: [usize; 2] = [SIZE[0] + 2, SIZE[1] + 2];
const PIXELS: usize = SIZE[0] * SIZE[1];

#[derive(Serialize)]
struct Pass {
    output: usize,
    inputs: Vec<Value>,
    accumulator: Value,
    bias: Option<f32>,
    framebuffer: usize,
    #[serde(flatten)]
    code: Code,
}

pub fn record(picture: Option<&Path>, args: &Args) -> Result<String> {
    args.check_output(&args.inputs)?;
    let photo = sample::photo(picture)?;
    let device = args.device.open()?;
    args.engine.into_iter().try_for_each(|engine| device.supports(engine))?;
    let (model, (first_layer, features)) = (layer()?, features(&photo.picture)?);
    let input = [features];
    let session = |engine| Session::with_options(&device, &model, &args.device.options(engine));

    let mut page = Page::default();
    let (passes, classic) = walk(&mut page, &mut session(Engine::Classic)?, &input)?;
    let mut engines = vec![Engine::Classic, Engine::Fragment, Engine::Compute];
    engines.extend(args.engine.filter(|asked| !engines.contains(asked)));
    // A live page runs the engines itself.
    engines.retain(|_| !args.live);
    let card = |engine: Engine| -> Result<Value> {
        if let Err(reason) = device.supports(engine) {
            return Ok(json!({"name": engine.name(), "about": about(engine), "unavailable": reason.to_string()}));
        }
        let mut work = Work::default();
        let result = session(engine)?.trace(&input, |step| {
            page.count(&mut work, step);
            anyhow::Ok(())
        })?;
        let values = result[0].data();
        let difference = values.iter().zip(classic.data()).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
        let result: Vec<_> = values.chunks(PIXELS).map(|channel| page.plane(SIZE, channel)).collect();
        Ok(
            json!({"name": engine.name(), "about": about(engine), "work": work, "result": result, "difference": difference}),
        )
    };
    let engines = engines.into_iter().map(card).collect::<Result<Vec<_>>>()?;

    let source = picture.map_or("a photograph".into(), sample::name);
    let limit = heat_map::limit(classic.data().iter().chain(input[0].data()));
    let story = json!({"source": source, "side": SIDE, "limit": limit, "passes": passes, "engines": engines});
    page.tell(&device, story, crate::pages::explain::LAYER_SCRIPT);
    if !args.live {
        return Ok(page.into_html());
    }
    let title = format!("A convolution layer, from {INPUTS} channels to {OUTPUTS}");
    let live = live::of(&mut page, title, &model, &input[0], Some((first_layer, PICTURE_SIZE)))?;
    Ok(page.into_live_html(live))
}

fn about(engine: Engine) -> &'static str {
    match engine {
        Engine::Classic => "One channel a texture, and an accumulator.",
        Engine::Fragment => "Draws into several RGBA targets at once.",
        Engine::Compute => "Dispatches work groups instead of drawing.",
        _ => "The textbook shader: work groups of one.",
    }
}

/// Records each pass with the clear before it, and the copy or readback after it.
fn walk(page: &mut Page, session: &mut Session, input: &[Tensor]) -> Result<(Vec<Pass>, Tensor)> {
    let (mut passes, mut before) = (Vec::<Pass>::new(), Vec::new());
    let mut outputs = session.trace(input, |step| {
        let headed = |heading: &str, calls: Vec<String>| [vec![format!("// {heading}")], calls].concat();
        if let Some(accumulation) = step.accumulation()? {
            let mut code = page.code(step);
            code.calls =
                [std::mem::take(&mut before), headed("Convolve, and add the accumulator.", code.calls)].concat();
            passes.push(pass(page, &accumulation, code));
        }
        match (step.kind(), passes.last_mut()) {
            (StepKind::Clear, _) => before = headed("A new channel's sum starts at zero.", step.calls()),
            (StepKind::Copy, Some(pass)) => {
                pass.code.calls.extend(headed("Copy the sum into the accumulator.", step.calls()))
            }
            (StepKind::Download, Some(pass)) => pass.code.calls.extend(headed("Read the channel back.", step.calls())),
            _ => {}
        }
        anyhow::Ok(())
    })?;
    Ok((passes, outputs.remove(0)))
}

fn pass(page: &mut Page, pass: &Accumulation, code: Code) -> Pass {
    let mut plane = |tensor: &Tensor| page.plane(SIZE, tensor.data());
    let inputs = pass.terms.iter().map(|term| {
        json!({"unit": term.unit, "channel": term.channel, "plane": plane(&term.values), "kernel": term.kernel.data()})
    });
    Pass {
        output: pass.channel,
        inputs: inputs.collect(),
        accumulator: json!({"unit": pass.accumulator_unit, "plane": plane(&pass.accumulator)}),
        bias: pass.bias,
        framebuffer: plane(&pass.framebuffer),
        code,
    }
}

/// Arbitrary weights in whole hundredths, so that a reader can check a sum by hand.
fn layer() -> Result<Model> {
    let states =
        std::iter::successors(Some(1_u32), |state| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)));
    let weights = states.skip(1).map(|state| ((state >> 16) % 41) as f32 - 20.0).map(|hundredths| hundredths / 100.0);
    let weights = Tensor::new([OUTPUTS, INPUTS, SIDE, SIDE], weights.take(OUTPUTS * INPUTS * SIDE * SIDE).collect())?;
    let bias = Tensor::new([OUTPUTS], vec![0.2, 0.1, 0.25, 0.15])?;
    Ok(Model::conv(Conv::new(weights).bias(bias).activation(Activation::Relu)))
}

/// Sixteen channels like those of a trained network's first layer: four mixes of colour, each through four filters.
/// Returns that layer too.
fn features(picture: &Picture) -> Result<(Model, Tensor)> {
    const MIXES: [[f32; 3]; 4] = [[1.0, 1.0, 1.0], [1.0, -1.0, 0.0], [0.0, 0.0, -1.0], [-1.0, -1.0, 2.0]];
    const FILTERS: [[f32; 9]; 4] = [
        [0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0],
        [-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0],
        [-1.0, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0],
        [-1.0, -1.0, -1.0, -1.0, 8.0, -1.0, -1.0, -1.0, -1.0],
    ];
    let weights = MIXES.map(|mix| FILTERS.map(|filter| mix.map(|share| filter.map(|weight| share * weight))));
    let mut weights = Tensor::new([INPUTS, 3, 3, 3], weights.as_flattened().as_flattened().as_flattened().to_vec())?;
    let (colours, mut bias) = ([sample::tensor(picture, 3, PICTURE_SIZE)?], Vec::new());
    let raw = Session::on_cpu(&Model::conv(Conv::new(weights.clone()).pads([0; 4]))).run(&colours)?.remove(0);
    // One colour scale serves the whole page, so every channel gets the same spread.
    for (channel, weights) in raw.data().chunks(PIXELS).zip(weights.data_mut().chunks_mut(27)) {
        let mean = channel.iter().sum::<f32>() / PIXELS as f32;
        let spread = (channel.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / PIXELS as f32).sqrt();
        let scale = 0.35 / spread.max(1e-3);
        weights.iter_mut().for_each(|weight| *weight *= scale);
        bias.push(-mean * scale);
    }
    let first_layer = Model::conv(Conv::new(weights).bias(Tensor::new([INPUTS], bias)?).pads([0; 4]));
    let features = Session::on_cpu(&first_layer).run(&colours)?.remove(0);
    Ok((first_layer, features))
}
