//! Parses those members of a conflict's three versions that the merge needs to see.

use bytes::Bytes;
use serde_json::Value;

use super::{
    fence::managed_fields,
    parse::{Parser, Unreadable, split},
    stand_ins::StandIns,
};
use crate::engine::merge::{Case, Endpoint, Facts, Form, Sides, Step, Trail, is_spec, patch};
use crate::kube::wire::json::{Members, text};

/// A trail to which each [`step`] between base and theirs can be added.
pub fn trail(json: &Sides<Bytes>, facts: &Facts) -> Result<Trail, Unreadable> {
    Ok(Trail::new(&parse(json, facts)?.0))
}

/// Parses the metadata and status of each version, and the members of the spec that someone may have changed.
pub(super) fn parse<'a>(
    json: &'a Sides<Bytes>,
    facts: &'a Facts,
) -> Result<(Case<'a>, StandIns<'a>), Unreadable> {
    let (base, sent, theirs) = (split(&json.base)?, split(&json.ours)?, split(&json.theirs)?);
    let in_ours = |name: &str| match (facts.endpoint, facts.form) {
        (Endpoint::Status, _) => false,
        (_, Form::Object) => differ(name, &base, &sent),
        (_, Form::MergePatch) => sent.contains_key(name),
    };
    let wanted = |name: &str| !is_spec(name) || differ(name, &base, &theirs) || in_ours(name);
    let is_written =
        |name: &str| !is_spec(name) || facts.endpoint == Endpoint::Object && wanted(name);

    let mut parser = Parser::for_merge();
    // Ours is base with the patch applied.
    let (ours, patch) = match facts.form {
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
    if facts.form == Form::MergePatch {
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
    let case = Case {
        parsed: Sides { base, ours, theirs },
        patch,
        // The server ignores the `managedFields` that are sent to a subresource.
        rewrites_managed_fields: facts.endpoint == Endpoint::Object
            && managed_fields(&json.ours)
                .is_some_and(|sent| Some(sent) != managed_fields(&json.base)),
        facts,
    };
    Ok((case, parser.stand_ins))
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
