//! Log lines: their flags, their level, and a limit on their rate.

use std::{sync::OnceLock, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::Level;
use tracing_subscriber::{Registry, filter::Targets, prelude::*, reload};

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// The flags for logs, which every server shares.
#[derive(clap::Args)]
pub struct LogArgs {
    /// How log lines are written to standard error
    #[arg(long, env = "RESTATUS_LOG_FORMAT", value_enum, default_value = "text")]
    log_format: Format,

    /// The least severe messages to log
    #[arg(
        long,
        env = "RESTATUS_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info", ignore_case = true, value_parser = level())]
    pub log_level: Level,
}

/// How a log line is written.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn level() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"])
        .try_map(|name| name.parse::<Level>())
}

impl LogArgs {
    /// Starts logging. It must be called only once.
    pub fn init(&self) {
        let (ours, handle) = reload::Layer::new(filter(self.log_level));
        let _ = FILTER.set(handle);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let registry = tracing_subscriber::registry().with(ours);
        match self.log_format {
            Format::Text => registry.with(lines).init(),
            Format::Json => registry.with(lines.json().flatten_event(true)).init(),
        }
    }
}

/// Changes the level of a running process.
pub fn set_level(level: Level) {
    // It fails only where no logs were set up.
    let _ = FILTER.get().map(|handle| handle.reload(filter(level)));
}

/// Libraries stay silent at every level: their traces hold headers and bodies.
fn filter(level: Level) -> Targets {
    Targets::new().with_target("restatus", level)
}

/// Lets a burst through in each period, and counts the rest.
pub struct RateLimit {
    burst: u32,
    period: Duration,
    window: Mutex<Window>,
}

/// The counts of the current period.
struct Window {
    opened: Option<Instant>,
    passed: u32,
    suppressed: u64,
}

impl RateLimit {
    const PERIOD: Duration = Duration::from_secs(10);

    /// The limit for one kind of log line.
    pub const fn new() -> Self {
        Self::of(20, Self::PERIOD)
    }

    /// A limit of `burst` in each `period`.
    pub const fn of(burst: u32, period: Duration) -> Self {
        let window = Window {
            opened: None,
            passed: 0,
            suppressed: 0,
        };
        Self {
            burst,
            period,
            window: Mutex::new(window),
        }
    }

    /// If one more may pass now, how many were suppressed since the last one.
    pub fn admit(&self, now: Instant) -> Option<u64> {
        let mut window = self.window.lock();
        if window
            .opened
            .is_none_or(|opened| now - opened >= self.period)
        {
            window.opened = Some(now);
            window.passed = 0;
        }
        if window.passed == self.burst {
            window.suppressed += 1;
            return None;
        }
        window.passed += 1;
        Some(std::mem::take(&mut window.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_of_a_period_counts_what_the_last_suppressed() {
        let (limit, start) = (RateLimit::new(), Instant::now());
        assert_eq!((0..50).filter_map(|_| limit.admit(start)).count(), 20);
        assert_eq!(limit.admit(start + RateLimit::PERIOD), Some(30));
        assert_eq!(limit.admit(start + RateLimit::PERIOD), Some(0));
    }
}
