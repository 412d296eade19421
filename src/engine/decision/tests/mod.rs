mod answers;
mod examples;
mod fences;
mod large;
mod properties;
mod updates;

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::engine::merge::{Clash, Endpoint, Facts, Form, OwnWrite, Sides, Strategy, patch, same};

const API_VERSION: &str = "example.com/v1";
const LINK: &str = "/link";

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(409),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn object(generation: i64, status: &Value) -> Value {
    json!({"metadata": {"generation": generation}, "status": status})
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

fn patched(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    patch::apply(&mut object, patch);
    object
}

fn own_write(case: &Value) -> OwnWrite {
    if case["own_write"] == true {
        OwnWrite::Unseen
    } else {
        OwnWrite::None
    }
}

/// The status that a status PUT stores.
fn status(strategy: Strategy, objects: &[Value; 3], own_write: OwnWrite) -> Result<Value, Clash> {
    let request = Request {
        own_write,
        ..Request::status(objects)
    };
    request
        .run(strategy)
        .map(|mut rescue| rescue.stored["status"].take())
}

/// A conflict on a kind with a status subresource.
struct Request {
    /// Base, the request's body and theirs.
    json: [Vec<u8>; 3],
    form: Form,
    endpoint: Endpoint,
    writes_status: bool,
    own_write: OwnWrite,
    base_skipped_own_write: bool,
}

/// What came of a retry on a server that stores it as it is.
struct Rescue {
    stored: Value,
    /// The hidden answer. None if the server's own goes back.
    answer: Option<Value>,
}

impl Request {
    fn status(objects: &[Value; 3]) -> Self {
        Self {
            json: objects
                .each_ref()
                .map(|object| object.to_string().into_bytes()),
            form: Form::Object,
            endpoint: Endpoint::Status,
            writes_status: false,
            own_write: OwnWrite::None,
            base_skipped_own_write: false,
        }
    }

    fn update(objects: &[Value; 3]) -> Self {
        Self {
            endpoint: Endpoint::Object,
            ..Self::status(objects)
        }
    }

    /// The same conflict with a spec edit in theirs, so that its answer is hidden.
    fn over_a_spec_edit(mut self) -> Self {
        self.json[2].splice(1..1, br#""edited":true,"#.iter().copied());
        self
    }

    fn sides(&self) -> Sides<bytes::Bytes> {
        let [base, ours, theirs] = self.json.clone().map(Into::into);
        Sides { base, ours, theirs }
    }

    fn facts(&self) -> Facts {
        Facts {
            form: self.form,
            endpoint: self.endpoint,
            writes_status: self.writes_status,
            ours_is_opaque: false,
            api_version: API_VERSION.into(),
            manager: "controller".into(),
            own_write: self.own_write,
            base_skipped_own_write: self.base_skipped_own_write,
            keeps_its_copy: false,
            locks: Vec::new(),
        }
    }

    fn decide(&self, strategy: Strategy) -> Decision {
        decide(&self.sides(), &self.facts(), strategy).unwrap()
    }

    fn run(&self, strategy: Strategy) -> Result<Rescue, Clash> {
        self.run_on(strategy, |_| {})
    }

    /// `server` stands for what the API server does to an object as it stores it.
    fn run_on(&self, strategy: Strategy, server: impl FnOnce(&mut Value)) -> Result<Rescue, Clash> {
        let retry = self
            .decide(strategy)
            .verdict
            .map_err(|objection| objection.clash)?;
        let mut stored = parse(&expected(&self.json[2], &retry.body, self.form).unwrap());
        server(&mut stored);
        let finish = |draft: Draft| {
            parse(
                &draft
                    .finish(&self.json[0], stored.to_string().as_bytes(), LINK)
                    .unwrap()
                    .json,
            )
        };
        Ok(Rescue {
            answer: match retry.answer {
                Answer::Hidden(draft) => Some(finish(draft)),
                _ => None,
            },
            stored,
        })
    }
}
