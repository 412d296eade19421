//! `ObjectMeta`, to and from what JSON would have.

use indexmap::IndexMap;
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};

use super::fields::{encode_bytes, encode_integer, only, parse};
use crate::kube::wire::{json, meta::Meta};

pub const NAME: u64 = 1;
const GENERATE_NAME: u64 = 2;
pub const NAMESPACE: u64 = 3;
pub const SELF_LINK: u64 = 4;
const UID: u64 = 5;
pub const RESOURCE_VERSION: u64 = 6;
const GENERATION: u64 = 7;
pub const DELETION_GRACE_PERIOD: u64 = 10;
const LABELS: u64 = 11;
const ANNOTATIONS: u64 = 12;
const OWNER_REFERENCES: u64 = 13;
const FINALIZERS: u64 = 14;
pub const MANAGED_FIELDS: u64 = 17;

// In `OwnerReference`.
const OWNER_TEXTS: [(u64, &str); 4] = [(1, "kind"), (3, "name"), (4, "uid"), (5, "apiVersion")];
const OWNER_FLAGS: [(u64, &str); 2] = [(6, "controller"), (7, "blockOwnerDeletion")];

// In `ManagedFieldsEntry`.
const MANAGER_TEXTS: [(u64, &str); 5] = [
    (1, "manager"),
    (2, "operation"),
    (3, "apiVersion"),
    (6, "fieldsType"),
    (8, "subresource"),
];
const MANAGER_TIME: u64 = 4;
const MANAGER_FIELDS: u64 = 7;

/// None if the message is malformed.
pub fn meta(metadata: &[u8]) -> Option<Meta> {
    let mut meta = Meta::default();
    for field in parse(metadata)? {
        match field.number {
            NAME => meta.name = text(field.bytes)?,
            NAMESPACE => meta.namespace = text(field.bytes)?,
            SELF_LINK => meta.self_link = text(field.bytes)?,
            UID => meta.uid = text(field.bytes)?,
            RESOURCE_VERSION => meta.resource_version = text(field.bytes)?,
            LABELS => {
                let (name, value) = map_entry(field.bytes)?;
                meta.labels.add(name, value);
            }
            _ => {}
        }
    }
    Some(meta)
}

/// The generation and the members that a client may set, as JSON.
pub fn writable(metadata: &[u8]) -> Option<Box<RawValue>> {
    let mut managers = Vec::new();
    let (mut labels, mut annotations) = (Map::new(), Map::new());
    let (mut owners, mut finalizers, mut generate_name) = (Vec::new(), Vec::new(), String::new());
    let mut generation = 0;
    for field in parse(metadata)? {
        let entry = || map_entry(field.bytes).map(|(key, value)| [(key, value.into())]);
        match field.number {
            GENERATE_NAME => generate_name = text(field.bytes)?,
            GENERATION => generation = field.integer.cast_signed(),
            LABELS => labels.extend(entry()?),
            ANNOTATIONS => annotations.extend(entry()?),
            OWNER_REFERENCES => owners.push(owner_reference(field.bytes)?),
            FINALIZERS => finalizers.push(text(field.bytes)?),
            MANAGED_FIELDS => managers.push(manager(field.bytes)?),
            _ => {}
        }
    }
    let parsed = to_raw_value(&json!({
        "generation": generation,
        "generateName": (!generate_name.is_empty()).then_some(generate_name),
        "labels": (!labels.is_empty()).then_some(labels),
        "annotations": (!annotations.is_empty()).then_some(annotations),
        "ownerReferences": (!owners.is_empty()).then_some(owners),
        "finalizers": (!finalizers.is_empty()).then_some(finalizers),
    }))
    .ok()?;
    let managers = [("managedFields", (!managers.is_empty()).then_some(managers))];
    let all = json::splice(&json::members(parsed.get().as_bytes())?, managers)?;
    serde_json::from_slice(&all).ok()
}

/// The message with the generation, the link and the writable members that `edits` has.
pub fn edited(metadata: &[u8], edits: &Value) -> Option<Vec<u8>> {
    let is_edited = |number| {
        matches!(
            number,
            GENERATE_NAME | SELF_LINK | GENERATION | LABELS..=FINALIZERS
        )
    };
    let kept = parse(metadata)?
        .into_iter()
        .filter(|field| !is_edited(field.number));
    let mut fields: Vec<_> = kept.map(|field| field.encoded.to_vec()).collect();
    let items = |name: &str| edits[name].as_array().into_iter().flatten();

    fields.push(encode_text(GENERATE_NAME, &edits["generateName"]));
    fields.push(encode_text(SELF_LINK, &edits["selfLink"]));
    fields.push(encode_integer(
        GENERATION,
        edits["generation"].as_u64().unwrap_or_default(),
    ));
    for (number, name) in [(LABELS, "labels"), (ANNOTATIONS, "annotations")] {
        for (key, value) in edits[name].as_object().into_iter().flatten() {
            fields.push(encode_bytes(
                number,
                &[encode_bytes(1, key.as_bytes()), encode_text(2, value)].concat(),
            ));
        }
    }
    for owner in items("ownerReferences") {
        let texts = OWNER_TEXTS
            .iter()
            .map(|(number, name)| encode_text(*number, &owner[name]));
        let flags = (OWNER_FLAGS.iter()).filter_map(|(number, name)| {
            Some(encode_integer(*number, owner[name].as_bool()?.into()))
        });
        fields.push(encode_bytes(
            OWNER_REFERENCES,
            &texts.chain(flags).collect::<Vec<_>>().concat(),
        ));
    }
    fields.extend(items("finalizers").map(|finalizer| encode_text(FINALIZERS, finalizer)));
    Some(fields.concat())
}

fn map_entry(entry: &[u8]) -> Option<(String, String)> {
    let fields = parse(entry)?;
    let part = |number| {
        text(
            fields
                .iter()
                .rfind(|field| field.number == number)
                .map_or(&[], |field| field.bytes),
        )
    };
    Some((part(1)?, part(2)?))
}

/// One entry of `managedFields`. Its set of fields is JSON already, and stays text.
fn manager(entry: &[u8]) -> Option<IndexMap<&'static str, Box<RawValue>>> {
    let mut manager = IndexMap::new();
    for field in parse(entry)?
        .into_iter()
        .filter(|field| !field.bytes.is_empty())
    {
        let named = MANAGER_TEXTS
            .iter()
            .find(|(number, _)| *number == field.number);
        let (name, value) = match (named, field.number) {
            (Some((_, name)), _) => (*name, to_raw_value(&text(field.bytes)?)),
            (None, MANAGER_TIME) => {
                let seconds = parse(field.bytes)?.first()?.integer.cast_signed();
                (
                    "time",
                    to_raw_value(&jiff::Timestamp::from_second(seconds).ok()?),
                )
            }
            (None, MANAGER_FIELDS) => ("fieldsV1", serde_json::from_slice(only(field.bytes, 1)?)),
            _ => continue,
        };
        manager.insert(name, value.ok()?);
    }
    Some(manager)
}

fn owner_reference(reference: &[u8]) -> Option<Value> {
    let mut owner = Map::new();
    for field in parse(reference)? {
        let is_this = |(number, _): &(u64, &str)| *number == field.number;
        if let Some((_, name)) = OWNER_TEXTS.into_iter().find(is_this) {
            owner.insert(name.into(), text(field.bytes)?.into());
        } else if let Some((_, name)) = OWNER_FLAGS.into_iter().find(is_this) {
            owner.insert(name.into(), (field.integer != 0).into());
        }
    }
    Some(owner.into())
}

fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(String::from)
}

fn encode_text(number: u64, value: &Value) -> Vec<u8> {
    encode_bytes(number, value.as_str().unwrap_or_default().as_bytes())
}
