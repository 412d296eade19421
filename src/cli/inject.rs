//! `restatus inject` and `restatus uninject`.

use std::{
    io::{IsTerminal, Read, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, ensure};

use crate::injector::inject::{Injector, manifests};

const MAX_INPUT: u64 = 256 << 20;
const EXAMPLES: &str = "\
Every workload is injected unless it has the label restatus.dev/inject: \"false\".
A sidecar that is there already is updated, and `restatus uninject` takes it out.

Examples:
  export RESTATUS_IMAGE=registry.example/restatus:TAG
  restatus inject --default strategy=observe operator.yaml > injected.yaml
  helm template my-operator ./chart | restatus inject --default strategy=observe | kubectl apply -f -";

/// Add the sidecar to the workloads in YAML or JSON manifests
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InjectArgs {
    /// The manifests; - or nothing for standard input
    file: Option<PathBuf>,

    #[command(flatten)]
    injector: Injector,
}

/// Take the sidecar out of manifests that `restatus inject` has changed
#[derive(clap::Args)]
pub struct UndoArgs {
    /// The manifests; - or nothing for standard input
    file: Option<PathBuf>,
}

/// Prints the manifests with the sidecar.
pub fn run(args: InjectArgs) -> anyhow::Result<ExitCode> {
    filter(args.file, Some(&args.injector))
}

/// Prints the manifests without the sidecar.
pub fn undo(args: UndoArgs) -> anyhow::Result<ExitCode> {
    filter(args.file, None)
}

fn filter(file: Option<PathBuf>, injector: Option<&Injector>) -> anyhow::Result<ExitCode> {
    let (name, source): (_, std::io::Result<Box<dyn Read>>) = match &file {
        Some(path) if path.as_os_str() != "-" => (
            path.display().to_string(),
            std::fs::File::open(path).map(|file| Box::new(file) as _),
        ),
        file => {
            let is_waiting = file.is_none() && std::io::stdin().is_terminal();
            ensure!(!is_waiting, "name a file, or pipe manifests in");
            ("standard input".into(), Ok(Box::new(std::io::stdin())))
        }
    };
    let mut input = Vec::new();
    source
        .and_then(|source| source.take(MAX_INPUT + 1).read_to_end(&mut input))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        input.len() as u64 <= MAX_INPUT,
        "{name} is larger than {} MiB",
        MAX_INPUT >> 20
    );

    let filtered = manifests::filter(injector, &input).context(name)?;
    for line in filtered.changes.iter().chain(&filtered.warnings) {
        // A reader that has had enough of this list must not cost the manifests.
        let _ = writeln!(std::io::stderr(), "restatus: {line}");
    }
    if filtered.changes.is_empty() && filtered.warnings.is_empty() {
        eprintln!("restatus: no workload needed a change; the manifests are unchanged");
    }
    let mut stdout = std::io::stdout().lock();
    (stdout.write_all(filtered.output.as_bytes()))
        .and_then(|()| stdout.flush())
        .context("cannot write the manifests")?;
    Ok(ExitCode::SUCCESS)
}
