//! A counter on standard error, for a person who is waiting.

use std::io::{IsTerminal, Write, stderr};

/// It shows only on a terminal, and wipes its line when it is dropped.
pub(super) struct ProgressLine {
    done: usize,
    total: usize,
    is_shown: bool,
}

impl ProgressLine {
    /// Shows that none of so many sidecars has been read yet.
    pub fn start(total: usize) -> Self {
        let progress = Self {
            done: 0,
            total,
            is_shown: total > 1 && stderr().is_terminal(),
        };
        progress.show(&progress.line());
        progress
    }

    /// Counts one more.
    pub fn advance(&mut self) {
        self.done += 1;
        self.show(&self.line());
    }

    fn line(&self) -> String {
        format!("Reading sidecars: {} of {}", self.done, self.total)
    }

    fn show(&self, text: &str) {
        if self.is_shown {
            // A terminal that has gone must not end the command.
            let _ = stderr().write_all(format!("\r{text}").as_bytes());
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.show(&format!("{}\r", " ".repeat(self.line().len())));
    }
}
