//! The three versions of a conflict, and which of their members need parsing.

use serde_json::Value;

use super::{
    long_lists::LongLists,
    parse::{Parser, Unreadable, split},
};
use crate::{
    merge::{Case, Endpoint, OwnWrite, Sides, Step, Trail, is_spec, patch},
    wire::json::Members,
};

/// What a request's body is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Object,
    MergePatch,
}

/// A conflict as JSON text, with what is known around it.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub json: Sides<&'a [u8]>,
    /// Of ours.
    pub form: Form,
    pub endpoint: Endpoint,
    /// False for an update of a kind that is known to have a status subresource.
    pub writes_status: bool,
    pub api_version: &'a str,
    /// The caller's field manager.
    pub manager: &'a str,
    pub own_write: OwnWrite,
    /// Base is an answer that itself stepped over a write of the caller's own.
    pub base_skipped_own_write: bool,
}

/// The metadata and status of each version, and the members of the spec that someone may have changed.
pub(super) struct Parsed<'a> {
    pub lists: LongLists<'a>,
    pub objects: Sides<Value>,
    patch: Value,
}

impl<'a> Versions<'a> {
    /// What one stored write between base and theirs did.
    pub fn step(&self, before: &[u8], after: &[u8]) -> Result<Step, Unreadable> {
        let (mut parser, before, after) = (Parser::for_merge(), split(before)?, split(after)?);
        let wanted = |name: &str| !is_spec(name) || differ(name, &before, &after);
        Ok(Step::new(
            &parser.object(&before, wanted)?,
            &parser.object(&after, wanted)?,
            self.endpoint,
        ))
    }

    /// Whether the caller may hold a copy with more of its own writes than base has.
    pub fn skips_own_write(&self) -> bool {
        self.own_write != OwnWrite::None || self.base_skipped_own_write
    }

    /// A trail to which those steps can be added.
    pub fn trail(&self) -> Result<Trail, Unreadable> {
        Ok(Trail::new(&self.case(&self.parse()?)))
    }

    /// Parses what the merge needs to see.
    pub(super) fn parse(&self) -> Result<Parsed<'a>, Unreadable> {
        let (base, sent, theirs) = (
            split(self.json.base)?,
            split(self.json.ours)?,
            split(self.json.theirs)?,
        );
        let in_ours = |name: &str| match (self.endpoint, self.form) {
            (Endpoint::Status, _) => false,
            (_, Form::Object) => differ(name, &base, &sent),
            (_, Form::MergePatch) => sent.contains_key(name),
        };
        let wanted = |name: &str| !is_spec(name) || differ(name, &base, &theirs) || in_ours(name);
        let is_written =
            |name: &str| !is_spec(name) || self.endpoint == Endpoint::Object && wanted(name);

        let mut parser = Parser::for_merge();
        let sent = parser.object(&sent, is_written)?;
        let (mut ours, patch) = match self.form {
            Form::Object => (sent, Value::Null),
            Form::MergePatch => {
                let mut ours = parser.object(&base, is_written)?;
                patch::apply(&mut ours, &sent);
                (ours, sent)
            }
        };
        let (mut theirs, mut base) = (
            parser.object(&theirs, wanted)?,
            parser.object(&base, wanted)?,
        );
        if ![&base, &ours, &theirs]
            .iter()
            .all(|object| object["metadata"].is_object())
        {
            return Err(Unreadable::Malformed);
        }
        parser.open_contested(Sides {
            base: &mut base,
            ours: &mut ours,
            theirs: &mut theirs,
        })?;
        Ok(Parsed {
            lists: parser.lists,
            objects: Sides { base, ours, theirs },
            patch,
        })
    }

    pub(super) fn case<'p>(&'p self, parsed: &'p Parsed) -> Case<'p> {
        let Sides { base, ours, theirs } = &parsed.objects;
        Case {
            objects: Sides { base, ours, theirs },
            patch: &parsed.patch,
            endpoint: self.endpoint,
            writes_status: self.writes_status,
            api_version: self.api_version,
            own_write: self.own_write,
        }
    }
}

fn differ(name: &str, a: &Members, b: &Members) -> bool {
    a.get(name).map(|raw| raw.get()) != b.get(name).map(|raw| raw.get())
}
