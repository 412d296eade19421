//! The async runtime on which every command runs.

use anyhow::Context;

/// glibc returns free memory to the kernel from 128 KiB on, so a large list would fault its buffers
/// in again and again. Freeing one large block raises that threshold to twice the block's size
/// (see mallopt(3)), which `mallopt` itself could do only through `unsafe`.
fn keep_stream_buffers_mapped() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(1 << 20)));
}

/// Runs a command to its end.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    keep_stream_buffers_mapped();
    // One thread relays more than a controller can send, and spares every cross-thread wake-up.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the async runtime")?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
