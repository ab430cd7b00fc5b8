//! The `fragconv` command. Results go to stdout or files, and all else to stderr.

mod commands;
mod files;
mod jobs;
mod pages;
mod support;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use log::{Level, LevelFilter};

#[cfg(feature = "viewer")]
use crate::commands::view;
use crate::commands::{bench, completions, conv, explain, export, filter, info, run, selftest, shader, upscale};
use crate::files::output;
use crate::support::errors::{is_usage, told};
use crate::support::progress;
use crate::support::text::{LINES, printable, printable_lines};

/// Runs convolution layers and whole trained networks on plain OpenGL 3.x, by drawing.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Say more: timings, and with -vv the generated shaders
    #[arg(short, long, global = true, display_order = 100, action = ArgAction::Count)]
    verbose: u8,

    /// Print nothing but errors
    #[arg(short, long, global = true, display_order = 100, conflicts_with = "verbose")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Upscale(upscale::Args),
    Filter(filter::Args),
    Conv(conv::Args),
    Run(run::Args),
    Shader(shader::Args),
    Export(export::Args),
    Bench(bench::Args),
    Explain(explain::Args),
    #[cfg(feature = "viewer")]
    View(view::Args),
    Info(info::Args),
    Selftest(selftest::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    #[cfg(unix)]
    support::signals::prepare_for_limits(output::delete_unfinished);
    let cli = Cli::try_parse().unwrap_or_else(|error| refuse(&error));
    start_log(&cli);
    let result = match cli.command {
        Command::Upscale(args) => upscale::run(args),
        Command::Filter(args) => filter::run(args),
        Command::Conv(args) => conv::run(args),
        Command::Run(args) => run::run(args),
        Command::Shader(args) => shader::run(args),
        Command::Export(args) => export::run(&args),
        Command::Bench(args) => bench::run(args),
        Command::Explain(args) => explain::run(args),
        #[cfg(feature = "viewer")]
        Command::View(args) => view::run(args),
        Command::Info(args) => info::run(args),
        Command::Selftest(args) => selftest::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads our output has seen enough.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let status = if is_usage(&error) { 2 } else { 1 };
            log::error!("{}", told(error));
            ExitCode::from(status)
        }
    }
}

/// clap quotes the wrong word as it is, so it is asked again about the printable words.
fn refuse(error: &clap::Error) -> ! {
    let words = std::env::args_os().map(|word| printable(&word.to_string_lossy()));
    Cli::try_parse_from(words).err().as_ref().unwrap_or(error).exit()
}

fn start_log(cli: &Cli) {
    let level = match (cli.quiet, cli.verbose) {
        (true, _) => LevelFilter::Error,
        (_, 0) => LevelFilter::Info,
        (_, 1) => LevelFilter::Debug,
        _ => LevelFilter::Trace,
    };
    env_logger::Builder::new()
        .target(env_logger::Target::Pipe(Box::new(progress::AboveBars)))
        .filter_module("fragconv", level)
        .format(|out, record| {
            let text = record.args().to_string();
            // `told` has dealt with an error's names, and a trace is a shader.
            let has_lines = matches!(record.level(), Level::Error | Level::Trace) || record.target() == LINES;
            let text = if has_lines { printable_lines(&text, "\n") } else { printable(&text) };
            match record.level() {
                Level::Error => writeln!(out, "error: {text}"),
                Level::Warn => writeln!(out, "warning: {text}"),
                Level::Info => writeln!(out, "note: {text}"),
                Level::Debug | Level::Trace => writeln!(out, "{text}"),
            }
        })
        .init();
}

// A laptop with two GPUs gives the fast one to a program that exports these. Rust exports nothing from a program.
#[cfg(all(windows, target_arch = "x86_64"))]
std::arch::global_asm!(
    ".data",
    ".globl NvOptimusEnablement, AmdPowerXpressRequestHighPerformance",
    ".balign 4",
    "NvOptimusEnablement: .long 1",
    "AmdPowerXpressRequestHighPerformance: .long 1",
    ".section .drectve, \"yn\"",
    ".ascii \" -export:NvOptimusEnablement,data -export:AmdPowerXpressRequestHighPerformance,data\"",
    ".text",
);
