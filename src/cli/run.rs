//! `restatus run`.

use std::{
    ffi::OsString,
    io::ErrorKind,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    process::{ExitCode, ExitStatus},
};

use anyhow::Context;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use tokio::{
    process::{Child, Command},
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use crate::fleet::report::Report;

const EXAMPLES: &str = "\
Examples:
  restatus run --strategy observe -- make run
  restatus run --context kind-dev -- go run ./cmd";

const PASSED_ON: [Signal; 6] = [
    Signal::TERM,
    Signal::INT,
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
];

/// Run a controller on this machine behind the proxy, and report its conflicts when it ends
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[command(flatten)]
    flags: super::proxy::ProxyFlags,

    /// The command, which finds the proxy through KUBECONFIG
    #[arg(last = true, required = true, value_name = "COMMAND", value_hint = clap::ValueHint::AnyPath)]
    command: Vec<OsString>,
}

/// Runs the command behind a proxy, and returns the command's exit code.
pub async fn run(args: RunArgs) -> anyhow::Result<ExitCode> {
    // Caught from the start, so that no signal leaves the folder behind.
    let mut signals = catch_signals()?;
    let folder = tempfile::Builder::new()
        .prefix("restatus-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    let (logs, last_lines) = args.flags.logs.init();
    let proxy = tokio::select! {
        started = args.flags.start(logs, Some(folder.path()), [0, 0]) => started?,
        Some(signal) = signals.recv() => return Ok(ended_by(signal.as_raw())),
    };

    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let child = match Command::new(program)
        .args(arguments)
        .env("KUBECONFIG", proxy.kubeconfig())
        .spawn()
    {
        Ok(child) => child,
        Err(error) => {
            eprintln!("restatus: cannot run {}: {error}", program.display());
            // As a shell would.
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            }));
        }
    };
    let status = supervise(child, &mut signals).await?;
    proxy.drain().await;
    // Standard output is the command's. A closed terminal must not change the exit code.
    let report = Report::of_proxy(&proxy.last_page().await).to_string();
    drop(last_lines);
    let _ = std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes());
    Ok(status.code().map_or_else(
        || ended_by(status.signal().unwrap_or_default()),
        |code| ExitCode::from(code as u8),
    ))
}

/// The proxy outlives the command, which may need the cluster to shut down.
async fn supervise(
    mut child: Child,
    signals: &mut mpsc::Receiver<Signal>,
) -> anyhow::Result<ExitStatus> {
    loop {
        tokio::select! {
            status = child.wait() => return status.context("cannot wait for the command"),
            Some(signal) = signals.recv() => {
                let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
                if let Some(pid) = pid.filter(|_| !terminal_sent_it_too(signal)) {
                    // It fails only if the command has just ended.
                    let _ = kill_process(pid, signal);
                }
            }
        }
    }
}

/// Ctrl-C goes to the whole foreground group, and controller-runtime takes a second one as an order
/// to exit without cleaning up.
fn terminal_sent_it_too(signal: Signal) -> bool {
    let in_foreground = |terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp());
    [Signal::INT, Signal::QUIT].contains(&signal)
        && std::fs::File::open("/dev/tty").is_ok_and(in_foreground)
}

fn catch_signals() -> anyhow::Result<mpsc::Receiver<Signal>> {
    let (sender, receiver) = mpsc::channel(PASSED_ON.len());
    for kind in PASSED_ON {
        let mut arrivals =
            signal(SignalKind::from_raw(kind.as_raw())).context("cannot catch signals")?;
        let sender = sender.clone();
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() && sender.send(kind).await.is_ok() {}
        });
    }
    Ok(receiver)
}

fn ended_by(signal: i32) -> ExitCode {
    ExitCode::from((128 + signal) as u8)
}
