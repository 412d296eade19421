//! `restatus status`.

use std::process::ExitCode;

use super::fleet::{OutputArgs, PodArgs, exit_code};
use crate::fleet::status::FleetStatus;

const EXAMPLES: &str = "\
The exit code is 3 if a pod could not be read.

Examples:
  restatus status -n operators
  restatus status -A -o json";

/// List the workloads that have the sidecar, with their settings and counts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct StatusArgs {
    #[command(flatten)]
    pods: PodArgs,

    #[command(flatten)]
    output: OutputArgs,
}

/// Prints one line for each workload.
pub async fn run(args: StatusArgs) -> anyhow::Result<ExitCode> {
    let status = FleetStatus::read(&args.pods.connect().await?, args.pods.selector()).await?;
    args.output.print(&status)?;
    Ok(exit_code(status.unreachable.is_empty()))
}
