//! `fragconv selftest`.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::{Result, ensure};
use fragconv::{Assume, DeviceInfo, selftest};
use serde_json::json;

use crate::jobs::engine::{DriverArgs, choice};
use crate::support::errors::told;
use crate::support::progress;

/// Check every engine and shader on this driver against the CPU
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fragconv selftest\n  fragconv selftest --device 1 > report.txt")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    driver: DriverArgs,

    /// Shape shaders and textures for this kind of driver [default: the kind that it is]
    #[arg(long, value_name = "KIND", value_parser = choice(Assume::ALL, Assume::name))]
    assume: Option<Assume>,
}

/// A check's name, and why it failed.
type Outcome = (String, Option<String>);

pub fn run(args: &Args) -> Result<()> {
    let device = args.driver.open(args.assume)?;
    let checks = selftest::checks(&device)?;
    let bar = progress::bar(Some(checks.len() as u64), "checks");
    let outcome = |check: &selftest::Check| {
        log::debug!("{}", check.name());
        let failure = check.run().err().map(told);
        bar.inc(1);
        (check.name().to_owned(), failure)
    };
    let outcomes: Vec<Outcome> = checks.iter().map(outcome).collect();
    bar.finish_and_clear();

    let (info, failed) = (device.info(), outcomes.iter().filter(|(_, failure)| failure.is_some()).count());
    let system = format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH);
    let report = if args.json {
        let checks: Vec<_> = outcomes.iter().map(|(name, failure)| json!({"name": name, "failure": failure})).collect();
        let (version, passed) = (env!("CARGO_PKG_VERSION"), outcomes.len() - failed);
        format!(
            "{}\n",
            json!({"fragconv": version, "system": system, "driver": info, "passed": passed, "failed": failed, "checks": checks})
        )
    } else {
        text(&system, &info, &outcomes, failed)?
    };
    // A failure counts even if the reader has gone.
    let written = std::io::stdout().write_all(report.as_bytes());
    ensure!(failed == 0, "{failed} of {} checks failed", outcomes.len());
    Ok(written?)
}

fn text(system: &str, info: &DeviceInfo, outcomes: &[Outcome], failed: usize) -> Result<String> {
    let DeviceInfo {
        renderer, vendor, version, level, glsl, context, texture_size, array_layers, draw_buffers, ..
    } = info;
    let mut text = format!(
        "fragconv {}, {system}\n{renderer}\n{vendor}, {version}\n{level}, GLSL {glsl}, through {context}, shaped for {}\n\
         textures of {texture_size}, {array_layers} layers, {draw_buffers} draw buffers; {}\n",
        env!("CARGO_PKG_VERSION"),
        info.shaped_for,
        info.features.join(", ")
    );
    info.workarounds.iter().try_for_each(|workaround| writeln!(text, "workaround: {workaround}"))?;
    // One fault often fails many checks in the same words.
    let mut causes: Vec<(&String, Vec<&String>)> = Vec::new();
    for (name, failure) in outcomes.iter().filter_map(|(name, failure)| Some((name, failure.as_ref()?))) {
        match causes.iter_mut().find(|(known, _)| *known == failure) {
            Some((_, names)) => names.push(name),
            None => causes.push((failure, vec![name])),
        }
    }
    for (cause, names) in causes {
        writeln!(text, "\nFAILED: {cause}")?;
        names.iter().take(5).try_for_each(|name| writeln!(text, "  {name}"))?;
        if names.len() > 5 {
            writeln!(text, "  and {} more", names.len() - 5)?;
        }
    }
    writeln!(text, "\n{} passed, {failed} failed", outcomes.len() - failed)?;
    Ok(text)
}
