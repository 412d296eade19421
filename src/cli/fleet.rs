//! The flags and the output that `check`, `report` and `status` share.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
    process::ExitCode,
};

use anyhow::Context;
use clap::builder::BoolishValueParser;
use serde::Serialize;

use super::namespaces::namespaces;
use crate::fleet::cluster::{Cluster, ClusterArgs};
use crate::kube::wire::path::namespace_name;

/// The exit code for a result that is not complete.
pub const INCOMPLETE: u8 = 3;

/// Which pods a command looks at.
#[derive(clap::Args)]
pub struct PodArgs {
    /// The namespace [default: the context's]
    #[arg(short, long, env = "RESTATUS_NAMESPACE", value_parser = namespace_name, add = namespaces())]
    pub namespace: Option<String>,

    /// Look in all namespaces
    #[arg(short = 'A', long, env = "RESTATUS_ALL_NAMESPACES", value_parser = BoolishValueParser::new())]
    pub all_namespaces: bool,

    /// Only pods that match this label selector
    #[arg(short = 'l', long, env = "RESTATUS_SELECTOR")]
    pub selector: Option<String>,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl PodArgs {
    /// As in kubectl, `-A` beats `-n`.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let cluster = self.cluster.connect().await?;
        match self.all_namespaces {
            true => Ok(cluster),
            false => cluster.within_one(self.namespace.as_deref()),
        }
    }

    /// Empty for all pods.
    pub fn selector(&self) -> &str {
        self.selector.as_deref().unwrap_or_default()
    }
}

/// The flag `-o`.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// The form of the output
    #[arg(
        short,
        long,
        env = "RESTATUS_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    pub output: Output,
}

/// The form of a command's output.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

impl OutputArgs {
    /// Prints a result in the chosen form.
    pub fn print(&self, result: &(impl Display + Serialize)) -> anyhow::Result<()> {
        match self.output {
            Output::Text => print(&result.to_string()),
            Output::Json => print_json(result),
        }
    }
}

/// Prints a result as indented JSON.
pub fn print_json(result: &impl Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(result)? + "\n"))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// The exit code of a command that may have missed some pods.
pub fn exit_code(is_complete: bool) -> ExitCode {
    if is_complete {
        ExitCode::SUCCESS
    } else {
        INCOMPLETE.into()
    }
}
