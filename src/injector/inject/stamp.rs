//! The webhook notes on each sidecar which image and defaults it was given, so that `status` can
//! tell whether a restart would change them.
//!
//! The sidecar's own fields cannot show that, since other webhooks and LimitRanges change them too.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    env,
    injector::Injector,
    keys::STRATEGY_ANNOTATION,
    pod::{self, items, named, text},
    settings::{self, Settings},
    surroundings::Surroundings,
};
use crate::shared::tuning::{PREFIX, Tuning};

const VARIABLE: &str = "RESTATUS_INJECTED_WITH";
/// A longer value is noted as its hash, because Linux starts no program with a variable of 128 KiB.
const MAX_VALUE: usize = 256;

/// Each setting by its name. One that has its usual value is left out.
type Stamp = BTreeMap<String, String>;

impl Injector {
    /// The variable that holds the note.
    pub(super) fn stamp(&self, namespace: &Value) -> Value {
        env::variable(VARIABLE, &json!(self.settings_in(namespace)).to_string())
    }

    /// The names of the settings that a new pod would get otherwise than this one did. None if that
    /// is not known, because a webhook that left no note injected the same image.
    pub fn changes_since(&self, pod: &Value, namespace: &Value) -> Option<BTreeSet<String>> {
        let (sidecar, now) = (pod::sidecar(pod)?.value, self.settings_in(namespace));
        let annotations = &pod["metadata"]["annotations"];
        let observes = text(&annotations[STRATEGY_ANNOTATION]).trim() == "observe";
        let is_pods_own = |name: &str| {
            !annotations[format!("{PREFIX}{name}")].is_null() || name == "rules" && observes
        };
        let Some(note) = named(&sidecar["env"], VARIABLE) else {
            let has_new_image = now.get("image") != Some(&shortened(text(&sidecar["image"])));
            return (has_new_image && !is_pods_own("image")).then(|| ["image".into()].into());
        };
        let then: Stamp = serde_json::from_str(text(&note["value"])).ok()?;
        let names = now.keys().chain(then.keys());
        let changed = names.filter(|name| now.get(*name) != then.get(*name) && !is_pods_own(name));
        Some(changed.cloned().collect())
    }

    /// Whether a bad value on the namespace makes the webhook skip all of its pods.
    pub fn skips_pods_in(&self, namespace: &Value) -> bool {
        self.inherited_in(namespace).is_none()
    }

    fn inherited_in(&self, namespace: &Value) -> Option<Tuning> {
        let surroundings = Surroundings {
            namespace,
            ..Surroundings::UNKNOWN
        };
        let read = Settings::read(&self.defaults, surroundings, &Value::Null, &mut Vec::new());
        read.ok().map(|it| it.tuning)
    }

    fn settings_in(&self, namespace: &Value) -> Stamp {
        let secrets = self.image_pull_secret.join(" ");
        let policy = self.image_pull_policy.as_deref().unwrap_or_default();
        let flags = [
            ("image", self.image.as_str()),
            ("image-pull-policy", policy),
            ("image-pull-secret", &secrets),
        ];
        let presets = (self.defaults.iter()).map(|it| (it.key.as_str(), it.value.as_str()));
        let annotations = settings::metadata(namespace, "annotations")
            .filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, text(value))))
            .filter(|(name, value)| settings::check(name, value).is_ok());
        let mut stamp = Stamp::new();
        for (name, value) in flags.into_iter().chain(presets).chain(annotations) {
            stamp.insert(name.into(), shortened(value.trim()));
        }
        // These five also depend on each other, and on misspelt annotations.
        let tuning = self.inherited_in(namespace).unwrap_or_default();
        stamp.extend(
            (tuning.or(Tuning::usual()).entries())
                .map(|(name, value)| (name.into(), shortened(&value))),
        );
        let usual: BTreeMap<_, _> = Tuning::usual().entries().collect();
        stamp.retain(|name, value| !value.is_empty() && usual.get(name.as_str()) != Some(value));
        stamp
    }
}

fn shortened(value: &str) -> String {
    match value.len() {
        0..=MAX_VALUE => value.into(),
        _ => BASE64_STANDARD.encode(digest(&SHA256, value.as_bytes())),
    }
}

/// Whether a pod got its sidecar at admission, so that its successors depend on the webhook.
pub fn is_from_webhook(pod: &Value) -> bool {
    let Some(sidecar) = pod::sidecar(pod) else {
        return false;
    };
    // The API server gives the fields of a request an owner before admission adds to them. That shows
    // the work of a webhook that left no note.
    let key = format!("k:{}", json!({"name": sidecar.name()}));
    let is_owned = |entry: &Value| {
        let spec = &entry["fieldsV1"]["f:spec"];
        !spec["f:initContainers"][&key].is_null() || !spec["f:containers"][&key].is_null()
    };
    match items(&pod["metadata"]["managedFields"]) {
        [] => named(&sidecar.value["env"], VARIABLE).is_some(),
        entries => !entries.iter().any(is_owned),
    }
}
