//! The page for a model: each layer's feature maps and passes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::trace::Layer;
use fragconv::{Conv, Model, Picture, Port, Session, Tensor};
use serde_json::{Value, json};

use super::{Args, live};
use crate::files::model_file;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::ports::pair;
use crate::jobs::sample;
use crate::pages::explain::{CODE_BYTES, LISTED_PASSES, Live, Page, SHADER_BYTES, Work};
use crate::pages::heat_map;
use crate::support::errors::usage;

/// The longest side of a picture, where the model leaves the size open.
const PICTURE_SIDE: usize = 256;
/// The same for a live page, which runs all of it after each edit.
const LIVE_PICTURE_SIDE: usize = 96;
const MAX_LAYERS: usize = 1000;
const MAPS_A_LAYER: usize = 12;
/// How many values the feature maps may hold in all: 8 MB in base64.
const MAX_VALUES: usize = 1_500_000;

pub fn record(path: &Path, args: &Args) -> Result<String> {
    let model = if path == model_file::BUILT_IN { Model::upscaler() } else { model_file::load(path)? };
    let files = pair(model.inputs(), &args.inputs, "input")?;
    args.check_output(files.iter().flatten().chain(&args.model))?;
    let loaded = model.inputs().iter().zip(files).map(|(port, file)| input(port, file, args));
    let (inputs, sources): (Vec<_>, Vec<_>) = loaded.collect::<Result<_>>()?;

    let (mut page, in_model) = (Page::default(), || path.display().to_string());
    let live = inputs.first().filter(|_| args.live).map(|input| {
        let prepare = colour_mix(&model.inputs()[0], input, &args.pixels);
        let title = if path == model_file::BUILT_IN { "The built-in upscaler".into() } else { sample::name(path) };
        let live = live::of(&mut page, title, &model, input, prepare).with_context(in_model)?;
        anyhow::Ok(if args.pixels.bgr { Live { colours: [2, 1, 0], ..live } } else { live })
    });
    let live = live.transpose()?;

    let (device, engine) = (args.device.open()?, args.engine.unwrap_or_default());
    let mut session = Session::with_options(&device, &model, &args.device.options(engine))?;
    let expected = session.estimate(&inputs).with_context(in_model)?.layers + inputs.len();
    let values_a_layer = MAX_VALUES / expected.clamp(1, MAX_LAYERS);

    let (mut work, mut layers, mut total) = (Work::default(), Vec::new(), 0);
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
    page.tell(&device, story, crate::pages::explain::NETWORK_SCRIPT);
    Ok(match live {
        Some(live) => page.into_live_html(live),
        None => page.into_html(),
    })
}

/// Networks that halve a picture several times need sides that allow it.
fn size<const SIDE: usize>(picture: &Picture) -> [usize; 2] {
    sample::size_within(picture, SIDE).map(|length| (length / 32).max(1) * 32)
}

/// The layer that does to RGB what `pixels` does, if `input` is a planar picture. Four plain colours show what that is.
fn colour_mix(port: &Port, input: &Tensor, pixels: &PixelArgs) -> Option<(Model, [usize; 2])> {
    let &[1, channels @ (1 | 3), height, width] = input.shape() else { return None };
    let values_of = |colour: [u8; 3]| {
        let mut file = std::io::Cursor::new(Vec::new());
        image::RgbImage::from_pixel(width as u32, height as u32, image::Rgb(colour))
            .write_to(&mut file, image::ImageFormat::Png)
            .ok()?;
        let plain =
            pixels.decode(file.get_ref(), Path::new(sample::NAME), port, |it| [it.height(), it.width()]).ok()?;
        (plain.shape() == input.shape())
            .then(|| plain.data().iter().step_by(height * width).copied().collect::<Vec<_>>())
    };
    let (black, primaries) =
        (values_of([0; 3])?, [values_of([255, 0, 0])?, values_of([0, 255, 0])?, values_of([0, 0, 255])?]);
    let weights =
        (0..channels).flat_map(|channel| primaries.each_ref().map(|primary| primary[channel] - black[channel]));
    let weights = Tensor::new([channels, 3, 1, 1], weights.collect()).ok()?;
    Some((Model::conv(Conv::new(weights).bias(Tensor::new([channels], black).ok()?)), [height, width]))
}

/// A port's tensor, and words for where it came from.
fn input(port: &Port, file: Option<PathBuf>, args: &Args) -> Result<(Tensor, String)> {
    let (pixels, size) = (&args.pixels, if args.live { size::<LIVE_PICTURE_SIDE> } else { size::<PICTURE_SIDE> });
    let Some(file) = file else {
        let photograph = pixels.decode(sample::PHOTOGRAPH, Path::new(sample::NAME), port, size);
        return Ok((photograph.map_err(|error| usage(error.root_cause().to_string()))?, "a photograph".into()));
    };
    let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
    Ok((pixels.decode(&bytes, &file, port, size)?, sample::name(&file)))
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
