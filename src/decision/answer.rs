//! The answer to a rescue: base with the caller's own change, as if the other writer had come later.
//!
//! It keeps base's resourceVersion, so the API server itself refuses any later request that is
//! locked on it.

use serde_json::{Map, Value, json};

use super::{
    long_lists::LongLists,
    parse::{Parser, Unreadable, split},
};
use crate::{
    merge::{
        Case, Endpoint, Sides, WRITABLE, echo, entries, generation, is_spec, same, same_spec,
        same_status,
    },
    wire::json::{Members, raw, splice},
};

/// Which version shows a part as the answer must.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// Theirs left it alone, so it is shown as stored, with the server's defaults and pruning.
    Stored,
    /// Only theirs changed it.
    Base,
    /// Both sides changed it.
    Ours,
}

/// An answer but for what the server makes of the retry. It holds no parsed JSON.
pub struct Draft {
    pub spec: Source,
    pub status: Source,
    /// The top-level members that only theirs changed.
    from_base: Vec<String>,
    /// The writable metadata and the members that both sides changed, as `{"ours":…,"merged":…}`.
    contested: Vec<u8>,
    /// Base's generation, if theirs has moved on. Each later number then names a spec that the
    /// caller has not seen, even one that its own change has made.
    generation: Option<i64>,
}

/// A finished answer.
pub struct Answer {
    pub json: Vec<u8>,
    /// The members of its metadata that may differ from base's.
    pub metadata: Value,
}

impl Draft {
    pub(super) fn new(
        case: &Case,
        merged: &Map<String, Value>,
        lists: &LongLists,
    ) -> Result<Self, Unreadable> {
        let Sides { base, ours, theirs } = case.objects;
        let source = |theirs_left_it, ours_left_it| match (theirs_left_it, ours_left_it) {
            (true, _) => Source::Stored,
            (false, true) => Source::Base,
            (false, false) => Source::Ours,
        };
        let (mut from_base, mut sides) = (Vec::new(), [Map::new(), Map::new()]);
        let mut contest = |name: &str, values: [&Value; 2]| {
            for (side, value) in sides.iter_mut().zip(values) {
                side.insert(name.into(), value.clone());
            }
        };
        let names = [base, theirs]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys);
        for name in names.collect::<indexmap::IndexSet<_>>() {
            if (is_spec(name) || name == "status") && !same(&base[name], &theirs[name]) {
                match merged.get(name) {
                    Some(merged) => contest(name, [&ours[name], merged]),
                    None => from_base.push(name.clone()),
                }
            }
        }
        let writable = |metadata: &Value| {
            Value::from_iter(WRITABLE.map(|field| (field, metadata[field].clone())))
        };
        contest(
            "metadata",
            [
                &writable(&ours["metadata"]),
                &writable(merged.get("metadata").unwrap_or(&Value::Null)),
            ],
        );
        let contested = indexmap::IndexMap::from([("ours", &sides[0]), ("merged", &sides[1])]);
        Ok(Self {
            spec: source(
                same_spec(base, theirs),
                case.endpoint == Endpoint::Status || same_spec(base, ours),
            ),
            status: source(
                same_status(base, theirs),
                !case.changes_status() || same_status(base, ours),
            ),
            from_base,
            contested: lists
                .unfold(serde_json::to_vec(&contested).map_err(|_| Unreadable::Malformed)?),
            generation: generation(base).filter(|read| Some(*read) != generation(theirs)),
        })
    }

    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.contested.capacity()
    }

    /// The answer, given the object that the server stored for the retry.
    pub fn finish(
        &self,
        base: &[u8],
        stored: &[u8],
        self_link: &str,
    ) -> Result<Answer, Unreadable> {
        let (base, stored, contested) = (split(base)?, split(stored)?, split(&self.contested)?);
        let mut parser = Parser::for_answer();
        let contested = parser.object(&contested, |_| true)?;
        let (ours, merged) = (&contested["ours"], &contested["merged"]);
        let is_shown = |name: &str| name == "generation" || WRITABLE.contains(&name);
        let stored_metadata = parser.object(&metadata_of(&stored)?, is_shown)?;
        // The write has landed, so it is better answered without the server's edits than not at all.
        let edited = parser.object(&stored, |name| {
            name != "metadata" && ours.get(name).is_some()
        });
        let edited = edited.as_ref().unwrap_or(merged);

        let echoed = |field| {
            echo(
                field,
                &ours["metadata"][field],
                &merged["metadata"][field],
                &stored_metadata[field],
            )
        };
        let mut metadata = Value::from_iter(WRITABLE.map(|field| (field, echoed(field))));
        let stored_generation = stored_metadata["generation"]
            .as_i64()
            .filter(|stored| *stored > 0);
        metadata["generation"] = json!(self.generation.or(stored_generation));
        metadata["selfLink"] = json!(Some(self_link).filter(|link| !link.is_empty()));

        let mut made = vec![("metadata", splice(&metadata_of(&base)?, entries(&metadata)))];
        for (name, ours) in entries(ours).filter(|(name, _)| *name != "metadata") {
            let echoed = serde_json::to_vec(&echo(name, ours, &merged[name], &edited[name]));
            made.push((name, echoed.ok().map(|text| parser.lists.unfold(text))));
        }
        let mut members: Vec<_> = self
            .from_base
            .iter()
            .map(|name| (name.as_str(), base.get(name).copied()))
            .collect();
        for (name, text) in &made {
            members.push((
                name,
                Some(text.as_deref().and_then(raw).ok_or(Unreadable::Malformed)?),
            ));
        }
        Ok(Answer {
            json: splice(&stored, members).ok_or(Unreadable::Malformed)?,
            metadata,
        })
    }
}

fn metadata_of<'a>(object: &Members<'a>) -> Result<Members<'a>, Unreadable> {
    split(
        object
            .get("metadata")
            .ok_or(Unreadable::Malformed)?
            .get()
            .as_bytes(),
    )
}
