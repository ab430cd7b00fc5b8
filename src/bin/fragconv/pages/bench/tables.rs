//! The figures as tables of text, which the terminal and the page both show.

use fragconv::timing::LayerTiming;
use serde::Serialize;

use super::results::{Figures, Heat, Report, ceiling_gflops, gflops, milliseconds};
use super::stats::Standing;

const MISSING: &str = "-";

#[derive(Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub cells: Vec<String>,
    /// Stands in for the cells that are missing.
    pub remark: Option<String>,
}

impl Table {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>, lines: impl Iterator<Item = impl Into<Line>>) -> Self {
        Self { header: header.into_iter().map(str::to_owned).collect(), lines: lines.map(Into::into).collect() }
    }
}

impl From<Vec<String>> for Line {
    fn from(cells: Vec<String>) -> Self {
        Self { cells, remark: None }
    }
}

/// Three digits, or more if they come before the point.
pub fn number(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ if value.is_finite() => format!("{value:.0}"),
        _ => MISSING.to_owned(),
    }
}

pub fn percent(share: Option<f64>) -> String {
    share.filter(|share| share.is_finite()).map_or(MISSING.to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

/// The driver and the settings, as labels and texts.
pub fn facts(report: &Report) -> Vec<(String, String)> {
    let Some(driver) = &report.driver else { return vec![("renderer".into(), "none; no shaders ran".into())] };
    let mut facts = vec![
        ("renderer".into(), driver.renderer.clone()),
        ("driver".into(), format!("{}, {}, used as {}", driver.vendor, driver.version, driver.level)),
        ("settings".into(), format!("--optimize {} --precision {}", report.optimize, report.precision)),
    ];
    facts.extend(driver.software.then(|| ("CPU".into(), report.cpu.clone())));
    facts.extend(report.ceilings().iter().map(|(kind, ceilings)| {
        let (rate, bandwidth) = (number(ceiling_gflops(ceilings)), number(ceilings.bytes_per_second / 1e9));
        (format!("{kind} ceilings"), format!("{rate} GFLOP/s of multiply-adds, {bandwidth} GB/s of texture copies"))
    }));
    facts.extend(report.timer().map(|timer| ("GPU times".into(), timer.into())));
    facts
}

pub fn about(heat: &Heat) -> String {
    format!("{}; {} million multiply-adds", heat.about, number(heat.multiply_adds as f64 / 1e6))
}

/// How an engine did against the fastest.
pub fn standing(heat: &Heat, figures: &Figures) -> String {
    let Some(best) = heat.best() else { return MISSING.to_owned() };
    let times = number(figures.warm.median / best.median);
    match best.against(&figures.warm) {
        Standing::Unclear => format!("{times}x slower?"),
        Standing::Faster => format!("{times}x slower"),
        _ if figures.warm != best => format!("tie, {times}x"),
        _ if heat.timed().count() > 1 => "fastest".to_owned(),
        _ => MISSING.to_owned(),
    }
}

pub fn spread(figures: &Figures) -> String {
    match figures.times.len() {
        1 => MISSING.to_owned(),
        _ => format!("{}-{}", number(figures.warm.low), number(figures.warm.high)),
    }
}

/// The tables of one workload.
pub fn of_heat(heat: &Heat, per_layer: bool) -> Vec<Table> {
    let tables = [Some(times(heat)), Some(phases(heat)), per_layer.then(|| layers(heat))];
    tables.into_iter().flatten().filter(|table| !table.lines.is_empty()).collect()
}

fn times(heat: &Heat) -> Table {
    let header =
        ["engine", "median ms", "spread", "runs", "vs best", "GFLOP/s", "GPU/ceiling", "first ms", "max error"];
    let lines = heat.rows.iter().map(|row| match &row.result {
        Ok(figures) => Line::from(vec![
            row.engine.to_string(),
            number(figures.warm.median),
            spread(figures),
            figures.times.len().to_string(),
            standing(heat, figures),
            number(gflops(heat.multiply_adds, figures.warm.median)),
            percent(heat.share_of_ceiling(figures)),
            number(figures.first_ms),
            if figures.max_error == 0.0 { "0".to_owned() } else { format!("{:.1e}", figures.max_error) },
        ]),
        Err(failure) => {
            Line { cells: vec![row.engine.to_string()], remark: Some(format!("{}: {failure}", row.status())) }
        }
    });
    Table::new(header, lines)
}

fn phases(heat: &Heat) -> Table {
    let times = ["engine", "compile ms", "upload", "GPU", "readback"];
    let counts = ["draws", "dispatches", "copies", "MB up", "written", "copied", "back"];
    let lines = heat.timed().filter_map(|(engine, figures)| {
        let (phases, counts) = (figures.phases.as_ref()?, &figures.counts);
        let bytes = [phases.uploaded_bytes, phases.written_bytes, phases.copied_bytes, phases.read_back_bytes];
        let mut cells = vec![engine.to_string(), compile(figures)];
        cells.extend([phases.upload, phases.gpu, phases.readback].map(|time| number(milliseconds(time))));
        cells.extend([counts.draws, counts.dispatches, counts.copies].map(|count| count.to_string()));
        cells.extend(bytes.map(|bytes| number(bytes as f64 / 1e6)));
        Some(cells)
    });
    Table::new(times.into_iter().chain(counts), lines)
}

/// The compile time is a difference between runs, so it is lost in their noise if it is smaller than that.
fn compile(figures: &Figures) -> String {
    let noise = (figures.warm.high - figures.warm.low).max(figures.warm.median / 10.0);
    if figures.compile_ms() < noise { format!("<{}", number(noise)) } else { number(figures.compile_ms()) }
}

fn layers(heat: &Heat) -> Table {
    let engines = heat.timed().filter_map(|(engine, figures)| Some((engine, figures.phases.as_ref()?)));
    let lines = engines.flat_map(|(engine, phases)| {
        phases.layers.iter().zip(1..).map(move |(layer, position): (&LayerTiming, usize)| {
            vec![
                format!("{engine} {position}: {}", layer.name),
                layer.operator.to_owned(),
                layer.passes.to_string(),
                number(milliseconds(layer.gpu)),
                percent(Some(layer.gpu.div_duration_f64(phases.gpu))),
                number(gflops(layer.multiply_adds, milliseconds(layer.gpu))),
            ]
        })
    });
    Table::new(["layer", "operator", "passes", "GPU ms", "share", "GFLOP/s"], lines)
}

/// Every workload's medians side by side.
pub fn summary(report: &Report) -> Table {
    let engines = report.engines().into_iter().map(|engine| engine.name());
    let lines = report.heats.iter().map(|heat| {
        let medians = heat.rows.iter().map(|row| match &row.result {
            Ok(figures) => number(figures.warm.median),
            Err(_) => row.status().to_owned(),
        });
        let leaders = heat.leaders().iter().map(|engine| engine.name()).collect::<Vec<_>>().join(" = ");
        [heat.label()].into_iter().chain(medians).chain([leaders]).collect::<Vec<_>>()
    });
    Table::new(["median ms"].into_iter().chain(engines).chain(["fastest"]), lines)
}
