use std::{io::Write, process::ExitCode};

use crate::{
    check::{self, Mark},
    cluster::ClusterArgs,
    telemetry::describe,
};

const UNKNOWN: u8 = 3;
const EXAMPLES: &str = "\
The exit code is 0 if all is well, 1 if there is a cross, and 3 if something could not be checked.

Examples:
  restatus check
  restatus check -n operators --context staging";

/// Check that restatus is installed, injected, and carrying status writes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The namespace whose pods and workloads are checked [default: all]
    #[arg(short, long, env = "RESTATUS_NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    match !text.is_empty() && text.chars().all(is_allowed) {
        true => Ok(text.into()),
        false => Err("a namespace's name has lower-case letters, digits and dashes"),
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The exit code holds even if the reader of the output has gone.
    let show = |finding: &_| drop(write!(std::io::stdout(), "{finding}"));
    let worst = async { check::run(args.cluster.client().await?, args.namespace, show).await };
    Ok(match worst.await {
        Ok(Mark::Tick) => ExitCode::SUCCESS,
        Ok(Mark::Cross) => ExitCode::FAILURE,
        Ok(Mark::Unknown) => UNKNOWN.into(),
        Err(error) => {
            eprintln!("restatus: {}", describe(&*error));
            UNKNOWN.into()
        }
    })
}
