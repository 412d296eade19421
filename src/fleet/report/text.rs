//! The report for people.

use std::fmt;

use super::{
    setting::Recommendation,
    summary::{Coverage, Replica, Report, ResourceSummary, Section, Writer},
};
use crate::base::messages::write_lines;
use crate::fleet::cluster::Unreachable;
use crate::shared::{
    page::{Count, Pattern, Role},
    policy::full_name,
};

/// The JSON form has every path, and every pod.
const MAX_NAMED: usize = 4;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = self.lines(true);
        lines.extend(
            self.subject
                .iter()
                .flat_map(|it| Unreachable::lines(&it.unreachable)),
        );
        write_lines(f, &lines)
    }
}

impl Report {
    /// The report's lines. Without tables it has only the totals and the advice.
    pub(super) fn lines(&self, with_tables: bool) -> Vec<String> {
        let mut lines = Vec::from_iter(self.subject.as_ref().map(Coverage::heading));
        lines.push(self.headline());
        if with_tables && !self.resources.is_empty() {
            for resource in &self.resources {
                lines.push(String::new());
                lines.extend(resource.lines());
            }
            lines.push(String::new());
        }
        lines.extend(self.unmatched_rules.iter().map(ToString::to_string));
        lines.extend(
            self.mistakes
                .iter()
                .map(|it| format!("Correct this first: {it}")),
        );
        let has_slip =
            !self.mistakes.is_empty() || self.unmatched_rules.iter().any(|it| it.meant.is_some());
        match &self.recommendation {
            Some(recommendation) => lines.extend(recommendation.lines(self.returned)),
            None if has_slip || self.resources.is_empty() && self.status_writes == 0 => {}
            None => {
                lines.push("Nothing to do: keep the strategy and the scope as they are.".into())
            }
        }
        lines.extend(self.notes.iter().cloned());
        lines
    }

    fn headline(&self) -> String {
        let since = self.since.strftime("%F %T UTC");
        let Self {
            rescued,
            returned,
            status_writes,
            ..
        } = self;
        if !self.resources.is_empty() {
            format!(
                "Conflicts since {since}: {rescued} rescued, {returned} returned to the controller as a 409."
            )
        } else if self.requests == 0 {
            format!("No request has come through restatus since {since}.")
        } else if *status_writes == 0 {
            format!("No conflicts since {since}, and no status write.")
        } else {
            format!("No conflicts since {since}. Status writes: {status_writes}.")
        }
    }
}

impl Coverage {
    fn heading(&self) -> String {
        let replica = |Replica { name, role }: &Replica| match role {
            Some(Role::Leader) => format!("{name} (leader)"),
            Some(Role::Standby) => format!("{name} (standby)"),
            None => name.clone(),
        };
        let pods: Vec<_> = self.pods.iter().map(replica).collect();
        format!(
            "== {} in {}, from {}",
            self.workload,
            self.namespace,
            some(&pods)
        )
    }
}

impl Recommendation {
    fn lines(&self, returned: u64) -> Vec<String> {
        let Self {
            rescues,
            prevents,
            returns,
            ..
        } = self;
        let mut lines = vec!["Recommendation:".to_owned()];
        lines.extend(self.yaml().iter().map(|line| format!("    {line}")));
        lines.extend(
            self.ends
                .map(|it| format!("  It replaces {it}, because that strategy can lose writes.")),
        );
        let effects = [
            (
                rescues,
                format!("It would have rescued {rescues} of the {returned} returned."),
            ),
            (
                prevents,
                format!(
                    "It turns on the cache wait, which prevents most of the {prevents} that came from the controller's own writes."
                ),
            ),
            (
                returns,
                format!("It would have returned {returns} of those that were rescued."),
            ),
        ];
        lines.extend(
            effects
                .iter()
                .filter(|(count, _)| **count > 0)
                .map(|(_, effect)| format!("  {effect}")),
        );
        lines.extend(self.risks.iter().map(|risk| format!("  Risk: {risk}")));
        lines.extend(match &self.command {
            Some(command) => ["  To apply it:".into(), format!("    {command}")],
            None => [
                "  As flags of the proxy:".into(),
                format!("    {}", self.flags),
            ],
        });
        lines
    }
}

impl ResourceSummary {
    fn lines(&self) -> Vec<String> {
        let name = full_name(&self.group, &self.resource);
        let mut lines = vec![format!(
            "{name} ({}): {} rescued, {} returned",
            self.strategy, self.total_rescued, self.total_returned
        )];
        lines.extend(self.held_back.iter().map(|why| format!("  {why}")));
        for (title, section) in [
            ("Status writes", &self.status),
            ("Whole-object updates", &self.updates),
            ("Locked patches", &self.patches),
        ] {
            if !section.counts.is_empty() {
                lines.push(format!(
                    "  {title}: {} rescued, {} returned",
                    section.rescued, section.returned
                ));
                lines.extend(section.lines().iter().map(|line| format!("    {line}")));
            }
        }
        let not_shown_above = |(verb, count): (&String, &u64)| {
            let left = count.saturating_sub(match &**verb {
                "update" => self.updates.returned,
                "patch" => self.patches.returned,
                _ => 0,
            });
            (left > 0).then(|| format!("{verb} ({left})"))
        };
        let others: Vec<_> = self
            .other_conflicts
            .iter()
            .filter_map(not_shown_above)
            .collect();
        if !others.is_empty() {
            lines.push(format!(
                "  409s that are never rescued: {}",
                others.join(", ")
            ));
        }
        lines
    }
}

impl Section {
    fn lines(&self) -> Vec<String> {
        let row = |count: &str, outcome: &str, reason: &str, cause: &str, needs: &str| {
            format!("{count:>7}  {outcome:<9}  {reason:<18}  {cause:<9}  {needs}")
        };
        let mut lines = vec![row("COUNT", "OUTCOME", "REASON", "CAUSE", "NEEDS")];
        for Count { verdict, count } in &self.counts {
            let outcome = if verdict.interrupted {
                "cut short"
            } else {
                verdict.outcome.into()
            };
            let needs = verdict.needs.map_or("none", <&str>::from);
            lines.push(row(
                &count.to_string(),
                outcome,
                &verdict.reason,
                verdict.cause.into(),
                needs,
            ));
        }
        let writer = |Writer {
                          manager,
                          conflicts,
                          own,
                      }: &Writer| match own {
            0 => format!("{manager} ({conflicts})"),
            own if own == conflicts => format!("{manager} ({conflicts}, its own loop)"),
            own => format!("{manager} ({conflicts}, its own loop in {own})"),
        };
        if !self.top_writers.is_empty() {
            let writers: Vec<_> = self.top_writers.iter().map(writer).collect();
            lines.push(format!(
                "Writers that the controller met: {}",
                writers.join(", ")
            ));
        }
        lines.extend(self.patterns.iter().flat_map(pattern_lines));
        lines
    }
}

fn pattern_lines(
    Pattern {
        shape,
        count,
        rescued,
    }: &Pattern,
) -> [String; 2] {
    let writer = |name: &String| match shape.own_writers.contains(name) {
        true => format!("{name} (its own loop)"),
        false => name.clone(),
    };
    let writers = match &shape.writers[..] {
        [] => "a writer that left no name".into(),
        names => some(&names.iter().map(writer).collect::<Vec<_>>()),
    };
    let paths = |paths: &[String]| {
        if paths.is_empty() {
            "nothing".into()
        } else {
            some(paths)
        }
    };
    let fate = match (rescued, shape.needs) {
        _ if rescued == count => "rescued".into(),
        (_, Some(needs)) => format!("needs {needs}"),
        (_, None) => "no strategy rescues it".into(),
    };
    [
        format!(
            "{count:>7}  {writers} changed {}",
            paths(&shape.their_paths)
        ),
        format!(
            "{:7}  while the controller changed {} ({fate})",
            "",
            paths(&shape.our_paths)
        ),
    ]
}

/// The first few of a list, and the number of the others.
fn some(items: &[String]) -> String {
    match items.split_at_checked(MAX_NAMED) {
        Some((first, rest @ [_, _, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
