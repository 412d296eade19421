//! The report for people.

use super::{Report, Resource, sum};
use crate::merge::{Cause, Strategy};

impl Report {
    pub fn for_pod(&self) -> String {
        self.text(false)
    }

    /// For a proxy that was started by hand, and so takes flags too.
    pub fn for_terminal(&self) -> String {
        self.text(true)
    }

    fn text(&self, with_flags: bool) -> String {
        let since = self.since.strftime("%F %T UTC");
        if self.resources.is_empty() {
            return format!("No conflicts since {since}.\n");
        }
        let mut lines = vec![format!("Conflicts since {since}")];
        lines.extend(
            self.resources
                .iter()
                .flat_map(|resource| resource.lines(with_flags)),
        );
        // Any writer may name its field manager, and must not thereby steer the reader's terminal.
        let printable = |character: char| {
            if character.is_control() {
                '\u{fffd}'
            } else {
                character
            }
        };
        lines
            .iter()
            .flat_map(|line| line.chars().map(printable).chain(['\n']))
            .collect()
    }
}

impl Resource {
    fn lines(&self, with_flags: bool) -> Vec<String> {
        let Self {
            group,
            resource,
            strategy,
            rescued,
            returned,
            ..
        } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let mut lines = vec![
            String::new(),
            format!("{resource}{dot}{group} ({strategy}): {rescued} rescued, {returned} returned"),
        ];

        let row = |count: &str, outcome: &str, reason: &str, cause: &str, needs: &str| {
            format!("  {count:>7}  {outcome:<8}  {reason:<18}  {cause:<9}  {needs}")
        };
        if !self.counts.is_empty() {
            lines.push(row("COUNT", "OUTCOME", "REASON", "CAUSE", "NEEDS"));
        }
        for count in &self.counts {
            let verdict = &count.verdict;
            let needs = verdict.needs.map_or("none", <&str>::from);
            lines.push(row(
                &count.count.to_string(),
                verdict.outcome.into(),
                &verdict.reason,
                verdict.cause.into(),
                needs,
            ));
        }

        let mut list = |title: &str, items: Vec<String>| {
            if !items.is_empty() {
                lines.push(format!("  {title}: {}", items.join(", ")));
            }
        };
        list(
            "Other writers",
            self.top_writers
                .iter()
                .map(|writer| format!("{} ({})", writer.manager, writer.conflicts))
                .collect(),
        );
        list(
            "409s that restatus does not fix",
            self.other_conflicts
                .iter()
                .map(|(verb, count)| format!("{verb} ({count})"))
                .collect(),
        );

        let own_writes = sum(&self.counts, |count| count.verdict.cause == Cause::OwnWrite);
        if *strategy == Strategy::Observe && own_writes > 0 {
            lines.push(format!("  {own_writes} came from the controller's own writes. Under any other strategy, the cache wait prevents most of those."));
        }
        for suggestion in &self.suggestions {
            let flag = if with_flags {
                format!("   or   --rule {}", suggestion.rule)
            } else {
                String::new()
            };
            lines.push(format!(
                "  To rescue {} of the {returned} returned:  {}{flag}",
                suggestion.rescues, suggestion.annotation
            ));
            lines.push(format!("    Risk: {}.", suggestion.risk));
        }
        if self
            .counts
            .iter()
            .any(|count| count.verdict.reason == "forbidden")
        {
            lines.push("  For `forbidden`, let the controller get and list this resource before you try a stronger strategy.".into());
        }
        lines
    }
}
