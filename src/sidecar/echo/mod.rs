//! The echo: after a hidden answer, the caller's watches repeat the object's latest event.
//!
//! A controller that stores an answer in its informer would otherwise keep the old spec for good.

mod feed;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::header::{ACCEPT, USER_AGENT};
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::base::{
    body::{MAX_HELD, Overflow, header, reserve},
    hash::hash,
    memory::{Part, Share},
};
use crate::kube::{
    upstream::Head,
    wire::{
        object::{Encoding, Meta},
        path::{Query, Target},
        watch::{Event, ObjectId},
    },
};
use crate::sidecar::{cache_wait::Watch, write::Write};
use feed::Feed;

/// The watches of one port that can give an echo.
pub struct Echoes {
    listeners: Mutex<HashMap<u64, Listener>>,
    budget: &'static Part,
}

/// One watch, and its echoes. It outlasts its stream while it has any, since a client resumes a
/// watch that ends.
struct Listener {
    watch: Arc<Watch>,
    view: View,
    is_open: bool,
    feed: Feed,
}

/// Who watches, and in what form.
#[derive(PartialEq)]
struct View {
    program: u64,
    resource: u64,
    /// Its path and its selectors.
    selection: u64,
    encoding: Encoding,
    /// The API version of its objects. None if it shows another form of them, such as only metadata.
    version: Option<String>,
}

/// One open watch's part in the echo.
pub struct Repeater {
    echoes: Arc<Echoes>,
    id: u64,
    encoding: Encoding,
    event: Partial,
    timer: Option<Pin<Box<Sleep>>>,
}

/// The event that is going by.
enum Partial {
    None,
    /// No object was followed when it began, so it is older than any that an echo needs.
    Ignored,
    Held(Vec<u8>, Share),
    TooLarge,
}

impl Echoes {
    /// They may take what is free of this part of the budget.
    pub fn within(budget: &'static Part) -> Self {
        let listeners = Mutex::default();
        Self { listeners, budget }
    }

    /// None for a watch that takes no bookmarks. Its client would resume from an echo's old version.
    pub fn listen(
        self: &Arc<Self>,
        head: &Head,
        target: &Target,
        watch: Arc<Watch>,
        encoding: Encoding,
    ) -> Option<Repeater> {
        let query = Query(head.path.query().unwrap_or_default());
        query.flag("allowWatchBookmarks").filter(|takes| *takes)?;
        let accept = header(&head.headers, ACCEPT);
        let selectors = ["labelSelector", "fieldSelector"].map(|name| query.get(name));
        let view = View {
            program: program(head),
            resource: hash(&target.resource),
            selection: hash((head.path.path(), accept, selectors)),
            encoding,
            version: (!accept.contains("as=")).then(|| target.version.clone()),
        };
        let mut listeners = self.listeners.lock();
        let resumes = |_: &u64, ended: &mut Listener| {
            !ended.is_open && ended.view == view && ended.watch.reached() == watch.reached()
        };
        let feed = listeners
            .extract_if(resumes)
            .next()
            .map(|(_, ended)| ended.feed);
        let (id, feed) = (fastrand::u64(..), feed.unwrap_or(Feed::within(self.budget)));
        listeners.insert(
            id,
            Listener {
                watch,
                view,
                is_open: true,
                feed,
            },
        );
        Some(Repeater {
            echoes: self.clone(),
            id,
            encoding,
            event: Partial::None,
            timer: None,
        })
    }

    /// Has the caller's watches follow an object, before a retry whose answer will be hidden.
    pub fn expect(&self, write: &Write, object: &Meta, size: usize) -> Result<(), Overflow> {
        let mut has_room = true;
        self.each(write, |listener, key| {
            has_room &= !listener.watch.covers(object) || listener.feed.expect(key, size).is_some();
        });
        has_room.then_some(()).ok_or(Overflow::NoMemory)
    }

    /// Starts the echo of a hidden answer, given what the server has stored.
    pub fn start(&self, write: &Write, meta: &Meta, encoding: Encoding, stored: &[u8]) {
        self.each(
            write,
            |Listener {
                 watch, view, feed, ..
             },
             key| {
                let is_alike = view.encoding == encoding
                    && view.version.as_ref() == Some(&write.target.version);
                let stored = Some(stored).filter(|_| is_alike && watch.covers(meta));
                feed.start(key, meta.version().unwrap_or(u64::MAX), stored);
            },
        );
    }

    /// Ends an object's echo, because the caller has had a true answer about it.
    pub fn stop(&self, write: &Write) {
        // Most writes find no echo at all, and need not look at each watch.
        if self.budget.used() > 0 {
            self.each(write, |listener, key| listener.feed.stop(key));
        }
    }

    /// Frees the echoes that no watch has given.
    pub fn sweep(&self) {
        self.listeners.lock().retain(|_, listener| {
            listener.feed.expire();
            listener.is_open || !listener.feed.is_empty()
        });
    }

    /// Visits the caller's watches of the resource that it writes.
    fn each(&self, write: &Write, mut visit: impl FnMut(&mut Listener, ObjectId)) {
        // The answer to a dry run or a scale is not the stored object.
        if !write.target.is_object() || write.is_dry_run() {
            return;
        }
        let (program, resource) = (program(&write.head), hash(&write.target.resource));
        for listener in self.listeners.lock().values_mut() {
            if (listener.view.program, listener.view.resource) == (program, resource) {
                visit(listener, write.object_id());
            }
        }
    }
}

/// A program's informers and its writers often differ in the end of their `User-Agent`.
fn program(head: &Head) -> u64 {
    hash(header(&head.headers, USER_AGENT).split('/').next())
}

impl Repeater {
    /// Notes a piece of the stream that has gone to the controller, and the event that it ends, if any.
    pub fn forwarded(&mut self, piece: &[u8], ends: Option<Event>) {
        if piece.is_empty() {
            return;
        }
        let mut listeners = self.echoes.listeners.lock();
        let Some(Listener { feed, .. }) = listeners.get_mut(&self.id) else {
            return;
        };
        self.event = match std::mem::replace(&mut self.event, Partial::None) {
            Partial::None if feed.is_empty() => Partial::Ignored,
            Partial::None => Partial::holding(Vec::new(), piece),
            Partial::Held(start, _) => Partial::holding(start, piece),
            unheld => unheld,
        };
        if let Some(event) = ends {
            match std::mem::replace(&mut self.event, Partial::None) {
                Partial::Held(whole, _share) => feed.saw(self.encoding, event, Some(&whole)),
                Partial::TooLarge => feed.saw(self.encoding, event, None),
                _ => {}
            }
        }
    }

    /// The next echo, once it is due. The stream must be between two events.
    pub fn poll_echo(&mut self, cx: &mut Context<'_>) -> Poll<Bytes> {
        loop {
            let mut listeners = self.echoes.listeners.lock();
            let Some(Listener { watch, feed, .. }) = listeners.get_mut(&self.id) else {
                return Poll::Pending;
            };
            feed.waker = Some(cx.waker().clone());
            if feed.next.is_some()
                && let Some(events) = feed.beat(self.encoding, watch.reached())
            {
                return Poll::Ready(events.into());
            }
            let Some(next) = feed.next else {
                return Poll::Pending;
            };
            let timer = (self.timer).get_or_insert_with(|| Box::pin(sleep_until(Instant::now())));
            timer.as_mut().reset(next);
            ready!(timer.as_mut().poll(cx));
        }
    }
}

impl Partial {
    fn holding(mut start: Vec<u8>, piece: &[u8]) -> Self {
        start.extend_from_slice(piece);
        match reserve(start.capacity()) {
            Ok(share) if start.len() <= MAX_HELD => Self::Held(start, share),
            _ => Self::TooLarge,
        }
    }
}

impl Drop for Repeater {
    fn drop(&mut self) {
        let mut listeners = self.echoes.listeners.lock();
        match listeners.get_mut(&self.id) {
            Some(listener) if !listener.feed.is_empty() => {
                (listener.is_open, listener.feed.waker) = (false, None)
            }
            _ => drop(listeners.remove(&self.id)),
        }
    }
}
