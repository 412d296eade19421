use std::{io::Write, process::ExitCode};

use anyhow::Context;
use clap::CommandFactory;

const EXAMPLES: &str = "\
Examples:
  source <(restatus completions bash)
  restatus completions fish > ~/.config/fish/completions/restatus.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut super::Cli::command(),
        "restatus",
        &mut script,
    );
    std::io::stdout()
        .write_all(&script)
        .context("cannot write the script")?;
    Ok(ExitCode::SUCCESS)
}
