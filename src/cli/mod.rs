//! The command line: one file for each subcommand, holding its flags and wiring.

mod check;
mod completions;
mod fleet;
mod inject;
mod namespaces;
mod proxy;
mod report;
mod run;
mod runtime;
mod status;
mod wait;
mod webhook;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  restatus run --strategy observe -- make run            watch a controller on this machine
  restatus inject --default strategy=observe op.yaml     add the sidecar to manifests
  restatus check -n operators                            is it installed, injected and carrying writes?
  restatus status -A                                     each workload's settings and counts
  restatus report deploy/my-operator                     what conflicted, and which setting would help";

/// Resolves Kubernetes status-write conflicts for unmodified controllers.
#[derive(Parser)]
#[command(name = "restatus", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The subcommands. The help of each is the comment on its arguments.
#[derive(Subcommand)]
enum Command {
    Proxy(proxy::ProxyArgs),
    Run(run::RunArgs),
    Inject(inject::InjectArgs),
    Uninject(inject::UndoArgs),
    Webhook(webhook::WebhookArgs),
    Check(check::CheckArgs),
    Status(status::StatusArgs),
    Report(report::ReportArgs),
    Wait(wait::WaitArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Proxy(args) => proxy::run(args).await,
            Self::Run(args) => run::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Status(args) => status::run(args).await,
            Self::Inject(args) => inject::run(args),
            Self::Uninject(args) => inject::undo(args),
            Self::Webhook(args) => webhook::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Wait(args) => wait::run(args).await,
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// Runs the command line of this process and returns its exit code.
pub fn main() -> ExitCode {
    if completions::answer(Cli::command) {
        return ExitCode::SUCCESS;
    }
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !crate::kube::yaml::is_parser_panic(panic) {
            print(panic);
        }
    }));
    match runtime::block_on(Cli::parse().command.run()) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("restatus: {}", crate::base::messages::describe(&*error));
            ExitCode::FAILURE
        }
    }
}
