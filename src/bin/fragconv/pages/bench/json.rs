//! The report as one JSON object a line. Every line has every field, which is `null` where there is no figure.

use fragconv::timing::{LayerTiming, Timing};
use serde_json::{Value, json};

use super::results::{Failure, Heat, Report, Row, ceiling_gflops, gflops, milliseconds};

pub fn heat(report: &Report, heat: &Heat) -> String {
    heat.rows.iter().map(|row| format!("{}\n", line(report, heat, row))).collect()
}

fn line(report: &Report, heat: &Heat, row: &Row) -> Value {
    let (driver, figures) = (report.driver.as_ref(), row.result.as_ref().ok());
    let phases = figures.and_then(|figures| figures.phases.as_ref());
    let ceilings = figures.and_then(|figures| figures.ceilings);
    let counts = figures.map(|figures| &figures.counts);
    let max_error = match row.result {
        Err(Failure::Wrong { error, .. }) => Some(error),
        _ => figures.map(|figures| figures.max_error),
    };
    let layers = |phases: &Timing| phases.layers.iter().map(layer).collect::<Vec<_>>();
    let fields = [
        ("model", json!(heat.name)),
        ("engine", json!(row.engine.name())),
        ("status", json!(row.status())),
        ("reason", json!(row.result.as_ref().err().map(Failure::to_string))),
        ("renderer", json!(driver.map_or("none", |driver| &driver.renderer))),
        ("software", json!(driver.map(|driver| driver.software))),
        ("cpu", json!(report.cpu)),
        ("level", json!(driver.map(|driver| &driver.level))),
        ("optimize", json!(report.optimize.name())),
        ("precision", json!(report.precision.name())),
        ("sweep", json!(heat.point.map(|(axis, value)| json!({"axis": axis.name(), "value": value})))),
        ("input_shapes", json!(heat.input_shapes)),
        ("multiply_adds", json!(heat.multiply_adds)),
        ("max_error", json!(max_error)),
        ("median_ms", json!(figures.map(|figures| figures.warm.median))),
        ("spread_ms", json!(figures.map(|figures| [figures.warm.low, figures.warm.high]))),
        ("min_ms", json!(figures.and_then(|figures| figures.times.iter().copied().reduce(f64::min)))),
        ("runs", json!(figures.map(|figures| figures.times.len()))),
        ("fastest", json!(figures.map(|_| heat.leaders().contains(&row.engine)))),
        ("gflops", json!(figures.map(|figures| gflops(heat.multiply_adds, figures.warm.median)))),
        ("first_ms", json!(figures.map(|figures| figures.first_ms))),
        ("load_ms", json!(figures.map(|figures| figures.load_ms))),
        ("compile_ms", json!(phases.and(figures).map(|figures| figures.compile_ms()))),
        ("upload_ms", json!(phases.map(|phases| milliseconds(phases.upload)))),
        ("gpu_ms", json!(phases.map(|phases| milliseconds(phases.gpu)))),
        ("readback_ms", json!(phases.map(|phases| milliseconds(phases.readback)))),
        ("timer_queries", json!(phases.map(|phases| phases.timer_queries))),
        ("ceiling_gflops", json!(ceilings.as_ref().map(ceiling_gflops))),
        ("ceiling_gb_per_s", json!(ceilings.map(|ceilings| ceilings.bytes_per_second / 1e9))),
        ("tiles", json!(counts.map(|counts| counts.tiles))),
        ("draws", json!(counts.map(|counts| counts.draws))),
        ("dispatches", json!(counts.map(|counts| counts.dispatches))),
        ("copies", json!(counts.map(|counts| counts.copies))),
        ("uploaded_bytes", json!(phases.map(|phases| phases.uploaded_bytes))),
        ("written_bytes", json!(phases.map(|phases| phases.written_bytes))),
        ("copied_bytes", json!(phases.map(|phases| phases.copied_bytes))),
        ("read_back_bytes", json!(phases.map(|phases| phases.read_back_bytes))),
        ("layers", json!(phases.filter(|_| report.per_layer).map(layers))),
    ];
    fields.into_iter().collect()
}

fn layer(layer: &LayerTiming) -> Value {
    json!({
        "name": layer.name,
        "operator": layer.operator,
        "multiply_adds": layer.multiply_adds,
        "passes": layer.passes,
        "gpu_ms": milliseconds(layer.gpu),
    })
}
