//! The sidecar of restatus 0.1 serves a smaller page, and keeps running after an upgrade.

use crate::shared::{
    page::{Page, Verdict, Written, total},
    patterns::Patterns,
};

/// Fills in what the page lacks, from its own latest conflicts and from the text of `/metrics`.
pub(super) fn complete(page: &mut Page, metrics: &str) {
    let version = series(metrics, "restatus_build_info").next();
    page.version = version
        .map_or("unknown", |(labels, _)| label(labels, "version"))
        .into();

    let requests = || series(metrics, "restatus_requests_total");
    let traffic = &mut page.traffic;
    traffic.requests = total(requests().map(|(_, count)| count));
    // Its metrics cannot tell a Lease from another object, so a standby counts as idle.
    let succeeded = requests().filter(|(labels, _)| label(labels, "code").starts_with('2'));
    traffic.object_requests = total(succeeded.map(|(_, count)| count));
    traffic.lacks_updates = true;
    traffic.written = series(metrics, "restatus_status_writes_total")
        .map(|(labels, status_writes)| Written {
            group: label(labels, "group").into(),
            resource: label(labels, "resource").into(),
            status_writes,
        })
        .collect();

    for totals in &mut page.resources {
        let others = totals.other_conflicts.values().copied();
        totals.total_returned = total(others.chain([totals.status.sum(Verdict::is_returned)]));
    }
    let mut patterns = Patterns::default();
    page.conflicts.iter().for_each(|it| patterns.add(it));
    page.patterns = patterns.all();
}

/// The labels and the value of each series of a counter.
fn series<'a>(metrics: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
    metrics.lines().filter_map(move |line| {
        let (labels, value) = line
            .strip_prefix(name)?
            .strip_prefix('{')?
            .rsplit_once('}')?;
        Some((labels, value.trim().parse().ok()?))
    })
}

/// The values that are read are DNS names and numbers, so they hold no escapes.
fn label<'a>(labels: &'a str, name: &str) -> &'a str {
    let mut pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
    (pairs.find(|(key, _)| *key == name)).map_or("", |(_, value)| value.trim_matches('"'))
}
