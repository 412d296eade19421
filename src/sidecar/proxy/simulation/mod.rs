//! The real relay and write path, in this process, before a model of the API server.
//!
//! The clock is paused, so every time is exact and a minute costs nothing. All chance comes from one
//! seed. The model speaks JSON and has one custom resource; `tests/` has the real server.

mod cells;
mod check;
mod client;
mod earning;
mod habits;
mod operators;
mod race;
mod server;
mod storage;
mod timing;

use std::{cell::Cell, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

thread_local! {
    /// When this thread's simulation began.
    static BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs one simulation, on a runtime of its own.
fn simulate<T>(seed: u64, story: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        BEGAN.set(Some(Instant::now()));
        story.await
    })
}

/// The time of day, for the model and for restatus.
fn now() -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + BEGAN.get().unwrap().elapsed()
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn one_in(odds: u32) -> bool {
    odds > 0 && fastrand::u32(..odds) == 0
}
