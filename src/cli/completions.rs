use std::{env, ffi::OsString, path::Path, process::ExitCode, time::Duration};

use anyhow::Context;
use clap::{CommandFactory, Parser};
use clap_complete::{
    CompleteEnv, CompletionCandidate,
    engine::{self, ArgValueCandidates},
    env::Shells,
};

use super::{Cli, block_on, fleet::print};
use crate::cluster::{ClusterArgs, Namespaces};

const EXAMPLES: &str = "\
The script calls restatus, so make it anew after an upgrade.

Examples:
  source <(restatus completions bash)
  restatus completions fish > ~/.config/fish/completions/restatus.fish";

/// The script sets this variable when it calls restatus.
const VARIABLE: &str = "RESTATUS_COMPLETE";
/// kubectl runs the program of this name to complete `kubectl restatus`.
const KUBECTL_COMPLETER: &str = "kubectl_complete-restatus";
/// Someone is waiting at a prompt.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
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
pub fn answer() -> bool {
    let mut words: Vec<_> = env::args_os().collect();
    let program = words.first().and_then(|it| Path::new(it).file_name());
    if program.is_none_or(|it| it != KUBECTL_COMPLETER) {
        CompleteEnv::with_factory(Cli::command)
            .var(VARIABLE)
            .complete();
        return false;
    }
    words.resize(words.len().max(2), OsString::new());
    let (last, folder) = (words.len() - 1, env::current_dir().ok());
    let found = engine::complete(&mut Cli::command(), words, last, folder.as_deref());
    let line = |it: &CompletionCandidate| format!("{}\n", it.get_value().display());
    let lines: String = found.unwrap_or_default().iter().map(line).collect();
    // The last line is Cobra's directive against falling back on file names.
    let _ = print(&(lines + ":4\n"));
    true
}

/// Completes the names of the cluster's namespaces. Any failure gives none.
pub fn namespaces() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let list = async { Namespaces::list(&typed_cluster()?.connect().await?).await };
        let found = block_on(async { tokio::time::timeout(LOOKUP_TIMEOUT, list).await? });
        let names = found.ok().flatten().unwrap_or_default().0.into_keys();
        names.map(CompletionCandidate::new).collect::<Vec<_>>()
    })
}

/// The cluster that the command line so far names.
fn typed_cluster() -> anyhow::Result<ClusterArgs> {
    #[derive(Parser)]
    #[command(no_binary_name = true, args_override_self = true)]
    struct Flags {
        #[command(flatten)]
        cluster: ClusterArgs,
    }
    // bash makes three words of `--context=NAME`.
    let words = env::args_os().filter_map(|word| word.into_string().ok());
    let (mut words, mut flags) = (words.filter(|word| word != "="), Vec::new());
    while let Some(word) = words.next() {
        let (flag, value) = word
            .split_once('=')
            .map_or((&*word, None), |(flag, value)| (flag, Some(value.into())));
        if matches!(flag, "--kubeconfig" | "--context")
            && let Some(value) = value.or_else(|| words.next())
        {
            // The shell has not expanded the word yet.
            let in_home = (value.strip_prefix("~/"))
                .and_then(|rest| Some(env::home_dir()?.join(rest).display().to_string()));
            flags.push(format!("{flag}={}", in_home.unwrap_or(value)));
        }
    }
    Ok(Flags::try_parse_from(flags)?.cluster)
}
