//! What `managedFields` shows of the keys of an object's lists.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::compare::{entries, fingerprint};

/// A tree that follows the object. All entries of a list share one node, as they share a schema.
#[derive(Default)]
pub struct ListKeys<'a> {
    fields: HashMap<&'a str, ListKeys<'a>>,
    key: BTreeSet<String>,
}

impl<'a> ListKeys<'a> {
    /// From all managers that wrote the object in this API version.
    pub fn of(object: &'a Value, api_version: &str) -> Self {
        let mut keys = Self::default();
        for manager in object["metadata"]["managedFields"]
            .as_array()
            .into_iter()
            .flatten()
        {
            // Another version may shape the same field differently.
            if manager["apiVersion"] == api_version {
                keys.learn(&manager["fieldsV1"]);
            }
        }
        keys
    }

    fn learn(&mut self, fields: &'a Value) {
        for (name, below) in entries(fields) {
            if let Some(field) = name.strip_prefix("f:") {
                self.fields.entry(field).or_default().learn(below);
            } else if let Some(Ok(key)) = name
                .strip_prefix("k:")
                .map(serde_json::from_str::<Map<_, _>>)
            {
                self.key.extend(key.into_iter().map(|(field, _)| field));
                self.learn(below);
            }
        }
    }

    /// What is known of one member.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields.get(name)
    }

    /// None for an entry that leaves a key field to the server's default, which is not known here.
    pub fn key_of(&self, entry: &Value) -> Option<Vec<u64>> {
        let part = |field: &String| {
            Some(&entry[field])
                .filter(|value| !value.is_null())
                .map(fingerprint)
        };
        self.key
            .iter()
            .map(part)
            .collect::<Option<Vec<_>>>()
            .filter(|key| !key.is_empty())
    }
}
