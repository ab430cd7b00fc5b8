//! `fragconv completions`: a script that teaches a shell the commands and options.

use std::io::{self, Write};

use anyhow::Result;
use clap_complete::Shell;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  fragconv completions bash > ~/.local/share/bash-completion/completions/fragconv")]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "fragconv", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
