//! Controllers with every habit race other writers, while answers are lost and the sidecar is killed.

use std::{cell::RefCell, ops::Range, sync::atomic::Ordering::Relaxed, time::Duration};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::{
    cells::{cells, changes, get, set},
    check::{Attempt, RESOURCE, Violation, Violations, check},
    client::{Client, Sidecar},
    habits::Controller,
    millis, one_in,
    server::Model,
    simulate,
    storage::Storage,
};

const ROUNDS: usize = 60;
const NAMES: [&str; 2] = ["v", "w"];
const AGENTS: [&str; 2] = ["golang-controller/1", "fabric8-kubernetes-client/7"];
const EVERY_SCOPE: &str = "rescue=status,updates,patches";

/// Something that is wrong on purpose, to show that the checks can fail.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// Each restart finds no fences in the state folder.
    ForgottenFences,
    /// A controller's unlocked patches look like another program's.
    DisownedPatches,
}

/// `SEEDS=100..200` chooses other races than the usual ones.
fn seeds() -> Range<u64> {
    let chosen = std::env::var("SEEDS").unwrap_or("0..4".into());
    let (first, end) = chosen.split_once("..").expect("SEEDS must be a range");
    first.parse().unwrap()..end.parse().unwrap()
}

/// With no settings, the controllers go direct.
async fn race(settings: Option<&str>, fault: Fault) -> (Violations, Vec<Attempt>) {
    let (model, attempts) = (Model::default(), RefCell::default());
    model.set(|it| (it.trip, it.loses_one_in) = (Some(1..=4), 50));
    let sidecar = settings.map(|settings| Sidecar::start(&model, settings));
    if let Some(sidecar) = sidecar.as_ref().filter(|_| fault == Fault::ForgottenFences) {
        sidecar.forgets_fences.store(true, Relaxed);
    }
    let client = |agent| Client {
        model: model.clone(),
        sidecar: sidecar.clone(),
        agent,
    };
    model.with(|storage| storage.create("first"));
    let mut controllers = Vec::new();
    for agent in AGENTS {
        let cache = client(agent).inform(millis(fastrand::u64(..10))).await;
        controllers.extend(NAMES.map(|name| {
            let controller = Controller {
                client: client(agent),
                patcher: client(if fault == Fault::DisownedPatches {
                    "other/1"
                } else {
                    agent
                }),
                cache: cache.clone(),
                name,
                attempts: &attempts,
            };
            (controller, None)
        }));
    }
    for _ in 0..ROUNDS {
        for name in NAMES {
            model.with(|storage| storage.get(name).unwrap_or_else(|| storage.create(name)));
        }
        model.set(|it| it.watch_lag = millis(fastrand::u64(..20)));
        let busy = controllers.iter_mut().filter(|_| !one_in(3));
        let reconciles = join_all(busy.map(|(controller, kept)| controller.reconcile(kept)));
        let edits = join_all((0..fastrand::u32(1..6)).map(async |_| {
            sleep(millis(fastrand::u64(..80))).await;
            model.with(meddle);
        }));
        let kill = async {
            sleep(millis(fastrand::u64(..80))).await;
            client(AGENTS[0]).maybe_kill(20);
        };
        tokio::join!(biased; reconciles, edits, kill);
        // After a minute a lost answer is no longer in doubt.
        sleep(Duration::from_secs(
            fastrand::choice([0, 0, 1, 70]).unwrap(),
        ))
        .await;
        sidecar.iter().for_each(|sidecar| sidecar.sweep());
    }
    let attempts = attempts.take();
    (model.with(|storage| check(storage, &attempts)), attempts)
}

/// One thing that happens to the objects behind the controllers' backs.
fn meddle(storage: &mut Storage) -> Option<()> {
    let (name, value) = (fastrand::choice(NAMES)?, fastrand::u32(..));
    let stored = storage.get(name)?;
    let step = |cell| set(cell, get(&cells(&stored), cell).parse().unwrap_or(0) + 1);
    let edit = match fastrand::u32(..24) {
        0 => {
            storage.delete(&stored, None);
            return Some(());
        }
        1 => {
            storage.compacted = storage.revision.saturating_sub(fastrand::u64(..3));
            return Some(());
        }
        2 => step("status.count"),
        3 => step("spec.count"),
        4 => set(RESOURCE, value),
        5..9 => set("spec.size", value),
        9..13 => set("condition.Theirs", value),
        // It takes the last change back.
        13..16 => {
            let last = storage
                .commits
                .iter()
                .rfind(|it| it.after == stored && it.attempt.is_some())?;
            let mut back = changes(&cells(&last.after), &cells(&last.before));
            back.retain(|cell, _| cell.contains('.'));
            back
        }
        _ => set("label.theirs", value),
    };
    storage.edit(name, &edit).map(drop)
}

/// Requires that no race breaks a rule, and returns all their requests.
fn is_clean(settings: Option<&str>) -> Vec<Attempt> {
    let races = seeds().flat_map(|seed| {
        let (violations, attempts) = simulate(seed, race(settings, Fault::None));
        if let Some((violation, steps)) = violations.first_key_value() {
            panic!(
                "{violation:?} with SEEDS={seed}..{}, newest first:{steps}",
                seed + 1
            );
        }
        attempts
    });
    races.collect()
}

/// Requires also that the races had each thing that can happen to a write.
fn is_clean_and_rescues(settings: &str, hides: bool) {
    let attempts = is_clean(Some(settings));
    assert_eq!(attempts.iter().any(Attempt::has_hidden_answer), hides);
    for outcome in ["rescued", "unseen_change", "own_write_unseen"] {
        assert!(
            attempts.iter().any(|it| it.got.outcome.ends_with(outcome)),
            "{outcome}"
        );
    }
    for code in [0, 502] {
        assert!(attempts.iter().any(|it| it.got.code == code), "{code}");
    }
}

fn is_found(violation: Violation, settings: &str, fault: Fault) {
    let finds = |seed| {
        simulate(seed, race(Some(settings), fault))
            .0
            .contains_key(&violation)
    };
    assert!((0..20).any(finds));
}

#[test]
fn every_habit_is_correct_with_no_proxy() {
    assert!(is_clean(None).iter().any(|it| it.got.code == 409));
}

#[test]
fn the_defaults_lose_no_write() {
    is_clean_and_rescues("", true);
}

#[test]
fn strict_loses_no_write() {
    is_clean_and_rescues(&format!("strategy=strict {EVERY_SCOPE}"), false);
}

#[test]
fn safe_loses_no_write() {
    is_clean_and_rescues(EVERY_SCOPE, true);
}

#[test]
fn disjoint_loses_no_write() {
    is_clean_and_rescues(&format!("strategy=disjoint {EVERY_SCOPE}"), true);
}

#[test]
fn the_checks_find_the_writes_that_overwrite_loses() {
    is_found(Violation::Lost, "strategy=overwrite", Fault::None);
}

#[test]
fn the_checks_find_a_fence_that_a_restart_has_forgotten() {
    is_found(Violation::Lost, EVERY_SCOPE, Fault::ForgottenFences);
}

#[test]
fn the_checks_find_an_own_write_that_was_taken_for_anothers() {
    is_found(Violation::Dropped, EVERY_SCOPE, Fault::DisownedPatches);
}

#[test]
fn a_seed_decides_the_whole_race() {
    let answers = |seed| {
        let (_, attempts) = simulate(seed, race(Some(EVERY_SCOPE), Fault::None));
        Vec::from_iter(attempts.into_iter().map(|it| (it.got.outcome, it.got.body)))
    };
    assert!(answers(1) == answers(1));
}
