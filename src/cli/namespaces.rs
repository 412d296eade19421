//! Completes the value of `-n` with the cluster's namespaces.

use std::{env, time::Duration};

use clap::Parser;
use clap_complete::{CompletionCandidate, engine::ArgValueCandidates};

use super::runtime::block_on;
use crate::fleet::cluster::{ClusterArgs, Namespaces};

/// Someone is waiting at a prompt.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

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
    struct NamespaceFlags {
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
    Ok(NamespaceFlags::try_parse_from(flags)?.cluster)
}
