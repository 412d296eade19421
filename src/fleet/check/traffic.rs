//! Whether status writes really pass through the sidecars.

use serde::Serialize;

use super::{
    finding::{Grade, Mark},
    lookalikes::kubeconfig_lookalikes,
};
use crate::fleet::cluster::{Sidecar, SidecarState, by_workload, title};
use crate::shared::page::Role;

/// What a pod's controller does, as far as its sidecar shows.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Activity {
    Writing,
    /// It reads objects through the sidecar, and has written no status yet.
    Idle,
    /// It asks for a Lease through the sidecar, and another pod holds that.
    Standby,
    /// Even an idle controller lists and watches, and this one does not do so through the sidecar.
    Bypassing,
    NotRunning,
    Unreachable,
    NoSidecar,
}

impl Activity {
    /// Judges one pod by its sidecar's counts.
    pub fn of(sidecar: &Sidecar) -> Self {
        match &sidecar.state {
            SidecarState::NotRunning(_) => Self::NotRunning,
            SidecarState::Unreadable(_) => Self::Unreachable,
            SidecarState::Read(page) if page.traffic.status_writes() > 0 => Self::Writing,
            SidecarState::Read(page) if page.traffic.role == Some(Role::Standby) => Self::Standby,
            SidecarState::Read(page) if page.traffic.object_requests > 0 => Self::Idle,
            SidecarState::Read(_) => Self::Bypassing,
        }
    }
}

/// What there is to say about a pod that carries no status write, with the remedy.
pub(super) fn remark(sidecar: &Sidecar) -> Option<String> {
    let seen = match (&sidecar.state, Activity::of(sidecar)) {
        (SidecarState::NotRunning(reason), _) => {
            return Some(format!(
                "the sidecar is not running ({reason}). `kubectl describe pod` says why."
            ));
        }
        (SidecarState::Unreadable(error), _) => return Some(error.clone()),
        (_, Activity::Idle) => "it reads through the sidecar, and has written no status yet.",
        (_, Activity::Standby) => "it is on standby, and another pod holds the Lease.",
        (_, Activity::Bypassing) => {
            "it has read no object through the sidecar. It may have a fixed API address, such as kubernetes.default.svc, or the API server may be refusing its requests."
        }
        _ => return None,
    };
    Some(
        match Vec::from_iter(kubeconfig_lookalikes(sidecar.pod)).join(" or ") {
            files if files.is_empty() => seen.into(),
            files => format!(
                "{seen} If it writes through a kubeconfig at {files}, name the file in the annotation restatus.dev/kubeconfigs."
            ),
        },
    )
}

/// Gives a cross for each sidecar that is down, and for each workload that bypasses its sidecars.
pub(super) fn check(sidecars: &[Sidecar]) -> Grade {
    let (mut problems, mut unreadable, mut quiet) = (Vec::new(), Vec::new(), Vec::new());
    let workloads = by_workload(sidecars);
    let mut writing = 0;
    for replicas in workloads.values() {
        let has = |wanted| replicas.iter().any(|it| Activity::of(it) == wanted);
        writing += usize::from(has(Activity::Writing));
        // A replica that waits for its turn without a Lease sends nothing, and is not at fault.
        let is_in_use = has(Activity::Writing) || has(Activity::Idle);
        for sidecar in replicas {
            let list = match Activity::of(sidecar) {
                Activity::NotRunning => &mut problems,
                Activity::Unreachable => &mut unreadable,
                Activity::Bypassing if !is_in_use && !has(Activity::Unreachable) => &mut problems,
                _ if has(Activity::Writing) => continue,
                _ => &mut quiet,
            };
            list.extend(remark(sidecar).map(|it| format!("{}: {it}", title(sidecar.pod))));
        }
    }
    let (mark, summary) = match (problems.len(), writing, workloads.len()) {
        (count @ 1.., _, _) => (Mark::Cross, format!("pods that carry none: {count}")),
        _ if !unreadable.is_empty() => (Mark::Unknown, "could not be checked".into()),
        (_, _, 0) => (Mark::Neutral, "there is no sidecar to ask".into()),
        (_, 0, _) => (
            Mark::Neutral,
            "none yet, and every workload is idle or on standby".into(),
        ),
        (_, _, all) => (
            Mark::Tick,
            format!("workloads that write through restatus: {writing} of {all}"),
        ),
    };
    Grade::new(mark, summary, [problems, unreadable, quiet].concat())
}
