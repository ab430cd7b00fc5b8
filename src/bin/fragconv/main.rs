//! The `fragconv` command. Results go to stdout or files, and all else to stderr.

mod batch;
mod bench;
mod completions;
mod conv;
mod engine;
mod explain;
mod filter;
mod heat_map;
mod info;
mod kernel_file;
mod npy;
mod output;
mod overlap;
mod picture;
mod pixels;
mod progress;
mod run;
mod sample;
mod shader;
mod summary;
mod upscale;
mod video;
#[cfg(feature = "viewer")]
mod view;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use log::{Level, LevelFilter};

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
    Bench(bench::Args),
    Explain(explain::Args),
    #[cfg(feature = "viewer")]
    View(view::Args),
    Info(info::Args),
    Completions(completions::Args),
}

/// A wrong call, as opposed to a run that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// An error that makes the command exit with 2.
fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_log(&cli);
    let result = match cli.command {
        Command::Upscale(args) => upscale::run(args),
        Command::Filter(args) => filter::run(args),
        Command::Conv(args) => conv::run(args),
        Command::Run(args) => run::run(args),
        Command::Shader(args) => shader::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Explain(args) => explain::run(args),
        #[cfg(feature = "viewer")]
        Command::View(args) => view::run(args),
        Command::Info(args) => info::run(args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads our output has seen enough.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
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
        .format(|out, record| match record.level() {
            Level::Error => writeln!(out, "error: {}", record.args()),
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            Level::Info => writeln!(out, "note: {}", record.args()),
            Level::Debug | Level::Trace => writeln!(out, "{}", record.args()),
        })
        .init();
}
