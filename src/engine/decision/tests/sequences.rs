//! A controller with every habit and another writer take turns on one object, behind a model of
//! the API server that checks versions and nothing else. Every conflict has a spec edit in it too,
//! so these are the hidden answers, which need no fence.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::{
    collection::vec,
    prelude::{Strategy as Generator, any, prop_oneof},
    sample::select,
    test_runner::TestRunner,
};

use super::{Strategy::*, *};
use crate::engine::merge::Author;

/// An object as independent cells, so that the test can say who changed what without the code
/// under test: two labels, two fields of the spec, two of state and two conditions. Zero is absent.
type Cells = [u8; 8];
const FIRST_IN_STATUS: usize = 4;
const FIRST_CONDITION: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Action {
    /// The other writer sets a cell.
    Edit(usize, u8),
    Read,
    /// The controller sets a cell in one of its latest copies, and writes that.
    Write {
        age: usize,
        cell: usize,
        value: u8,
        habit: Habit,
    },
    /// restatus forgets its answers.
    Forget,
}

/// What the controller keeps after a write that succeeded.
#[derive(Clone, Copy, Debug)]
enum Habit {
    Answer,
    /// Its own body, with only the answer's resourceVersion.
    VersionOnly,
    /// Its own body, as it was.
    Body,
}

#[derive(Clone, Copy)]
struct Held {
    cells: Cells,
    version: usize,
    /// Which answer its marker names.
    marker: Option<usize>,
}

struct World {
    strategy: Strategy,
    /// Whether a rescue hands out the stored version, as a plain retry would.
    is_naive: bool,
    /// Each stored version, and who wrote it.
    stored: Vec<(Cells, Author)>,
    copies: Vec<Held>,
    /// Each answer that is remembered, the version that its rescue stored, and whether that skipped
    /// an own write.
    answers: Vec<Option<(Cells, usize, bool)>>,
    follow_ups: usize,
}

fn render(cells: Cells, version: usize) -> Value {
    let map = |cells: &[u8]| {
        Value::from_iter(
            ["a", "b"]
                .into_iter()
                .zip(cells)
                .filter(|(_, cell)| **cell > 0)
                .map(|(name, cell)| (name, *cell)),
        )
    };
    let conditions = ["A", "B"]
        .into_iter()
        .zip(&cells[6..])
        .filter(|(_, cell)| **cell > 0);
    let mut status = map(&cells[4..6]);
    status["conditions"] = conditions
        .map(|(name, cell)| json!({"type": name, "reason": cell}))
        .collect();
    json!({"metadata": {"resourceVersion": version.to_string(), "labels": map(&cells[..2])}, "spec": map(&cells[2..4]), "status": status})
}

fn cells(object: &Value) -> Cells {
    let condition = |name: &str| {
        object["status"]["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["type"] == name)
    };
    let [labels, spec, status] = [
        &object["metadata"]["labels"],
        &object["spec"],
        &object["status"],
    ];
    let [a, b] = ["A", "B"].map(|name| condition(name).map_or(&Value::Null, |it| &it["reason"]));
    [
        &labels["a"],
        &labels["b"],
        &spec["a"],
        &spec["b"],
        &status["a"],
        &status["b"],
        a,
        b,
    ]
    .map(|cell| cell.as_u64().unwrap_or(0) as u8)
}

impl World {
    fn play(strategy: Strategy, is_naive: bool, actions: &[Action]) -> Result<usize, String> {
        let copies = vec![Held {
            cells: [0; 8],
            version: 0,
            marker: None,
        }];
        let stored = vec![([0; 8], Author::Other)];
        let mut world = Self {
            strategy,
            is_naive,
            stored,
            copies,
            answers: Vec::new(),
            follow_ups: 0,
        };
        for action in actions {
            let (version, mut current) = world.current();
            match *action {
                Action::Edit(cell, value) => {
                    current[cell] = value;
                    world.store(current, Author::Other);
                }
                Action::Read => world.copies.push(Held {
                    cells: current,
                    version,
                    marker: None,
                }),
                Action::Forget => world.answers.fill(None),
                Action::Write {
                    age,
                    cell,
                    value,
                    habit,
                } => world.write(age, cell, value, habit)?,
            }
        }
        Ok(world.follow_ups)
    }

    fn current(&self) -> (usize, Cells) {
        (self.stored.len() - 1, self.stored[self.stored.len() - 1].0)
    }

    fn store(&mut self, cells: Cells, author: Author) {
        if cells != self.current().1 {
            self.stored.push((cells, author));
        }
    }

    fn write(&mut self, age: usize, cell: usize, value: u8, habit: Habit) -> Result<(), String> {
        let copy = self.copies[self.copies.len().saturating_sub(1 + age)];
        let mut sent = copy;
        sent.cells[cell] = value;
        let before = self.current().1;
        let Some(answer) = self.send(sent, cell >= FIRST_IN_STATUS) else {
            return Ok(());
        };
        let after = self.current().1;

        // An endpoint answers with the cells that it does not store as they were in the version read.
        let read = self.stored[copy.version].0;
        let is_known = |at: usize| {
            answer.cells[at] == sent.cells[at]
                || answer.cells[at] == read[at]
                    && (at < FIRST_IN_STATUS) != (cell < FIRST_IN_STATUS)
        };
        if !(0..8).all(is_known) {
            return Err(format!(
                "the answer to {:?} shows something of theirs: {:?}",
                sent.cells, answer.cells
            ));
        }
        if (0..8).any(|other| other != cell && after[other] != before[other]) {
            return Err(format!(
                "a write of cell {cell} made {after:?} of {before:?}"
            ));
        }
        let last_change = self
            .stored
            .windows(2)
            .rfind(|pair| pair[0].0[cell] != pair[1].0[cell]);
        let is_own = last_change.is_some_and(|pair| pair[1].1 == Author::Caller);
        // To restate a value that someone else changes a moment later is no loss.
        let is_change = value != copy.cells[cell];
        if after[cell] != value && (is_change || is_own) {
            return Err(format!(
                "cell {cell} was acknowledged as {value}, and is {}",
                after[cell]
            ));
        }
        if is_change
            && before[cell] != copy.cells[cell]
            && !(is_own && before[cell] == value && cell >= FIRST_CONDITION)
        {
            return Err(format!(
                "cell {cell} was changed from {}, but it was {}",
                copy.cells[cell], before[cell]
            ));
        }
        self.copies.push(match habit {
            Habit::Answer => answer,
            Habit::VersionOnly => Held {
                version: answer.version,
                ..sent
            },
            Habit::Body => sent,
        });
        Ok(())
    }

    /// The answer, unless it is a 409.
    fn send(&mut self, sent: Held, is_status: bool) -> Option<Held> {
        let (version, theirs) = self.current();
        // Each endpoint stores only its own cells.
        let keep = |new: Cells| {
            std::array::from_fn(|at| {
                if (at >= FIRST_IN_STATUS) == is_status {
                    new[at]
                } else {
                    theirs[at]
                }
            })
        };
        if sent.version == version {
            self.store(keep(sent.cells), Author::Caller);
            return Some(Held {
                version: self.current().0,
                marker: None,
                ..sent
            });
        }
        let followed = sent
            .marker
            .and_then(|marker| self.answers[marker])
            .filter(|_| !self.is_naive);
        if sent.marker.is_some() && followed.is_none() && !self.is_naive {
            return None;
        }
        let (base, seen, skipped) =
            followed.unwrap_or((self.stored[sent.version].0, sent.version, false));
        let objects = [
            render(base, sent.version),
            render(sent.cells, sent.version),
            render(theirs, version),
        ];
        let mut request = if is_status {
            Request::status(&objects)
        } else {
            Request::update(&objects)
        };
        request.base_skipped_own_write = skipped;
        request.own_write = self.trace(
            &request,
            base,
            seen,
            if skipped && !is_status {
                Author::Either
            } else {
                Author::Other
            },
        );

        let request = request.over_a_spec_edit();
        let rescue = request
            .run_on(self.strategy, |stored| {
                *stored = render(keep(cells(stored)), version + 1)
            })
            .ok()?;
        self.store(cells(&rescue.stored), Author::Caller);
        self.follow_ups += usize::from(followed.is_some());
        let stored = self.current().0;
        let answer = rescue.answer.unwrap();
        self.answers.push(Some((
            cells(&answer),
            stored,
            request.facts().skips_own_write(),
        )));
        let version = answer["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        Some(Held {
            cells: cells(&answer),
            version: if self.is_naive { stored } else { version },
            marker: Some(self.answers.len() - 1),
        })
    }

    fn trace(&self, request: &Request, base: Cells, seen: usize, skipped: Author) -> OwnWrite {
        let (facts, text) = (request.facts(), |cells| {
            render(cells, 0).to_string().into_bytes()
        });
        let (mut trail, mut before) = (trail(&request.sides(), &facts).unwrap(), base);
        for (at, &(after, author)) in self.stored.iter().enumerate().skip(seen) {
            trail.add(
                &step(&text(before), &text(after), facts.endpoint).unwrap(),
                if at == seen { skipped } else { author },
            );
            before = after;
        }
        trail.own_write()
    }
}

fn actions() -> impl Generator<Value = Vec<Action>> {
    let habit = || {
        select(vec![
            Habit::Answer,
            Habit::Answer,
            Habit::VersionOnly,
            Habit::Body,
        ])
    };
    // With few cells in play, writers meet on one, and values come back.
    let cells = vec(0..8usize, 2..5);
    cells.prop_flat_map(move |cells| {
        let cell = || select(cells.clone());
        let write = (select(vec![0, 0, 0, 1, 2]), cell(), 0..3u8, habit());
        let action = prop_oneof![
            4 => (cell(), 0..3u8).prop_map(|(cell, value)| Action::Edit(cell, value)),
            8 => write.prop_map(|(age, cell, value, habit)| Action::Write { age, cell, value, habit }),
            2 => any::<()>().prop_map(|()| Action::Read),
            1 => any::<()>().prop_map(|()| Action::Forget),
        ];
        vec(action, 1..16)
    })
}

/// How many follow-ups were rescued, or the shortest sequence that broke the promise.
fn check(strategy: Strategy, is_naive: bool) -> Result<usize, String> {
    let follow_ups = AtomicUsize::new(0);
    let played = TestRunner::new(seeded()).run(&actions(), |actions| {
        let count = World::play(strategy, is_naive, &actions)
            .map_err(proptest::test_runner::TestCaseError::fail)?;
        follow_ups.fetch_add(count, Relaxed);
        Ok(())
    });
    played
        .map(|()| follow_ups.into_inner())
        .map_err(|error| error.to_string())
}

#[test]
fn no_sequence_of_requests_undoes_a_change_or_is_shown_one() {
    for strategy in [Safe, Disjoint] {
        let follow_ups =
            check(strategy, false).unwrap_or_else(|error| panic!("{strategy}: {error}"));
        assert!(
            follow_ups > 20,
            "{strategy} rescued only {follow_ups} follow-ups"
        );
    }
}

#[test]
fn the_sequences_catch_merge_and_an_answer_with_the_stored_version() {
    assert!(check(Merge, false).is_err());
    assert!(check(Safe, true).is_err());
}
