//! The arguments of `fragconv run`.

use std::path::PathBuf;

use crate::jobs::engine::EngineArgs;
use crate::jobs::fit::FitArgs;
use crate::jobs::mask::MaskArgs;
use crate::jobs::pixels::PixelArgs;
use crate::jobs::summary::SummaryArgs;
use crate::jobs::video::VideoArgs;
use crate::support::values::{finite, named};

/// Run an ONNX model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv run model.onnx -i x.npy -o y.npy
  fragconv run detect.onnx -i photo.jpg --size 640x640 --fit pad -o boxes.npy
  fragconv run segment.onnx -i photo.jpg -o person.png --cutout
  fragconv run segment.onnx -i call.mp4 -o private.mp4 --background blur
  fragconv run matte.onnx -i frames/ -o alpha='out/{}.png' --feedback state_out=state_in
  fragconv run resnet18.onnx -i cat.png --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels labels.txt")]
pub struct Args {
    /// The ONNX file
    pub model: PathBuf,

    /// More files for the last -i, as a shell's wildcard gives them
    #[arg(value_name = "FILE", requires = "inputs")]
    pub more: Vec<PathBuf>,

    /// A .npy file, a picture or a video for each of the model's inputs, in order or as NAME=FILE. A folder, several files or
    /// `-` run the model on each in turn
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,

    /// A .npy file, a picture or a video for each output that is wanted, in order or as NAME=FILE, where NAME may be any tensor.
    /// For several inputs or frames: a folder, a name with {} in it, or `-` [default: print a summary]
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,

    /// Make each run read, as the input IN, what the run before it gave as OUT. The first reads IN's file, or zeros
    #[arg(long, value_name = "OUT=IN", value_parser = named::<String>)]
    pub feedback: Vec<(String, String)>,

    /// Fill an input with a number, or with a list of them, in place of a file
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, Vec<f32>)>,

    /// The quality of a video that is written [default: 85]
    #[arg(long, value_name = "1-100", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub quality: Option<u8>,

    /// Write each array in the type that the model declares, and not as float32
    #[arg(long)]
    pub keep_types: bool,

    #[command(flatten)]
    pub pixels: PixelArgs,

    #[command(flatten)]
    pub fit: FitArgs,

    #[command(flatten)]
    pub mask: MaskArgs,

    #[command(flatten)]
    pub video: VideoArgs,

    #[command(flatten)]
    pub summary: SummaryArgs,

    #[command(flatten)]
    pub engine: EngineArgs,
}

fn setting(text: &str) -> Result<(String, Vec<f32>), &'static str> {
    let setting = text.rsplit_once('=').and_then(|(name, list)| {
        Some((name.into(), list.split(',').map(|number| finite(number).ok()).collect::<Option<_>>()?))
    });
    setting.ok_or("give a name and a number or a list, as in ratio=0.25 or size=480,640")
}
