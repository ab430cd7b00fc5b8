//! The report as plain text.

use super::results::{Heat, Report};
use super::tables;
use super::tables::Table;
use super::verdict::verdict;
use crate::support::text::printable;

pub fn heat(heat: &Heat, per_layer: bool) -> String {
    let tables: Vec<_> = tables::of_heat(heat, per_layer).iter().map(|table| aligned(table, "  ")).collect();
    format!("{}: {}\n{}\n", printable(&heat.label()), printable(&tables::about(heat)), tables.join("\n"))
}

/// What follows the last workload.
pub fn ending(report: &Report) -> String {
    let mut text = String::new();
    if report.heats.len() > 1 {
        text += &(aligned(&tables::summary(report), "") + "\n");
    }
    text.extend(tables::facts(report).iter().map(|(label, fact)| format!("{label:19}{fact}\n")));
    if report.is_software() {
        text += "This is a software renderer: shaders ran on the CPU, so these figures say nothing about any GPU.\n";
    }
    text + &format!("\nVerdict: {}.\n", printable(&verdict(report)))
}

/// The first column is set to the left, and the others to the right.
pub fn aligned(table: &Table, indent: &str) -> String {
    let lines = table.lines.iter().map(|line| (&line.cells, line.remark.as_deref()));
    let lines = [(&table.header, None)].into_iter().chain(lines);
    let lines: Vec<_> =
        lines.map(|(cells, remark)| (cells.iter().map(|cell| printable(cell)).collect::<Vec<_>>(), remark)).collect();
    let width = |column| {
        lines.iter().filter_map(|(cells, _)| cells.get(column)).map(|cell: &String| cell.chars().count()).max()
    };
    let widths: Vec<_> = (0..table.header.len()).filter_map(width).collect();
    let render = |(cells, remark): &(Vec<String>, Option<&str>)| {
        let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
            0 => format!("{cell:width$}"),
            _ => format!("{cell:>width$}"),
        });
        let line = padded.chain(remark.map(printable)).collect::<Vec<_>>().join("  ");
        format!("{indent}{}\n", line.trim_end())
    };
    lines.iter().map(render).collect()
}
