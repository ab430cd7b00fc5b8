//! Saved results from several machines or drivers, side by side.

use anyhow::Result;
use minijinja::context;
use serde::Serialize;

use super::stats::{Spread, Standing};
use super::tables::{Table, number};
use super::{html, terminal};
use crate::files::results::{Line, Saved};
use crate::support::text::printable;

/// The same name with other shapes is other work.
fn workload(line: &Line) -> String {
    let shapes = line.input_shapes.iter().map(|shape| shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x"));
    format!("{} on {}", line.model, shapes.collect::<Vec<_>>().join(", "))
}

/// Each distinct value, in the order in which it first appears.
fn distinct<'a>(lines: impl Iterator<Item = &'a Line>, of: impl Fn(&Line) -> String) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    lines.map(of).filter(|value| seen.insert(value.clone())).collect()
}

fn source(file: &Saved) -> String {
    let describe = |line: &Line| {
        let cpu = line.cpu.as_deref().unwrap_or("a CPU that was not recorded");
        let software = if line.software == Some(true) { format!(", in software on {cpu}") } else { String::new() };
        let level = line.level.as_ref().map(|level| format!("{level} on ")).unwrap_or_default();
        format!("{level}{}{software}; {}, {}", line.renderer, line.optimize, line.precision)
    };
    distinct(file.lines.iter(), describe).join(" and ")
}

/// One workload in every file.
#[derive(Serialize)]
struct Workload {
    name: String,
    /// Each later file against the first, both on their fastest engines.
    verdicts: Vec<String>,
    table: Table,
    /// Why results are missing.
    notes: Vec<String>,
}

fn time(line: &Line) -> Option<Spread> {
    Some(Spread { low: line.spread_ms?[0], median: line.median_ms?, high: line.spread_ms?[1] })
}

/// How `own` did against `other`, as in `4.90x faster`.
fn ratio(own: f64, other: f64) -> String {
    match number((own / other).max(other / own)) {
        times if times == "1.00" => "as fast".to_owned(),
        times => format!("{times}x {}", if own < other { "faster" } else { "slower" }),
    }
}

fn duel(fragment: Spread, compute: Spread) -> String {
    let lead = number((fragment.median / compute.median).max(compute.median / fragment.median));
    match fragment.against(&compute) {
        Standing::Faster => format!("fragment by {lead}x"),
        Standing::Slower => format!("compute by {lead}x"),
        Standing::Tied => format!("tie, {lead}x"),
        Standing::Unclear => format!("too noisy, {lead}x"),
    }
}

fn side_by_side(saved: &[Saved], name: String) -> Workload {
    let lines = || saved.iter().flat_map(|file| &file.lines).filter(|line| workload(line) == name);
    let engines = distinct(lines(), |line| line.engine.clone());
    // If a file has a workload twice, the later result counts.
    let find = |file: usize, engine: &str| {
        saved[file].lines.iter().rfind(|line| workload(line) == name && line.engine == engine)
    };
    let median = |file: usize, engine: &str| find(file, engine)?.median_ms;
    let (files, missing) = (0..saved.len(), || "-".to_owned());

    let mut rows = Vec::new();
    for engine in &engines {
        let cell = |line: &Line| line.median_ms.map_or_else(|| line.status.clone(), number);
        let cells = files.clone().map(|file| find(file, engine).map_or_else(missing, cell));
        let against = |file| Some(ratio(median(file, engine)?, median(0, engine)?));
        let ratios = files.clone().skip(1).map(|file| against(file).unwrap_or_else(missing));
        rows.push([engine.clone()].into_iter().chain(cells).chain(ratios).collect::<Vec<_>>());
    }
    let duels: Vec<_> =
        files.clone().map(|file| Some(duel(time(find(file, "fragment")?)?, time(find(file, "compute")?)?))).collect();
    if duels.iter().any(Option::is_some) {
        let cells = duels.into_iter().map(|duel| duel.unwrap_or_else(missing));
        rows.push(
            ["which engine?".to_owned()]
                .into_iter()
                .chain(cells)
                .chain(files.clone().skip(1).map(|_| missing()))
                .collect(),
        );
    }

    let best = |file| {
        engines.iter().filter_map(|engine| Some((median(file, engine)?, engine))).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let verdict = |file: usize| {
        let ((own, engine), (first, its_engine)) = (best(file)?, best(0)?);
        let (name, ratio) = (&saved[file].name, ratio(own, first));
        let link = if ratio.starts_with("as") { "as" } else { "than" };
        Some(format!("{name} ({engine}) is {ratio} {link} {} ({its_engine})", saved[0].name))
    };
    let note = |(file, engine): (usize, &String)| {
        let line = find(file, engine).filter(|line| line.median_ms.is_none())?;
        Some(format!("{engine} in {}, {}: {}", saved[file].name, line.status, line.reason.as_deref()?))
    };
    let names = saved.iter().map(|file| file.name.clone());
    let header: Vec<_> = names.chain(saved.iter().skip(1).map(|file| format!("{} is", file.name))).collect();
    Workload {
        verdicts: files.clone().skip(1).filter_map(verdict).collect(),
        table: Table::new(["median ms"].into_iter().chain(header.iter().map(String::as_str)), rows.into_iter()),
        notes: files.flat_map(|file| engines.iter().map(move |engine| (file, engine))).filter_map(note).collect(),
        name: name.clone(),
    }
}

fn workloads(saved: &[Saved]) -> Vec<Workload> {
    let names = distinct(saved.iter().flat_map(|file| &file.lines), workload);
    names.into_iter().map(|name| side_by_side(saved, name)).collect()
}

pub fn text(saved: &[Saved]) -> String {
    let sources = saved.iter().map(|file| printable(&format!("{}: {}", file.name, source(file))) + "\n");
    let workloads = workloads(saved).into_iter().map(|Workload { name, verdicts, table, notes }| {
        let remarks: String =
            verdicts.iter().chain(&notes).map(|remark| format!("  {}\n", printable(remark))).collect();
        format!("\n{}\n{}{remarks}", printable(&name), terminal::aligned(&table, "  "))
    });
    sources.chain(workloads).collect()
}

pub fn page(saved: &[Saved]) -> Result<String> {
    let sources: Vec<_> = saved.iter().map(|file| (&file.name, source(file))).collect();
    html::render(include_str!("compare.html"), context! { sources, workloads => workloads(saved) })
}
