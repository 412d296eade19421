//! `restatus check`.

use std::process::ExitCode;

use clap::builder::BoolishValueParser;

use super::{
    fleet::{INCOMPLETE, Output, OutputArgs, print, print_json},
    namespaces::namespaces,
};
use crate::base::messages::{describe, printable};
use crate::fleet::{
    check::{self, Finding, Mark},
    cluster::ClusterArgs,
};
use crate::kube::wire::path::namespace_name;

const EXAMPLES: &str = "\
The exit code is 0 if all is well, 1 if there is a cross, and 3 if something could not be checked.

Examples:
  restatus check
  restatus check -n operators --context staging -o json";

/// Check that restatus is installed, injected, and carrying status writes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// The namespace whose pods and workloads are checked [default: all]
    #[arg(short, long, env = "RESTATUS_NAMESPACE", value_parser = namespace_name, add = namespaces())]
    namespace: Option<String>,

    /// Check all namespaces, whatever -n says
    #[arg(short = 'A', long, env = "RESTATUS_ALL_NAMESPACES", value_parser = BoolishValueParser::new())]
    all_namespaces: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    output: OutputArgs,
}

/// Prints the findings, and returns the exit code of the worst.
pub async fn run(args: CheckArgs) -> anyhow::Result<ExitCode> {
    Ok(match worst_mark(args).await {
        Ok(Mark::Tick | Mark::Neutral) => ExitCode::SUCCESS,
        Ok(Mark::Cross) => ExitCode::FAILURE,
        Ok(Mark::Unknown) => INCOMPLETE.into(),
        Err(error) => {
            eprintln!("restatus: {}", printable(&describe(&*error)));
            INCOMPLETE.into()
        }
    })
}

async fn worst_mark(args: CheckArgs) -> anyhow::Result<Mark> {
    let namespace = args.namespace.filter(|_| !args.all_namespaces);
    let cluster = args.cluster.connect().await?.within(namespace);
    let output = args.output.output;
    let show = |finding: &Finding| {
        if output == Output::Text {
            // The exit code holds even if the output cannot be written.
            let _ = print(&finding.to_string());
        }
    };
    let checked = check::run(&cluster, show).await?;
    if output == Output::Json {
        print_json(&checked)?;
    }
    Ok(checked.result)
}
