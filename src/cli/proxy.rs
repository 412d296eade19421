//! `restatus proxy`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::base::{
    logs::{LogArgs, Logs},
    serve::{Address, stop_on_signal},
};
use crate::engine::merge::Strategy;
use crate::kube::upstream::Source;
use crate::shared::{
    policy::{Rule, Scopes, Waiting},
    tuning::Tuning,
};
use crate::sidecar::proxy::{Annotations, Proxy, ProxySettings};

const EXAMPLES: &str = "\
Examples:
  restatus proxy --strategy observe --state-dir ./state &
  KUBECONFIG=./state/kubeconfig ./my-controller

  restatus proxy --strategy safe
  restatus proxy --rescue status,updates --strategy disjoint
  restatus proxy --rule releases.example.com=disjoint --rule jobs.batch=observe";

/// Serve the proxy, and publish a kubeconfig that leads through it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ProxyArgs {
    #[command(flatten)]
    flags: ProxyFlags,
}

/// The flags that `proxy` and `run` share.
#[derive(clap::Args)]
pub struct ProxyFlags {
    /// The upstream's kubeconfig [default: $KUBECONFIG, then the pod, then ~/.kube/config]
    #[arg(long, env = "RESTATUS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "RESTATUS_CONTEXT", value_name = "NAME")]
    context: Option<String>,

    /// Keeps the CA and token across restarts [default: ~/.local/state/restatus; for `run`, a temporary folder]
    #[arg(long, env = "RESTATUS_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// Gets the kubeconfig, readable by any user who can enter it [default: the state folder]
    #[arg(long, env = "RESTATUS_PUBLISH_DIR", value_name = "DIR")]
    publish_dir: Option<PathBuf>,

    /// The proxy's address, on loopback [default: 127.0.0.1:17443; for `run`, a free port]
    #[arg(long, env = "RESTATUS_LISTEN", value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,

    /// Health, metrics and conflicts; `:PORT` is every interface [default: 127.0.0.1:17080; for `run`, a free port]
    #[arg(long, env = "RESTATUS_ADMIN_LISTEN", value_name = "ADDR")]
    admin_listen: Option<Address>,

    /// Which conflicts to rescue
    #[arg(long, env = "RESTATUS_STRATEGY", default_value = "safe", value_parser = strategy())]
    strategy: Strategy,

    /// Which requests to retry: any of status, updates and patches, separated by commas
    #[arg(
        long,
        env = "RESTATUS_RESCUE",
        value_name = "SCOPES",
        default_value = "status"
    )]
    rescue: Vec<Scopes>,

    /// Another strategy for one resource; may be repeated
    #[arg(
        long,
        env = "RESTATUS_RULE",
        value_name = "RESOURCE[.GROUP]=STRATEGY",
        value_delimiter = ','
    )]
    rule: Vec<Rule>,

    /// When the answer to a write waits for the caller's watches to show it
    #[arg(
        long,
        env = "RESTATUS_CACHE_WAIT",
        value_name = "WHEN",
        default_value = "true"
    )]
    cache_wait: Waiting,

    /// Turn the cache wait off, whatever --cache-wait says
    #[arg(long, env = "RESTATUS_NO_CACHE_WAIT", value_parser = BoolishValueParser::new())]
    no_cache_wait: bool,

    /// The pod's annotations, from a downward API volume. Those that can change override these flags
    #[arg(long, env = "RESTATUS_ANNOTATIONS", value_name = "FILE")]
    annotations: Option<PathBuf>,

    /// What holds once the annotation restatus.dev/KEY is removed [default: the flag's value]
    #[arg(long, env = "RESTATUS_ANNOTATION_DEFAULT", value_name = "KEY=VALUE")]
    #[arg(value_delimiter = ',', value_parser = annotation_default)]
    annotation_default: Vec<Tuning>,

    /// The pod's service-account volume, at the path where the controller sees it too
    #[arg(
        long,
        env = "RESTATUS_SERVICE_ACCOUNT_DIR",
        value_name = "DIR",
        default_value = Source::SERVICE_ACCOUNT
    )]
    service_account_dir: PathBuf,

    /// A further upstream on a port of its own; may be repeated
    #[arg(long, env = "RESTATUS_EXTRA_KUBECONFIG", value_name = "ADDR=FILE", value_delimiter = ',', value_parser = extra_kubeconfig)]
    extra_kubeconfig: Vec<(SocketAddr, PathBuf)>,

    #[command(flatten)]
    pub logs: LogArgs,
}

/// Serves until SIGTERM or SIGINT, and then drains.
pub async fn run(args: ProxyArgs) -> anyhow::Result<ExitCode> {
    let (logs, _last_lines) = args.flags.logs.init();
    let stop = stop_on_signal()?;
    let Some(started) = stop
        .run_until_cancelled(
            args.flags
                .start(logs, default_state_dir().as_deref(), [17443, 17080]),
        )
        .await
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let proxy = started?;
    stop.cancelled().await;
    tracing::info!("stopping");
    proxy.drain().await;
    proxy.journal().summarise();
    Ok(ExitCode::SUCCESS)
}

impl ProxyFlags {
    /// Starts the proxy. The last arguments are the defaults for the state folder and the two ports.
    pub async fn start(
        self,
        logs: Logs,
        state_dir: Option<&Path>,
        [port, admin_port]: [u16; 2],
    ) -> anyhow::Result<Proxy> {
        let local = |port| SocketAddr::from(([127, 0, 0, 1], port));
        let scopes = self.rescue.into_iter().flat_map(|scopes| scopes.0);
        let flags = Tuning {
            strategy: Some(self.strategy),
            rules: Some(self.rule),
            rescue: Some(Scopes(scopes.collect())),
            cache_wait: Some(match self.no_cache_wait {
                true => Waiting::Never,
                false => self.cache_wait,
            }),
            log_level: Some(self.logs.log_level),
        };
        let defaults =
            (self.annotation_default.into_iter()).fold(flags.clone(), |all, one| one.or(all));
        Proxy::start(ProxySettings {
            source: Source::find(self.kubeconfig, self.context, &self.service_account_dir)?,
            listen: self.listen.unwrap_or(local(port)),
            admin_listen: self
                .admin_listen
                .unwrap_or(Address::Exact(local(admin_port))),
            extra: self.extra_kubeconfig,
            state_dir: self
                .state_dir
                .or(state_dir.map(PathBuf::from))
                .context("there is no home folder; give --state-dir")?,
            publish_dir: self.publish_dir,
            policy: flags.policy(),
            logs,
            annotations: self
                .annotations
                .map(|file| Annotations::new(file, defaults)),
        })
        .await
    }
}

fn default_state_dir() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    Some(
        named
            .or_else(|| Some(std::env::home_dir()?.join(".local/state")))?
            .join("restatus"),
    )
}

fn strategy() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(Strategy::VARIANTS).try_map(|name| name.parse::<Strategy>())
}

fn annotation_default(text: &str) -> Result<Tuning, String> {
    let (mut tuning, (name, value)) = (
        Tuning::default(),
        text.split_once('=').ok_or("expected KEY=VALUE")?,
    );
    let set = tuning.set(name, value);
    set.ok_or("expected one of strategy, rules, rescue, cache-wait and log-level")??;
    Ok(tuning)
}

/// Accepts only 127.0.0.1 and ::1, since our certificate names no other address.
fn loopback(text: &str) -> Result<SocketAddr, String> {
    match text.parse()? {
        Address::Exact(address) if crate::base::serve::is_localhost(address.ip()) => Ok(address),
        _ => Err("the proxy listens on loopback only: use 127.0.0.1:PORT or [::1]:PORT".into()),
    }
}

fn extra_kubeconfig(text: &str) -> Result<(SocketAddr, PathBuf), String> {
    let (address, file) = text.split_once('=').ok_or("expected ADDR=FILE")?;
    let file = std::path::absolute(file).map_err(|error| error.to_string())?;
    if file
        .components()
        .any(|part| part == std::path::Component::ParentDir)
    {
        return Err("the file's path must not contain `..`".into());
    }
    Ok((loopback(address)?, file))
}
