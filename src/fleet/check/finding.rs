//! One line of the check's output.

use std::fmt;

use serde::Serialize;

use crate::base::messages::{describe, write_lines};

/// The JSON form has every detail.
const MAX_LISTED: usize = 20;

/// The result of one check. The variants go from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Mark {
    #[serde(rename = "pass")]
    Tick,
    /// Nothing is wrong, but there was nothing to confirm either.
    #[serde(rename = "neutral")]
    Neutral,
    #[serde(rename = "unknown")]
    Unknown,
    #[serde(rename = "fail")]
    Cross,
}

/// A verdict, and what it is about.
#[derive(Serialize)]
pub struct Finding {
    pub(super) topic: &'static str,
    #[serde(flatten)]
    pub(super) verdict: Grade,
}

/// What one check found.
#[derive(Serialize)]
pub(super) struct Grade {
    #[serde(rename = "result")]
    pub mark: Mark,
    summary: String,
    /// Each names an object, what is wrong with it, and the remedy.
    pub details: Vec<String>,
}

impl Grade {
    pub fn new(mark: Mark, summary: impl Into<String>, details: Vec<String>) -> Self {
        let summary = summary.into();
        Self {
            mark,
            summary,
            details,
        }
    }

    /// Nothing is wrong.
    pub fn tick(summary: impl Into<String>) -> Self {
        Self::new(Mark::Tick, summary, Vec::new())
    }

    /// One thing is wrong.
    pub fn cross(summary: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Mark::Cross, summary, vec![remedy.into()])
    }

    /// The check itself failed.
    pub fn unknown(error: &anyhow::Error) -> Self {
        Self::new(
            Mark::Unknown,
            "could not be checked",
            vec![describe(&**error)],
        )
    }

    /// A cross if there are problems.
    pub fn of(problems: Vec<String>, bad: &str, good: impl Into<String>) -> Self {
        match problems.len() {
            0 => Self::tick(good),
            count => Self::new(Mark::Cross, format!("{bad}: {count}"), problems),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grade {
            mark,
            summary,
            details,
        } = &self.verdict;
        let mark = match mark {
            Mark::Tick => '✓',
            Mark::Neutral => '-',
            Mark::Unknown => '?',
            Mark::Cross => '✗',
        };
        let mut lines = vec![format!("{mark} {}: {summary}", self.topic)];
        lines.extend(
            details
                .iter()
                .take(MAX_LISTED)
                .map(|it| format!("    {it}")),
        );
        if let more @ 1.. = details.len().saturating_sub(MAX_LISTED) {
            lines.push(format!("    and {more} more, which -o json lists"));
        }
        write_lines(f, &lines)
    }
}
