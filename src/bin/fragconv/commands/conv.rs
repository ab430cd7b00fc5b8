//! `fragconv conv`.

use std::path::PathBuf;

use anyhow::Result;
use fragconv::{Activation, Conv, Model};

use crate::files::{npy, output};
use crate::jobs::engine::EngineArgs;
use crate::support::errors::usage;

/// Run one convolution layer on a .npy tensor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fragconv conv -i x.npy --weights w.npy --bias b.npy --relu -o y.npy")]
pub struct Args {
    /// The input: batch, channels, height, width
    #[arg(short, long, value_name = "FILE")]
    input: PathBuf,

    /// Where the result goes, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The kernels: output channels, input channels per group, height, width
    #[arg(long, value_name = "FILE")]
    weights: PathBuf,

    /// One value for each output channel
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,

    /// Turn negative results into zero
    #[arg(long)]
    relu: bool,

    /// The step between outputs: N, or Y,X
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1")]
    stride: Vec<usize>,

    /// Zeros around the input: N, or Y,X, or TOP,LEFT,BOTTOM,RIGHT [default: as many as keep the size]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pad: Vec<usize>,

    /// The step between taps: N, or Y,X
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1")]
    dilation: Vec<usize>,

    /// Split the channels into groups that do not mix
    #[arg(long, value_name = "N", default_value = "1")]
    groups: std::num::NonZeroUsize,

    #[command(flatten)]
    engine: EngineArgs,
}

/// Repeats the numbers of a flag to fill an array.
fn repeated<const N: usize>(flag: &str, values: &[usize], least: usize) -> Result<[usize; N]> {
    if !N.is_multiple_of(values.len()) || values.iter().any(|&value| value < least) {
        let counts = if N == 2 { "1 or 2" } else { "1, 2 or 4" };
        return Err(usage(format!("--{flag} takes {counts} numbers of at least {least}, not {values:?}")));
    }
    Ok(std::array::from_fn(|index| values[index % values.len()]))
}

pub fn run(args: Args) -> Result<()> {
    let (stride, dilation) = (repeated("stride", &args.stride, 1)?, repeated("dilation", &args.dilation, 1)?);
    let pads = (!args.pad.is_empty()).then(|| repeated("pad", &args.pad, 0)).transpose()?;
    output::check_not_terminal(&args.output)?;
    output::check_writable(&args.output)?;
    let layer = Conv::new(npy::load(&args.weights)?).stride(stride).dilation(dilation).groups(args.groups.get());
    let layer = pads.into_iter().fold(layer, Conv::pads);
    let layer = args.bias.as_deref().map(npy::load).transpose()?.into_iter().fold(layer, Conv::bias);
    let layer = layer.activation(if args.relu { Activation::Relu } else { Activation::Linear });
    let input = npy::load(&args.input)?;
    let outputs = args.engine.open()?.session(&Model::conv(layer))?.run(&[input])?;
    npy::save(&args.output, &outputs[0])
}
