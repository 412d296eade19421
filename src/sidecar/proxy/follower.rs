//! Tells the cache wait, the echo and the fences of a watch's events as they go by.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;

use crate::kube::wire::path::Resource;
use crate::sidecar::{cache_wait::Tracker, echo::Repeater, rescue::Rescuer};

/// Follows one watch, in any transport.
pub struct Follower {
    pub resource: Resource,
    pub tracker: Tracker,
    /// None if the watch gets no echo.
    pub repeater: Option<Repeater>,
    pub rescuer: Arc<Rescuer>,
}

impl Follower {
    /// Notes a piece of the stream that has just gone to the controller.
    pub fn forwarded(&mut self, chunk: &[u8]) {
        let (fences, mut start) = (&self.rescuer.fences, 0);
        self.tracker.forwarded(chunk, |event, end| {
            if let Some(version) = event.version {
                fences.reached(fences.key(&self.resource, event.object), version);
            }
            if let Some(repeater) = &mut self.repeater {
                repeater.forwarded(&chunk[start..end], Some(event));
            }
            start = end;
        });
        if let Some(repeater) = &mut self.repeater {
            repeater.forwarded(&chunk[start..], None);
        }
    }

    /// The next echo, once it is due. The stream must be between two events.
    pub fn poll_echo(&mut self, cx: &mut Context<'_>) -> Poll<Bytes> {
        (self.repeater.as_mut()).map_or(Poll::Pending, |repeater| repeater.poll_echo(cx))
    }
}
