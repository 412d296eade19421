//! From three versions as bytes to the body of a retry.
//!
//! Nothing here waits, so only one rescue at a time holds parsed JSON, which is many times its text.

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{ledger::Wrote, reads::Version, record::Record};
use crate::{
    merge::{
        self, Cause, Changes, Comparison, Reason, Refusal, Strategy, Versions, is_spec,
        stepped::{self, Step},
    },
    wire::json::{Members, members},
};

const MAX_STEPS: usize = 4096;

/// The caller's object as JSON.
pub struct Ours {
    pub json: Bytes,
    /// For protobuf: `json` is then a dry run's answer, in which only the status is the caller's.
    pub metadata: Option<Value>,
}

pub struct Plan {
    pub body: Vec<u8>,
    pub steps: Vec<Step>,
    /// The generation that the caller read.
    pub generation: Option<i64>,
}

pub struct Inputs<'a> {
    pub base: Result<&'a Version, Reason>,
    pub ours: &'a Ours,
    pub theirs: &'a Version,
    pub api_version: &'a str,
    pub wrote: Wrote,
}

/// Decides under `strategy`, and notes in `record` what it finds on the way.
pub fn plan(strategy: Strategy, inputs: &Inputs, record: &mut Record) -> Result<Plan, Refusal> {
    let split = |json| members(json).ok_or(Reason::Encoding);
    let (sent, stored) = (split(&inputs.ours.json)?, split(&inputs.theirs.json)?);
    // Without a base, the caller's own copy is the best evidence of what it holds.
    let read = inputs
        .base
        .map_or_else(|_| Ok(sent.clone()), |base| split(&base.json))?;
    let blind = inputs.base.is_err() && inputs.ours.metadata.is_some();
    let differs = |name: &str| {
        !is_spec(name)
            || blind
            || read.get(name).map(|raw| raw.get()) != stored.get(name).map(|raw| raw.get())
    };

    let mut ours = parse(&sent, differs)?;
    if let Some(metadata) = &inputs.ours.metadata {
        ours["metadata"] = metadata.clone();
    }
    let mut theirs = parse(&stored, differs)?;
    // The server takes these from what it has stored, so in a retry they would only be work for it.
    let managers = theirs["metadata"]
        .as_object_mut()
        .and_then(|metadata| metadata.shift_remove("managedFields"));
    let mut written = theirs.clone();
    theirs["metadata"]["managedFields"] = managers.unwrap_or_default();
    if inputs.wrote == Wrote::Yes {
        record.cause = Cause::OwnWrite;
    }

    let base = match inputs.base {
        Ok(_) => {
            let base = parse(&read, differs)?;
            let versions = Versions {
                base: &base,
                ours: &ours,
                theirs: &theirs,
                api_version: inputs.api_version,
                own_write: inputs.wrote != Wrote::No,
            };
            decide(strategy, &versions, &mut written, record)?;
            base
        }
        Err(reason) => {
            record.needs = Some(Strategy::Overwrite);
            if strategy != Strategy::Overwrite {
                return Err(reason.into());
            }
            written["status"] = ours["status"].clone();
            ours.clone()
        }
    };

    let generation = merge::generation(&ours).or(merge::generation(&base));
    let mut steps = stepped::stepped_over(&base, &theirs, &written);
    if inputs.ours.metadata.is_none() {
        stepped::note_own_spec(&mut steps, &ours);
    } else if blind && (generation.is_none() || generation != merge::generation(&theirs)) {
        steps.extend(stepped::whole_spec(&theirs));
    }
    if steps.len() > MAX_STEPS {
        return Err(Reason::TooLarge.into());
    }
    Ok(Plan {
        body: encode(&stored, &written, inputs.theirs.json.len())?,
        steps,
        generation,
    })
}

fn decide(
    strategy: Strategy,
    versions: &Versions,
    written: &mut Value,
    record: &mut Record,
) -> Result<(), Refusal> {
    let Versions {
        base, ours, theirs, ..
    } = *versions;
    let comparison = Comparison::new(versions);
    let metadata = merge::metadata::merge(base, ours, theirs);
    record.changes = Changes::between(base, ours, theirs);
    record.needs = metadata.is_ok().then(|| comparison.needs());
    if record.cause != Cause::OwnWrite {
        record.cause = comparison.cause();
    }
    written["status"] = comparison.decide(strategy)?.clone();
    for (field, value) in metadata? {
        written["metadata"][field] = value;
    }
    Ok(())
}

/// The wanted members of an object, parsed.
pub fn parse(object: &Members, wanted: impl Fn(&str) -> bool) -> Result<Value, Reason> {
    let member = |(name, raw): (&String, &&RawValue)| {
        // serde_json takes a map with this key for a marker of its own, and would change it.
        if raw.get().contains("$serde_json::private") {
            return Err(Reason::Encoding);
        }
        // The syntax is checked already, which leaves the limit on depth.
        Ok((
            name.clone(),
            serde_json::from_str::<Value>(raw.get()).map_err(|_| Reason::TooLarge)?,
        ))
    };
    let parsed: Value = object
        .iter()
        .filter(|(name, _)| wanted(name))
        .map(member)
        .collect::<Result<_, _>>()?;
    if parsed["metadata"].is_object() {
        Ok(parsed)
    } else {
        Err(Reason::Encoding)
    }
}

/// Theirs byte for byte, but for its metadata and status.
fn encode(stored: &Members, written: &Value, size: usize) -> Result<Vec<u8>, Reason> {
    #[derive(Serialize)]
    struct Object<'a> {
        #[serde(flatten)]
        rest: IndexMap<&'a str, &'a RawValue>,
        metadata: &'a Value,
        #[serde(skip_serializing_if = "Value::is_null")]
        status: &'a Value,
    }
    let rest = stored
        .iter()
        .map(|(name, raw)| (name.as_str(), *raw))
        .filter(|(name, _)| !matches!(*name, "metadata" | "status"));
    let object = Object {
        rest: rest.collect(),
        metadata: &written["metadata"],
        status: &written["status"],
    };
    let mut body = Vec::with_capacity(size + 1024);
    serde_json::to_writer(&mut body, &object).map_err(|_| Reason::Encoding)?;
    Ok(body)
}
