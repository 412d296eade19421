//! What the model has stored: every version of every widget, with `managedFields` as a real server keeps them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    cells::{Cells, DELETING, cells, changes, edited, get, is_status, moves_generation, version},
    now,
};

/// One accepted write.
#[derive(Clone)]
pub struct Commit {
    /// The request's number, or None for another writer's edit.
    pub attempt: Option<usize>,
    /// Null for a create.
    pub before: Value,
    /// It equals `before` if the write changed nothing.
    pub after: Value,
    /// The write removed the object.
    pub is_gone: bool,
    pub at: Instant,
}

/// Who sends a write, and where to.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub attempt: Option<usize>,
    pub manager: &'a str,
    pub is_status: bool,
}

const RIVAL: Origin = Origin {
    attempt: None,
    manager: "rival",
    is_status: false,
};

/// For each field manager and subresource, the time of its last change and the cells that it owns.
type Owners = BTreeMap<(String, bool), (String, BTreeSet<String>)>;

/// The model's etcd.
#[derive(Default)]
pub struct Storage {
    pub commits: Vec<Commit>,
    /// No revision before this one can be read.
    pub compacted: u64,
    pub revision: u64,
    owners: BTreeMap<String, Owners>,
}

impl Storage {
    /// An object as it was at a revision.
    pub fn at(&self, name: &str, revision: u64) -> Option<Value> {
        let is_it =
            |it: &&Commit| it.after["metadata"]["name"] == name && version(&it.after) <= revision;
        let last = self.commits.iter().rfind(is_it)?;
        (!last.is_gone).then(|| last.after.clone())
    }

    /// An object as it is now.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.at(name, u64::MAX)
    }

    /// Another writer creates an object.
    pub fn create(&mut self, name: &str) -> Value {
        self.owners.remove(name);
        let metadata = json!({"name": name, "namespace": "a", "uid": format!("uid-{}", self.revision), "generation": 0});
        let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": "1"}});
        self.store(Value::Null, object, RIVAL, false)
    }

    /// Another writer changes cells that all belong to the status, or all to the rest.
    pub fn edit(&mut self, name: &str, changes: &Cells) -> Option<Value> {
        let is_status = changes.keys().any(|cell| is_status(cell));
        let before = self.get(name)?;
        self.update(
            &before,
            &edited(&before, changes),
            Origin { is_status, ..RIVAL },
        )
        .ok()
    }

    /// Takes from a body what its endpoint stores. The error is a status code.
    pub fn update(&mut self, before: &Value, body: &Value, origin: Origin) -> Result<Value, u16> {
        let is_stale = |member: &str| {
            let sent = &body["metadata"][member];
            !sent.is_null() && *sent != before["metadata"][member]
        };
        if is_stale("resourceVersion") || is_stale("uid") {
            return Err(409);
        }
        let mut asked = changes(&cells(before), &cells(body));
        asked.retain(|cell, _| cell != DELETING && is_status(cell) == origin.is_status);
        let is_deleting = cells(before).contains_key(DELETING);
        let is_finalizer = |cell: &String| cell.starts_with("finalizer.");
        if is_deleting
            && (asked.iter()).any(|(cell, value)| is_finalizer(cell) && !value.is_empty())
        {
            return Err(422);
        }
        let after = edited(before, &asked);
        let is_gone = is_deleting && !cells(&after).keys().any(is_finalizer);
        Ok(self.store(before.clone(), after, origin, is_gone))
    }

    /// Removes an object, or begins to if it has a finalizer.
    pub fn delete(&mut self, before: &Value, attempt: Option<usize>) -> Value {
        let (mut after, cells) = (before.clone(), cells(before));
        if get(&cells, DELETING).is_empty() {
            after["metadata"]["deletionTimestamp"] = format!("{:.0}", now()).into();
        }
        let is_gone = !cells.keys().any(|cell| cell.starts_with("finalizer."));
        self.store(before.clone(), after, Origin { attempt, ..RIVAL }, is_gone)
    }

    fn store(&mut self, before: Value, mut after: Value, origin: Origin, is_gone: bool) -> Value {
        let changed = changes(&cells(&before), &cells(&after));
        if !changed.is_empty() {
            self.revision += 1;
            let metadata = &mut after["metadata"];
            metadata["resourceVersion"] = self.revision.to_string().into();
            if changed.keys().any(|cell| moves_generation(cell)) {
                metadata["generation"] = (metadata["generation"].as_u64().unwrap() + 1).into();
            }
            let name = metadata["name"].as_str().unwrap().to_owned();
            metadata["managedFields"] =
                stamp(self.owners.entry(name).or_default(), &changed, origin);
        }
        self.commits.push(Commit {
            attempt: origin.attempt,
            before,
            after: after.clone(),
            is_gone,
            at: Instant::now(),
        });
        after
    }
}

/// The writer takes over what it has set. A write that only removes cells moves no time.
fn stamp(owners: &mut Owners, changed: &Cells, origin: Origin) -> Value {
    for (_, owned) in owners.values_mut() {
        owned.retain(|cell| !changed.contains_key(cell));
    }
    for (cell, _) in (changed.iter()).filter(|(cell, value)| !value.is_empty() && *cell != DELETING)
    {
        let (time, owned) = owners
            .entry((origin.manager.into(), origin.is_status))
            .or_default();
        *time = format!("{:.0}", now());
        owned.insert(cell.clone());
    }
    owners.retain(|_, (_, owned)| !owned.is_empty());
    let entries = owners.iter().map(|((manager, is_status), (time, owned))| {
        let mut entry = json!({"manager": manager, "operation": "Update", "apiVersion": "example.com/v1", "time": time, "fieldsType": "FieldsV1"});
        if *is_status {
            entry["subresource"] = "status".into();
        }
        for (place, name) in owned.iter().filter_map(|cell| cell.split_once('.')) {
            let fields = &mut entry["fieldsV1"];
            *match place {
                "label" => &mut fields["f:metadata"]["f:labels"][format!("f:{name}")],
                "finalizer" => &mut fields["f:metadata"]["f:finalizers"][format!("v:{name:?}")],
                "condition" => &mut fields["f:status"]["f:conditions"][format!("k:{}", json!({"type": name}))],
                _ => &mut fields[format!("f:{place}")][format!("f:{name}")],
            } = json!({});
        }
        entry
    });
    entries.collect()
}
