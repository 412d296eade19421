//! Metrics and logs.

pub mod journal;
pub mod labels;
pub mod logs;
pub mod metrics;
pub mod page;
pub mod requests;

use std::error::Error;

/// An error and its causes on one line. Causes that a message already quotes are left out.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
