//! The fences in memory and in the state folder.
//!
//! A sidecar's state folder is in memory, where each file takes a whole page. So there is one file.
//! Its first line gives the format, and each further line replaces the fences of one
//! object. It is written anew when it has grown.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::posts::Posts;
use crate::base::{
    memory::{FENCE_FILE, Part, Share},
    messages::describe,
};
use crate::sidecar::identity::files;

const FILE: &str = "fences.jsonl";
const FORMAT: u64 = 1;
/// What an entry takes in memory beside its line.
const OVERHEAD: usize = 128;

/// The fences of all ports.
pub struct Store {
    path: PathBuf,
    budget: &'static Part,
    state: Mutex<Contents>,
}

/// What [`Store`] keeps under its lock.
#[derive(Default)]
struct Contents {
    objects: HashMap<u64, Line>,
    /// The open file and its length. None while it does not have all that is in memory.
    file: Option<(File, usize)>,
    /// The last attempt to write it failed.
    is_failing: bool,
}

/// The fences of one object. They are kept as their line, which is their smallest form.
struct Line {
    line: Box<str>,
    next_expiry: i64,
    _share: Share,
}

/// The file's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
}

impl Store {
    /// Reads the fences that an earlier process left in the folder, if it left any.
    pub fn open(folder: &Path, budget: &'static Part) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let (mut state, mut damaged) = (Contents::default(), 0);
        // A kill can cut the last line short. Its answer had not gone out.
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            if let Ok((object, posts)) = serde_json::from_slice(line) {
                state.set(object, &posts, budget);
                continue;
            }
            match serde_json::from_slice(line) {
                Ok(Header { format: FORMAT }) => {}
                Ok(Header { format }) if format > FORMAT => bail!(
                    "{} has format {format}, from a newer restatus; this one reads format {FORMAT}",
                    path.display()
                ),
                _ => damaged += 1,
            }
        }
        if damaged > 0 {
            tracing::warn!(file = %path.display(), lines = damaged, "some lines are damaged, so their fences are lost");
        }
        Ok(Self {
            path,
            budget,
            state: Mutex::new(state),
        })
    }

    /// Room for a fence, until the result is dropped. None also if the file cannot be written.
    pub fn reserve(&self, size: usize) -> Option<Share> {
        let mut state = self.state.lock();
        let is_ready = state.file.is_some() || !state.is_failing && self.rewrite(&mut state);
        self.budget
            .try_take(size + OVERHEAD, 0)
            .filter(|_| is_ready)
    }

    /// Whether an object has any fence.
    pub fn has(&self, object: u64) -> bool {
        self.state.lock().objects.contains_key(&object)
    }

    /// Reads or changes one object's fences. The flag is false if a change has not reached the file.
    pub fn edit<T>(&self, object: u64, edit: impl FnOnce(&mut Posts) -> T) -> (T, bool) {
        let mut state = self.state.lock();
        let line = state.objects.get(&object).map(|entry| &entry.line);
        let parsed = line.and_then(|line| serde_json::from_str::<(u64, Posts)>(line).ok());
        let before = parsed.unwrap_or_default().1;
        let mut posts = before.clone();
        let result = edit(&mut posts);
        if posts == before {
            return (result, true);
        }
        let line = state.set(object, &posts, self.budget);
        state.file = state.file.take().and_then(|(mut file, length)| {
            let length = length + line.len();
            (length <= FENCE_FILE && file.write_all(line.as_bytes()).is_ok())
                .then_some((file, length))
        });
        let is_saved = state.file.is_some() || !state.is_failing && self.rewrite(&mut state);
        (result, is_saved)
    }

    /// Frees what has expired, and tries the file again if it could not be written.
    pub fn sweep(&self, now: i64) {
        let mut state = self.state.lock();
        if state.is_failing {
            self.rewrite(&mut state);
        }
        let due = state
            .objects
            .iter()
            .filter(|(_, entry)| entry.next_expiry <= now);
        let due: Vec<u64> = due.map(|(object, _)| *object).collect();
        drop(state);
        for object in due {
            self.edit(object, |posts| posts.expire(now));
        }
    }

    fn rewrite(&self, state: &mut Contents) -> bool {
        let mut text = format!("{{\"format\":{FORMAT}}}\n");
        text.extend(state.objects.values().map(|entry| &*entry.line));
        let opened = files::write(&self.path, text.as_bytes(), 0o600)
            .and_then(|()| Ok(File::options().append(true).open(&self.path)?));
        if let (Err(error), false) = (&opened, state.is_failing) {
            tracing::warn!(
                error = describe(&**error),
                "conflicts that need a fence are returned until its file can be written"
            );
        }
        state.is_failing = opened.is_err();
        state.file = opened.ok().map(|file| (file, text.len()));
        !state.is_failing
    }
}

impl Contents {
    /// Replaces one object's fences, and gives their line.
    fn set(&mut self, object: u64, posts: &Posts, budget: &'static Part) -> String {
        let line = serde_json::to_string(&(object, posts)).unwrap_or_default() + "\n";
        match posts.next_expiry() {
            Some(next_expiry) => {
                let (_share, line) = (budget.take(line.len() + OVERHEAD), line.as_str().into());
                self.objects.insert(
                    object,
                    Line {
                        line,
                        next_expiry,
                        _share,
                    },
                )
            }
            None => self.objects.remove(&object),
        };
        line
    }
}
