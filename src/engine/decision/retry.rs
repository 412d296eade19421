//! From three versions to the body of a retry.

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{
    answer::Draft,
    parse::{Parser, Unreadable, split},
    versions::parse,
};
use crate::engine::merge::{
    Cause, Changes, Clash, Comparison, Endpoint, Facts, Form, Objection, OwnWrite, Sides, Strategy,
    last_written, patch, same_content, same_spec, same_status,
};
use crate::kube::wire::json::{Members, splice};

/// What to do about a conflict, and what was learned of it.
pub struct Decision {
    pub verdict: Result<Retry, Objection>,
    pub explanation: Explanation,
    /// Both sides changed the status, so it matters whether the server would store the status of ours.
    pub status_is_contested: bool,
    /// When base was written, as far as `managedFields` shows.
    pub base_written: Option<Timestamp>,
    /// When the caller's field manager last wrote the object.
    pub manager_wrote: Option<Timestamp>,
}

/// A request to send in the place of the caller's.
pub struct Retry {
    /// In the form of the caller's own, and locked on theirs.
    pub body: Vec<u8>,
    pub answer: Answer,
}

/// What the caller gets if the retry is stored.
pub enum Answer {
    /// The server's own. The caller has missed nothing, so there is nothing to guard.
    Plain,
    /// The server's own, with a fence behind it.
    True,
    /// The server's own would swap the spec under the caller.
    Hidden(Draft),
}

impl Retry {
    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.body.capacity() + self.answer.size()
    }
}

impl Answer {
    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Hidden(draft) => draft.size(),
            _ => 0,
        }
    }
}

/// Why a conflict happened, and what would rescue it.
#[derive(Clone, Default)]
pub struct Explanation {
    pub cause: Cause,
    /// The mildest strategy that rescues it, if any does.
    pub needs: Option<Strategy>,
    pub changes: Changes,
}

/// Decides a conflict. Under `observe` only the explanation has a meaning.
pub fn decide(
    json: &Sides<Bytes>,
    facts: &Facts,
    strategy: Strategy,
) -> Result<Decision, Unreadable> {
    let (case, stand_ins) = parse(json, facts)?;
    let (comparison, objects) = (Comparison::new(&case), case.objects());
    // If theirs changed the part for which ours has only a placeholder, what would rescue it is not known.
    let is_known = !facts.ours_is_opaque
        || match facts.endpoint {
            Endpoint::Status => same_status(objects.base, objects.theirs),
            Endpoint::Object => same_spec(objects.base, objects.theirs),
        };
    // `strict` never gets this far with a new spec or a deletion.
    let hides = !facts.keeps_its_copy
        && (!same_spec(objects.base, objects.theirs) || case.deletion_began());
    // A patch does not show which copy it was made from. A hidden answer built on base would take
    // the caller's own later writes out of that copy, and its next patch could then undo them.
    let hides_own_write =
        hides && facts.form == Form::MergePatch && facts.own_write != OwnWrite::None;
    let explanation = Explanation {
        cause: comparison.cause(),
        needs: comparison.needs().filter(|_| is_known && !hides_own_write),
        changes: Changes::of(&case),
    };

    let verdict = match comparison
        .verdict(strategy)
        .and(Clash::OwnWriteUnseen.when(hides_own_write))
    {
        Err(objection) => Err(objection),
        Ok(()) => {
            let merged = comparison.into_merged(strategy);
            let body = match facts.form {
                Form::Object => replace_members(&split(&json.theirs)?, &merged),
                Form::MergePatch => locked_patch(objects.theirs, &merged),
            };
            // If the caller wrote after base and theirs equals base again, that write was taken
            // back, and is skipped too.
            let skips = !same_content(objects.base, objects.theirs) || facts.skips_own_write();
            Ok(Retry {
                body: stand_ins.unfold(body.ok_or(Unreadable::Malformed)?),
                answer: match (hides, skips) {
                    (true, _) => Answer::Hidden(Draft::new(&case, &merged, &stand_ins)?),
                    (false, true) => Answer::True,
                    (false, false) => Answer::Plain,
                },
            })
        }
    };
    Ok(Decision {
        verdict,
        explanation,
        status_is_contested: case.changes_status() && !same_status(objects.base, objects.theirs),
        base_written: last_written(objects.base, None),
        manager_wrote: last_written(objects.theirs, Some(&facts.manager)),
    })
}

/// Theirs with the status of ours, which is all that can be done without a base.
pub fn overwrite(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Unreadable> {
    splice(&split(theirs)?, [("status", split(ours)?.get("status"))]).ok_or(Unreadable::Malformed)
}

/// The object that a retry asks the server to store.
pub fn expected(theirs: &[u8], retry: &[u8], form: Form) -> Result<Vec<u8>, Unreadable> {
    if form == Form::Object {
        return Ok(retry.into());
    }
    let (mut parser, theirs, retry) = (Parser::for_answer(), split(theirs)?, split(retry)?);
    let patch = parser.object(&retry, |_| true)?;
    let [mut patched] = parser.objects([&theirs], |name| retry.contains_key(name), &patch)?;
    patch::apply(&mut patched, &patch);
    splice(
        &theirs,
        retry.keys().map(|name| (name.as_str(), &patched[name])),
    )
    .map(|text| parser.stand_ins.unfold(text))
    .ok_or(Unreadable::Malformed)
}

fn replace_members(theirs: &Members, merged: &Map<String, Value>) -> Option<Vec<u8>> {
    splice(
        theirs,
        merged.iter().map(|(name, value)| (name.as_str(), value)),
    )
}

/// The caller may hold only the right to patch, so a patch is retried as one.
fn locked_patch(theirs: &Value, merged: &Map<String, Value>) -> Option<Vec<u8>> {
    let changed = merged
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), patch::between(&theirs[name], value)?)));
    let mut patch: Map<_, _> = changed.collect();
    let metadata = patch
        .entry("metadata")
        .or_insert_with(|| Map::new().into())
        .as_object_mut()?;
    metadata.shift_remove("managedFields");
    metadata.insert(
        "resourceVersion".into(),
        theirs["metadata"]["resourceVersion"].clone(),
    );
    serde_json::to_vec(&patch).ok()
}
