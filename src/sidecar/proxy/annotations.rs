//! Follows the pod's annotations, which the kubelet keeps current in a downward API volume.

use std::{collections::BTreeSet, fs::File, io::Read, path::PathBuf, time::Duration};

use crate::base::logs::Logs;
use crate::shared::{
    policy::InForce,
    tuning::{DECISIVE, PREFIX, Tuning, near_miss},
};

const PERIOD: Duration = Duration::from_secs(1);
/// Kubernetes allows 256 KiB of annotations, and quoting can make four bytes of one.
const MAX_FILE: u64 = 2 << 20;

/// The file, and what has been read from it.
pub struct Annotations {
    file: PathBuf,
    /// What holds for an annotation that the pod does not have.
    defaults: Tuning,
    /// The last good value of each annotation that the pod has. None before the first reading.
    own: Option<Tuning>,
    problems: BTreeSet<String>,
}

impl Annotations {
    pub fn new(file: PathBuf, defaults: Tuning) -> Self {
        Self {
            file,
            defaults,
            own: None,
            problems: BTreeSet::new(),
        }
    }

    /// Applies the file before it returns, and each later change in the background.
    pub fn follow(mut self, in_force: InForce, logs: Logs) {
        let mut applied = None;
        let mut apply = move || {
            let Some(tuning) = self.read().filter(|it| applied.as_ref() != Some(it)) else {
                return;
            };
            in_force.set(tuning.policy());
            if let Some(level) = tuning.log_level {
                logs.set_level(level);
            }
            if applied.is_some() {
                let entries = tuning
                    .entries()
                    .map(|(name, value)| format!("{name}={value}"));
                let settings = entries.collect::<Vec<_>>().join(",");
                tracing::info!(settings, "took up the pod's changed annotations");
            }
            applied = Some(tuning);
        };
        apply();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(PERIOD).await;
                apply();
            }
        });
    }

    /// None if the file cannot be read. Each problem is logged once, however long it lasts.
    fn read(&mut self) -> Option<Tuning> {
        let (mut text, mut problems) = (Vec::new(), BTreeSet::new());
        let read = File::open(&self.file).and_then(|it| it.take(MAX_FILE).read_to_end(&mut text));
        let tuning = match read {
            Ok(_) => Some(self.parse(&String::from_utf8_lossy(&text), &mut problems)),
            Err(error) => {
                problems.insert(format!("cannot read {}: {error}", self.file.display()));
                None
            }
        };
        for problem in problems.difference(&self.problems) {
            tracing::warn!(problem, "cannot follow the pod's annotations as they are");
        }
        self.problems = problems;
        tuning
    }

    fn parse(&mut self, text: &str, problems: &mut BTreeSet<String>) -> Tuning {
        let (mut own, mut must_observe) = (Tuning::default(), false);
        for (key, quoted) in text.lines().filter_map(|line| line.split_once('=')) {
            // The kubelet quotes as Go does. Where that is not JSON, the value is bad in any case.
            let value: String = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.into());
            if let Some(right) = near_miss(key, &value) {
                must_observe = true;
                problems.insert(format!(
                    "{key} looks like {PREFIX}{right}, so nothing is rescued until it is removed"
                ));
            }
            let name = key.strip_prefix(PREFIX).unwrap_or_default();
            let Some(Err(problem)) = own.set(name, &value) else {
                continue;
            };
            problems.insert(format!("{key}: {problem:.300}"));
            match &self.own {
                Some(last) => {
                    let kept = last.entries().find(|(it, _)| *it == name);
                    kept.map(|(name, value)| own.set(name, &value));
                }
                // A restart has lost the last good value, which may have been `observe`.
                None if DECISIVE.contains(&name) => return self.in_doubt(),
                None => {}
            }
        }
        self.own = Some(own.clone());
        let tuning = own.over(self.defaults.clone());
        if must_observe {
            tuning.observing()
        } else {
            tuning
        }
    }

    fn in_doubt(&self) -> Tuning {
        self.defaults.clone().observing()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The strategy and the rules after each version of the file.
    fn follow<const N: usize>(versions: [&str; N]) -> [String; N] {
        let mut defaults = Tuning::usual();
        defaults.set("rules", "pods=merge");
        let mut annotations = Annotations::new(PathBuf::new(), defaults);
        versions.map(|text| {
            let tuning = annotations.parse(text, &mut BTreeSet::new());
            let values: Vec<_> = tuning.entries().take(2).map(|(_, value)| value).collect();
            values.join(" ").trim().into()
        })
    }

    #[test]
    fn a_bad_value_keeps_the_last_good_one_and_a_removed_one_gives_the_default() {
        let seen = follow([
            "restatus.dev/strategy=\"observe\"",
            "restatus.dev/strategy=\"\\x00\"",
            "restatus.dev/strategy=\"obsrve\"\nrestatus.dev/rules=\"a=safe,\\n b=strict\"",
            "other=\"restatus.dev/strategy=\\\"merge\\\"\"",
        ]);
        assert_eq!(
            seen,
            [
                "observe",
                "observe",
                "observe a=safe b=strict",
                "safe pods=merge"
            ]
        );
    }

    #[test]
    fn a_near_miss_or_a_bad_value_with_no_good_one_before_it_means_observe() {
        let seen = follow([
            "restatus.dev/strategy=\"obsrve\"",
            "restatus.dev/strategy=\"obsrve\"",
            "restatus.dev/strategy=\"merge\"\nrestatus.dev/rule=\"\"",
            "restatus.dev/strategy=\"merge\"",
        ]);
        assert_eq!(seen, ["observe", "observe", "observe", "merge pods=merge"]);
    }
}
