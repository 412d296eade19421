//! The process's one Prometheus recorder.

use std::time::Duration;

use anyhow::Context;
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};

use crate::base::logs::Logs;
use crate::shared::policy::{InForce, Policy};

const SECONDS: &[f64] = &[
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
];
const ATTEMPTS: &[f64] = &[1.0, 2.0, 3.0, 4.0, 5.0];
/// Some Prometheus servers refuse a whole scrape for one longer label.
const MAX_LABEL: usize = 1024;
const UPKEEP: Duration = Duration::from_secs(5);

/// The page `/metrics`.
#[derive(Clone)]
pub struct Metrics {
    recorder: PrometheusHandle,
    logs: Logs,
    policy: Option<InForce>,
}

impl Metrics {
    /// Installs the recorder. `command` names the subcommand in `restatus_build_info`.
    pub fn install(command: &'static str, logs: Logs) -> anyhow::Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(SECONDS)?
            .set_buckets_for_metric(Matcher::Suffix("_attempts".into()), ATTEMPTS)?
            .install_recorder()
            .context("cannot set up metrics")?;
        describe_gauge!(
            "restatus_build_info",
            "Always 1; the labels name the running program."
        );
        describe_counter!(
            "restatus_log_lines_dropped_total",
            "Log lines that were dropped because standard error did not take them in time."
        );
        gauge!("restatus_build_info", "version" => env!("CARGO_PKG_VERSION"), "command" => command)
            .set(1);

        // Histogram samples pile up until they are rendered or this runs.
        let upkeep = handle.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self {
            recorder: handle,
            logs,
            policy: None,
        })
    }

    /// Also exports a proxy's settings.
    pub fn with_policy(self, policy: InForce) -> Self {
        let policy = Some(policy);
        Self { policy, ..self }
    }

    /// The page as Prometheus text.
    pub fn render(&self) -> String {
        counter!("restatus_log_lines_dropped_total").absolute(self.logs.dropped_lines());
        let settings = self.policy.as_ref().map(|it| settings_info(&it.get()));
        self.recorder.render() + &settings.unwrap_or_default() + &process_metrics()
    }
}

/// Gives each of the proxy's metrics its help text.
pub fn describe_proxy_metrics() {
    describe_counter!(
        "restatus_status_writes_total",
        "PUT and PATCH requests to a status subresource."
    );
    describe_counter!(
        "restatus_conflicts_total",
        "Status PUTs that the API server answered with a 409."
    );
    describe_counter!(
        "restatus_update_conflicts_total",
        "Whole-object updates and locked merge patches that the API server answered with a 409."
    );
    describe_counter!(
        "restatus_other_conflicts_total",
        "409s that reached the controller for other requests than status PUTs."
    );
    describe_counter!(
        "restatus_stale_writes_refused_total",
        "Writes that got a 409 from a fence, or that were made from a hidden answer and got their 409."
    );
    describe_counter!("restatus_requests_total", "Requests answered.");
    describe_counter!(
        "restatus_upstream_errors_total",
        "Requests that got no answer from the API server."
    );
    describe_histogram!(
        "restatus_rescue_duration_seconds",
        "Time from a conflict to its outcome."
    );
    describe_histogram!(
        "restatus_rescue_attempts",
        "Retries sent, for each conflict that had any."
    );
    describe_histogram!(
        "restatus_cache_wait_seconds",
        "Time that an answer was held for the caller's watches."
    );
    describe_counter!(
        "restatus_cache_waits_earned_total",
        "Times that a write from a stale cache has turned the cache wait on for a resource."
    );
    describe_counter!(
        "restatus_cache_waits_skipped_total",
        "Answers that were not held for the caller's watches, because it was busy with other objects."
    );
    describe_gauge!("restatus_open_watches", "Watches being relayed.");
    gauge!("restatus_open_watches").set(0);
}

/// Written out here because the recorder would keep the series of earlier settings for ever.
/// No value needs escaping, since a rule is made of DNS labels.
fn settings_info(policy: &Policy) -> String {
    const NAME: &str = "restatus_settings_info";
    let Policy {
        strategy, rescue, ..
    } = policy;
    let (rules, cache_wait) = (policy.rules_text(), policy.waiting());
    format!(
        "# HELP {NAME} Always 1; the labels are the settings in force.\n# TYPE {NAME} gauge\n\
         {NAME}{{strategy=\"{strategy}\",rules=\"{rules:.MAX_LABEL$}\",rescue=\"{rescue}\",cache_wait=\"{cache_wait}\"}} 1\n"
    )
}

/// Written out here because the recorder's counters are whole numbers, and CPU seconds are not.
fn process_metrics() -> String {
    let now = metrics_process::collector::collect();
    let whole = |value: Option<u64>| value.map(|value| value as f64);
    [
        (
            "cpu_seconds_total",
            "counter",
            "User and system CPU time.",
            now.cpu_seconds_total,
        ),
        (
            "resident_memory_bytes",
            "gauge",
            "Resident memory.",
            whole(now.resident_memory_bytes),
        ),
        (
            "virtual_memory_bytes",
            "gauge",
            "Virtual memory.",
            whole(now.virtual_memory_bytes),
        ),
        (
            "open_fds",
            "gauge",
            "Open file descriptors.",
            whole(now.open_fds),
        ),
        (
            "max_fds",
            "gauge",
            "The limit on open file descriptors.",
            whole(now.max_fds),
        ),
        ("threads", "gauge", "Threads.", whole(now.threads)),
        (
            "start_time_seconds",
            "gauge",
            "Start time since the epoch.",
            whole(now.start_time_seconds),
        ),
    ]
    .into_iter()
    .filter_map(|(name, kind, help, value)| {
        let name = format!("process_{name}");
        Some(format!(
            "# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {}\n",
            value?
        ))
    })
    .collect()
}
