//! `restatus completions`, and the answers to the scripts that it prints.

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use anyhow::Context;
use clap_complete::{CompleteEnv, CompletionCandidate, engine, env::Shells};

use super::fleet::print;

const EXAMPLES: &str = "\
The script calls restatus, so make it anew after an upgrade.

Examples:
  source <(restatus completions bash)
  restatus completions fish > ~/.config/fish/completions/restatus.fish";

/// The script sets this variable when it calls restatus.
const VARIABLE: &str = "RESTATUS_COMPLETE";
/// kubectl runs the program of this name to complete `kubectl restatus`.
const KUBECTL_COMPLETER: &str = "kubectl_complete-restatus";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Prints the script for one shell.
pub fn run(args: CompletionsArgs) -> anyhow::Result<ExitCode> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells.completer(&args.shell.to_string());
    (shell.context("this shell has no completions")?).write_registration(
        VARIABLE,
        "restatus",
        "restatus",
        "restatus",
        &mut script,
    )?;
    print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the completions if a shell or kubectl started this process for them, and says whether one did.
pub fn answer(command: fn() -> clap::Command) -> bool {
    let mut words: Vec<_> = env::args_os().collect();
    let program = words.first().and_then(|it| Path::new(it).file_name());
    if program.is_none_or(|it| it != KUBECTL_COMPLETER) {
        CompleteEnv::with_factory(command).var(VARIABLE).complete();
        return false;
    }
    words.resize(words.len().max(2), OsString::new());
    let (last, folder) = (words.len() - 1, env::current_dir().ok());
    let found = engine::complete(&mut command(), words, last, folder.as_deref());
    let line = |it: &CompletionCandidate| format!("{}\n", it.get_value().display());
    let lines: String = found.unwrap_or_default().iter().map(line).collect();
    // The last line is Cobra's directive against falling back on file names.
    let _ = print(&(lines + ":4\n"));
    true
}
