//! `fragconv shader`.

use std::fs::File;
use std::io::{Cursor, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fragconv::{ErrorKind, Kernel, Tensor};

use crate::files::picture::Format;
use crate::files::{npy, output, picture};
use crate::jobs::engine::DriverArgs;
use crate::jobs::pixels;
use crate::jobs::pixels::{Origin, PixelArgs, Values};
use crate::support::errors::usage;
use crate::support::values::{named, size};

/// More than the library accepts, so that it is the one to refuse.
const MAX_READ_BYTES: u64 = 4 << 20;

const HELP: &str = "\
The file is GLSL in the style of version 1.30; #version is optional. Each `uniform sampler2D NAME` is an input and
each `out float|vec2|vec3|vec4 NAME` an output. Row 0 of every file is where gl_FragCoord.y is 0.5.

Examples:
  fragconv shader invert.frag -i picture=in.png -o result=out.png
  fragconv shader heat.frag -i now=start.npy -o next=end.npy --set rate=0.2 --feedback next=now --iterations 100";

/// Run a fragment shader of your own on pictures and arrays
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// The GLSL file
    shader: PathBuf,

    /// An input: a picture, or a .npy file of HxW or CxHxW with C up to 4
    #[arg(short, long = "input", value_name = "NAME=FILE", value_parser = named::<PathBuf>)]
    inputs: Vec<(String, PathBuf)>,

    /// An output to save: a picture, or a .npy file of HxW for a float and CxHxW for a vector
    #[arg(short, long = "output", value_name = "NAME=FILE", value_parser = named::<PathBuf>, required = true)]
    outputs: Vec<(String, PathBuf)>,

    /// A uniform's value, with commas between the numbers of a vector, a matrix or an array
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, Vec<f64>)>,

    /// Make each draw read, as the input IN, what the draw before it wrote to OUT
    #[arg(long, value_name = "OUT=IN", value_parser = named::<String>)]
    feedback: Vec<(String, String)>,

    /// How many times to draw; the last draw's outputs are saved
    #[arg(long, value_name = "N", default_value = "1")]
    iterations: NonZeroUsize,

    /// The size of the outputs [default: that of the first -i]
    #[arg(long, value_name = "WxH", value_parser = size::<{ u32::MAX }>)]
    size: Option<[usize; 2]>,

    #[command(flatten)]
    driver: DriverArgs,
}

/// Takes a value as GLSL would write it too: `true`, `0.5f`, `vec2(1, 2)`.
fn setting(text: &str) -> Result<(String, Vec<f64>), String> {
    let (name, value) = named::<String>(text)?;
    let list =
        value.strip_suffix([')', ']']).and_then(|value| value.split_once(['(', '['])).map_or(&*value, |(_, list)| list);
    let number = |word: &str| match word {
        "true" => Ok(1.0),
        "false" => Ok(0.0),
        _ => (word.parse().or_else(|_| word.trim_end_matches(['f', 'u']).parse()))
            .map_err(|_| format!("{word:?} is not a number, true or false")),
    };
    Ok((name, list.split([',', ' ']).filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>()?))
}

/// For calls whose only invalid arguments come from the command line.
fn blame_call(error: fragconv::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::Invalid { usage(error.to_string()) } else { error.into() }
}

pub fn run(args: Args) -> Result<()> {
    let files = |named: &[(String, PathBuf)]| named.iter().map(|(_, file)| file.clone()).collect::<Vec<_>>();
    output::check_distinct(files(&args.inputs).iter().chain([&args.shader]), &files(&args.outputs))?;
    args.outputs.iter().try_for_each(|(_, file)| output::check_not_terminal(file).and(output::check_writable(file)))?;

    let in_file = || args.shader.display().to_string();
    let mut bytes = Vec::new();
    File::open(&args.shader)
        .and_then(|file| file.take(MAX_READ_BYTES).read_to_end(&mut bytes))
        .with_context(in_file)?;
    let device = args.driver.open(None)?;
    let mut kernel = Kernel::new(&device, &encoding_rs::UTF_8.decode(&bytes).0).with_context(in_file)?;
    configure(&mut kernel, &args)?;

    let (mut size, mut origin) = (args.size, None);
    for (name, file) in &args.inputs {
        let in_file = || file.display().to_string();
        let (tensor, from) = load(file).with_context(in_file)?;
        kernel.set_input(name, &tensor).with_context(in_file)?;
        let &[.., height, width] = tensor.shape() else { unreachable!("the kernel took it as an input") };
        let [wanted_width, wanted_height] = *size.get_or_insert([width, height]);
        if args.size.is_none() && [width, height] != [wanted_width, wanted_height] {
            log::info!(
                "{name} is {width}x{height}; the outputs are {wanted_width}x{wanted_height}, like the first input"
            );
        }
        origin = origin.or(from);
    }
    let [width, height] = size.ok_or_else(|| usage("give an input with -i, or the outputs' size with --size"))?;
    kernel.set_size(width, height)?;
    kernel.run(args.iterations.get()).map_err(blame_call)?;

    let results = args.outputs.iter().map(|(name, _)| kernel.read(name)).collect::<Result<Vec<_>, _>>()?;
    args.outputs.iter().zip(results).try_for_each(|((_, file), result)| save(file, result, origin.as_ref()))
}

/// Holds every name to the shader's before any file is read, and sets what needs no file.
fn configure(kernel: &mut Kernel, args: &Args) -> Result<()> {
    let inputs: Vec<_> = args.inputs.iter().map(|(name, _)| name.as_str()).collect();
    let uniforms: Vec<_> = args.settings.iter().map(|(name, _)| name.as_str()).collect();
    let outputs: Vec<_> = args.outputs.iter().map(|(name, _)| name.as_str()).collect();
    for (kind, given, known) in
        [("input", &inputs, kernel.inputs().collect::<Vec<_>>()), ("output", &outputs, kernel.outputs().collect())]
    {
        if let Some(name) = given.iter().find(|name| !known.contains(name)) {
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return Err(usage(format!("the kernel has no {kind} named {name:?}; it has {known}")));
        }
    }
    for (kind, given) in [("input", &inputs), ("uniform", &uniforms)] {
        if let Some(at) = (0..given.len()).find(|&at| given[..at].contains(&given[at])) {
            return Err(usage(format!("the {kind} {:?} is given twice", given[at])));
        }
    }
    args.settings.iter().try_for_each(|(name, values)| kernel.set_uniform(name, values)).map_err(blame_call)?;
    args.feedback.iter().try_for_each(|(output, input)| kernel.feed_back(output, input)).map_err(blame_call)?;
    for name in kernel.uniforms().filter(|name| !uniforms.contains(name)) {
        log::info!("the uniform {name} has no --set, so it is zero or what the file makes it");
    }
    if args.iterations.get() > 1 && args.feedback.is_empty() {
        log::warn!("without --feedback, every iteration draws the same");
    }
    Ok(())
}

/// A picture becomes red, green, blue and alpha from 0 to 1, whatever channels its file has.
fn load(path: &Path) -> Result<(Tensor, Option<Origin>)> {
    let bytes = std::fs::read(path)?;
    if pixels::is_array(path, &bytes) {
        return Ok((npy::decode(&bytes)?, None));
    }
    let photo = picture::decode(Cursor::new(bytes), &path.display().to_string())?;
    let (samples, channels) = (picture::floats(&photo.picture), photo.picture.channels());
    let planes = [&[0, 0, 0][..], &[0, 0, 0, 1], &[0, 1, 2], &[0, 1, 2, 3]][channels - 1];
    let values = planes.iter().flat_map(|&channel| samples[channel..].iter().step_by(channels).copied()).collect();
    let tensor = Tensor::new([planes.len(), photo.picture.height(), photo.picture.width()], values)?;
    Ok((tensor, Some(Origin::planar(photo))))
}

fn save(path: &Path, mut tensor: Tensor, origin: Option<&Origin>) -> Result<()> {
    if Format::of_path(path).is_none() {
        return npy::save(path, &tensor);
    }
    // In a picture, two channels would be grey and alpha.
    if let [2, height, width] = *tensor.shape() {
        tensor = Tensor::new([3, height, width], [tensor.data(), &vec![0.0; height * width]].concat())?;
    }
    let values = PixelArgs::default().values_of(&tensor, origin).with_context(|| path.display().to_string())?;
    // A shader that makes one channel of three makes a map.
    let is_map = values.channels < 3 && origin.is_some_and(|origin| origin.layout.channels >= 3);
    Values { is_map, ..values }.save(path, origin)
}
