//! The three versions of a conflict, and which of their members need parsing.

use bytes::Bytes;
use serde_json::Value;

use super::{
    fence::managed_fields,
    parse::{Parser, Unreadable, split},
    stand_ins::StandIns,
};
use crate::{
    engine::merge::{Case, Endpoint, OwnWrite, Sides, Step, Trail, is_spec, patch},
    kube::wire::json::{Members, text},
};

/// What a request's body is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Object,
    MergePatch,
}

/// A conflict as JSON text, with what is known around it.
#[derive(Clone)]
pub struct Versions {
    pub json: Sides<Bytes>,
    /// Whether ours is a whole object or a merge patch.
    pub form: Form,
    pub endpoint: Endpoint,
    /// False for an update of a kind that is known to have a status subresource.
    pub writes_status: bool,
    /// Ours is protobuf, so a placeholder stands for the status or the spec that it writes.
    pub ours_is_opaque: bool,
    pub api_version: String,
    /// The caller's field manager.
    pub manager: String,
    pub own_write: OwnWrite,
    /// Base is an answer that itself stepped over a write of the caller's own.
    pub base_skipped_own_write: bool,
    /// The caller gets an answer as a separate object, so a new spec in it changes nothing in its copy.
    pub keeps_its_copy: bool,
    /// The annotations by which an update takes a deliberate lock.
    pub locks: Vec<&'static str>,
}

/// The metadata and status of each version, and the members of the spec that someone may have changed.
pub(super) struct Parsed<'a> {
    pub stand_ins: StandIns<'a>,
    pub objects: Sides<Value>,
    patch: Value,
}

impl Versions {
    /// The size of the three texts together, in bytes.
    pub fn size(&self) -> usize {
        self.json.base.len() + self.json.ours.len() + self.json.theirs.len()
    }

    /// Whether the caller may hold a copy with more of its own writes than base has.
    pub fn skips_own_write(&self) -> bool {
        self.own_write != OwnWrite::None || self.base_skipped_own_write
    }

    /// A trail to which each [`step`] between base and theirs can be added.
    pub fn trail(&self) -> Result<Trail, Unreadable> {
        Ok(Trail::new(&self.case(&self.parse()?)))
    }

    /// Parses what the merge needs to see.
    pub(super) fn parse(&self) -> Result<Parsed<'_>, Unreadable> {
        let (base, sent, theirs) = (
            split(&self.json.base)?,
            split(&self.json.ours)?,
            split(&self.json.theirs)?,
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
        // Ours is base with the patch applied.
        let (ours, patch) = match self.form {
            Form::Object => (&sent, Value::Null),
            Form::MergePatch => (&base, parser.object(&sent, is_written)?),
        };
        let only_read = |name: &str| wanted(name) && !is_written(name);
        let read = parser.objects([&theirs, &base], only_read, &Value::Null)?;
        let [mut ours, mut theirs, mut base] =
            parser.objects([ours, &theirs, &base], is_written, &patch)?;
        for (object, read) in [&mut theirs, &mut base].into_iter().zip(read) {
            if let (Value::Object(object), Value::Object(read)) = (object, read) {
                object.extend(read);
            }
        }
        if self.form == Form::MergePatch {
            patch::apply(&mut ours, &patch);
        }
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
        parser.open_managed_fields(&mut theirs);
        Ok(Parsed {
            stand_ins: parser.stand_ins,
            objects: Sides { base, ours, theirs },
            patch,
        })
    }

    /// The conflict as the merge takes it.
    pub(super) fn case<'p>(&'p self, parsed: &'p Parsed) -> Case<'p> {
        let Sides { base, ours, theirs } = &parsed.objects;
        Case {
            objects: Sides { base, ours, theirs },
            patch: &parsed.patch,
            endpoint: self.endpoint,
            writes_status: self.writes_status,
            ours_is_opaque: self.ours_is_opaque,
            api_version: &self.api_version,
            own_write: self.own_write,
            locks: &self.locks,
            // The server ignores the `managedFields` that are sent to a subresource.
            rewrites_managed_fields: self.endpoint == Endpoint::Object
                && managed_fields(&self.json.ours)
                    .is_some_and(|sent| Some(sent) != managed_fields(&self.json.base)),
        }
    }
}

/// What one stored write did, as a request to this endpoint sees it.
pub fn step(before: &[u8], after: &[u8], endpoint: Endpoint) -> Result<Step, Unreadable> {
    let (before, after) = (split(before)?, split(after)?);
    let wanted = |name: &str| !is_spec(name) || differ(name, &before, &after);
    let [before, after] = Parser::for_merge().objects([&before, &after], wanted, &Value::Null)?;
    Ok(Step::new(&before, &after, endpoint))
}

fn differ(name: &str, a: &Members, b: &Members) -> bool {
    text(a, name) != text(b, name)
}
