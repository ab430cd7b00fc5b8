//! Saved results from several machines or drivers, side by side.

use anyhow::Result;
use minijinja::context;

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
        format!("{}{software}; {}, {}", line.renderer, line.optimize, line.precision)
    };
    distinct(file.lines.iter(), describe).join(" and ")
}

fn table(saved: &[Saved], name: &str) -> Table {
    // If a file has a workload twice, the later result counts.
    let find = |file: &'_ Saved, engine: &str| {
        file.lines.iter().rposition(|line| workload(line) == name && line.engine == engine)
    };
    let time =
        |line: &Line| Some(Spread { low: line.spread_ms?[0], median: line.median_ms?, high: line.spread_ms?[1] });
    let engines = distinct(saved.iter().flat_map(|file| &file.lines).filter(|line| workload(line) == name), |line| {
        line.engine.clone()
    });
    let medians = engines.iter().map(|engine| {
        let cell = |file: &Saved| match find(file, engine).map(|at| &file.lines[at]) {
            Some(line) => line.median_ms.map_or_else(|| line.status.clone(), number),
            None => "-".to_owned(),
        };
        [engine.clone()].into_iter().chain(saved.iter().map(cell)).collect::<Vec<_>>()
    });
    let duel = |file: &Saved| {
        let [fragment, compute] = ["fragment", "compute"].map(|engine| time(&file.lines[find(file, engine)?]));
        let (fragment, compute) = (fragment?, compute?);
        Some(match fragment.against(&compute) {
            Standing::Faster => format!("fragment {}x", number(compute.median / fragment.median)),
            Standing::Slower => format!("compute {}x", number(fragment.median / compute.median)),
            Standing::Tied => "tie".to_owned(),
            Standing::Unclear => "too noisy".to_owned(),
        })
    };
    let duels = ["faster".to_owned()].into_iter().chain(saved.iter().map(|file| duel(file).unwrap_or("-".into())));
    Table::new(
        ["median ms"].into_iter().chain(saved.iter().map(|file| file.name.as_str())),
        medians.chain([duels.collect()]),
    )
}

fn tables(saved: &[Saved]) -> Vec<(String, Table)> {
    distinct(saved.iter().flat_map(|file| &file.lines), workload)
        .into_iter()
        .map(|name| (name.clone(), table(saved, &name)))
        .collect()
}

pub fn text(saved: &[Saved]) -> String {
    let sources = saved.iter().map(|file| printable(&format!("{}: {}", file.name, source(file))) + "\n");
    let tables = tables(saved)
        .into_iter()
        .map(|(name, table)| format!("\n{}\n{}", printable(&name), terminal::aligned(&table, "  ")));
    sources.chain(tables).collect()
}

pub fn page(saved: &[Saved]) -> Result<String> {
    let sources: Vec<_> = saved.iter().map(|file| (&file.name, source(file))).collect();
    html::render(include_str!("compare.html"), context! { sources, tables => tables(saved) })
}
