//! At which versions of an object its fences stand, and for how long. Times are Unix seconds.

use serde::{Deserialize, Serialize};

use crate::engine::decision::Fence;

const AFTER_REPLACEMENT: i64 = 10 * 60;
const LONGEST: i64 = 24 * 60 * 60;
/// Past this number for one caller the oldest are joined, so that one busy object cannot take all the room.
const MAX_POSTS: usize = 4;

/// The fences of one object, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Posts(Vec<Post>);

/// A fence at the version of a true answer, and at each later one to which it has moved.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    caller: u64,
    /// The marker of its answers has this token.
    pub token: u64,
    versions: (u64, u64),
    expires: i64,
    /// None for several old fences that have been joined. Their versions have all been replaced,
    /// and every write on them is refused, as the API server would refuse it.
    pub fence: Option<Fence>,
}

impl Posts {
    /// Puts up a fence at the version that a rescue has stored.
    pub fn add(&mut self, caller: u64, token: u64, version: u64, mut fence: Fence, now: i64) {
        // A retry that changed nothing is answered with a version that may have a fence already.
        if let Some(earlier) = self
            .at(caller, version)
            .and_then(|post| post.fence.as_ref())
        {
            fence.add(earlier);
        }
        self.0
            .retain(|post| (post.caller, post.versions) != (caller, (version, version)));
        self.0.push(Post {
            caller,
            token,
            versions: (version, version),
            expires: now + LONGEST,
            fence: Some(fence),
        });
        // Two rescues can end in either order.
        self.0.sort_by_key(|post| post.versions.0);
        let own: Vec<_> = (0..self.0.len())
            .filter(|at| self.0[*at].caller == caller)
            .collect();
        if own.len() > MAX_POSTS {
            let oldest = self.0.remove(own[0]);
            let joined = &mut self.0[own[1] - 1];
            joined.versions = (oldest.versions.0, joined.versions.1.max(oldest.versions.1));
            (joined.expires, joined.fence) = (joined.expires.max(oldest.expires), None);
        }
    }

    /// The fence for a write that is locked on this version.
    pub fn at(&mut self, caller: u64, version: u64) -> Option<&mut Post> {
        let covers = |post: &&mut Post| {
            post.caller == caller && (post.versions.0..=post.versions.1).contains(&version)
        };
        self.0.iter_mut().rfind(covers)
    }

    /// Moves a fence on to the version that a write through it has stored.
    pub fn advance(&mut self, token: u64, version: u64, fence: Fence) {
        let is_it = |post: &&mut Post| post.token == token && post.fence.is_some();
        if let Some(post) = self.0.iter_mut().find(is_it) {
            (post.versions.1, post.fence) = (post.versions.1.max(version), Some(fence));
        }
    }

    /// Notes that the object has reached a version, which has replaced all earlier ones.
    pub fn reached(&mut self, version: u64, now: i64) {
        for post in self.0.iter_mut().filter(|post| post.versions.1 < version) {
            post.expires = post.expires.min(now + AFTER_REPLACEMENT);
        }
    }

    /// Takes down the fences whose time is up.
    pub fn expire(&mut self, now: i64) {
        self.0.retain(|post| post.expires > now);
    }

    /// None if there is no fence.
    pub fn next_expiry(&self) -> Option<i64> {
        self.0.iter().map(|post| post.expires).min()
    }
}
