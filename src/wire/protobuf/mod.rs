//! Kubernetes objects as protobuf. Only the envelope and `ObjectMeta` are known, which every kind shares.

pub mod fields;

use serde_json::{Map, Value, json};

use super::object::Meta;
use fields::{Field, encode_bytes, encode_integer, in_prefix, only, parse, replace};

const MAGIC: &[u8] = b"k8s\0";
/// In the envelope, `runtime.Unknown`.
const OBJECT: u64 = 2;
/// In every object.
const METADATA: u64 = 1;

// In `ObjectMeta`.
const NAME: u64 = 1;
const NAMESPACE: u64 = 3;
const UID: u64 = 5;
const RESOURCE_VERSION: u64 = 6;
const GENERATION: u64 = 7;
const LABELS: u64 = 11;
const ANNOTATIONS: u64 = 12;
const OWNER_REFERENCES: u64 = 13;
const FINALIZERS: u64 = 14;

pub fn meta(object: &[u8]) -> Option<Meta> {
    let mut meta = Meta::default();
    for field in metadata_fields(object)? {
        match field.number {
            NAME => meta.name = text(field.bytes)?,
            NAMESPACE => meta.namespace = text(field.bytes)?,
            UID => meta.uid = text(field.bytes)?,
            RESOURCE_VERSION => meta.resource_version = text(field.bytes)?,
            GENERATION => meta.generation = field.integer.cast_signed(),
            LABELS => meta.labels.extend([map_entry(field.bytes)?]),
            _ => {}
        }
    }
    Some(meta)
}

/// The generation and the metadata that a client may set, as JSON would have them.
pub fn writable_metadata(object: &[u8]) -> Option<Value> {
    let (mut labels, mut annotations) = (Map::new(), Map::new());
    let (mut owners, mut finalizers, mut generation) = (Vec::new(), Vec::new(), 0);
    for field in metadata_fields(object)? {
        let entry = || map_entry(field.bytes).map(|(key, value)| [(key, value.into())]);
        match field.number {
            GENERATION => generation = field.integer.cast_signed(),
            LABELS => labels.extend(entry()?),
            ANNOTATIONS => annotations.extend(entry()?),
            OWNER_REFERENCES => owners.push(owner_reference(field.bytes)?),
            FINALIZERS => finalizers.push(text(field.bytes)?),
            _ => {}
        }
    }
    Some(json!({
        "generation": generation,
        "labels": (!labels.is_empty()).then_some(labels),
        "annotations": (!annotations.is_empty()).then_some(annotations),
        "ownerReferences": (!owners.is_empty()).then_some(owners),
        "finalizers": (!finalizers.is_empty()).then_some(finalizers),
    }))
}

pub fn with_generation(object: &[u8], generation: i64) -> Option<Vec<u8>> {
    splice(
        object,
        GENERATION,
        &encode_integer(GENERATION, generation.cast_unsigned()),
    )
}

pub fn without_resource_version(object: &[u8]) -> Option<Vec<u8>> {
    splice(object, RESOURCE_VERSION, &[])
}

/// Of an object of which only the first part may be at hand.
pub fn resource_version_in_prefix(object: &[u8]) -> Option<&[u8]> {
    let (object, _) = in_prefix(object.strip_prefix(MAGIC)?, OBJECT)?;
    let (metadata, _) = in_prefix(object, METADATA)?;
    in_prefix(metadata, RESOURCE_VERSION).and_then(|(version, whole)| whole.then_some(version))
}

fn metadata_fields(object: &[u8]) -> Option<Vec<Field<'_>>> {
    parse(only(only(object.strip_prefix(MAGIC)?, OBJECT)?, METADATA)?)
}

fn splice(object: &[u8], number: u64, encoded: &[u8]) -> Option<Vec<u8>> {
    let envelope = object.strip_prefix(MAGIC)?;
    let object = only(envelope, OBJECT)?;
    let metadata = replace(only(object, METADATA)?, number, encoded)?;
    let object = replace(object, METADATA, &encode_bytes(METADATA, &metadata))?;
    Some(
        [
            MAGIC,
            &replace(envelope, OBJECT, &encode_bytes(OBJECT, &object))?,
        ]
        .concat(),
    )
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

fn owner_reference(reference: &[u8]) -> Option<Value> {
    let mut owner = Map::new();
    for field in parse(reference)? {
        let (name, value) = match field.number {
            1 => ("kind", text(field.bytes)?.into()),
            3 => ("name", text(field.bytes)?.into()),
            4 => ("uid", text(field.bytes)?.into()),
            5 => ("apiVersion", text(field.bytes)?.into()),
            6 => ("controller", (field.integer != 0).into()),
            7 => ("blockOwnerDeletion", (field.integer != 0).into()),
            _ => continue,
        };
        owner.insert(name.into(), value);
    }
    Some(owner.into())
}

fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(String::from)
}
