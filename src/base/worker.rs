//! A second thread for work on large objects, so that no request waits for another's merge.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::LazyLock,
    thread,
};

use tokio::sync::{mpsc, oneshot};

/// Work on this many bytes takes a few milliseconds at the worst, and usually less than the hand-over.
const MAX_IN_PLACE: usize = 32 << 10;

/// Work that sends its result back itself.
type Job = Box<dyn FnOnce() + Send>;

/// There is one worker, so only one large decision at a time holds parsed JSON.
static WORKER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (jobs, mut queue) = mpsc::channel::<Job>(1);
    let work = move || {
        while let Some(job) = queue.blocking_recv() {
            job();
        }
    };
    if let Err(error) = thread::Builder::new().name("merge".into()).spawn(work) {
        tracing::warn!(%error, "cannot start a thread, so large merges hold up other requests");
    }
    jobs
});

/// Does work that takes time in proportion to `size`, which is in bytes.
pub async fn run<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size <= MAX_IN_PLACE {
        return work();
    }
    let Ok(place) = WORKER.reserve().await else {
        return work();
    };
    let (done, result) = oneshot::channel();
    place.send(Box::new(move || {
        if !done.is_closed() {
            // A panic belongs to the request, and must not end the worker.
            let _ = done.send(catch_unwind(AssertUnwindSafe(work)));
        }
    }));
    let result = result
        .await
        .expect("the worker answers whoever still waits");
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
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
