//! `fragconv export`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use fragconv::Options;
use fragconv::export::MpvShader;
use fragconv::imaging::{PictureInfo, Pipeline};

use crate::files::{model_file, output};
use crate::jobs::chain::{NetworkArgs, chain_of};

/// `--vo=gpu` keeps 256 programs, its own among them. With more it compiles them all again for each frame.
const CACHED_PASSES: usize = 240;

/// Write a picture network as a shader for a video player
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fragconv export --to mpv -o upscale.glsl
  fragconv export --fast --denoise medium --to mpv -o dvd.glsl
  fragconv export denoise.onnx --to mpv -o denoise.glsl
  mpv --glsl-shader=upscale.glsl film.mkv")]
pub struct Args {
    /// Any picture-to-picture network [default: the built-in one]
    #[arg(value_name = "M.onnx")]
    model: Option<PathBuf>,

    /// The player
    #[arg(long, value_parser = ["mpv"])]
    to: String,

    /// The shader's file, or - for stdout
    #[arg(short, long, value_name = "S.glsl")]
    output: PathBuf,

    /// Enlarge even if the window is no larger than the video
    #[arg(long)]
    always: bool,

    #[command(flatten)]
    network: NetworkArgs,
}

pub fn run(args: &Args) -> Result<()> {
    output::check_distinct(&args.model, [&args.output])?;
    output::check_writable(&args.output)?;
    let chain = chain_of(args.model.as_slice(), &args.network.options())?;
    let mut pipeline = Pipeline::new(&chain, None, &Options::new())?;
    let (effect, _) = pipeline.prepare([1, 1], &PictureInfo::default())?.0.first();
    let name = || args.model.as_deref().unwrap_or(model_file::BUILT_IN.as_ref()).display().to_string();
    let shader = MpvShader::new(effect).with_context(name)?;
    let shader = if args.always { shader.always() } else { shader };
    let text = shader.text()?;
    output::write_whole(&args.output, |file| Ok(file.write_all(text.as_bytes())?))?;
    describe(&shader);
    Ok(())
}

fn describe(shader: &MpvShader) {
    let (passes, multiply_adds, drift) = (shader.passes(), shader.multiply_adds(), shader.drift());
    let gigaflops = 2.0 * multiply_adds as f64 * 1920.0 * 1080.0 * 24.0 / 1e9;
    log::info!(
        "{passes} passes on the {}, {multiply_adds} multiply-adds a pixel. 1080p at 24 frames a second needs \
         {gigaflops:.0} GFLOP/s",
        if shader.hooks_luma() { "luma" } else { "RGB picture" }
    );
    let advice = "Play it with --vo=gpu --fbo-format=rgba32f";
    if drift.is_infinite() {
        log::warn!("on a trial picture, the model overflows the 16-bit floats that mpv stores. {advice}");
    } else if drift > 1.0 {
        log::warn!(
            "on a trial picture, the 16-bit floats that mpv stores move the result by {drift:.1} levels in 255. {advice}"
        );
    }
    if passes > CACHED_PASSES {
        log::warn!("--vo=gpu would compile so many passes anew for each frame. Play it with --vo=gpu-next");
    }
}
