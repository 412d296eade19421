//! A hidden answer: base with the caller's own change, as if the other writer had come later.
//!
//! It keeps base's resourceVersion, so the API server itself refuses any later request that is
//! locked on it.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::{
    parse::{Parser, Unreadable, split},
    stand_ins::StandIns,
};
use crate::engine::merge::{
    Case, Endpoint, Sides, WRITABLE, entries, generation, is_spec, same_spec, same_status,
    with_edits,
};
use crate::kube::wire::json::{Members, raw, splice};

/// The version from which the answer takes its spec or its status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// Theirs left it alone, so it is shown as stored, with the server's defaults and pruning.
    Stored,
    /// Only theirs changed it.
    Base,
    /// Both sides changed it.
    Ours,
}

/// An answer that is prepared before the retry, and finished with what the server stored. It holds
/// only text.
pub struct Draft {
    pub spec: Side,
    pub status: Side,
    /// The top-level members that only theirs changed.
    from_base: Vec<String>,
    /// The writable metadata and the members that both sides changed, as ours has them.
    ours: Vec<u8>,
    /// The same members as they were merged.
    merged: Vec<u8>,
    /// The generations of base and of theirs.
    generations: Option<(i64, i64)>,
}

/// A finished answer.
pub struct Finished {
    pub json: Vec<u8>,
    /// The members of its metadata that may differ from base's.
    pub metadata: Value,
}

impl Draft {
    pub(super) fn new(
        case: &Case,
        merged: &Map<String, Value>,
        stand_ins: &StandIns,
    ) -> Result<Self, Unreadable> {
        let Sides { base, ours, theirs } = case.objects();
        let source = |theirs_left_it, ours_left_it| match (theirs_left_it, ours_left_it) {
            (true, _) => Side::Stored,
            (false, true) => Side::Base,
            (false, false) => Side::Ours,
        };
        let writable = |metadata: &Value| {
            Value::from_iter(WRITABLE.map(|field| (field, metadata[field].clone())))
        };
        let metadata = [ours.get("metadata"), merged.get("metadata")]
            .map(|metadata| writable(metadata.unwrap_or(&Value::Null)));
        let [mut in_ours, mut in_merged] =
            (metadata.each_ref()).map(|metadata| IndexMap::from([("metadata", metadata)]));
        let mut from_base = Vec::new();
        let names = [base, theirs]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys);
        for name in names.collect::<IndexSet<_>>() {
            if (is_spec(name) || name == "status") && base.get(name) != theirs.get(name) {
                match merged.get(name) {
                    Some(merged) => {
                        in_ours.insert(name.as_str(), &ours[name]);
                        in_merged.insert(name.as_str(), merged);
                    }
                    None => from_base.push(name.clone()),
                }
            }
        }
        let text = |members: &IndexMap<&str, &Value>| {
            let text = serde_json::to_vec(members).map_err(|_| Unreadable::Malformed)?;
            Ok(stand_ins.unfold(text))
        };
        Ok(Self {
            spec: source(
                same_spec(base, theirs),
                case.facts.endpoint == Endpoint::Status || !case.objects().ours_changed_spec(),
            ),
            status: source(
                same_status(base, theirs),
                !case.changes_status() || !case.objects().ours_changed_status(),
            ),
            from_base,
            ours: text(&in_ours)?,
            merged: text(&in_merged)?,
            generations: generation(base).zip(generation(theirs)),
        })
    }

    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.ours.capacity() + self.merged.capacity()
    }

    /// The answer, given the object that the server stored for the retry.
    pub fn finish(
        &self,
        base: &[u8],
        stored: &[u8],
        self_link: &str,
    ) -> Result<Finished, Unreadable> {
        let (base, stored) = (split(base)?, split(stored)?);
        let (ours, merged) = (split(&self.ours)?, split(&self.merged)?);
        let metadata = self.metadata([&stored, &ours, &merged], self_link)?;
        let shown = splice(&metadata_of(&base)?, entries(&metadata));
        // The write has landed, so it is better answered without the server's edits than not at all.
        let mut made = with_servers_edits([&stored, &ours, &merged]).unwrap_or_default();
        made.push(("metadata", shown.ok_or(Unreadable::Malformed)?));

        let mut members: IndexMap<_, _> = (self.from_base.iter())
            .map(|name| (name.as_str(), base.get(name).copied()))
            .chain(ours.iter().map(|(name, raw)| (name.as_str(), Some(*raw))))
            .collect();
        for (name, text) in &made {
            members.insert(name, Some(raw(text).ok_or(Unreadable::Malformed)?));
        }
        Ok(Finished {
            json: splice(&stored, members).ok_or(Unreadable::Malformed)?,
            metadata,
        })
    }

    /// The answer's metadata. The objects are the stored one, ours and the merged one.
    fn metadata(&self, objects: [&Members; 3], self_link: &str) -> Result<Value, Unreadable> {
        let mut parser = Parser::for_answer();
        let is_shown = |name: &str| name == "generation" || WRITABLE.contains(&name);
        let [stored, ours, merged] =
            objects.map(|object| parser.object(&metadata_of(object)?, is_shown));
        let (stored, ours, merged) = (stored?, ours?, merged?);
        let edited = |field| with_edits(field, &ours[field], &merged[field], &stored[field]);
        let mut metadata = Value::from_iter(WRITABLE.map(|field| (field, edited(field))));
        let stored_generation = stored["generation"].as_i64().filter(|stored| *stored > 0);
        // The generation moves on from base's only if the caller's own change has moved it. It then
        // stays below the stored one, so the caller cannot report the unseen spec as observed.
        let shown = (self.generations)
            .map(|(base, theirs)| base.saturating_add((stored_generation > Some(theirs)).into()));
        metadata["generation"] = json!(shown.or(stored_generation));
        metadata["selfLink"] = json!(Some(self_link).filter(|link| !link.is_empty()));
        Ok(metadata)
    }
}

/// Each member that both sides changed, as the server would have stored ours. The objects are the
/// stored one, ours and the merged one.
fn with_servers_edits<'a>(objects: [&'a Members; 3]) -> Option<Vec<(&'a str, Vec<u8>)>> {
    let [_, contested, _] = objects;
    let is_wanted = |name: &str| name != "metadata" && contested.contains_key(name);
    let mut parser = Parser::for_answer();
    let [stored, ours, merged] = parser.objects(objects, is_wanted, &Value::Null).ok()?;
    let names = contested.keys().filter(|name| is_wanted(name));
    names
        .map(|name| {
            let edited = with_edits(name, &ours[name], &merged[name], &stored[name]);
            let text = parser.stand_ins.unfold(serde_json::to_vec(&edited).ok()?);
            Some((name.as_str(), text))
        })
        .collect()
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
