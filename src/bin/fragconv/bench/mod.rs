//! `fragconv bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use fragconv::{Engine, Model, Session};
use serde_json::json;

use crate::engine::{DeviceArgs, choice};
use crate::npy;

/// Time a model on each engine
#[derive(clap::Args)]
pub struct Args {
    /// The ONNX file
    model: PathBuf,

    /// A .npy file for each of the model's inputs
    #[arg(short, long = "input", value_name = "FILE")]
    inputs: Vec<PathBuf>,

    /// An engine to time; repeatable
    #[arg(long = "engine", required = true, value_parser = choice(Engine::ALL, Engine::name))]
    engines: Vec<Engine>,

    /// Print one JSON object a line
    #[arg(long, required = true)]
    json: bool,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let inputs = args.inputs.iter().map(|path| npy::load(path)).collect::<Result<Vec<_>>>()?;
    let device = args.device.open()?;
    let milliseconds = |start: Instant| start.elapsed().as_secs_f64() * 1e3;
    for &engine in &args.engines {
        let start = Instant::now();
        let model = Model::load(&args.model)?;
        let mut session = Session::with_options(&device, &model, &args.device.options(engine))?;
        session.run(&inputs)?;
        let first_ms = milliseconds(start);
        let (mut outputs, mut times) = (session.run(&inputs)?, Vec::new());
        while times.len() < 5 || (times.iter().sum::<f64>() < 2000.0 && times.len() < 200) {
            let start = Instant::now();
            outputs = session.run(&inputs)?;
            times.push(milliseconds(start));
        }
        times.sort_by(f64::total_cmp);
        let expected = Session::on_cpu(&model).run(&inputs)?;
        let pairs = outputs.iter().zip(&expected).flat_map(|(got, want)| got.data().iter().zip(want.data()));
        let row = json!({
            "model": args.model.display().to_string(),
            "engine": engine.name(),
            "renderer": device.info().renderer,
            "median_ms": (times[times.len() / 2] + times[(times.len() - 1) / 2]) / 2.0,
            "min_ms": times[0],
            "first_ms": first_ms,
            "max_error": pairs.map(|(got, want)| (got - want).abs()).max_by(f32::total_cmp).unwrap_or(0.0),
        });
        writeln!(std::io::stdout(), "{row}")?;
    }
    Ok(())
}
