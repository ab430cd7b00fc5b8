//! The page for a model: each layer's feature maps and passes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::trace::Layer;
use fragconv::{Model, Picture, Port, Session, Tensor};
use serde_json::{Value, json};

use super::Args;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::ports::pair;
use crate::jobs::sample;
use crate::pages::explain::{CODE_BYTES, LISTED_PASSES, Page, SHADER_BYTES, Work};
use crate::pages::heat_map;
use crate::support::errors::usage;

/// The longest side of a picture, where the model leaves the size open.
const PICTURE_SIDE: usize = 256;
const MAX_LAYERS: usize = 1000;
const MAPS_A_LAYER: usize = 12;
/// How many values the feature maps may hold in all: 8 MB in base64.
const MAX_VALUES: usize = 1_500_000;

pub fn record(path: &Path, args: &Args) -> Result<String> {
    let model = Model::load(path)?;
    let files = pair(model.inputs(), &args.inputs, "input")?;
    args.check_output(files.iter().flatten().chain(&args.model))?;
    let loaded = model.inputs().iter().zip(files).map(|(port, file)| input(port, file, &args.pixels));
    let (inputs, sources): (Vec<_>, Vec<_>) = loaded.collect::<Result<_>>()?;

    let (device, engine) = (args.device.open()?, args.engine.unwrap_or_default());
    let mut session = Session::with_options(&device, &model, &args.device.options(engine))?;
    let in_model = || path.display().to_string();
    let expected = session.estimate(&inputs).with_context(in_model)?.layers + inputs.len();
    let values_a_layer = MAX_VALUES / expected.clamp(1, MAX_LAYERS);

    let (mut page, mut work, mut layers, mut total) = (Page::default(), Work::default(), Vec::new(), 0);
    let traced = session.trace(&inputs, |step| {
        page.count(&mut work, step);
        if let Some(result) = step.layer_result()? {
            let work = std::mem::take(&mut work);
            total += 1;
            if total <= MAX_LAYERS {
                layers.push(layer(&mut page, &step.layer(), &result, &work, values_a_layer));
            }
        }
        anyhow::Ok(())
    });
    traced.with_context(in_model)?;
    anyhow::ensure!(!layers.is_empty(), "{}: the model computes nothing, so it has no passes to show", in_model());

    let cap = format!(
        "To stay small, this page holds at most {MAX_LAYERS} layers (the model has {total}), {MAPS_A_LAYER} maps and \
         {LISTED_PASSES} passes of each, {} million values in all, {} kB of a shader and {} MB of code. Layers are \
         shown as they run, with activations and constants folded in.",
        MAX_VALUES as f64 / 1e6,
        SHADER_BYTES / 1000,
        CODE_BYTES / 1_000_000,
    );
    let (name, source) = (sample::name(path), if sources.is_empty() { "no input".into() } else { sources.join(", ") });
    let story = json!({"model": name, "source": source, "engine": engine.name(), "layers": layers, "cap": cap});
    Ok(page.into_html(&device, story, crate::pages::explain::NETWORK_SCRIPT))
}

/// A port's tensor, and words for where it came from.
fn input(port: &Port, file: Option<PathBuf>, pixels: &PixelArgs) -> Result<(Tensor, String)> {
    // Networks that halve a picture several times need sides that allow it.
    let size = |picture: &Picture| sample::size_within(picture, PICTURE_SIDE).map(|length| (length / 32).max(1) * 32);
    let Some(file) = file else {
        let photograph = pixels.decode(sample::PHOTOGRAPH, Path::new(sample::NAME), port, size);
        return Ok((photograph.map_err(|error| usage(error.root_cause().to_string()))?.0, "a photograph".into()));
    };
    let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
    Ok((pixels.decode(&bytes, &file, port, size)?.0, sample::name(&file)))
}

/// A layer's entry, with as many of its values as `room` allows. Maps are thinned, not averaged, so each value is real.
fn layer(page: &mut Page, layer: &Layer, result: &Tensor, work: &Work, room: usize) -> Value {
    let [channels, height, width] = match layer.shape {
        [_, channels, 1, 1] => [1, 1, channels],
        [_, channels, height, width] => [channels, height, width],
    };
    // Fewer maps are better than maps too coarse to make out.
    let count = channels.min(MAPS_A_LAYER).min((room / (height * width).clamp(1, 48 * 48)).max(1));
    let size_at = |stride: usize| [height, width].map(|length| length.div_ceil(stride));
    let mut stride = 1;
    while count * size_at(stride)[0] * size_at(stride)[1] > room {
        stride += 1;
    }
    let thinned = |map: &[f32]| -> Vec<f32> {
        map.chunks(width).step_by(stride).flat_map(|row| row.iter().step_by(stride)).copied().collect()
    };
    let maps: Vec<_> = result.data().chunks((height * width).max(1)).take(count).map(thinned).collect();
    let entry = |map: &Vec<f32>| json!({"plane": page.plane(size_at(stride), map), "limit": heat_map::limit(map)});
    json!({
        "name": layer.name,
        "operation": layer.operation,
        "shape": layer.shape,
        "work": work,
        "channels": channels,
        "stride": stride,
        "maps": maps.iter().map(entry).collect::<Vec<_>>(),
    })
}
