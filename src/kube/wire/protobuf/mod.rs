//! Kubernetes objects as protobuf. Only the envelope and `ObjectMeta` are known, which every kind shares.

pub mod fields;
mod metadata;

use serde_json::{Value, value::RawValue};

use super::meta::Meta;
use fields::{Field, encode_bytes, in_prefix, only, parse, replace};

const MAGIC: &[u8] = b"k8s\0";
/// In the envelope, `runtime.Unknown`.
const OBJECT: u64 = 2;
/// In every list.
const ITEMS: u64 = 2;
/// In every object.
const METADATA: u64 = 1;
/// In every object that has a status, after the metadata and the spec.
const STATUS: u64 = 3;

/// None if this is not an object.
pub fn meta(object: &[u8]) -> Option<Meta> {
    metadata::meta(only(content(object)?, METADATA)?)
}

/// The generation and the metadata that a client may set, as JSON would have it.
pub fn writable_metadata(object: &[u8]) -> Option<Box<RawValue>> {
    metadata::writable(only(content(object)?, METADATA)?)
}

/// The resourceVersion in the preconditions of `DeleteOptions`.
pub fn precondition(options: &[u8]) -> Option<&[u8]> {
    const PRECONDITIONS: u64 = 2;
    const VERSION: u64 = 2;
    only(only(content(options)?, PRECONDITIONS)?, VERSION)
}

/// An object of the same kind that has nothing but a resourceVersion, as in a watch's bookmark.
pub fn only_version(object: &[u8], version: &str) -> Option<Vec<u8>> {
    let metadata = encode_bytes(metadata::RESOURCE_VERSION, version.as_bytes());
    with_content(object, &encode_bytes(METADATA, &metadata))
}

/// The object as an unconditional update.
pub fn without_resource_version(object: &[u8]) -> Option<Vec<u8>> {
    with_metadata_field(object, metadata::RESOURCE_VERSION, &[])
}

/// The object with another `metadata.selfLink`.
pub fn with_self_link(object: &[u8], link: &str) -> Option<Vec<u8>> {
    with_metadata_field(
        object,
        metadata::SELF_LINK,
        &encode_bytes(metadata::SELF_LINK, link.as_bytes()),
    )
}

/// The object with the resourceVersion and the writable members of other metadata, given as JSON.
/// Its `managedFields` are left out, or the server would store them and drop the other writers'.
pub fn as_retry(object: &[u8], metadata: &Value) -> Option<Vec<u8>> {
    let content = content(object)?;
    let lock = encode_bytes(
        metadata::RESOURCE_VERSION,
        metadata["resourceVersion"]
            .as_str()
            .filter(|version| !version.is_empty())?
            .as_bytes(),
    );
    let own = replace(only(content, METADATA)?, metadata::MANAGED_FIELDS, &[])?;
    // The server fills in its own, and would refuse one that it has shortened since.
    let own = replace(&own, metadata::DELETION_GRACE_PERIOD, &[])?;
    let locked = replace(&own, metadata::RESOURCE_VERSION, &lock)?;
    let edited = encode_bytes(METADATA, &metadata::edited(&locked, metadata)?);
    with_content(object, &replace(content, METADATA, &edited)?)
}

/// The metadata in the first part of an object. None unless that part has all of it.
pub fn meta_in_prefix(object: &[u8]) -> Option<Meta> {
    let (metadata, is_whole) = metadata_in_prefix(object)?;
    is_whole.then(|| metadata::meta(metadata))?
}

/// The namespace, the name and the resourceVersion in the first part of an object. Each is empty
/// unless that part has all of it.
pub fn identity_in_prefix(object: &[u8]) -> [&[u8]; 3] {
    let (metadata, _) = metadata_in_prefix(object).unwrap_or_default();
    [
        metadata::NAMESPACE,
        metadata::NAME,
        metadata::RESOURCE_VERSION,
    ]
    .map(|number| {
        let field = in_prefix(metadata, number).filter(|(_, is_whole)| *is_whole);
        field.unwrap_or_default().0
    })
}

/// The one object in a list. Its envelope is still the list's.
pub fn only_item(list: &[u8]) -> Option<Vec<u8>> {
    with_content(list, only(content(list)?, ITEMS)?)
}

/// Whether two objects are equal byte for byte, apart from their metadata.
pub fn same_beside_metadata(a: &[u8], b: &[u8]) -> bool {
    same_fields(a, b, |number| number != METADATA)
}

/// Whether two objects with a status are equal byte for byte, apart from that and their metadata.
pub fn same_spec(a: &[u8], b: &[u8]) -> bool {
    same_fields(a, b, |number| number != METADATA && number != STATUS)
}

/// Whether an object with a status has the usual three fields, so that its status can be told from
/// its spec.
pub fn has_usual_fields(object: &[u8]) -> bool {
    select(object, |number| number > STATUS).is_some_and(|others| others.is_empty())
}

/// An object that is put together from others of its kind.
pub struct Composite<'a> {
    /// Gives the envelope, which names the kind.
    pub envelope: &'a [u8],
    /// Gives the metadata, apart from what `edits` has.
    pub metadata: &'a [u8],
    /// The generation, the link and the writable members of the metadata, as JSON.
    pub edits: &'a Value,
    pub spec: &'a [u8],
    /// None for a kind without a status.
    pub status: Option<&'a [u8]>,
}

impl Composite<'_> {
    /// None if one of the objects is malformed.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let is_status = |number| number == STATUS && self.status.is_some();
        let metadata = metadata::edited(only(content(self.metadata)?, METADATA)?, self.edits)?;
        let metadata = encode_bytes(METADATA, &metadata);
        let mut fields = vec![metadata.as_slice()];
        fields.extend(select(self.spec, |number| {
            number != METADATA && !is_status(number)
        })?);
        if let Some(status) = self.status {
            fields.extend(select(status, is_status)?);
        }
        with_content(self.envelope, &fields.concat())
    }
}

fn metadata_in_prefix(object: &[u8]) -> Option<(&[u8], bool)> {
    let (object, _) = in_prefix(object.strip_prefix(MAGIC)?, OBJECT)?;
    in_prefix(object, METADATA)
}

fn content(object: &[u8]) -> Option<&[u8]> {
    only(object.strip_prefix(MAGIC)?, OBJECT)
}

/// Some of an object's top-level fields, as they are encoded.
fn select(object: &[u8], wanted: impl Fn(u64) -> bool) -> Option<Vec<&[u8]>> {
    let fields = parse(content(object)?)?.into_iter();
    Some(
        fields
            .filter(|field| wanted(field.number))
            .map(|field: Field| field.encoded)
            .collect(),
    )
}

fn same_fields(a: &[u8], b: &[u8], wanted: impl Fn(u64) -> bool) -> bool {
    let [a, b] = [a, b].map(|object| select(object, &wanted));
    a.is_some() && a == b
}

fn with_content(object: &[u8], content: &[u8]) -> Option<Vec<u8>> {
    let envelope = replace(
        object.strip_prefix(MAGIC)?,
        OBJECT,
        &encode_bytes(OBJECT, content),
    )?;
    Some([MAGIC, &envelope].concat())
}

fn with_metadata_field(object: &[u8], number: u64, encoded: &[u8]) -> Option<Vec<u8>> {
    let content = content(object)?;
    let metadata = replace(only(content, METADATA)?, number, encoded)?;
    with_content(
        object,
        &replace(content, METADATA, &encode_bytes(METADATA, &metadata))?,
    )
}
