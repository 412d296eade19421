//! Lets a webhook pod that is being replaced inject what its successor would.
//!
//! `helm upgrade --wait` returns while the old pods still answer. An operator that is restarted
//! then must not get the old image and strategy.

use clap::{Args, FromArgMatches};
use serde_json::Value;

use crate::injector::inject::{
    Injector,
    pod::{self, named, text},
};

const FLAGS: [(&str, &str); 4] = [
    ("--image", "RESTATUS_IMAGE"),
    ("--image-pull-policy", "RESTATUS_IMAGE_PULL_POLICY"),
    ("--image-pull-secret", "RESTATUS_IMAGE_PULL_SECRET"),
    ("--default", "RESTATUS_DEFAULT"),
];

/// The settings in a Deployment's template, once they are known to work. None if they are not, or
/// cannot be read from the template. It is an error if this version does not understand them.
pub fn settings(deployment: &Value, is_stopping: bool) -> Result<Option<Injector>, String> {
    let webhook = pod::webhook(deployment);
    let Some(flags) =
        (webhook.filter(|_| has_proved_itself(deployment, is_stopping))).and_then(flags)
    else {
        return Ok(None);
    };
    // This process's own variables are the old settings.
    let command = clap::Command::new("webhook").no_binary_name(true);
    let command = Injector::augment_args(command).mut_args(|flag| flag.env(None));
    (command.try_get_matches_from(flags))
        .and_then(|matches| Injector::from_arg_matches(&matches))
        .map(Some)
        .map_err(|_| {
            "the webhook is being upgraded, and its old pod cannot apply the new settings".into()
        })
}

/// Whether a pod of the current template is available. An image that cannot be pulled must not be injected.
fn has_proved_itself(deployment: &Value, is_stopping: bool) -> bool {
    let status = &deployment["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let is_current = status["observedGeneration"] == deployment["metadata"]["generation"];
    let old_pods = count("replicas") - count("updatedReplicas");
    is_current && count("availableReplicas") > old_pods
        || is_stopping && count("unavailableReplicas") == 0
}

/// None if a value is not written out in the template.
fn flags(webhook: pod::Container) -> Option<Vec<String>> {
    let mut flags = Vec::new();
    for (flag, variable) in FLAGS {
        let given = webhook
            .words()
            .filter(|word| word.split('=').next() == Some(flag));
        let mut given: Vec<_> = given.map(String::from).collect();
        if let Some(entry) = named(&webhook.value["env"], variable).filter(|_| given.is_empty()) {
            given.push(format!("{flag}={}", text(&entry["value"])));
        }
        flags.extend(given);
    }
    let is_literal = |flag: &String| {
        flag.split_once('=')
            .is_some_and(|(_, it)| !it.is_empty() && !it.contains("$("))
    };
    (webhook.value["envFrom"].is_null() && flags.iter().all(is_literal)).then_some(flags)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn follows(args: &[&str], status: Value, is_stopping: bool) -> Result<bool, String> {
        let args = [&["webhook", "--self-signed=a"], args].concat();
        let container = json!({"args": args, "env": [{"name": "RESTATUS_IMAGE", "value": "new"}]});
        let deployment = json!({
            "metadata": {"generation": 2},
            "spec": {"template": {"spec": {"containers": [container]}}},
            "status": status,
        });
        settings(&deployment, is_stopping).map(|it| it.is_some())
    }

    fn rolling(generation: u8, available: u8) -> Value {
        json!({
            "observedGeneration": generation, "replicas": 3, "updatedReplicas": 1,
            "availableReplicas": available, "unavailableReplicas": 3 - available,
        })
    }

    #[test]
    fn a_template_counts_once_one_of_its_pods_is_available() {
        assert_eq!(follows(&[], rolling(2, 3), false), Ok(true));
        assert_eq!(follows(&[], rolling(1, 3), false), Ok(false));
        for is_stopping in [false, true] {
            assert_eq!(follows(&[], rolling(2, 2), is_stopping), Ok(false));
        }
    }

    #[test]
    fn a_setting_that_cannot_be_read_is_never_guessed() {
        for args in [
            &["--default", "strategy=observe"][..],
            &["--image=$(IMAGE)"],
        ] {
            assert_eq!(follows(args, rolling(2, 3), false), Ok(false));
        }
        assert!(follows(&["--default=later=1"], rolling(2, 3), false).is_err());
    }
}
