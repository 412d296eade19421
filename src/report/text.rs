//! The report for people.

use super::{
    suggestions::sum,
    summary::{Report, Resource, Section},
};
use crate::merge::{Cause, Strategy};

impl Report {
    /// For a sidecar, which is set by annotations.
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
            status,
            ..
        } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let mut lines = vec![
            String::new(),
            status.heading(&format!("{resource}{dot}{group} ({strategy})")),
        ];
        lines.extend(status.lines(*strategy, with_flags));
        for (title, section) in [
            ("Whole-object updates", &self.updates),
            ("Locked patches", &self.patches),
        ] {
            if !section.counts.is_empty() {
                lines.push(section.heading(&format!("  {title}")));
                lines.extend(
                    section
                        .lines(*strategy, with_flags)
                        .iter()
                        .map(|line| format!("  {line}")),
                );
            }
        }
        let others = self
            .other_conflicts
            .iter()
            .map(|(verb, count)| format!("{verb} ({count})"));
        lines.extend(list("409s of other requests than status PUTs", others));
        lines
    }
}

impl Section {
    fn heading(&self, title: &str) -> String {
        format!(
            "{title}: {} rescued, {} returned",
            self.rescued, self.returned
        )
    }

    fn lines(&self, strategy: Strategy, with_flags: bool) -> Vec<String> {
        let row = |count: &str, outcome: &str, reason: &str, cause: &str, needs: &str| {
            format!("  {count:>7}  {outcome:<8}  {reason:<18}  {cause:<9}  {needs}")
        };
        let mut lines = Vec::new();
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
        let writers = self
            .top_writers
            .iter()
            .map(|writer| format!("{} ({})", writer.manager, writer.conflicts));
        lines.extend(list("Other writers", writers));

        let own_writes = sum(&self.counts, |verdict| verdict.cause == Cause::OwnWrite);
        if strategy == Strategy::Observe && own_writes > 0 {
            lines.push(format!("  {own_writes} came from the controller's own writes. Under any other strategy, the cache wait prevents most of those."));
        }
        for suggestion in &self.suggestions {
            let mut setting = suggestion.annotation.replace('\n', "  and  ");
            if with_flags {
                setting.push_str("   or  ");
                setting.extend(
                    suggestion
                        .rescue
                        .iter()
                        .map(|scopes| format!(" --rescue {scopes}")),
                );
                setting.extend(suggestion.rule.iter().map(|rule| format!(" --rule {rule}")));
            }
            lines.push(format!(
                "  To rescue {} of the {} returned:  {setting}",
                suggestion.rescues, self.returned
            ));
            lines.push(format!("    Risk: {}.", suggestion.risk));
        }
        if sum(&self.counts, |verdict| verdict.reason == "forbidden") > 0 {
            lines.push("  For `forbidden`, let the controller get and list this resource before you try a stronger strategy.".into());
        }
        lines
    }
}

fn list(title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| format!("  {title}: {}", items.join(", ")))
}
