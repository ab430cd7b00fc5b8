//! The report as one page, with no script and nothing to fetch.

use anyhow::Result;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use super::results::{Heat, Report};
use super::verdict::{Duel, verdict};
use super::{charts, tables};

pub fn render(page: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    // Names of files and nodes are the user's text, and must stay text.
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_template("page.css", include_str!("page.css"))?;
    environment.add_template("page.html", page)?;

    Ok(environment.get_template("page.html")?.render(values)?)
}

pub fn page(report: &Report) -> Result<String> {
    let heat = |heat: &Heat| {
        context! {
            name => heat.label(),
            about => tables::about(heat),
            bars => charts::bars(heat),
            ticks => charts::speed_ticks(heat),
            tables => tables::of_heat(heat, report.per_layer),
        }
    };
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    render(
        include_str!("page.html"),
        context! {
            version => env!("CARGO_PKG_VERSION"),
            arguments => arguments.collect::<Vec<_>>(),
            verdict => verdict(report),
            renderer => report.driver.as_ref().map(|driver| &driver.renderer),
            software => report.is_software(),
            faults => report.rows().filter(|row| row.is_fault()).count(),
            facts => tables::facts(report),
            duel => Duel::of(report).filter(|duel| duel.rounds.len() > 1).as_ref().map(charts::duel),
            sweep => charts::sweep(report),
            heats => report.heats.iter().map(heat).collect::<Vec<_>>(),
            per_layer => report.per_layer,
        },
    )
}
