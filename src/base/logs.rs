//! Log lines: their flags, their level, and a limit on their rate.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{Registry, filter::Targets, prelude::*, reload};

/// The lines that may wait for standard error. Further ones are dropped.
const MAX_QUEUED: usize = 1024;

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
    /// Starts logging, which must be done only once. A thread writes the lines, so that a stalled
    /// pipe stalls no request. When the guard is dropped, the last lines get a second to leave.
    pub fn init(&self) -> (Logs, WorkerGuard) {
        let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED);
        let (queue, guard) = queue.lossy(true).finish(std::io::stderr());
        let (ours, filter) = reload::Layer::new(filter(self.log_level));
        let dropped = queue.error_counter();
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(queue)
            .with_target(false)
            .log_internal_errors(false);
        let registry = tracing_subscriber::registry().with(ours);
        match self.log_format {
            Format::Text => registry.with(lines).init(),
            Format::Json => registry.with(lines.json().flatten_event(true)).init(),
        }
        (Logs { filter, dropped }, guard)
    }
}

/// The log of a running process.
#[derive(Clone)]
pub struct Logs {
    filter: reload::Handle<Targets, Registry>,
    dropped: ErrorCounter,
}

impl Logs {
    /// Changes the level.
    pub fn set_level(&self, level: Level) {
        // It fails only once logging has ended.
        let _ = self.filter.reload(filter(level));
    }

    /// How many lines have found the queue full.
    pub fn dropped_lines(&self) -> u64 {
        self.dropped.dropped_lines() as u64
    }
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
