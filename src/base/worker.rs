//! Work that would hold up the relay's thread, and with it a Lease renewal.

use std::{future::pending, panic::resume_unwind};

use tokio::{sync::Semaphore, task::spawn_blocking};

/// Work on this many bytes takes a few milliseconds at the worst, and usually less than the hand-over.
const MAX_IN_PLACE: usize = 32 << 10;

/// The memory budget has room for the parsed JSON of one large decision.
static TURN: Semaphore = Semaphore::const_new(1);

/// Does work that takes time and memory in proportion to `size`, which is in bytes.
pub async fn run<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size <= MAX_IN_PLACE {
        return work();
    }
    // The work keeps its turn even if its request is dropped.
    let turn = TURN.acquire().await;
    off_thread(move || (work(), turn).0).await
}

/// Does any blocking work on another thread. A panic there becomes the caller's.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work).await.map_err(|it| it.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // The process is ending.
        Err(Err(_)) => pending().await,
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn small_work_is_done_while_large_work_is_under_way() {
        let (release, released) = std::sync::mpsc::channel();
        let (start, started) = oneshot::channel();
        let large = tokio::spawn(run(MAX_IN_PLACE + 1, move || {
            start.send(()).unwrap();
            released.recv_timeout(std::time::Duration::from_secs(60))
        }));
        started.await.unwrap();
        run(MAX_IN_PLACE, move || release.send("small").unwrap()).await;
        assert_eq!(large.await.unwrap(), Ok("small"));
    }

    #[tokio::test]
    async fn the_worker_outlives_a_panic() {
        let failed = tokio::spawn(run(usize::MAX, || panic!("on purpose"))).await;
        assert!(failed.is_err_and(|error| error.is_panic()));
        assert_eq!(run(usize::MAX, || 7).await, 7);
    }
}
