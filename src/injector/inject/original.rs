//! The annotation `restatus.dev/original`: what an injected manifest no longer shows of its original.
//!
//! Most pods need none. It names list entries rather than counting them, so it survives later edits.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    keys::ORIGINAL_ANNOTATION,
    patch::Editor,
    pod::{self, items, text},
    remove::{remove_metadata, set_list, without_sidecar},
};

/// How one map or list of the original differs from what removing the sidecar leaves.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Difference {
    /// Empty for the pod itself.
    #[serde(skip_serializing_if = "String::is_empty")]
    container: String,
    /// From the container or the pod, with dots between its parts.
    field: String,
    /// The entries that an injection added or changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drop: Vec<String>,
    /// The original entries of those names, each with its index.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    put: Vec<(usize, Value)>,
    /// The JSON of a field that was there but empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    empty: String,
}

const OF_POD: [&str; 6] = [
    "metadata",
    "metadata.labels",
    "metadata.annotations",
    "spec.initContainers",
    "spec.volumes",
    "spec.imagePullSecrets",
];

/// Notes on an injected pod whatever [`restore`] could not work out.
pub(super) fn note(editor: &mut Editor, original: &Value) {
    let Some(mut plain) = without_sidecar(editor.pod()) else {
        return;
    };
    // Our annotation comes out before anything is restored, and takes an empty map with it.
    plain["metadata"]["annotations"][ORIGINAL_ANNOTATION] = "".into();
    remove_metadata(&mut plain, "annotations", ORIGINAL_ANNOTATION);
    let of_containers = pod::containers(original)
        .flat_map(|it| ["env", "volumeMounts"].map(|field| (it.name(), field)));
    let places = OF_POD
        .map(|field| ("", field))
        .into_iter()
        .chain(of_containers);
    let differences: Vec<_> = places
        .filter_map(|(container, field)| {
            let [was, is, left] =
                [original, editor.pod(), &plain].map(|it| find(it, container, field));
            Difference::between(was, is.unwrap_or(&Value::Null), left).map(|it| Difference {
                container: container.into(),
                field: field.into(),
                ..it
            })
        })
        .collect();
    if !differences.is_empty() {
        let text = serde_json::to_string(&differences).unwrap_or_default();
        editor.set_metadata("annotations", ORIGINAL_ANNOTATION, &text);
    }
}

/// The pod as it was before its injection. None if it was not injected.
pub fn restore(pod: &Value) -> Result<Option<Value>, String> {
    let Some(mut plain) = without_sidecar(pod) else {
        return Ok(None);
    };
    let noted = remove_metadata(&mut plain, "annotations", ORIGINAL_ANNOTATION);
    let damaged = || format!("the annotation {ORIGINAL_ANNOTATION} is damaged; remove it");
    let differences: Vec<Difference> =
        serde_json::from_str(noted.as_ref().map_or("[]", text)).map_err(|_| damaged())?;
    for difference in differences {
        difference.apply(&mut plain).ok_or_else(damaged)?;
    }
    Ok(Some(plain))
}

impl Difference {
    /// Compares the original field with the injected one, and with what removing the sidecar leaves of it.
    fn between(was: Option<&Value>, is: &Value, left: Option<&Value>) -> Option<Self> {
        if was == left {
            return None;
        }
        let [before, injected, after] = [was, Some(is), left].map(|it| it.map_or(&[][..], items));
        // Where an entry has only moved, as an address does, its place must be noted too.
        let is_moved = |key: &str| {
            !before
                .iter()
                .zip(after)
                .any(|(a, b)| a == b && key_of(a) == key)
        };
        let is_touched = |key: &str| {
            let named = |list: &'_ [Value]| -> Vec<Value> {
                list.iter()
                    .filter(|it| key_of(it) == key)
                    .cloned()
                    .collect()
            };
            named(before) != named(injected) || key.starts_with("KUBE") && is_moved(key)
        };
        let is_empty = |it: &&Value| {
            it.is_null()
                || it.as_array().is_some_and(Vec::is_empty)
                || it.as_object().is_some_and(|it| it.is_empty())
        };
        let drop = after.iter().map(key_of).filter(|key| is_touched(key));
        let put = before.iter().cloned().enumerate();
        let difference = Self {
            drop: drop.map(String::from).collect(),
            put: put.filter(|(_, entry)| is_touched(key_of(entry))).collect(),
            empty: was
                .filter(is_empty)
                .map(Value::to_string)
                .unwrap_or_default(),
            ..Self::default()
        };
        let says_something = !difference.drop.is_empty()
            || !difference.put.is_empty()
            || !difference.empty.is_empty();
        says_something.then_some(difference)
    }

    /// Restores one field. None if the note is damaged. A container that has since been removed is
    /// passed over.
    fn apply(self, pod: &mut Value) -> Option<()> {
        let Some(root) = pointer(pod, &self.container) else {
            return Some(());
        };
        let (mut parent, mut field) = (pod.pointer_mut(&root)?, self.field.as_str());
        if let Some((outer, inner)) = field.split_once('.') {
            parent = parent
                .as_object_mut()?
                .entry(outer)
                .or_insert(Value::Object(Default::default()));
            field = inner;
        }
        if !self.drop.is_empty() || !self.put.is_empty() {
            let mut list = items(&parent[field]).to_vec();
            list.retain(|entry| !self.drop.iter().any(|key| key == key_of(entry)));
            for (index, entry) in self.put {
                list.insert(index.min(list.len()), entry);
            }
            set_list(parent, field, list);
        }
        if !self.empty.is_empty() {
            let empty = serde_json::from_str(&self.empty).ok()?;
            parent.as_object_mut()?.entry(field).or_insert(empty);
        }
        Some(())
    }
}

fn key_of(entry: &Value) -> &str {
    text(entry.get("mountPath").unwrap_or(&entry["name"]))
}

fn pointer(pod: &Value, container: &str) -> Option<String> {
    match container {
        "" => Some(String::new()),
        name => Some(pod::containers(pod).find(|it| it.name() == name)?.pointer()),
    }
}

fn find<'a>(pod: &'a Value, container: &str, field: &str) -> Option<&'a Value> {
    pod.pointer(&format!(
        "{}/{}",
        pointer(pod, container)?,
        field.replace('.', "/")
    ))
}
