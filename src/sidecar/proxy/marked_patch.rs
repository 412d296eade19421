//! A patch that sets a marker must go out locked. See [`marker::with_lock`].

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::StreamExt;
use http::header::CONTENT_LENGTH;
use http_body_util::{BodyStream, StreamBody};

use crate::base::body::{Body, BoxError, Payload, boxed, charged_regardless};
use crate::kube::{verb::Verb, wire::marker};
use crate::sidecar::write::Write;

/// The body to send. A patch that is not held cannot be given its lock, so it is broken off if it
/// turns out to have a marker, and the flag then says so.
pub fn restore_lock(write: &mut Write, payload: Payload) -> (Payload, Option<Arc<AtomicBool>>) {
    // An apply patch is a whole object, and never a difference.
    if write.verb != Verb::Patch || write.has_media_type("application/apply-patch+yaml") {
        return (payload, None);
    }
    match payload {
        Payload::Whole(patch) => {
            let Some(locked) = marker::with_lock(&patch) else {
                return (Payload::Whole(patch), None);
            };
            write
                .head
                .headers
                .insert(CONTENT_LENGTH, locked.len().into());
            (Payload::Whole(charged_regardless(locked.into())), None)
        }
        Payload::Stream(body, overflow) => {
            let stopped = Arc::<AtomicBool>::default();
            let body = until_marker(body, stopped.clone());
            (Payload::Stream(body, overflow), Some(stopped))
        }
    }
}

fn until_marker(body: Body, stopped: Arc<AtomicBool>) -> Body {
    let mut finder = marker::MarkerFinder::default();
    boxed(StreamBody::new(BodyStream::new(body).map(move |frame| {
        let frame = frame?;
        if frame.data_ref().is_some_and(|chunk| finder.feed(chunk)) {
            stopped.store(true, Relaxed);
            return Err(BoxError::from("the patch has a marker"));
        }
        Ok(frame)
    })))
}
