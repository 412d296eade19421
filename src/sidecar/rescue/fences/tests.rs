use std::fs;

use super::{posts::Posts, *};
use crate::base::memory::{FENCE_FILE, Part};
use crate::engine::{decision::Traits, merge::Endpoint};
use crate::kube::wire::path::Target;

const MINUTE: i64 = 60;
const DAY: i64 = 24 * 60 * MINUTE;
const CALLER: u64 = 1;

fn fence() -> Fence {
    let base = br#"{"metadata":{"generation":1,"managedFields":[{"manager":"a"}]},"spec":{"at":"2026-01-01T09:00:00Z"}}"#;
    let theirs = br#"{"metadata":{"generation":2,"managedFields":[{"manager":"b"}],"finalizers":["a"],"labels":{"a":"b"}},
        "spec":{"at":"2026-01-01T10:00:00+01:00","list":[1,2.5,true]},"status":{"conditions":[{"type":"Ready"}]}}"#;
    let mut fence = Fence::new(Some(base), base, theirs, theirs, Endpoint::Status).unwrap();
    fence.follow(Traits::of(theirs));
    fence
}

fn open(folder: &tempfile::TempDir, room: usize) -> Store {
    Store::open(folder.path(), Box::leak(Box::new(Part::new(room)))).unwrap()
}

fn add(store: &Store, object: u64, version: u64) {
    assert!(
        store
            .edit(object, |posts| posts.add(
                CALLER,
                version,
                version,
                fence(),
                0
            ))
            .1
    );
}

fn stands(posts: &mut Posts, version: u64, now: i64) -> bool {
    posts.expire(now);
    posts.at(CALLER, version).is_some()
}

#[test]
fn a_fence_lasts_ten_minutes_after_its_version_is_replaced_and_a_day_at_most() {
    let mut posts = Posts::default();
    posts.add(CALLER, 7, 5, fence(), 0);
    posts.advance(7, 6, fence());
    posts.reached(6, 0);
    let mut replaced = posts.clone();
    assert_eq!(
        [DAY - 1, DAY].map(|now| stands(&mut posts, 5, now)),
        [true, false]
    );

    replaced.reached(9, MINUTE);
    replaced.reached(10, 5 * MINUTE);
    assert_eq!(
        [11 * MINUTE - 1, 11 * MINUTE].map(|now| stands(&mut replaced, 6, now)),
        [true, false]
    );
}

#[test]
fn a_callers_oldest_fences_are_joined_and_then_refuse_everything() {
    let mut posts = Posts::default();
    posts.add(CALLER + 1, 0, 15, fence(), 0);
    for version in [10, 20, 30, 40, 50, 60] {
        posts.add(CALLER, version, version, fence(), 0);
    }
    let mut at = |caller, version| posts.at(caller, version).map(|post| post.fence.is_some());
    let found = [9, 10, 30, 35, 40, 60].map(|version| at(CALLER, version));
    assert_eq!(
        found,
        [None, Some(false), Some(false), None, Some(true), Some(true)]
    );
    assert_eq!(at(CALLER + 1, 15), Some(true));
}

/// Format 1 wrote this file, with a hash key of zeros. It must never be made anew.
#[test]
fn a_file_of_format_1_opens_whole_and_its_hashes_still_match() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("fences.jsonl");
    let fences = |store| Fences {
        store: Arc::new(store),
        port: 0,
        clock: Timestamp::now,
    };
    let resource = Target::parse("/apis/apps/v1/deployments").unwrap().resource;
    let (caller, object) = (hash("controller/1.0"), ObjectId::new(b"default", b"web"));
    let mut expected = Posts::default();
    expected.add(caller, 7, 5, fence(), 0);

    fs::write(file, include_str!("../../../../tests/state/fences-1.jsonl")).unwrap();
    let opened = fences(open(&folder, 0));
    assert!(
        opened
            .store
            .edit(opened.key(&resource, object), |posts| *posts == expected)
            .0
    );
}

#[test]
fn a_line_that_is_cut_short_or_damaged_costs_no_other_fence() {
    let folder = tempfile::tempdir().unwrap();
    let (store, file) = (open(&folder, 0), folder.path().join("fences.jsonl"));
    (1..=3).for_each(|object| add(&store, object, 5));
    let text = fs::read_to_string(&file).unwrap().replace("[1,[", "[1,\0");
    fs::write(&file, &text[..text.len() - 2]).unwrap();

    let store = open(&folder, 0);
    add(&store, 4, 5);
    let store = open(&folder, 0);
    assert_eq!(
        [1, 2, 3, 4].map(|object| store.has(object)),
        [false, true, false, true]
    );
}

#[test]
fn a_file_of_a_newer_format_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("fences.jsonl"), "{\"format\":2}\n").unwrap();
    let error = Store::open(folder.path(), Part::lasting(0)).err().unwrap();
    assert!(error.to_string().contains("from a newer restatus"));
}

#[test]
fn the_file_is_bounded_and_room_comes_back_when_fences_expire() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder, 4 * KIB);
    (0..2000).for_each(|version| add(&store, 1, version));
    assert!(
        fs::metadata(folder.path().join("fences.jsonl"))
            .unwrap()
            .len()
            <= FENCE_FILE as u64
    );
    assert!(open(&folder, 0).edit(1, |posts| stands(posts, 1999, 0)).0);
    assert!(store.reserve(3 * KIB).is_none());

    store.sweep(DAY);
    assert!(store.reserve(3 * KIB).is_some());
    assert!(!open(&folder, 0).has(1));
}
